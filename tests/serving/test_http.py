"""The reranker's ways in and its failures, on a daemon whose rule the real broker has engaged."""

import json
import os
import random
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaConsumer
from kafka.admin import ConfigResource

import monitor
from monitor.core import limits
from tests.making import T0, encoded, event
from tests.processes import Running, eventually, fairmon, free_port, write_settings

TOKEN = "s3cr3t-t0ken"
AUTH = {"Authorization": f"Bearer {TOKEN}"}
RULE = {"name": "attention", "metric": "amortized_unfairness", "above": 0.3, "rerank": True}
SETTINGS = {"k": 1, "window": {"size": "5m"}, "rules": [RULE]}


def request(name, number=0):
    """Equally good items of their own, of which one can be shown."""
    return event("abab", [1] * 4, [f"{name}{n}" for n in range(4)], id=f"{name}-{number}")


def first(answer):
    return answer["event"]["items"][0]["original_position"]


@pytest.fixture(scope="module")
def daemon(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    topic, requests, reranked = (broker.create_topic() for _ in range(3))
    broker.produce(topic, encoded(request("x", n) | {"time": T0 + n} for n in range(600)))
    (folder / "token").write_text(TOKEN + "\n")
    rerank = {"mode": "enforce", "deadline": "10s", "stale_after": "3s"}
    common = SETTINGS | {"server": {"token_file": "token"}}
    config = write_settings(
        folder,
        kafka={"bootstrap_servers": broker.address, "topics": [topic], "group": topic},
        rerank=rerank | {"request_topic": requests, "reranked_topic": reranked},
        **common,
    )
    with Running(folder, "run", "--config", config).ready() as running:
        eventually(lambda: running.value("reranker_engaged"))
        running.config, running.topics = config, (requests, reranked)
        running.replica_settings = SETTINGS | {"rerank": rerank}
        yield running


def post(server, body):
    code, text = server.fetch("/v1/rerank", body, **AUTH)
    assert code == 200, text
    return json.loads(text)


def test_equal_items_take_turns_and_a_retry_is_credited_once(daemon):
    answers = [post(daemon, request("turns", n)) for n in (0, 1, 1, 1, 2, 3)]
    assert [first(answer) for answer in answers] == [1, 2, 2, 2, 3, 4]
    assert [answer["reranked"] for answer in answers] == [False] + [True] * 5


def test_fields_that_it_does_not_know_come_back(daemon):
    sent = request("echo") | {"query": "ü", "big": 2**70}
    sent["items"][0]["price"] = {"eur": 1.5}
    back = post(daemon, sent)["event"]
    assert [item.pop("original_position") for item in back["items"]] == [1, 2, 3, 4]
    assert back == sent


def test_missing_scores_pass_through_and_are_counted(daemon):
    answer = post(daemon, event("ab"))
    assert (answer["reranked"], answer["reason"], answer["quality"]) == (False, "no_scores", 1)
    assert post(daemon, event(""))["event"]["items"] == []
    eventually(lambda: daemon.value("rerank_requests_total", reason="no_scores"))


@pytest.mark.parametrize(
    ("body", "code", "named"),
    [
        (b"", 400, "empty"),
        (b"{", 400, "JSON"),
        ({"items": []}, 400, "`time`"),
        (event("a", ["high"]), 400, "items[0].score"),
        (event([["a"]]), 400, "groups"),
        (event("a" * (limits.LIST_ITEMS + 1)), 413, "`items`"),
    ],
    ids=range(6),
)
def test_a_malformed_request_is_refused_by_field(daemon, body, code, named):
    status, text = daemon.fetch("/v1/rerank", body, **AUTH)
    assert status == code
    assert named in json.loads(text)["error"]


@pytest.mark.parametrize("path", ["/v1/rerank", "/v1/mode", "/v1/rules/attention/reset"])
def test_changing_state_needs_the_token(daemon, path):
    assert daemon.fetch(path, {"mode": "off"})[0] == 401
    assert daemon.fetch(path, {"mode": "off"}, Authorization="Bearer é")[0] == 401


def test_it_will_not_start_off_loopback_without_a_token(tmp_path):
    done = fairmon("run", cwd=tmp_path, env=os.environ | {"FAIRMON_SERVER__HOST": "0.0.0.0"})
    assert done.returncode == 2
    assert "FAIRMON_SERVER__TOKEN" in done.stderr


def test_the_request_topic(daemon, broker):
    requests, reranked = daemon.topics
    broker.produce(
        requests, [*encoded(request("topic", n) for n in range(3)), b"{", None], key=b"k"
    )
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 60_000}
    with closing(KafkaConsumer(reranked, bootstrap_servers=broker.address, **options)) as consumer:
        records = [next(consumer) for _ in range(5)]
    assert [json.loads(r.value)["items"][0]["id"] for r in records[:3]] == [
        "topic0",
        "topic1",
        "topic2",
    ]
    assert [(r.key, r.value) for r in records[3:]] == [(b"k", b"{"), (b"k", None)]
    reasons = [dict(r.headers)["fairmon-reason"] for r in records]
    assert reasons == [b"unchanged", b"reranked", b"reranked", b"malformed", b"malformed"]


def test_an_answer_too_large_for_its_topic_does_not_stop_the_relay(daemon, broker):
    requests, reranked = daemon.topics
    (large,) = encoded([request("large") | {"noise": random.Random(0).randbytes(3 << 19).hex()}])
    with broker.admin() as admin:
        wider = ConfigResource("topic", requests, {"max.message.bytes": str(1 << 23)})
        admin.alter_configs([wider])
    with broker.producer(max_request_size=1 << 23) as producer:
        producer.send(requests, large, b"large").get(30)
        producer.send(requests, encoded([request("after")])[0], b"after").get(30)
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 60_000}
    with closing(KafkaConsumer(reranked, bootstrap_servers=broker.address, **options)) as consumer:
        assert any(record.key == b"after" for record in consumer)
    eventually(lambda: "is too large to pass on" in daemon.log)


def test_a_mode_switch_reaches_everyone_lasts_and_is_audited(daemon, tmp_path):
    config = write_settings(tmp_path, **daemon.replica_settings)
    numbers = iter(range(10**6))

    def reason(server):
        return post(server, request("mode", next(numbers)))["reason"]

    def switch(mode):
        assert fairmon("mode", mode, "--config", daemon.config, "--url", daemon.url).returncode == 0

    with (
        Running(
            tmp_path, "reranker", "--config", config, "--follow", daemon.url
        ).ready() as replica,
        monitor.Reranker(config, follow=daemon.url) as library,
    ):
        assert [library.rerank(request("lib", n)).reranked for n in range(2)] == [False, True]
        eventually(lambda: reason(replica) == "reranked")
        assert replica.fetch("/v1/mode", {"mode": "off"})[0] == 409
        assert replica.fetch("/v1/rerank", request("web"), Origin="http://example.test")[0] == 403

        switch("shadow")
        answers = [post(daemon, request("shadow", n)) for n in range(2)]
        assert [(a["reason"], a["reranked"], first(a)) for a in answers][1] == ("shadow", False, 1)
        switch("off")
        assert reason(daemon) == "off"
        eventually(lambda: reason(replica) == "off" and library.mode == "off")

        daemon.stop(signal.SIGKILL)
        daemon.start()
        assert daemon.ready().status()["mode"] == "off"
        switch("enforce")
        eventually(lambda: reason(replica) == "reranked")
        daemon.stop()
        assert reason(replica) in ("reranked", "unchanged")
        eventually(lambda: reason(replica) == "stale")
        eventually(lambda: library.rerank(request("lib", next(numbers))).reason == "stale")
        daemon.start()
        daemon.ready()

    printed = fairmon("audit", "--config", daemon.config, "--json").stdout
    entries = [json.loads(line) for line in printed.splitlines()]
    assert [(e["kind"], e.get("state") or e.get("mode")) for e in entries] == [
        ("settings", "enforce"),
        ("alert", "firing"),
        ("engagement", "engaged"),
        ("mode", "shadow"),
        ("mode", "off"),
        ("settings", "off"),
        ("mode", "enforce"),
        ("settings", "enforce"),
    ]
    readable = fairmon("audit", "--config", daemon.config).stdout
    assert "attention engaged at" in readable
    assert TOKEN not in printed + readable + daemon.log + daemon.fetch("/v1/status")[1]


def test_the_client_is_safe_in_threads(daemon):
    client = monitor.Client(daemon.url, timeout=30, token=TOKEN)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(client.rerank, (request("threads", n) for n in range(40))))
    assert [reply.event["id"] for reply in replies] == [f"threads-{n}" for n in range(40)]
    assert monitor.Client(daemon.url, timeout=30).rerank(request("t")).reason.startswith("refused")


def test_the_client_falls_back_when_nobody_listens():
    reply = monitor.Client(f"http://127.0.0.1:{free_port()}", timeout=30).rerank(request("c"))
    assert (reply.event, reply.reranked, reply.reason) == (request("c"), False, "unreachable")


def test_the_client_gives_up_on_an_answer_that_trickles_for_ever():
    def trickle(listener):
        with listener.accept()[0] as connection, pytest.raises(ConnectionError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n")
            for _ in range(3000):
                connection.sendall(b" ")
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=trickle, args=(listener,))
        thread.start()
        client = monitor.Client(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.2)
        reply = client.rerank(request("c"))
        thread.join()
    assert (reply.event, reply.reason) == (request("c"), "timeout")


def test_a_reset_resolves_and_releases(daemon):
    arguments = ("--config", daemon.config, "--url", daemon.url)
    assert "the rules are attention" in fairmon("reset", "other", *arguments).stderr
    assert fairmon("reset", "attention", *arguments).returncode == 0
    eventually(lambda: daemon.value("rule_firing") == daemon.value("reranker_engaged") == 0)
