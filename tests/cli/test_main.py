from importlib.metadata import version

from tests.processes import fairmon


def test_version_is_that_of_the_installed_distribution():
    done = fairmon("--version")
    assert (done.returncode, done.stdout) == (0, f"fairmon {version('fairness-monitor')}\n")
