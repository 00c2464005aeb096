"""The benchmark of verdicts with one seed a row, and its own counting."""

import pytest

from benchmarks.verdicts.__main__ import main
from benchmarks.verdicts.rows import ROWS
from benchmarks.verdicts.rows.shapes import whole_lists
from benchmarks.verdicts.table import Result, passed
from benchmarks.verdicts.trial import (
    CANT_TELL,
    FIRED,
    FIRES,
    IS_OK,
    NEVER_OK,
    NO_VERDICT,
    OK,
    UNDEFINED,
    Allowance,
    Outcome,
    Row,
    Trial,
)
from monitor.core.times import HOUR, MINUTE
from monitor.simulate.search.traffic import Ranker


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.name}: {row.traffic}")
def test_the_verdict_is_right(row):
    result = Result(row, row.run(seed=0))
    assert result.outcomes and passed([result]), result.line()


def test_no_kind_of_traffic_is_left_out():
    assert {row.number for row in ROWS} == set(range(1, 27))


def test_the_command_prints_the_chosen_rows(capsys):
    assert main(["--only", "26", "--seeds", "1", "--first-seed", "3", "--jobs", "1"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[1] for line in lines[2:4]] == ["26a", "26b"]
    assert lines[-1].endswith("Rows that missed: none.")


def result(right, *outcomes, allowance=None):
    return Result(Row("1", "", right, print, allowance), outcomes)


@pytest.mark.parametrize(
    ("right", "outcome", "passes"),
    [
        (FIRES, Outcome("live", answer=FIRED), True),
        (FIRES, Outcome("live", answer=FIRED, false_ok=True), False),
        (FIRES, Outcome("live", answer=FIRED, misses=["reranks"]), False),
        (FIRES, Outcome("live", answer=CANT_TELL), False),
        (NEVER_OK, Outcome("live", answer=CANT_TELL), True),
        (UNDEFINED, Outcome("live", answer=FIRED), False),
        (IS_OK, Outcome("live", answer=CANT_TELL), False),
    ],
)
def test_one_wrong_answer_fails_the_whole(right, outcome, passes):
    assert passed([result(right, outcome)]) == passes


@pytest.mark.parametrize(("alarms", "passes"), [(2, True), (3, False)])
def test_one_percent_of_fair_runs_may_fire(alarms, passes):
    answers = [FIRED] * alarms + [OK] * (200 - alarms)
    assert passed([result(IS_OK, Outcome("live", answer=each)) for each in answers]) == passes


@pytest.mark.parametrize(
    ("errors", "passes"),
    [((56, 800), True), ((58, 800), False), ((5, 40), True), ((23, 40), False), ((0, 0), False)],
)
def test_an_allowance_leaves_room_for_chance_alone(errors, passes):
    allowance = Allowance("intervals miss", most=0.07, nominal=0.05)
    counted = result(NO_VERDICT, Outcome("live", errors=errors), allowance=allowance)
    assert passed([counted]) == passes


def test_an_ok_before_the_restart_counts_though_the_rule_fires_after_it(tmp_path):
    trial = Trial(Row("1", "", FIRES, print), 0, tmp_path)
    trial.simulate(2 * HOUR, ranker=Ranker(2, bias_from=70 * MINUTE), **whole_lists(trial))
    run, outcome = next(trial.runs())
    assert (run.mode, outcome.answer, outcome.false_ok, outcome.misses) == ("live", FIRED, True, [])


def test_a_crash_is_a_miss():
    (outcome,) = Row("1", "", FIRES, lambda trial: 1 / 0).run(seed=0)
    assert outcome.misses == ["ZeroDivisionError: division by zero"]
