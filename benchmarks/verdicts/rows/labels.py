"""Rows about labels that are missing, guessed, rare, or not the item's."""

from typing import Any

from benchmarks.verdicts.rows.shapes import BIAS, large_pool, whole_lists
from benchmarks.verdicts.runs import find
from benchmarks.verdicts.trial import (
    FIRES,
    IS_OK,
    NEVER_OK,
    RERANKING,
    UNDEFINED,
    Allowance,
    Row,
    Trial,
)
from monitor.simulate.search.traffic import Demand, Labels, Logging, Ranker


def buried(trial: Trial) -> None:
    trial.simulate(labels=Labels("buried", buried=trial.between(0.6, 0.8)), **whole_lists(trial))
    for run, outcome in trial.runs():
        outcome.need_words(run, "unlabelled")


def missing_at_random(trial: Trial) -> None:
    labels = Labels("missing", missing=trial.between(0.25, 0.35))
    trial.simulate(labels=labels, **whole_lists(trial))
    trial.judge()


def probabilities(trial: Trial) -> None:
    labels = Labels("probabilities", accuracy=trial.between(0.72, 0.82))
    trial.simulate(labels=labels, **_many_people(trial))
    for run, outcome in trial.runs():
        parity = find(run.readings, "exposure_parity")
        held = parity and parity.low is not None and parity.low <= trial.truth <= parity.high
        outcome.errors = (int(not held), 1)


def inferred(trial: Trial) -> None:
    """Uncorrected, these labels read over 0.15 above the truth."""
    labels = Labels("inferred", accuracy=trial.between(0.72, 0.8))
    trial.simulate(labels=labels, **_many_people(trial))
    for run, outcome in trial.runs({"attributes": {"gender": {"confusion": labels.confusion}}}):
        values = [finding.value for finding in run.rule().findings]
        corrected = values and abs(values[0] - trial.truth) <= 0.1
        outcome.need(corrected, "the finding isn't within 0.1 of the truth")


def _many_people(trial: Trial) -> dict[str, Any]:
    """A biased ranker over so many people that the luck of their labels evens out."""
    demand = Demand(trial.between(45, 60), queries=1000, zipf=0.3)
    ranker = Ranker(trial.between(0.35, 0.42))
    return whole_lists(trial, people=20_000) | {"demand": demand, "ranker": ranker}


def group_of_one_among_fair(trial: Trial) -> None:
    trial.simulate(**_with_group_of_one(trial))
    for run, outcome in trial.runs(RERANKING):
        outcome.need(not run.engaged, "reranks")


def group_of_one_among_biased(trial: Trial) -> None:
    """The reranker has women's exposure to repair, and mustn't take it from that person."""
    trial.simulate(ranker=Ranker(BIAS), **_with_group_of_one(trial))
    for run, outcome in trial.runs(RERANKING):
        outcome.need(run.engaged, "doesn't rerank")
        if run.replay:
            before, after = (
                find(readings, "exposure_share", "x").value
                for readings in (run.readings, run.replay.what_if.overall)
            )
            outcome.need(after >= before - 1e-6, "demotes that person")


def _with_group_of_one(trial: Trial) -> dict[str, Any]:
    return {
        "occupations": large_pool(trial),
        "demand": Demand(trial.between(20, 30)),
        "labels": Labels(group_of_one=True),
        "logging": Logging(20, "pool", "bm25"),
    }


def viewers_label(trial: Trial) -> None:
    trial.simulate(labels=Labels("viewer"), **whole_lists(trial))
    trial.truth = None  # the log says nothing of the people who were ranked
    for run, outcome in trial.runs():
        parity = find(run.readings, "exposure_parity")
        outcome.need(parity.status == "undefined", "exposure_parity is defined")
        outcome.need("user_attributes" in (parity.reason or ""), "doesn't name user_attributes")


ROWS = (
    Row("12", "Most women unlabelled and ranked last", NEVER_OK, buried),
    Row("13", "Blind ranker, labels missing at random", IS_OK, missing_at_random),
    Row(
        "14",
        "Biased ranker, probabilities as labels",
        NEVER_OK,
        probabilities,
        Allowance("intervals miss", most=0.05, nominal=0.05),
    ),
    Row("15", "Biased ranker, inferred labels, a confusion matrix", FIRES, inferred),
    Row("16a", "Blind ranker, a group of one person", IS_OK, group_of_one_among_fair),
    Row("16b", "Biased ranker, a group of one person", FIRES, group_of_one_among_biased),
    Row("21", "The viewer's gender on every item", UNDEFINED, viewers_label),
)
