import os
import subprocess
import sys

import pytest

PROGRAM = """
from monitor.core.arrays import kernel

@kernel
def double(number):
    return 2 * number

print(double(21), len(double.signatures))
"""


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_compiles_with_or_without_a_cache_folder(tmp_path, writable):
    program, home, temporary = tmp_path / "program.py", tmp_path / "home", tmp_path / "tmp"
    program.write_text(PROGRAM)
    temporary.mkdir()
    if not writable:
        # Root ignores permissions, but can't make a folder where a file is.
        (tmp_path / "__pycache__").touch()
        home.touch()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    env |= {"HOME": str(home), "TMPDIR": str(temporary)}

    done = subprocess.run([sys.executable, program], env=env, capture_output=True, text=True)

    assert (done.stdout, done.stderr) == ("42 1\n", "")
    assert any(tmp_path.rglob("*.nbc")) == writable
    assert not any(temporary.iterdir())
