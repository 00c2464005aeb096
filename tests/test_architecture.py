"""The architecture page's example, pasted into a copy of the package as a reader would."""

import json
import os
import re
import shutil
from pathlib import Path
from statistics import mean

import pytest

from tests.making import T0, event
from tests.processes import fairmon

ROOT = Path(__file__).parents[1]


def add_after(path, anchor, text):
    source = path.read_text()
    assert anchor in source
    path.write_text(source.replace(anchor, anchor + text, 1))


def test_a_field_and_a_measure_take_the_files_that_the_page_names(tmp_path):
    page = (ROOT / "docs/architecture.md").read_text()
    package = shutil.copytree(ROOT / "monitor", tmp_path / "monitor")  # with its compiled kernels
    add_after(package / "core/fields.py", "_TABLE = (\n", re.search(r"\n\+(.*\n)", page)[1])
    (package / "metrics/dwell.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    registry = package / "metrics/registry.py"
    add_after(registry, "import Measure\n", "from monitor.metrics.dwell import MEAN_DWELL\n")
    add_after(registry, '"Feedback": (\n', "MEAN_DWELL,\n")

    lists = [event("ab", time=T0 + n, id=n) for n in range(100)]
    for n, each in enumerate(lists):
        each["items"][0]["dwell"], each["items"][1]["dwell"] = n, "long" if n == 99 else None
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lists)))
    environment = os.environ | {"FAIRMON_MEASURES": "[mean_dwell]"}
    done = fairmon("replay", "log.jsonl", "--json", cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    readings = json.loads(done.stdout)["overall"]
    got = next(r for r in readings if (r["metric"], r["group"]) == ("mean_dwell", "a"))
    assert (got["value"], got["skipped"]) == (pytest.approx(mean(range(99))), 1)
    assert 35 < got["low"] < 46 and 52 < got["high"] < 65  # a t interval is 43.3 to 54.7
