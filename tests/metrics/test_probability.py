import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.statement import parse_statement
from monitor.export.prometheus import render
from monitor.export.samples import snapshot_samples
from monitor.windows.tally import Tally
from tests.making import Run, event, measure, share

MAN, WOMAN = {"groups": {"gender": "Male"}}, {"groups": {"gender": "female"}}
EVENTS = [
    event("abb-a", [5, 4, 3, 2, 1], user=MAN, shown=4, context={"page": "Home"}),
    event(["a", {"a": 0.25, "b": 0.75}], user=WOMAN),
    event("aa"),
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('pr(item.g == "a")', 4.25 / 7),
        ('pr(item.g == "A" | user.gender == "male")', 1 / 3),
        ("PR(item.g != 'a' | not (user.gender == 'male'))", 0.75 / 2),
        ('pr(item.g == "a" or item.g == "b")', 1),
        ('pr(item.g == "a" and item.g == "b")', 0),
        ('pr(user.gender == "male" | item.g == "b")', 2 / 2.75),
        ('pr(item.g == "b" | item.position <= 2 and context.page == "Home")', 1 / 2),
        ("pr(item.score > 2.5)", 3 / 4),
        ('pr(item.g=="a"|user.gender=="male") / pr(item.g=="a"|user.gender=="female")', 8 / 15),
        ('pr(item.g == "a" | user.gender == "other")', None),
        ('pr(item.g == "a") / pr(item.g == "c")', None),
    ],
)
def test_counts_the_items_shown(text, expected):
    reading = measure(EVENTS, k=1, rules=[{"name": "r", "expect": f"{text} > 0.2"}]).all[-1]
    assert reading.metric == parse_statement(text, bounded=False).expression
    assert reading.value == (None if expected is None else pytest.approx(expected))


def test_a_broken_statement_fires_with_an_interval_and_is_exported():
    def traffic(p):
        return lambda rng: (share(p, user=MAN) if rng.random() < 0.5 else share(0.5, user=WOMAN))(
            rng
        )

    run = Run(rules=[{"name": "r", "expect": 'pr(item.g == "a" | user.gender == "male") > 0.2'}])
    assert run.feed(12, traffic(0.3)).states == []
    (finding,) = run.feed(12, traffic(0.05)).alerts[0].findings
    assert finding.low < finding.value < finding.high < 0.2
    exported = render(snapshot_samples(run.engine.snapshot(), Tally(), 1000)).decode()
    assert r'fairmon_probability_low{expression="pr(item.g == \"a\" | user.' in exported


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ('^p(item.g == "a") > 0.2', "pr("),
        ('pr(^g == "a") > 0.2', "a field"),
        ('pr(item.g ^= "a") > 0.2', "== or !="),
        ("pr(item.g == ^female) > 0.2", "a value in quotes"),
        ('pr(item.g == ^"a) > 0.2', "a value in quotes"),
        ('pr(item.g == "a" ^> 0.2', "`and`"),
        ('pr(item.g == "a")^', "a bound"),
        ('pr(item.g == "a") > 20^%', "the end"),
        ("pr(item.position <= ^top) > 0.2", "a number"),
        ('pr(^__import__("os")) > 0', "a field"),
        ("pr(" + "(" * 21 + "^" + "(" * 500, "less nesting"),
    ],
)
def test_a_fault_is_pointed_at(marked, expected):
    caret = "\n  " + " " * marked.index("^") + "^ expected " + expected
    with pytest.raises(ValueError, match=re.escape(caret)):
        parse_statement(marked.replace("^", ""), bounded=True)


TOKENS = [
    "pr(",
    "(",
    ")",
    "|",
    "/",
    "not",
    "and",
    "or",
    'item.g == "a"',
    "item.score < 1",
    '"',
    "1",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=6))
def test_any_text_is_refused_or_reads_back_the_same(tokens):
    try:
        statement = parse_statement(f'pr({" ".join(tokens)} user.a != "b")', bounded=False)
    except ValueError as error:
        assert "^ expected" in str(error)
    else:
        assert parse_statement(statement.expression, bounded=False) == statement
