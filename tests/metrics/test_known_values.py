"""Values from papers and independent implementations, and small inputs that broke other tools."""

from math import exp, log

import pytest

from monitor.core.coded import Coded
from monitor.labels.catalog import Catalog
from tests.making import HALVES, event, measure

THREE = {"a": 0.5, "b": 0.3, "c": 0.2}
FOUR = {"a": 0.4, "b": 0.3, "c": 0.2, "d": 0.1}
EVEN = {"a": 0.5, "b": 0.5}


def near(value):
    return pytest.approx(value, abs=1e-9)


def against(reference, labels, **settings):
    return measure([event(labels)], attributes={"g": {"reference": reference}}, **settings)


@pytest.mark.parametrize(
    ("labels", "reference", "k", "expected"),
    [
        ("aaabbbba", EVEN, 4, {"a": exp(0.405465108108), "b": exp(-0.69314718056)}),
        ("aabacabbca", THREE, 5, {"a": 1.2, "b": 0.666666666667, "c": 1.0}),
        ("aaaa", EVEN, 4, {"a": 2.0, "b": 0.0}),
    ],
)
def test_skew(labels, reference, k, expected):
    got = against(reference, labels, k=k)
    assert {group: got("skew", group).value for group in expected} == near(expected)


@pytest.mark.parametrize(
    ("labels", "reference", "expected"),
    [
        ("abab", EVEN, 0.281645030079),
        ("aabb", EVEN, 0.452368836399),
        ("aabacabbca", THREE, 0.30885527431),
        ("aaaa", EVEN, 0.69314718056),
        ("abcdabcd", FOUR, 0.343468531195),
    ],
)
def test_ndkl(labels, reference, expected):
    assert against(reference, labels)("ndkl").value == near(expected)


def test_exposure_of_one_list():
    got = measure([event("aaabbb")])
    assert got("exposure_parity").value == near(0.391245517472 / 0.710309917857)


def test_exposure_against_the_catalogue():
    catalog = Catalog(list("01234"), {"g": Coded.of(((g, 1.0),) for g in "aabbb")})
    got = measure([event("---", ids=ids) for ids in ([0, 2, 1], [1, 0, 3])], catalog)
    assert got("exposure_parity").value == near(0.376976584524 / 1.565464876786)


def test_treatment_of_the_job_seekers():
    got = measure([event("aaabbb", [0.82, 0.81, 0.8, 0.79, 0.78, 0.77])])
    assert 1 / got("treatment_parity").value == near(1.748268318935)


@pytest.mark.parametrize(
    ("labels", "p", "expected"), [("aabb", 0.5, 0.25), ("aabacabbca", 0.015, 0.963700954523)]
)
def test_attention_bias_ratio(labels, p, expected):
    got = measure([event(labels)], attention={"model": "geometric", "p": p})
    assert got("exposure_parity").value == near(expected)


@pytest.mark.parametrize(
    ("rankings", "relevance", "model", "l1"),
    [
        ([[0, 1], [1, 0]], [[1, 1]] * 2, "singular", 0),
        ([[0, 1], [0, 1]], [[1, 1]] * 2, "singular", 2),
        ([[0, 1, 2, 3]] * 4, [[1] * 4] * 4, "singular", 6),
        (
            [[0, 1, 2, 3], [1, 0, 3, 2], [0, 2, 1, 3]],
            [[0.9, 0.6, 0.3, 0.2], [0.5, 0.8, 0.1, 0.6], [4, 2, 3, 1]],
            "geometric",
            0.857142857143,
        ),
    ],
)
def test_amortized_unfairness(rankings, relevance, model, l1):
    events = [
        event("-" * len(ids), [scores[i] for i in ids], ids)
        for ids, scores in zip(rankings, relevance, strict=True)
    ]
    got = measure(events, k=3, attention={"model": model})
    assert got("amortized_unfairness").value == near(l1 / (2 * len(events)))


@pytest.mark.parametrize(
    ("gains", "k", "expected"),
    [
        ([3, 2, 3, 0, 1, 2], 6, 0.960808194336),
        ([2**r - 1 for r in (3, 2, 3, 0, 1, 2)], 3, 0.959453514593),
        ([2**r - 1 for r in (0.1, 0.4, 0.2, 0.3)], 2, 0.587437741325),
        ([0.3], 10, 1),
        ([2, 1, 1], 1, 1),
        ([1e308, 1e308], 2, 1),
    ],
)
def test_ndcg(gains, k, expected):
    assert measure([event("-" * len(gains), gains)], k=k)("ndcg").value == near(expected)


def test_a_group_that_gets_nothing_stays():
    got = against(EVEN, "aaaa")
    assert (got("exposure_parity").value, got("demographic_parity").value) == (0, 0)


def test_a_label_outside_the_reference_is_unknown():
    got = against(EVEN, "xaxb")
    assert got("ndkl").value == near(log(2) / (1 + 1 / log(3, 2)))
    assert got("unknown_share").value == near(1.5 / (1.5 + 1 / log(3, 2) + 1 / log(5, 2)))


def test_null_labels_are_reported():
    assert measure([event("ab-")])("unknown_share").value == near(0.5 / (1.5 + 1 / log(3, 2)))


def test_a_small_group_below_the_top_is_a_low_sample():
    events = [event("ababababab", shown=5, id=n) for n in range(500)]
    got = measure([*events, event("ababacccab", shown=5)])
    assert (got("skew", "c").value, got("skew", "c").status) == (0, "low_sample")
    assert got("skew", "a").status == "ok"
    assert got("demographic_parity").status == "low_sample"


@pytest.mark.parametrize(
    "metric", ["exposure_parity", "demographic_parity", "treatment_parity", "ndkl"]
)
def test_one_group_is_undefined(metric):
    reading = measure([event("aaaa", [4, 3, 2, 1])], k=2)(metric)
    assert (reading.status, reading.value) == ("undefined", None)


def test_list_length_does_not_bias_treatment():
    got = measure([event("a", [1]), event("b" * 10, [1] * 10)])
    assert got("treatment_parity").value == near(1)


def test_scores_of_zero_skip_a_list():
    reading = measure([event("ab", [2, 1]), event("ab", [0, 0])])("ndcg")
    assert (reading.value, reading.n, reading.skipped) == (1, 1, 1)


def test_negative_scores_name_the_setting_that_helps():
    events = [event("ab", [-1, 2])]
    got = measure(events)
    assert got("exposure_parity").n == 1
    assert "relevance.transform" in got("ndcg").reason


@pytest.mark.parametrize(
    ("transform", "first"),
    [("softmax", exp(-3)), ("minmax", 0), ("sigmoid", (1 + exp(-2)) / (1 + exp(1)))],
)
def test_transforms(transform, first):
    got = measure([event("ab", [-1, 2])], k=1, relevance={"transform": transform})
    assert got("ndcg").value == near(first)


def test_shown_items_alone_prove_nothing_about_skew():
    deep, shallow = event("abab", shown=2), event("aaab")
    assert measure([deep, shallow])("skew", "a").n == 1
    got = measure([deep, shallow, shallow])
    assert "log candidates" in got("demographic_parity").reason
    assert "only the order" in got("exposure_parity").note
    assert measure([shallow], attributes=HALVES)("skew", "a").value == near(1.5)
