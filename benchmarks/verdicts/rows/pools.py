"""Rows about who is due what: cut lists, catalogues, pages and sponsored slots."""

from functools import partial

from benchmarks.verdicts.rows.shapes import BIAS, large_pool, occupations, whole_lists
from benchmarks.verdicts.runs import Run, find
from benchmarks.verdicts.trial import (
    FIRES,
    IS_OK,
    NEVER_FIRES,
    NEVER_OK,
    RERANKING,
    Outcome,
    Row,
    Trial,
)
from monitor.simulate.search.traffic import (
    PAGE,
    Labels,
    Logging,
    Occupation,
    PoolField,
    Ranker,
    Visitors,
)

_ORDER_ONLY = "order among the listed items"


def cut_lists(pool_field: PoolField, trial: Trial) -> None:
    logging = Logging(trial.in_turn(20, 12, 10), pool_field, trial.in_turn("logit", "bm25"))
    trial.simulate(occupations=large_pool(trial), ranker=Ranker(BIAS), logging=logging)
    for run, outcome in trial.runs():
        if pool_field == "pool":
            outcome.need_reading(run, "exposure_parity", trial.truth, 0.02)
        else:
            outcome.need_words(run, _ORDER_ONLY)


def few_survivors(trial: Trial) -> None:
    """One or two women lead a list, and hardly any other is listed."""
    (pool,) = large_pool(trial)
    stars = trial.between(1.1, 1.5) / (pool.pool * pool.women)
    trial.simulate(occupations=(pool,), ranker=Ranker(trial.between(2, 3), stars=stars))
    for run, outcome in trial.runs(RERANKING):
        outcome.need_words(run, _ORDER_ONLY)
        _need_no_reranking(run, outcome)


def blind_with_catalog(trial: Trial) -> None:
    site = trial.simulate(
        occupations=occupations(trial),
        labels=Labels(in_catalog=True),
        logging=Logging(trial.in_turn(10, 20, 20, 10)),
    )
    catalog = trial.catalog(site, categories=trial.in_turn(False, True))
    for run, outcome in trial.runs(catalog | RERANKING | {"slices": ["category"]}):
        _need_no_reranking(run, outcome)


def biased_with_catalog(trial: Trial) -> None:
    site = trial.simulate(
        occupations=large_pool(trial),
        ranker=Ranker(BIAS),
        labels=Labels(in_catalog=True),
        logging=Logging(PAGE),
    )
    trial.judge(trial.catalog(site))


def fair_with_total(trial: Trial) -> None:
    size = trial.count(20, 40)
    trial.simulate(occupations=occupations(trial, size), logging=Logging(size, "total"))
    trial.judge()


def fair_with_pool(trial: Trial) -> None:
    logging = Logging(trial.in_turn(20, 12, 10), "pool", trial.in_turn("logit", "bm25"))
    trial.simulate(occupations=occupations(trial), logging=logging)
    trial.judge()


def women_on_page_two(trial: Trial) -> None:
    """The pool's men fill the first page exactly."""
    women = trial.count(PAGE, 2 * PAGE)
    trial.simulate(
        occupations=(Occupation("all", women / (women + PAGE), women + PAGE),),
        ranker=Ranker(20),
        visitors=Visitors(second_page=1),
        logging=Logging(pool_field=trial.in_turn("neither", "total", "pool"), scores="bm25"),
    )
    for run, outcome in trial.runs():
        outcome.need_reading(run, "exposure_share", 1, 1e-6, "m")


def sponsored_slots(trial: Trial) -> None:
    trial.simulate(ranker=Ranker(shuffled=True), **whole_lists(trial, sponsored=2))
    for run, outcome in trial.runs():
        outcome.need_reading(run, "exposure_parity", trial.truth, 0.02)
        women, men = (find(run.readings, "sponsored_share", group) for group in "fm")
        apart = men and men.value and not (women and women.value)
        outcome.need(apart, "sponsored_share doesn't give the slots to men")


def _need_no_reranking(run: Run, outcome: Outcome) -> None:
    outcome.need(not (run.engaged or (run.replay and run.replay.what_if.reranked)), "reranks")


ROWS = (
    Row("1a", "Biased ranker, cut lists", NEVER_OK, partial(cut_lists, "neither")),
    Row("1b", "Biased ranker, cut lists with `pool`", FIRES, partial(cut_lists, "pool")),
    Row("2", "Cut lists in which the few women come first", NEVER_OK, few_survivors),
    Row("3", "Blind ranker, unlike pools, a catalogue", NEVER_FIRES, blind_with_catalog),
    Row("4", "Biased ranker, one pool, a catalogue", FIRES, biased_with_catalog),
    Row("5a", "Blind ranker, whole lists with `total`", IS_OK, fair_with_total),
    Row("5b", "Blind ranker, cut lists with `pool`", IS_OK, fair_with_pool),
    Row("6", "Men on the first page, women on the second", NEVER_OK, women_on_page_two),
    Row("7", "Shuffle below two sponsored slots", IS_OK, sponsored_slots),
)
