"""Writes the generated files. Run as `python -m grafana.generate`."""

from argparse import ArgumentParser
from pathlib import Path

from grafana.generate.files import DATASOURCE, RUNBOOK, files

parser = ArgumentParser(prog="python -m grafana.generate")
parser.add_argument("--runbook", default=RUNBOOK, help="the runbook's address, for alerts to link")
parser.add_argument("--datasource", default=DATASOURCE, help="the uid that Grafana's rules query")
parser.add_argument("--output", type=Path, default=Path(__file__).parents[2], help="a folder")
options = parser.parse_args()

for name, text in files(options.runbook, options.datasource).items():
    path = options.output / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
