"""Prints the verdicts on each kind of traffic as a table, and exits with 1 if they miss.

They miss with any false ok, over 1% false alarms, a "can't tell" where the row allows none, or a
failed check of a row's own. Most rows have two runs a seed: one live, and one in replay.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import islice, product
from multiprocessing import get_context

from benchmarks.verdicts.rows import ROWS
from benchmarks.verdicts.table import HEADING, Result, passed, summary
from benchmarks.verdicts.trial import Row


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="for each row (default: 20)")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[], metavar="ROW", help="such as 3 or 9b")
    parser.add_argument("--jobs", type=int, default=2, help="processes (default: 2)")
    options = parser.parse_args(arguments)
    if min(options.seeds, options.jobs) < 1 or options.first_seed < 0:
        parser.error("--seeds and --jobs start at 1, and --first-seed at 0")
    only = {name for names in options.only for name in names.split(",")}
    if unknown := only - {name for row in ROWS for name in (row.name, str(row.number))}:
        parser.error(f"there is no row {min(unknown)}; use {', '.join(r.name for r in ROWS)}")
    rows = [row for row in ROWS if not only or only & {row.name, str(row.number)}]
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    results = []
    print(HEADING)
    with ExitStack() as stack:
        each = map
        if options.jobs > 1:
            each = stack.enter_context(ProcessPoolExecutor(options.jobs, get_context("spawn"))).map
        trials = each(Row.run, *zip(*product(rows, seeds), strict=True))
        for row in rows:
            results.append(Result(row, [o for trial in islice(trials, len(seeds)) for o in trial]))
            print(results[-1].line(), flush=True)
    print(f"\n{summary(results)}")
    return 0 if passed(results) else 1


if __name__ == "__main__":
    sys.exit(main())
