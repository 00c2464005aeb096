import json
import random
from collections import Counter
from math import log2
from pathlib import Path

import pytest
from pydantic import ValidationError

from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from monitor.core.hashing import hash_texts
from monitor.core.labels import NO_VALUE
from monitor.formats.decoder import Decoder
from monitor.formats.live import LiveDecoder
from monitor.formats.paths import find_one
from monitor.offline.replay import replay
from tests.making import T0, encoded, shared_data
from tests.sources.reading import read, write

EXAMPLES = Path(__file__).parents[2] / "examples"
ARRAYS = {"time": "at", "item": "r.ids", "score": "r.scores[]", "labels": {"g": "r.groups"}}
UBI = {"format": "ubi"}


def log_of(folder, records, name="log.jsonl"):
    return write(folder, name, b"\n".join(encoded(records)))


def example(name):
    settings = load_settings(EXAMPLES / f"{name}.yaml")
    result = replay([EXAMPLES / f"{name}.jsonl"], settings)
    shares = {
        (r.attribute, r.group, *r.slice.values()): r.value
        for r in result.overall
        if r.metric == "exposure_share"
    }
    return result.events, shares


def attention(*positions):
    return sum(1 / log2(1 + position) for position in positions)


def test_segment_keeps_gaps_and_a_second_page_out_of_the_top():
    events, shares = example("segment")
    assert events == {"accepted": 3, "rejected": 0, "duplicate": 0, "late": 0, "ignored": 2}
    assert shares["brand", "acorn"] == pytest.approx(attention(1, 3, 3) / attention(1, 2, 3, 1, 3))
    assert shares["brand", "birch", "deals"] == pytest.approx(2 / 3)


def test_ga4_reads_arrays_of_keys_and_values():
    events, shares = example("ga4")
    assert (events["accepted"], events["rejected"], events["ignored"]) == (2, 0, 2)
    small = attention(2, 3, 6) / attention(1, 2, 3, 5, 6)
    assert shares["seller", "small"] == pytest.approx(small)
    assert shares["brand", "acorn", "Search"] == pytest.approx(1 / attention(1, 2))
    assert shares["brand", "acorn", "Related"] == pytest.approx(attention(5) / attention(5, 6))


def test_parallel_arrays_read_as_the_native_event_does(tmp_path):
    arrays = {"ids": [7, "b"], "scores": ["0.5", None], "groups": ["F ", {"m": 0.5}]}
    items = [
        {"id": "7", "score": 0.5, "groups": {"g": "f"}},
        {"id": "b", "groups": {"g": {"m": 0.5}}},
    ]
    bad = [{"at": T0, "r": arrays | {"groups": ["f"]}}, {"r": arrays}, {"at": "soon", "r": arrays}]
    path = log_of(tmp_path, [*bad, {"at": T0, "r": arrays}])
    log, lists = read(path, input={"paths": ARRAYS})
    assert lists == read(log_of(tmp_path, [{"time": T0, "items": items}], "native.jsonl"))[1]
    assert log.rejected == {"bad_field": 2, "bad_time": 1}
    assert "line 1: `r.groups` (`input.paths.labels.g`) finds 1 values for 2" in log.examples[0]


def test_single_impressions_stand_alone_and_share_their_ranking_id(tmp_path):
    rows = [{"at": T0, "q": "q", "doc": doc, "rank": rank} for doc, rank in ("a1", "b4", "b4")]
    paths = {"time": "at", "item": "doc", "position": "rank", "ranking": "q"}
    log, lists = read(log_of(tmp_path, rows), input={"paths": paths})
    placed = sorted((each["position"], each["shown"], each["whole"]) for each in lists)
    assert (placed, log.duplicate) == ([([1], 1, False), ([4], 4, False)], 1)


def test_positions_stay_with_their_lists_past_ignored_and_bad_records():
    paths = {"time": "at", "item": "ids", "position": "ps", "shown": "n", "where": {"kind": [1, 2]}}
    good = {"kind": 1, "at": T0, "ids": ["a", "b"], "ps": [9, 4]}
    faults = [
        {"at": "never"},
        {"ps": [2, 2]},
        {"ps": [1, None]},
        {"ps": [1, 2.5]},
        {"ids": [[], 1]},
    ]
    records = [{"kind": 3}, *(good | each for each in faults), good, good | {"ps": [5, 6], "n": 1}]
    decoded = Decoder(Settings(input={"paths": paths})).decode([*encoded(records), b"[]", None])
    assert (decoded.ignored, decoded.records.tolist()) == ([0], [6, 7])
    assert decoded.batch.position.tolist() == [4, 9, 5, 6]
    assert decoded.batch.shown.tolist() == [9, 5]
    assert decoded.batch.item.tolist() == hash_texts(list("baab")).tolist()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"where": {"kind": "List"}}, "no record has 'List' at `kind`"),
        ({"item": "r.idz"}, r"`r.idz` \(`input.paths.item`\)"),
        ({"score": "r.score[]"}, r"`r.score\[\]` \(`input.paths.score`\)"),
        ({"labels": {"g": "r.group"}}, "input.paths.labels.g"),
        ({"position": "r.ranks"}, "input.first_position: 0"),
    ],
)
def test_settings_that_match_nothing_are_named(change, words, tmp_path, caplog):
    arrays = {"ids": ["a"], "scores": [1], "groups": ["f"]}
    records = [{"kind": "list", "at": T0, "r": arrays | {"ranks": [n]}} for n in range(100)]
    with pytest.raises(InputError, match=words):
        read(log_of(tmp_path, records), input={"paths": ARRAYS | change})
    LiveDecoder(Settings(input={"paths": ARRAYS | change})).decode(encoded(records))
    assert "After 100 records" in caplog.text


def test_paths():
    record = {"a.b": {"c d": [{"k": 1, "v": "x"}, {"k": 2, "w": "y"}]}, "z": 0}
    assert find_one('"a.b".c d[k=2].w', record) == "y"
    assert find_one('$."a.b".c d[*].v | "a.b".c d[].w', record) == ["x", "y"]
    assert find_one('"a.b".c d[5].k | z.y | z', record) == 0
    for bad in ("", "a..b", ".a", "a[", "a[]b", "a[].b[]", "a |"):
        with pytest.raises(ValidationError, match="path"):
            Settings(input={"paths": {"time": "t", "item": bad}})


def test_metarank_labels_apply_as_of_their_time_in_any_order(tmp_path):
    events, shares = example("metarank")
    assert (events["accepted"], events["rejected"], events["ignored"]) == (2, 0, 6)
    assert shares["studio", "independent"] == pytest.approx(attention(2) / attention(1, 2, 1, 2))
    lines = (EXAMPLES / "metarank.jsonl").read_bytes().splitlines()
    _, expected = read(EXAMPLES / "metarank.jsonl", input={"format": "metarank"})
    major, independent = ((("studio", ((name, 1.0),)),) for name in ("major", "independent"))
    assert [each["labels"] for each in expected] == [[major, independent], [major, major]]
    assert expected[0]["score"] == [0.9, 0.6]
    for seed in range(5):
        random.Random(seed).shuffle(lines)
        halves = [write(tmp_path, f"{n}.jsonl", b"\n".join(lines[n::2])) for n in (0, 1)]
        assert read(*halves, input={"format": "metarank"})[1] == expected


def test_metarank_metadata_events_are_item_events(tmp_path):
    text = (EXAMPLES / "metarank.jsonl").read_text()
    older = text.replace('"event": "item"', '"event": "metadata"')
    assert older != text
    log, lists = read(write(tmp_path, "older.jsonl", older), input={"format": "metarank"})
    assert not log.rejected
    assert lists == read(EXAMPLES / "metarank.jsonl", input={"format": "metarank"})[1]


@pytest.mark.parametrize("no_id", [{}, {"item_id": None}, {"item_id": "(not set)"}])
def test_a_ga4_item_with_only_a_name_is_known_by_it(no_id, tmp_path):
    records = [json.loads(line) for line in (EXAMPLES / "ga4.jsonl").read_text().splitlines()]
    for item in (item for record in records for item in record["items"][:1]):
        item |= {"item_name": item.pop("item_id"), **no_id}
    settings = load_settings(EXAMPLES / "ga4.yaml")
    named = replay([log_of(tmp_path, records)], settings)
    expected = replay([EXAMPLES / "ga4.jsonl"], settings)
    assert (named.events, named.overall) == (expected.events, expected.overall)


def test_metarank_users_and_fields_with_several_values():
    rule = {
        "name": "young",
        "metric": 'pr(item.genres == "drama" | user.age == "18-24")',
        "below": 0.1,
    }
    settings = Settings(input={"format": "metarank"}, attributes=["genres"], rules=[rule])
    result = replay([EXAMPLES / "metarank.jsonl"], settings)
    assert [r.value for r in result.overall if "drama" in r.metric] == [0.5]


def ubi_sample():
    return shared_data("ubi") / "queries-and-events.ndjson.gz"


def test_ubi_by_hits_or_by_impressions_and_never_both():
    log, lists = read(ubi_sample(), input=UBI)
    assert Counter(len(each["item"]) for each in lists) == {20: 75, 17: 1, 3: 2, 1: 3}
    assert (log.ignored, log.duplicate, log.rejected) == (2 * 3921 - 81, 0, {})

    with pytest.raises(InputError, match=r"add 'esci_ubi_sample' to `input\.ubi\.from_zero`"):
        read(ubi_sample(), input=UBI | {"ubi": {"exposure": "impressions"}})
    with pytest.raises(InputError, match="start at 1"):
        read(ubi_sample(), input=UBI | {"ubi": {"exposure": "impressions"}, "first_position": 0})
    ubi = {"exposure": "impressions", "from_zero": ["esci_ubi_sample"]}
    log, lists = read(ubi_sample(), input=UBI | {"ubi": ubi}, slices=["application"])
    assert (log.accepted, log.duplicate, log.rejected) == (1999, 0, {})
    tops = Counter(each["context"][0][1] for each in lists if each["position"] == [1])
    assert tops == {"esci_ubi_sample": 200, "Chorus": 89}


def test_ubi_pages_retries_and_reused_ids(tmp_path):
    query = {"query_id": "q", "timestamp": T0, "query_response_hit_ids": ["a", "b"]}
    page = query | {"query_response_hit_ids": ["c"], "query": json.dumps({"from": 20})}
    log, lists = read(log_of(tmp_path, [query, query, page, {"other": 1}]), input=UBI)
    assert sorted(each["position"] for each in lists) == [[1, 2], [21]]
    assert (log.duplicate, log.rejected) == (1, {"bad_field": 1})
    with pytest.raises(InputError, match=r"input\.ubi\.exposure: impressions"):
        read(log_of(tmp_path, [{"query_id": "q"}]), input=UBI)


@pytest.mark.parametrize(
    ("path", "setting"),
    [
        (lambda: EXAMPLES / "metarank.jsonl", "input.format: metarank"),
        (lambda: EXAMPLES / "segment.jsonl", "input.paths"),
        (ubi_sample, "input.format: ubi"),
    ],
)
def test_another_format_read_as_native_names_the_setting(path, setting):
    with pytest.raises(InputError, match=setting):
        read(path())


def test_each_word_for_missing_falls_through_and_an_unread_label_costs_nothing():
    labels = {"g": "items[].a | items[].b", "unread": "short"}
    paths = {"time": "at", "item": "items[].id", "labels": labels}
    items = [{"id": n, "a": word, "b": "f"} for n, word in enumerate([None, *NO_VALUE])]
    decoder = Decoder(Settings(input={"paths": paths}, attributes=["g"]))
    batch = decoder.decode(encoded([{"at": T0, "items": items, "short": ["x"]}])).batch
    assert (len(batch.item), batch.labels.values) == (len(items), [(("g", (("f", 1),)),)])
