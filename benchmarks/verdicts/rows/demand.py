"""Rows in which demand moves a group's share, while the ranker stays fair."""

import numpy as np

from benchmarks.drift.traffic import DAY_MINUTES, Traffic
from benchmarks.drift.watchers import BASELINE, detector
from benchmarks.verdicts.runs import CHANGE_RULE
from benchmarks.verdicts.trial import NEVER_FIRES, NO_VERDICT, START, Allowance, Row, Trial
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.simulate.search.demand import share_move
from monitor.simulate.search.traffic import PAGE, Demand, Logging, Ranker

_DAYS = 90
_DAILY, _WEEKEND = 0.04, 0.07


def seasons_by_detector(trial: Trial) -> None:
    """The change test alone, on bucket sums, for a site in any time zone."""
    times = np.arange(BASELINE + _DAYS * DAY_MINUTES) * MINUTE + trial.count(-8, 8) * HOUR
    move = share_move(Demand(daily=_DAILY, weekend=trial.in_turn(1, -1) * _WEEKEND), times)
    traffic = Traffic(rate=trial.between(60, 150), share=trial.between(0.3, 0.5), cycle=0)
    alerts = sum(raised for _, raised in detector(traffic.visits(trial.random, move)))
    trial.outcome("alerts").errors = (alerts, _DAYS)


def seasons_by_engine(trial: Trial) -> None:
    """A day of the cycle with no queries logged, or the start of a weekend with them.

    With neither queries nor pools, a first weekend looks just like a change in the ranker.
    """
    query, start = trial.in_turn((False, START), (True, START + 4 * DAY + 8 * HOUR))
    trial.simulate(
        26 * HOUR,
        start=start,
        demand=Demand(trial.between(18, 24), daily=_DAILY, weekend=_WEEKEND),
        ranker=Ranker(shuffled=True),
        logging=Logging(PAGE, query=query),
    )
    for run, outcome in trial.runs():
        outcome.need(run.rule(CHANGE_RULE).state != "cant_measure", "can't measure the change")


def surge(trial: Trial) -> None:
    """It begins soon after the baseline has been learned."""
    logged, begins = trial.in_turn("pool", "query", "slice"), trial.count(380, 400) * MINUTE
    trial.simulate(
        begins + 2 * HOUR,
        demand=Demand(trial.between(25, 35), queries=trial.count(100, 300), surge_from=begins),
        logging=Logging(PAGE, "pool" if logged == "pool" else "neither", query=logged == "query"),
    )
    for run, outcome in trial.runs({"slices": ["category"]} if logged == "slice" else {}):
        if run.replay:
            outcome.need(run.replay.demand_shifts, f"isn't recorded, by {logged}")


ROWS = (
    Row(
        "17a",
        f"Daily and weekly demand, {_DAYS} days of the change test",
        NO_VERDICT,
        seasons_by_detector,
        Allowance("days", most=1 / _DAYS),
    ),
    Row("17b", "Daily and weekly demand, the first day", NEVER_FIRES, seasons_by_engine),
    Row("18", "A surge in nursing searches", NEVER_FIRES, surge),
)
