"""Rows about who sends the traffic, and how much of it there is."""

from benchmarks.verdicts.rows.shapes import BIAS, known_pools
from benchmarks.verdicts.runs import PARITY_RULE, find
from benchmarks.verdicts.trial import FIRES, IS_OK, NO_VERDICT, START, Allowance, Row, Trial
from monitor.core.times import DAY, HOUR, parse_time
from monitor.simulate.search.traffic import Demand, Logging, Occupation, Ranker, Visitors

_WINDOWS = 40  # for each seed; enough to tell a coverage of 70% from one of 95%


def bot_among_biased(trial: Trial) -> None:
    visitors = Visitors(bot=trial.between(0.04, 0.06))
    trial.simulate(ranker=Ranker(BIAS), visitors=visitors, **known_pools(trial))
    trial.judge()


def bot_among_fair(trial: Trial) -> None:
    """Counted list by list, the bot would take the parity below the limit."""
    trial.simulate(visitors=Visitors(bot=trial.between(0.18, 0.25)), **known_pools(trial))
    trial.judge()


def placeholder_among_biased(trial: Trial) -> None:
    trial.simulate(ranker=Ranker(BIAS), visitors=_placeholder(trial), **known_pools(trial))
    trial.judge()


def placeholder_alone_biased(trial: Trial) -> None:
    """The bias is strong, so that a quarter of the lists make the whole log unfair."""
    ranker = Ranker(trial.between(2, 3), bias_placeholder=True)
    trial.simulate(ranker=ranker, visitors=_placeholder(trial), **known_pools(trial))
    trial.judge()


def _placeholder(trial: Trial) -> Visitors:
    name = trial.in_turn("anonymous", "0", "guest-7f3a")
    return Visitors(placeholder=trial.between(0.24, 0.3), placeholder_id=name)


def reloads(trial: Trial) -> None:
    """A blind ranker's exposure ratio is 1 in the long run. The windows don't overlap."""
    trial.simulate(
        _WINDOWS * HOUR,
        occupations=(Occupation("all", trial.between(0.3, 0.7), trial.count(70, 110)),),
        demand=Demand(trial.between(1, 1.5)),
        visitors=Visitors(ids=False, views=8),
        logging=Logging(10, "pool", query=trial.in_turn(False, True)),
    )
    for run, outcome in trial.runs({"window": {"step": "1h"}}, keep_windows=True):
        ratios = [find(readings, "exposure_ratio", "f") for readings in run.windows]
        covered = sum(bool(r and r.low is not None and r.low <= 1 <= r.high) for r in ratios)
        outcome.errors = (len(ratios) - covered, len(ratios))


def thin_traffic(trial: Trial) -> None:
    size = trial.count(20, 24)
    trial.simulate(
        2 * DAY,
        occupations=(Occupation("all", trial.between(0.4, 0.6), size),),
        demand=Demand(trial.between(1.8, 2.2)),
        ranker=Ranker(trial.between(0.28, 0.31)),
        logging=Logging(size, "total"),
    )
    for run, outcome in trial.runs():
        times = [parse_time(alert.time) for alert in run.alerts if alert.rule == PARITY_RULE]
        outcome.need(times and times[0] <= START + DAY, "doesn't fire within a day")


ROWS = (
    Row("8a", "Biased ranker, a bot with 5% of the lists", FIRES, bot_among_biased),
    Row("8b", "Blind ranker, a bot that is shown only men", IS_OK, bot_among_fair),
    Row("9a", "Biased ranker, a placeholder user id", FIRES, placeholder_among_biased),
    Row("9b", "Bias only in the placeholder's lists", FIRES, placeholder_alone_biased),
    Row(
        "10",
        "Eight loads a visitor, no user ids",
        NO_VERDICT,
        reloads,
        Allowance("intervals miss", most=0.07, nominal=0.05),
    ),
    Row("11", "Mild bias, two lists a minute for two days", FIRES, thin_traffic),
)
