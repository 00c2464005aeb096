"""Rows about measures that pool lists or arms of unlike sizes."""

from math import log2

import monitor
from benchmarks.verdicts.rows.shapes import whole_lists
from benchmarks.verdicts.trial import DURATION, NO_VERDICT, Allowance, Row, Trial
from monitor.simulate.search.traffic import Demand, Logging, Occupation, Ranker, Visitors

_SIZE_DEPENDENT = ("amortized_unfairness", "gini", "expected_exposure_loss")


def unlike_pools(trial: Trial) -> None:
    """Women are mostly in the small pools, where it is easier to reach the top."""
    small = Occupation("small", trial.between(0.7, 0.85), 12)
    large = Occupation("large", trial.between(0.15, 0.3), 60)
    trial.simulate(
        occupations=trial.in_turn((small, large), (large, small)),
        ranker=Ranker(shuffled=True),
        logging=Logging(60, "total", "bm25"),
    )
    for run, outcome in trial.runs({"measures": ["impact_parity", "parity_difference"]}):
        outcome.need_reading(run, "impact_parity", 1, 0.06)
        outcome.need_reading(run, "parity_difference", 1, 0.03)


def unlike_arms(trial: Trial) -> None:
    trial.simulate(
        demand=Demand(trial.between(70, 110)),
        visitors=Visitors(arm_b=0.05),
        **whole_lists(trial, people=trial.count(300, 1000)),
    )
    config = {"measures": ["gini", "expected_exposure_loss"]}
    compared = monitor.compare(trial.log, config=config, slices=["arm=a", "arm=b"])
    rows = [row for row in compared.differences if row.metric in _SIZE_DEPENDENT]
    outcome = trial.outcome("compare")
    judged = {row.metric for row in rows if row.difference is not None}
    outcome.need(judged == set(_SIZE_DEPENDENT), "a measure isn't compared")
    outcome.errors = (sum(row.clear for row in rows), len(rows))


def randomised_clicks(trial: Trial) -> None:
    """Short lists are clicked far more, which would steepen a curve that pooled them."""
    _with_clicks(trial, Ranker(shuffled=True), DURATION)
    truth = 1 / log2(1 + 4)
    for run, outcome in trial.runs({"measures": {"position_bias": {"randomised": True}}}):
        outcome.need_reading(run, "position_bias", truth, 0.1, "04")
        if run.replay:
            weights = (run.replay.attention or {}).get("weights", [])
            outcome.need(len(weights) >= 4 and abs(weights[3] - truth) <= 0.1, "no right curve")


def ranked_clicks(trial: Trial) -> None:
    _with_clicks(trial, Ranker(), DURATION // 3)
    for run, outcome in trial.runs({"measures": ["position_bias"]}, live=False):
        outcome.need(run.replay.attention is None, "offers a curve")


def _with_clicks(trial: Trial, ranker: Ranker, duration: int) -> None:
    trial.simulate(
        duration,
        occupations=(
            Occupation("long", 0.5, 10, click_rate=trial.between(0.2, 0.3)),
            Occupation("short", 0.5, 3, click_rate=trial.between(0.7, 0.9)),
        ),
        demand=Demand(trial.between(130, 170)),
        ranker=ranker,
        logging=Logging(10, "total", clicks=True),
    )


ROWS = (
    Row("24", "Shuffle over pools of 12 and 60", NO_VERDICT, unlike_pools),
    Row(
        "25",
        "One ranker compared with itself, split 95 to 5",
        NO_VERDICT,
        unlike_arms,
        Allowance("differences are clear", most=0.05, nominal=0.05),
    ),
    Row("26a", "Clicks on shuffled lists of 3 and 10", NO_VERDICT, randomised_clicks),
    Row("26b", "Clicks on lists that weren't shuffled", NO_VERDICT, ranked_clicks),
)
