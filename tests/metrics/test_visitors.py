import random

import pytest

from tests.making import HALVES, T0, event, measure, ranked, share


def traffic(seed, heavy, part, user, count=2000):
    """Fair lists from different users, but for a part that one id sends."""
    rng = random.Random(seed)
    return [
        heavy(rng) | {"user": {"id": user}, "id": n}
        if rng.random() < part
        else share(0.5)(rng) | {"user": {"id": f"u{n}"}, "id": n}
        for n in range(count)
    ]


@pytest.mark.parametrize(("part", "kinds"), [(0.05, 1), (0.05, 3), (0.4, 1), (0.4, 30)])
def test_a_bot_neither_moves_a_reading_nor_widens_it(part, kinds):
    def bot(rng):
        return event("a" * 10, ids=[f"x{rng.randrange(kinds)}", *range(9)])

    got = measure(traffic(0, bot, part, "bot"), attributes=HALVES)("exposure_share", "a")
    assert got.low < 0.5 < got.high < got.low + 0.03
    assert "one visitor" in got.note


@pytest.mark.parametrize("user", ["anonymous", 0, "logged-out-web"])
def test_a_placeholder_stands_for_many_people(user):
    events = traffic(1, ranked(share=0.1, pool=10), 0.25, user)
    got = measure(events, attributes=HALVES)("exposure_share", "a")
    alone = measure([each | {"user": None} for each in events], attributes=HALVES)
    assert got.value == pytest.approx(alone("exposure_share", "a").value)
    assert (got.status, got.n, got.high - got.low < 0.04) == ("ok", 2000, True)


def test_a_few_busy_users_are_still_few():
    rng = random.Random(0)
    events = [share(0.5)(rng) | {"user": {"id": f"u{n % 6}"}} for n in range(3000)]
    got = measure(events, attributes=HALVES)("exposure_share", "a")
    assert (got.status, got.n) == ("low_sample", 3000)


def reloaded(seed, reloads):
    rng, events = random.Random(seed), []
    for _ in range(1200 // reloads):
        listed, time = ranked(pool=10)(rng), T0 + rng.uniform(0, 3600)
        events += [
            listed | {"time": time + 10 * n, "id": rng.getrandbits(40)} for n in range(reloads)
        ]
    return measure(events, attributes=HALVES)("exposure_share", "a")


def test_reloads_with_no_user_widen_the_interval_as_they_should():
    def width(readings):
        return sum(each.high - each.low for each in readings) / len(readings)

    once, often = ([reloaded(seed, n) for seed in range(count)] for n, count in ((1, 10), (8, 300)))
    assert sum(each.low < 0.5 < each.high for each in often) >= 0.9 * 300
    assert width(often) / width(once) == pytest.approx(8**0.5, rel=0.2)


def test_lists_that_are_merely_common_do_not_widen_it():
    rng = random.Random(0)
    events = [share(0.5, length=6)(rng) | {"time": T0 + n, "id": n} for n in range(3600)]
    got = measure(events, attributes=HALVES)("exposure_share", "a")
    assert got.high - got.low < 0.022  # twice 2.09 standard errors of 0.0037 is 0.0155
