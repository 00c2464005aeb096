import pytest

from monitor.core import limits
from monitor.core.coded import Coded
from monitor.core.errors import InputError
from monitor.labels.catalog import Catalog
from tests.making import T0, event, measure


def catalog(**columns):
    coded = {n: Coded.of(((g, 1.0),) if g != "-" else () for g in c) for n, c in columns.items()}
    return Catalog([str(n) for n in range(len(next(iter(columns.values()))))], coded)


def shares(readings, attribute):
    wanted = ("candidate_share", attribute)
    return {r.group: r.value for r in readings.all if (r.metric, r.attribute) == wanted}


def test_a_label_on_the_event_wins_over_the_catalogue():
    got = measure([event("b---", ids=[0, 1, 2, 99])], catalog(g="aab"))
    assert shares(got, "g") == pytest.approx({"a": 1 / 3, "b": 2 / 3})


def test_the_catalogue_is_the_default_reference_where_it_has_the_attribute():
    events = [event("ab", ids=[0, 3])]
    assert measure(events, catalog(g="aaab-"))("skew", "b").value == pytest.approx(2)
    assert measure(events, catalog(h="xxxy"))("skew", "b", "g").status == "undefined"


def test_intersections():
    labels = [("f", "young"), ("f", "old"), ("m", None), ({"f": 0.5, "m": 0.5}, "old")]
    items = [{"id": n, "groups": {"Gender": g, "age": a}} for n, (g, a) in enumerate(labels)]
    got = measure(
        [{"time": T0, "items": items}], attributes={"both": {"intersect": ["gender", "AGE"]}}
    )
    assert shares(got, "both") == pytest.approx(
        {"f & young": 1 / 3, "f & old": 0.5, "m & old": 1 / 6}
    )


def test_an_intersection_takes_its_reference_from_the_catalogue():
    attributes = {"both": {"intersect": ["g", "h"]}}
    got = measure([event("--", ids=[0, 3])], catalog(g="aaab", h="xxyy"), attributes=attributes)
    assert [got("skew", g).value for g in ("a & x", "a & y", "b & y")] == pytest.approx([1, 0, 2])


def test_a_reference_needs_its_catalogue():
    with pytest.raises(InputError, match=r"attributes\.g\.reference.*catalog\.path"):
        measure([], attributes={"g": {"reference": "catalog"}})


def test_groups_and_slices_past_their_limits_share_a_bucket():
    events = [event([f"g{n}"], context={"s": n}) for n in range(150)]
    got = measure(events, slices=["s"])
    pooled = {r.group: r.value for r in got.all if r.metric == "exposure_share" and not r.slice}
    assert len(pooled) == limits.GROUPS + 1
    assert pooled["(other)"] == pytest.approx(1 / 3)
    assert got("unknown_share", s="(other)").n == 50
