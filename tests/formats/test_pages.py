"""Every format reads a page's offset, its pool, its query and its sponsored items alike."""

import json

import pytest

from monitor.config.settings import Settings
from monitor.core.hashing import hash_texts
from monitor.offline.passes import quiet
from monitor.sources.logs import read_logs
from tests.making import T0

POOL = {"g": {"a": 30, "b": 10}}
PAGE = {"offset": 10, "total": 40, "pool": POOL}
CELL = '"' + json.dumps(POOL).replace('"', '""') + '"'
HEADER = "Time,Ranking,Item,Position,Offset,Total,Pool,Query,Is_Sponsored\n"
LOGS = {
    "native": (
        {},
        {"time": T0, "query": "nurse", "items": [{"id": 1, "sponsored": True}, {"id": 2}], **PAGE},
    ),
    "paths": (
        {
            "paths": {
                "time": "at",
                "item": "hits[].sku",
                "sponsored": "hits[].ad",
                "query": "request.q",
                "offset": "request.from",
                "total": "matched",
                "pool": "facets",
            }
        },
        {
            "at": T0,
            "request": {"q": "nurse", "from": "10"},
            "matched": 40,
            "facets": POOL,
            "hits": [{"sku": 1, "ad": "yes"}, {"sku": 2}],
        },
    ),
    "metarank": (
        {"format": "metarank"},
        {
            "event": "ranking",
            "timestamp": T0,
            "fields": [
                {"name": name, "value": value}
                for name, value in (PAGE | {"query": "nurse", "pool": json.dumps(POOL)}).items()
            ],
            "items": [{"id": 1, "fields": [{"name": "sponsored", "value": True}]}, {"id": 2}],
        },
    ),
    "ubi": (
        {"format": "ubi"},
        {
            "query_id": "q",
            "timestamp": T0,
            "user_query": "nurse",
            "query_response_hit_ids": ["1", "2"],
            "query_attributes": PAGE | {"sponsored": [1]},
        },
    ),
    **{
        f"table from {first}": (
            {"format": "table"},
            f"{HEADER}{T0},r,1,{first},10,40,{CELL},nurse,TRUE\n"
            f"{T0},r,2,{first + 1},10,40,{CELL},nurse,\n",
        )
        for first in (1, 11)
    },
}


def read(tmp_path, given, content):
    (tmp_path / "log").write_text(content if isinstance(content, str) else json.dumps(content))
    with read_logs([tmp_path / "log"], Settings(input=given), quiet, {"names"}) as log:
        (batch,) = log.batches()
        return batch, log.item_names(batch.query), log.bad_fields


@pytest.mark.parametrize("name", LOGS)
def test_a_second_page(name, tmp_path):
    batch, queries, bad = read(tmp_path, *LOGS[name])
    assert (batch.position.tolist(), batch.shown.tolist(), bad) == ([11, 12], [12], {})
    assert (batch.extra("total").tolist(), batch.extra("pool").tolist()) == ([40], [POOL])
    assert batch.organic()[0].item.tolist() == hash_texts(["2"]).tolist()
    assert list(queries.values()) == ["nurse"]


def test_the_offset_of_an_exported_topic_is_no_page(tmp_path):
    table = f"partition,offset,time,item,position\n0,5000000,{T0},1,1\n"
    assert read(tmp_path, {"format": "table"}, table)[0].position.tolist() == [1]


@pytest.mark.parametrize("pool", [[3, 4], {"g": {"a": -1}}, {"g": {"a": "many"}}, {"g": 3}])
def test_a_bad_pool_costs_only_itself(pool, tmp_path):
    batch, _, bad = read(tmp_path, {}, {"time": T0, "items": [{"id": 1}], "pool": pool})
    assert (batch.extra("pool").tolist(), bad) == ([None], {"pool": 1})
