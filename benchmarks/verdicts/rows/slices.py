"""Rows about where a gap lies: in which queries, items and slices."""

from heapq import merge

from benchmarks.verdicts.rows.shapes import known_pools, whole_lists
from benchmarks.verdicts.runs import PARITY_RULE, find
from benchmarks.verdicts.trial import (
    DURATION,
    FIRES,
    LIMIT,
    NO_VERDICT,
    START,
    Allowance,
    Row,
    Trial,
)
from monitor.core.limits import SLICES
from monitor.core.times import HOUR, MINUTE, parse_time
from monitor.simulate.search.traffic import (
    PAGE,
    Demand,
    Logging,
    Occupation,
    Ranker,
    Visitors,
)

_POPULAR = 50  # queries


def hiding_queries(trial: Trial) -> None:
    """Two queries that hide opposite groups nearly cancel, among many that are fair."""
    demand = Demand(trial.between(30, 50), queries=trial.count(20, 60), zipf=0.2)
    site = trial.simulate(demand=demand, ranker=Ranker(hiding=True), **whole_lists(trial))
    report = trial.folder / "report.html"
    for _, outcome in trial.runs(live=False, report=report):
        page = report.read_text()
        named = [query in page for query in site.people.queries]
        outcome.need(all(named[:2]), "the report doesn't name both")
        outcome.errors = (int(any(named[2:])), 1)


def luck(trial: Trial) -> None:
    """Sites are drawn until one has a clear gap, which about one in twenty has."""
    while not 0.6 < (trial.truth or 1) < 0.72:
        demand = Demand(trial.between(30, 50), queries=_POPULAR)
        trial.simulate(demand=demand, ranker=Ranker(fixed=True), **known_pools(trial))
    for run, outcome in trial.runs():
        outcome.need_words(run, "at random")
        for why in (alert.explanation for alert in run.alerts[:1]):
            outcome.need(0.001 <= (why.chance or 0) <= 0.5, "the chance is far from 1 in 20")
            outcome.need(PAGE <= (why.items or 0) <= _POPULAR * PAGE, "the items are miscounted")


def one_category_of_one_arm(trial: Trial) -> None:
    """An ok is false once the whole window lies after the regression."""
    names, begins = ("sales", "design", "law", "finance"), 10 * MINUTE
    where = {"category": trial.in_turn(*names[1:]), "arm": trial.in_turn("b", "a")}
    site = trial.simulate(
        begins + DURATION,
        occupations=tuple(Occupation(n, trial.between(0.35, 0.65), 100) for n in names),
        demand=Demand(trial.between(50, 70)),
        ranker=Ranker(0.8, begins, bias_arm=where["arm"], bias_category=where["category"]),
        visitors=Visitors(arm_b=trial.between(0.4, 0.6)),
        logging=Logging(PAGE, "pool"),
    )
    trial.truth = site.truth.parity(biased_only=True)
    config = {"slices": [["category", "arm"]]}
    for run, outcome in trial.runs(config, unfair_from=START + begins + HOUR):
        crossed = [each.slice for each in run.rule().findings if len(each.slice) == 2]
        outcome.need(where in crossed, "doesn't name both")
        outcome.need(all(each == where for each in crossed), "names a fair slice")


def late_slice_named(trial: Trial) -> None:
    """It has fewer lists than most of the others, so only the rule earns it a place."""
    lists = _with_late_slice(trial, rate=2)
    rule = {"name": PARITY_RULE, "metric": "exposure_parity", "below": LIMIT}
    rules = [rule | {"slice": {"category": "zoology"}}]
    for run, outcome in trial.runs({"slices": ["category"], "rules": rules}):
        reading = find(run.readings, "exposure_share", "f", category="zoology")
        outcome.need(reading and reading.n >= lists / 2, "it isn't measured")
        outcome.need("no lists" not in (run.rule().reason or ""), "the rule sees no lists")


def late_slice_busy(trial: Trial) -> None:
    lists = _with_late_slice(trial, rate=trial.between(30, 60))
    for run, outcome in trial.runs({"slices": ["category"]}):
        reading = find(run.readings, "exposure_share", "f", category="zoology")
        outcome.need(reading and reading.n >= lists / 2, "it isn't measured")


def _with_late_slice(trial: Trial, rate: float) -> int:
    """Write a log in which a category comes after all the places are taken. Gives its lists."""
    others, logging = trial.count(SLICES + 5, SLICES + 20), Logging(PAGE, "pool")
    early = trial.site(
        occupations=tuple(Occupation(f"job-{at}", 0.5, 20, 40) for at in range(others)),
        demand=Demand(3 * others, queries=others, zipf=0),
        logging=logging,
    )
    late = trial.site(
        START + 2 * MINUTE,
        occupations=(Occupation("zoology", trial.between(0.3, 0.7), 20),),
        demand=Demand(rate),
        logging=logging,
    )
    # Live, the last two minutes are still open when the log ends.
    added = list(late.events(6 * MINUTE))
    trial.write(merge(early.events(10 * MINUTE), added, key=lambda e: parse_time(e["time"])))
    return len(added)


ROWS = (
    Row(
        "19",
        "Two queries that hide opposite groups",
        NO_VERDICT,
        hiding_queries,
        Allowance("reports name a fair query", most=0.05, nominal=0.05),
    ),
    Row("20", "Blind fixed ranker, 50 queries, a gap by luck", FIRES, luck),
    Row("22", "Bias in one category of one arm", FIRES, one_category_of_one_arm),
    Row("23a", "A slice past the hundredth, named by a rule", NO_VERDICT, late_slice_named),
    Row("23b", "A slice past the hundredth, and the busiest", NO_VERDICT, late_slice_busy),
)
