"""`solve_equity` against HiGHS on the n x k form. Run as `python -m benchmarks.solver`.

Prints a Markdown table, and exits with 1 if a target is missed. Times are CPU times.
"""

import argparse
import sys
import time
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.optimize import milp

from monitor.rerank.solver import solve_equity
from tests import highs

FLOOR = 0.9
WARM_UP, STEPS = 200, 500  # lists in each ledger before timing starts, and lists timed
SCORES = {
    "uniform": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: rng.lognormal(0, 1, n),
    "near-equal": lambda rng, n: 1 + 0.01 * rng.random(n),
}
ATTENTION = {
    "geometric": lambda k: 0.5 ** np.arange(k),
    "log": lambda k: 1 / np.log2(np.arange(k) + 2),
}


class Case(NamedTuple):
    """One size of problem, with the speed and the gap that are wanted."""

    n: int
    k: int
    attention: str
    speed: int  # the least ratio of HiGHS's median to ours
    gap: float | None  # the most allowed; if None, `speed` is for our 99th percentile
    compared: int  # lists given to HiGHS


CASES = [
    Case(100, 5, "geometric", 500, 0.0, 20),
    Case(100, 10, "log", 200, 0.001, 10),
    Case(100, 10, "geometric", 100, 0.001, 10),
    Case(100, 20, "log", 20, None, 10),
    Case(100, 20, "geometric", 20, None, 10),
    Case(1000, 20, "log", 20, None, 4),
]


def run_ledger(case, scores, catalog_size, rng):
    """Serve lists drawn from a catalogue. Yields (arguments, solution, seconds) for each."""
    catalog, debt = SCORES[scores](rng, catalog_size), np.zeros(catalog_size)
    attention = ATTENTION[case.attention](case.k)
    attention /= attention.sum()
    for step in range(WARM_UP + STEPS):
        ids = rng.choice(catalog_size, case.n, replace=False)
        ids = ids[np.argsort(-catalog[ids])]
        arguments = (debt[ids], catalog[ids], attention, FLOOR)
        start = time.thread_time()
        solution = solve_equity(*arguments)
        seconds = time.thread_time() - start
        debt[ids] += catalog[ids] / catalog[ids].sum()
        debt[ids[solution.order[: case.k]]] -= attention
        if step >= WARM_UP:
            yield arguments, solution, seconds


def time_highs(arguments):
    """HiGHS at its defaults. Building the matrices isn't timed."""
    program = highs.program(*arguments)
    start = time.process_time()
    result = milp(**program)
    seconds = time.process_time() - start
    assert result.status == 0, result.message
    return seconds


def excess(arguments, solution):
    """How far our objective lies above the one that HiGHS proves optimal."""
    ours = highs.unfairness(solution.order, *arguments[:3])
    return max(0.0, ours - highs.unfairness(highs.optimum(*arguments), *arguments[:3]))


def measure(case, scores, seed):
    """One row of the table, and whether it meets its target."""
    rng = np.random.default_rng(seed)
    # One query asked again and again, as in the paper; then lists that share some of their items.
    ledgers = chain.from_iterable(run_ledger(case, scores, size * case.n, rng) for size in (1, 5))
    steps, compared, highs_seconds = [], [], []
    for step in ledgers:
        steps.append(step)
        # In turn, so that both solvers meet the same load from the machine's other work.
        if len(steps) % (2 * STEPS // case.compared) == 0:
            compared.append(step)
            highs_seconds.append(time_highs(step[0]))
    gaps = np.array([solution.gap for _, solution, _ in steps])
    slowest = np.percentile([seconds for *_, seconds in steps], 99)
    median = np.median([seconds for *_, seconds in compared])
    theirs = np.median(highs_seconds)

    if case.gap is None:
        ratio, above, target = theirs / slowest, "", f"p99 {case.speed}x"
        met = ratio >= case.speed
    else:
        worst = max(excess(arguments, solution) for arguments, solution, _ in compared)
        ratio, above = theirs / median, f"{worst:.6f}"
        target = f"{case.speed}x, gap {case.gap:g}"
        met = ratio >= case.speed and gaps.max() <= case.gap and worst <= case.gap + 1e-9
    cells = [
        f"{case.n}, {case.k}, {case.attention}",
        scores,
        f"{median * 1e6:,.0f}",
        f"{slowest * 1e6:,.0f}",
        f"{theirs * 1e3:,.0f}",
        f"{ratio:,.0f}x",
        f"{(gaps == 0).mean():.1%}",
        f"{gaps.max():.4f}",
        above,
        f"{target}: {'met' if met else 'MISSED'}",
    ]
    return f"| {' | '.join(cells)} |", met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    rows, missed = [], False
    for case in CASES:
        for scores in SCORES:
            print(f"n = {case.n}, k = {case.k}, {case.attention}, {scores}", file=sys.stderr)
            row, met = measure(case, scores, seed)
            rows.append(row)
            missed = missed or not met
    # All at once, because HiGHS now and then prints a line of its own.
    print(
        "| n, k, attention | Scores | Median, µs | p99, µs | HiGHS, ms | Ratio | Proven "
        "| Worst gap | Above HiGHS | Target |\n|---|---|--:|--:|--:|--:|--:|--:|--:|---|"
    )
    print("\n".join(rows))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
