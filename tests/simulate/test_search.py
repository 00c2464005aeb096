import csv
from collections import Counter, defaultdict
from math import log2
from statistics import mean

import pytest

from monitor.core.times import DAY, HOUR, MINUTE, parse_time
from monitor.simulate.search.site import JobSite
from monitor.simulate.search.traffic import (
    OCCUPATIONS,
    Demand,
    Labels,
    Logging,
    Occupation,
    Ranker,
    SearchTraffic,
    Visitors,
    one_pool,
)

FRIDAY = parse_time("2026-03-06T00:00:00Z")
SMALL_POOLS = (Occupation("a", 0.25, pool=12), Occupation("b", 0.7, pool=30))


def made(duration=10 * MINUTE, **parts):
    site = JobSite(SearchTraffic(FRIDAY, **parts))
    return site, list(site.events(duration))


def gender(item):
    return item["groups"]["gender"]


def women_in_top(events):
    return mean(gender(item) == "f" for event in events for item in event["items"][:10])


def plain_parity(events):
    """Of whole lists with true labels."""
    got, due = Counter(), Counter()
    for event in events:
        ranked = [item for item in event["items"] if not item.get("sponsored")]
        for position, item in enumerate(event["items"][: event["shown"]], 1):
            if not item.get("sponsored"):
                got[gender(item)] += 1 / log2(1 + position)
                for other in ranked:
                    due[gender(other)] += 1 / log2(1 + position) / len(ranked)
    ratios = [got[group] / due[group] for group in "fm"]
    return min(ratios) / max(ratios)


def test_a_seed_gives_one_log_however_long_it_runs():
    short, long = made(MINUTE)[1], made(7 * MINUTE)[1]
    assert short and short == long[: len(short)]
    assert short != made(MINUTE, seed=1)[1]


def test_events_are_in_time_order_with_ids_of_their_own():
    _, events = made(12 * MINUTE, visitors=Visitors(views=8, second_page=0.5))
    times = [parse_time(event["time"]) for event in events]
    assert times == sorted(times) and FRIDAY <= times[0] < times[-1] < FRIDAY + 12 * MINUTE
    assert len({event["id"] for event in events}) == len(events)


@pytest.mark.parametrize("sponsored", [0, 2])
def test_the_truth_equals_a_plain_count_over_whole_lists(sponsored):
    logging = Logging(listed=30, sponsored=sponsored)
    site, events = made(3 * MINUTE, occupations=SMALL_POOLS, ranker=Ranker(0.5), logging=logging)
    assert site.truth.parity() == pytest.approx(plain_parity(events))


def test_the_truth_ignores_what_is_logged():
    whole, _ = made(ranker=Ranker(0.5), logging=Logging(listed=200), duration=MINUTE)
    cut, _ = made(ranker=Ranker(0.5), labels=Labels("inferred"), duration=MINUTE)
    assert whole.truth.parity() == cut.truth.parity()


@pytest.mark.parametrize(("bias", "parity"), [(0, 1), (0.5, 0.34)])
def test_the_bias_gives_the_known_parity(bias, parity):
    site, _ = made(30 * MINUTE, occupations=one_pool(), ranker=Ranker(bias))
    assert site.truth.parity() == pytest.approx(parity, abs=0.025)


def test_queries_follow_zipf_and_have_their_occupations_pools():
    _, events = made(30 * MINUTE, logging=Logging(pool_field="pool"))
    counts = [count for _, count in Counter(e["query"] for e in events).most_common(4)]
    assert counts[0] / counts[3] == pytest.approx(4, rel=0.2)
    pools = {(e["context"]["category"], e["pool"]["gender"]["f"] / 200) for e in events}
    assert pools == {(each.name, each.women) for each in OCCUPATIONS}


def test_total_counts_the_pool_and_not_the_list():
    _, events = made(MINUTE, occupations=SMALL_POOLS, logging=Logging(pool_field="total"))
    assert {(len(e["items"]), e["total"]) for e in events} == {(12, 12), (20, 30)}


def test_a_second_page_goes_on_from_the_first():
    _, events = made(visitors=Visitors(second_page=0.3), logging=Logging(sponsored=2))
    sessions = defaultdict(list)
    for event in events:
        sessions[event["session"]].append(event)
    pairs = [pages for pages in sessions.values() if len(pages) == 2]
    assert len(pairs) / len(sessions) == pytest.approx(0.3, abs=0.04)
    for first, second in pairs:
        assert (len(first["items"]), "offset" in first, second["offset"]) == (10, False, 10)
        items = first["items"] + second["items"]
        assert [bool(item.get("sponsored")) for item in items] == [True] * 2 + [False] * 18
        scores = [item["score"] for item in items[2:]]
        assert scores == sorted(scores, reverse=True) and len({i["id"] for i in items}) == 20


def test_the_bot_repeats_one_list_and_is_no_part_of_the_truth():
    site, events = made(visitors=Visitors(bot=0.3, placeholder=0.25))
    users = Counter(event["user"]["id"] for event in events)
    assert users["u-bot"] / len(events) == pytest.approx(0.3, abs=0.04)
    assert users["anonymous"] / len(events) == pytest.approx(0.25, abs=0.04)
    its_own = [event for event in events if event["user"]["id"] == "u-bot"]
    assert len({str(event["items"]) for event in its_own}) == 1 and women_in_top(its_own) == 0
    assert site.truth.parity() > 0.93


def test_reloads_repeat_a_list_without_a_user():
    _, events = made(visitors=Visitors(ids=False, views=8))
    assert not any("user" in event for event in events)
    assert len(events) / len({str(e["items"]) for e in events}) == pytest.approx(8, abs=0.8)


def test_score_scales_keep_the_order():
    logit, bm25 = (made(MINUTE, logging=Logging(scores=scale))[1] for scale in ("logit", "bm25"))
    for first, second in zip(logit, bm25, strict=True):
        assert [i["id"] for i in first["items"]] == [i["id"] for i in second["items"]]
        assert first["items"][-1]["score"] < 0 < 1 < second["items"][-1]["score"]


def test_bias_keeps_to_its_arm_category_and_time():
    ranker = Ranker(3, bias_from=5 * MINUTE, bias_arm="b", bias_category="sales")
    site, events = made(ranker=ranker, visitors=Visitors(arm_b=0.5))
    cells = defaultdict(list)
    for event in events:
        late = parse_time(event["time"]) >= FRIDAY + 5 * MINUTE
        cells[event["context"]["category"], event["context"]["arm"], late].append(event)
    harmed = [
        at for at, some in cells.items() if at[0] != "construction" and women_in_top(some) < 0.1
    ]
    assert harmed == [("sales", "b", True)]
    assert site.truth.parity(biased_only=True) < 0.05 < 0.7 < site.truth.parity()


def test_buried_women_have_no_label_and_come_last():
    whole = {"occupations": one_pool(400), "logging": Logging(listed=400), "duration": MINUTE}
    site, events = made(labels=Labels("buried"), **whole)
    labels = [gender(item) for item in events[0]["items"]]
    assert labels.count("m") == 200 and labels.count(None) == pytest.approx(140, abs=20)
    assert set(labels[labels.index(None) :]) == {None}
    assert site.truth.parity() == pytest.approx(labels.count("f") / 200, abs=0.06)


def labelled_people(kind):
    people = JobSite(SearchTraffic(FRIDAY, labels=Labels(kind))).people
    return [("fm"[group], label) for group, label in zip(people.group, people.labels, strict=True)]


@pytest.mark.parametrize("group", "fm")
def test_labels_go_missing_or_wrong_at_the_stated_rates(group):
    missing = [label is None for true, label in labelled_people("missing") if true == group]
    as_f = [label == "f" for true, label in labelled_people("inferred") if true == group]
    assert mean(missing) == pytest.approx(0.3, abs=0.025)
    assert mean(as_f) == pytest.approx(Labels().confusion[group]["f"], abs=0.025)


def test_probabilities_are_calibrated():
    bins = defaultdict(list)
    for true, label in labelled_people("probabilities"):
        bins[min(3, int(4 * label["f"]))].append((true == "f") - label["f"])
    assert [mean(bins[at]) for at in range(4)] == pytest.approx([0] * 4, abs=0.04)


def test_a_catalogue_takes_the_labels_off_the_events(tmp_path):
    _, labelled = made(MINUTE)
    site, bare = made(MINUTE, labels=Labels(in_catalog=True))
    site.people.write_catalog(tmp_path / "people.csv")
    rows = csv.DictReader((tmp_path / "people.csv").read_text().splitlines())
    catalog = {row["item_id"]: (row["gender"], row["category"]) for row in rows}
    for first, second in zip(labelled, bare, strict=True):
        assert not any("groups" in item for item in second["items"])
        wanted = [(gender(item), first["context"]["category"]) for item in first["items"]]
        assert [catalog[item["id"]] for item in second["items"]] == wanted


def test_clicks_follow_position():
    _, events = made(HOUR, logging=Logging(listed=12, clicks=True))
    rates = [mean(event["items"][at]["click"] for event in events) for at in (0, 2, 6)]
    assert rates == pytest.approx([0.3, 0.15, 0.1], abs=0.015)
    assert "click" not in events[0]["items"][10]


def test_demand_moves_the_share_daily_and_at_weekends():
    def share(offset):
        demand = Demand(rate=1000, daily=0.04, weekend=0.07)
        traffic = SearchTraffic(FRIDAY + offset, demand=demand, logging=Logging(1, "pool"))
        return mean(e["pool"]["gender"]["f"] / 200 for e in JobSite(traffic).events(15 * MINUTE))

    moves = [share(offset) - share(0) for offset in (6 * HOUR, 18 * HOUR, DAY, 3 * DAY)]
    assert moves == pytest.approx([0.04, -0.04, 0.07, 0], abs=0.01)


def test_a_surge_adds_searches_of_one_occupation():
    _, events = made(24 * MINUTE, demand=Demand(500, surge_from=12 * MINUTE), logging=Logging(1))
    counts = Counter(
        (e["context"]["category"] == "nursing", parse_time(e["time"]) >= FRIDAY + 12 * MINUTE)
        for e in events
    )
    assert counts[True, True] / counts[True, False] == pytest.approx(2.5, rel=0.1)
    assert counts[False, True] / counts[False, False] == pytest.approx(1, rel=0.1)
