"""Measure the rows of docs/reference/performance.md, on Linux. Exits with 1 on a miss."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.throughput import files, live, zipf
from benchmarks.throughput.bench import Bench

ROWS = {
    "parsing": files.against_parsing,
    "formats": files.formats,
    "fairranktune": files.against_fairranktune,
    "quix": live.against_quix,
    "workers": live.four_workers,
    "growth": files.growth,
    "zipf": zipf.catalogue,
    "step": files.step,
    "startup": files.startup,
}
NEED_PEERS = {"fairranktune", "quix"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.throughput", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--peers", type=Path, help="a Python with requirements-throughput.txt")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender")
    parser.add_argument("--folder", type=Path, help="keep the logs here, for the next run")
    options = parser.parse_args()
    rows = options.rows or list(ROWS)
    if unknown := set(rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    if NEED_PEERS.intersection(rows) and not (options.peers and options.peers.is_file()):
        parser.error("fairranktune and quix need --peers; see docs/reference/performance.md")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    missed = False
    with TemporaryDirectory(prefix="fairmon-benchmark-") as scratch:
        bench = Bench((options.folder or Path(scratch)).absolute(), options.rounds, options.peers)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for row in rows:
            for figure in ROWS[row](bench):
                print(figure, flush=True)
                missed |= figure.missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
