import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.formats.native.events import decode
from monitor.rules.needs import wanted_fields
from tests.making import T0, encoded, measure
from tests.metrics.optional.parties import OPTIONS

DINNER = [{"ann": 5, "bo": 1}, {"ann": 3, "bo": 1}, {"ann": 1, "bo": 4}, {"ann": 0, "bo": 4}]


def shared(rows=DINNER, **fields):
    items = [{"id": at, "member_scores": row} for at, row in enumerate(rows)]
    return {"time": T0, "items": items, "shown": 2} | fields


def films(history, *genres):
    items = [{"id": at, "genres": each} for at, each in enumerate(genres)]
    return {"time": T0, "items": items, "user": {"genre_history": history}}


def reading(name, *events):
    return measure(list(events), measures=[name])(name)


@pytest.mark.parametrize("scale", [1, 3e307, 1e-300])
def test_the_example_in_the_docs(scale):
    rows = [{name: scale * score for name, score in row.items()} for row in DINNER]
    got = measure([shared(rows, earlier_rounds=[{"ann": 0.5, "bo": 0.75}])], measures=[*OPTIONS])
    expected = [0.625, 0.25, 0.859375, 25 / 34, 0.25, 0.75, 0.625, 0.25, 0.5, 0.5]
    assert [got(name).value for name in OPTIONS] == pytest.approx(expected)


@pytest.mark.parametrize(
    "event",
    [
        shared(shown=4),
        shared([*DINNER, {"ann": 1}]),
        shared([*DINNER, {"ann": 1, "bo": None}]),
        shared([*DINNER, {"ann": 1, "bo": "nan"}]),
        shared([*DINNER, {"ann": 1, "bo": -1}]),
        shared([{"ann": 1, "bo": 0}] * 3),
    ],
)
def test_a_list_that_cannot_be_judged_is_never_fair(event):
    assert "member_scores" in reading("party_evenness", event).reason
    mixed = reading("party_least_utility", event, shared())
    assert (mixed.value, mixed.n) == (0.25, 1)
    assert mixed.note.startswith("1 skipped")


@pytest.mark.parametrize("rounds", [None, [{"Ann": 1, "Bo": 1}]])
def test_a_series_needs_the_rounds_of_its_own_members(rounds):
    assert "earlier_rounds" in reading("series_disagreement", shared(earlier_rounds=rounds)).reason


@pytest.mark.parametrize(
    ("options", "message"),
    [({"m": 11}, r"\.m: a top of 10"), ({"top_percent": 0.1}, r"\.top_percent: ")],
)
def test_options_that_cannot_be_meant_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        measure([], measures={"party_proportionality": options})


@pytest.mark.parametrize(
    ("event", "field"),
    [
        (shared([dict.fromkeys(map(str, range(101)), 1)]), "member_scores"),
        (shared([{"secret": "high"}]), "member_scores"),
        (shared(earlier_rounds=[{"secret": 80}]), "earlier_rounds"),
        (shared(earlier_rounds=[{}] * 1001), "earlier_rounds"),
        (films({"secret": -1}, "x"), "genre_history"),
    ],
)
def test_a_bad_field_is_named_without_an_id_and_only_while_it_is_read(event, field):
    wanted = wanted_fields(Settings(measures=["series_disagreement", "genre_miscalibration"]))
    (bad,) = decode(encoded([event]), wanted).bad_fields
    assert bad.field == field
    assert "secret" not in bad.detail
    assert not decode(encoded([event]), wanted_fields(Settings())).bad_fields


@pytest.mark.parametrize(
    "event",
    [
        films({"drama": 0.7, "action": 0.3}, ["drama"]),
        films({"Drama ": 60, "drama": 10, "ACTION": 30, "war": 0}, "drama", None, {"Drama": 2}),
        films(["18"] * 7 + [28] * 3, 18, [18]),
    ],
)
def test_miscalibration_is_in_bits_however_genres_are_written(event):
    assert reading("genre_miscalibration", event).value == pytest.approx(1.635989849136, abs=1e-9)


def test_miscalibration_runs_from_a_match_to_no_shared_genre():
    assert reading("genre_miscalibration", films(["x", "y"], "x|y")).value == pytest.approx(0)
    assert reading("genre_miscalibration", films("x", "y")).value == pytest.approx(6.643856)
    for event in (films({}, "x"), films("x", [])):
        assert "genre_history" in reading("genre_miscalibration", event).reason
