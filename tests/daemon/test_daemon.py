"""The daemon as a process, on the real broker."""

import csv
import gzip
import signal
from itertools import chain, islice
from math import log2

import pytest

from monitor.config.settings_file import load_settings
from monitor.core.reading import slice_text
from monitor.core.times import MINUTE, format_time
from monitor.offline.replay import replay
from monitor.serving.client import Client
from monitor.simulate.marketplace import Marketplace, Traffic
from tests.making import T0, encoded, event, shared_data
from tests.processes import Running, eventually, free_port, write_settings

START = T0 * 10**6


def simulated(minutes, **traffic):
    return list(
        chain.from_iterable(islice(Marketplace(Traffic(START, **traffic)).minutes(), minutes))
    )


def kafka(broker, topic):
    return {"bootstrap_servers": broker.address, "topics": [topic], "idle_after": "1s"}


def closer(time):
    """An event that shows nothing, and closes the panes before it."""
    return encoded([{"time": time, "items": []}])


def real_impressions():
    """Each row as a list that is unknown but for its one item, and the table's own settings."""
    folder = shared_data("open-bandit")
    with gzip.open(folder / "thompson.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    events = [
        {
            "time": r["timestamp"],
            "items": [{"id": "?"}] * (int(r["position"]) - 1) + [{"id": r["item_id"]}],
        }
        for r in rows
    ]
    catalog = {"path": str(folder / "items.csv"), "id": "item_id"}
    settings = {"catalog": catalog, "attributes": ["item_feature_3"], "k": 3}
    return events, settings | {"window": {"size": "7d", "step": "1d"}}, "2019-12-01T00:00:00Z"


def simulated_lists():
    attributes = {"gender": {}, "both": {"intersect": ["gender", "age"]}}
    settings = {"attributes": attributes, "slices": ["surface"], "window": {"size": "20m"}}
    return simulated(20, bias_from=5 * MINUTE), settings, format_time(START + 20 * MINUTE)


@pytest.mark.parametrize("source", [real_impressions, simulated_lists])
def test_a_scrape_gives_the_numbers_of_a_replay_across_kills(source, broker, tmp_path):
    events, settings, end = source()
    topic = broker.create_topic(partitions=3)
    settings["window"] |= {"lateness": "0s"}
    source_settings = kafka(broker, topic) | {"idle_after": "1h"}
    config = write_settings(tmp_path, kafka=source_settings, **settings)
    records = encoded(events)
    (tmp_path / "log.jsonl").write_bytes(b"\n".join(records))
    expected = replay([tmp_path / "log.jsonl"], load_settings(config))

    half = len(records) // 6 * 3
    with Running(tmp_path, "run", "--config", config) as daemon:
        for partition in range(3):
            broker.produce(topic, records[partition:half:3], partition)
        eventually(lambda: daemon.status()["events"].get("accepted"))
        daemon.stop(signal.SIGKILL)
        for partition in range(3):
            rest = records[half + partition :: 3]
            broker.produce(topic, [None, b"{", *rest, *closer(end)], partition)
        daemon.start()
        eventually(lambda: daemon.status()["window"].get("end") == end)
        status, samples = daemon.status(), daemon.samples()
        assert daemon.stop() == 0

    counts = {"accepted": len(events) + 3, "rejected": 6, "duplicate": 0, "late": 0}
    assert status["events"] == counts
    assert [r["value"] for r in status["readings"]] == [r.value for r in expected.overall]
    scraped = {
        (s.name, *(s.labels.get(key) or None for key in ("attribute", "group", "slice"))): s.value
        for s in samples
    }
    for r in expected.overall:
        key = (f"fairmon_{r.metric}", r.attribute, r.group, slice_text(r.slice) or "all")
        assert scraped.get(key) == r.value
    assert [rule["state"] for rule in status["rules"]] == [rule.state for rule in expected.rules]
    assert expected.rules[0].state == "firing"
    if source is real_impressions:
        parity = scraped["fairmon_exposure_parity", "item_feature_3", None, "all"]
        assert parity == pytest.approx(0.170968, abs=1e-6)
    assert "Traceback" not in daemon.log


def test_it_runs_without_settings(broker, tmp_path):
    topic = broker.create_topic()
    broker.produce(topic, encoded(simulated(5)))
    with Running(tmp_path, "run", "--kafka", broker.address, "--topic", topic) as daemon:
        eventually(lambda: daemon.value("exposure_parity", attribute="gender"))
        assert daemon.value("rule_firing", rule="age_parity") == 0
        assert daemon.stop() == 0


def test_a_quiet_topic_turns_readings_undefined(broker, tmp_path):
    topic = broker.create_topic(partitions=2)
    window = {"size": "3s", "step": "1s", "lateness": "0s"}
    config = write_settings(tmp_path, kafka=kafka(broker, topic), window=window)
    with Running(tmp_path, "run", "--config", config).ready() as daemon:
        broker.produce(topic, encoded([event("ab")]), partition=0)
        eventually(lambda: daemon.value("exposure_parity"))
        eventually(lambda: daemon.value("exposure_parity") is None)
        assert daemon.value("rule_measurable", rule="g_parity") == 0


def test_an_unreachable_broker_is_logged_and_shown(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with Running(tmp_path, "run", "--kafka", address, "--topic", "t") as daemon:
        eventually(lambda: "Still trying" in daemon.log)
        eventually(lambda: address in daemon.fetch("/readyz")[1])
        assert (daemon.fetch("/readyz")[0], daemon.fetch("/healthz")[0]) == (503, 200)
        assert daemon.stop() == 0


def test_the_loop_closes_over_the_broker_and_http(broker, tmp_path):
    topic = broker.create_topic()
    rule = {"name": "attention", "metric": "amortized_unfairness", "above": 0.15, "hold": "0s"}
    config = write_settings(
        tmp_path,
        kafka=kafka(broker, topic) | {"idle_after": "1h"},
        window={"size": "3m", "lateness": "0s"},
        rules=[rule | {"rerank": {"min_quality": 0.9}}],
        rerank={"mode": "enforce", "deadline": "10s"},
    )
    minutes = Marketplace(Traffic(START, items=40, bias_from=0, bias=0.3)).minutes()
    with Running(tmp_path, "run", "--config", config).ready() as daemon:
        client = Client(daemon.url, timeout=30)

        def serve(until):
            requests = next(minutes)
            replies = [client.rerank(request) for request in requests]
            end = format_time(START + until * MINUTE)
            broker.produce(topic, encoded(reply.event for reply in replies) + closer(end))
            eventually(lambda: daemon.status()["window"].get("end") == end)
            return list(zip(requests, replies, strict=True))

        assert not any(reply.reranked for n in (1, 2, 3) for _, reply in serve(n))
        assert daemon.value("rule_firing") == daemon.value("reranker_engaged") == 1
        biased = daemon.value("amortized_unfairness")
        served = [pair for n in range(4, 11) for pair in serve(n)]
        assert daemon.value("amortized_unfairness") < biased / 4
        assert daemon.value("own_amortized_unfairness") > 0.9 * biased
        assert (daemon.value("rule_firing"), daemon.value("reranker_engaged")) == (0, 1)

    assert sum(reply.reranked for _, reply in served) > 0.9 * len(served)
    for request, reply in served:
        items = reply.event["items"]
        assert [request["items"][i["original_position"] - 1]["id"] for i in items] == [
            i["id"] for i in items
        ]
        assert dcg(items) / dcg(request["items"]) == pytest.approx(reply.quality)
        assert reply.quality >= 0.9
        assert reply.event["user"] == request["user"]


def dcg(items):
    return sum(item["score"] / log2(2 + at) for at, item in enumerate(items[:10]))
