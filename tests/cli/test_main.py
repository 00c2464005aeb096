import errno
import os
import sys
from importlib.metadata import version

import pytest
import typer

from monitor.cli import options
from monitor.cli.main import main
from monitor.core.errors import InputError
from monitor.daemon import logging
from tests.processes import fairmon


def test_version_is_that_of_the_installed_distribution():
    done = fairmon("--version")
    assert (done.returncode, done.stdout) == (0, f"fairmon {version('fairness-monitor')}\n")


def failing(monkeypatch, error):
    def command(*_, **__):
        raise error

    monkeypatch.setattr(options, "selection", command)
    monkeypatch.setattr(sys, "argv", ["fairmon", "replay", "log.jsonl"])
    monkeypatch.setattr(logging, "log_to_stderr", lambda: None)
    for name in ("stdout", "stderr", "excepthook"):  # Typer replaces these
        monkeypatch.setattr(sys, name, getattr(sys, name))
    with pytest.raises(SystemExit) as end:
        main()
    return end.value.code


@pytest.mark.parametrize(
    ("error", "status", "traceback", "said"),
    [
        (typer.Exit(1), 1, False, ""),
        (KeyboardInterrupt(), 130, False, ""),
        (InputError("Mend it."), 2, False, "fairmon: Mend it."),
        (MemoryError(), 2, False, "out of memory"),
        (BrokenPipeError(errno.EPIPE, "closed"), 2, False, ""),
        (SystemExit(1), 2, False, ""),
        (ZeroDivisionError("a bug"), 2, True, "ZeroDivisionError: a bug"),
        (EOFError("a bug"), 2, True, "EOFError: a bug"),
        (BaseException("a panic"), 2, True, "a panic"),
    ],
)
def test_only_the_gate_exits_with_1(capsys, monkeypatch, error, status, traceback, said):
    assert failing(monkeypatch, error) == status
    written = capsys.readouterr().err
    assert said in written
    assert ("Traceback" in written) == traceback


def test_a_library_that_fails_to_load_exits_with_2(tmp_path):
    (tmp_path / "typer.py").write_text("raise ImportError('a broken install')")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = fairmon("--version", env=os.environ | {"PYTHONPATH": path})
    assert (done.returncode, "a broken install" in done.stderr) == (2, True)
