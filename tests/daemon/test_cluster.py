"""Three brokers that deny by default, with a stock broker's limits and replication factor."""

import re
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from monitor.config.kafka import KafkaSettings
from monitor.config.settings import Settings
from monitor.daemon import worker as worker_module
from monitor.daemon.enrichment import Enrichment
from monitor.daemon.label_topics import LabelTopics
from monitor.daemon.reload import Reloader
from monitor.journal.messages import CommitMarker, read_message
from monitor.kafka import relay as relay_module
from monitor.kafka.dead_letters import DeadLetters
from monitor.kafka.membership import Membership
from monitor.kafka.outbox import Outbox
from monitor.kafka.producer import write_topic
from monitor.kafka.source import KafkaSource
from monitor.kafka.topics import ensure_topic
from tests.broker.cluster import JavaCluster
from tests.kafka.batches import read_values
from tests.kafka.polling import Polling
from tests.kafka.relaying import relaying
from tests.making import encoded, event
from tests.processes import Running, eventually, fairmon, write_settings

STOCK = {"group.min.session.timeout.ms": 6000, "default.replication.factor": 1}
DOCS = Path(__file__).parents[2] / "docs/reference/kafka.md"


@pytest.fixture(scope="module")
def cluster():
    with JavaCluster(STOCK | {"min.insync.replicas": 1}) as running:
        yield running


def grant(cluster, who, resource, name):
    """Allow just what the docs list."""
    (listed,) = re.findall(rf"\| {who} \| {resource}[^|]* \| ([\w, ]+)", DOCS.read_text())
    kinds = {"Groups": "group", "The group": "group", "Transactional ids": "transactional_id"}
    kind = kinds.get(resource, "topic")
    cluster.allow(kind, name, listed.strip().split(", "), prefixed=name.endswith("-"))


def says(part, words):
    eventually(lambda: words in (part.problem or ""), 40)


def replicas(cluster, topic):
    with cluster.admin() as admin:
        return [len(p["replica_nodes"]) for p in admin.describe_topics([topic])[0]["partitions"]]


@contextmanager
def working(kafka, journal):
    settings = Settings(kafka=kafka, journal={"topic": journal, "commit_every": "200ms"})
    reloader = Reloader(None, lambda: settings)
    enrichment = Enrichment(reloader.plan, LabelTopics(settings))
    with closing(worker_module.Worker(reloader, enrichment)) as worker:
        yield worker


@contextmanager
def reading(kafka, topic):
    with closing(KafkaSource(KafkaSettings(**kafka | {"topics": [topic]}), {})) as source:
        yield Polling(source)


def accepted(journal):
    messages = [read_message(value) for values in journal.values.values() for value in values]
    return sum(each.events["accepted"] for each in messages if isinstance(each, CommitMarker))


def test_a_worker_names_each_missing_permission_and_the_listed_ones_suffice(cluster):
    topic, journal = cluster.create_topic(), cluster.topic_name()
    cluster.produce(topic, encoded(event("ab", id=n) for n in range(7)))
    kafka = cluster.client_settings() | {"topics": [topic], "group": topic}
    with working(kafka, journal) as worker:
        says(worker, f"groups with the prefix {topic}-")
        grant(cluster, "Worker", "Groups", f"{topic}-")
        says(worker, f"not authorised to write to topic {journal}")
        cluster.allow("topic", journal, ["describe"])
        says(worker, "grant this client Create")
        cluster.allow("topic", journal, ["create"])
        says(worker, f"transactional ids with the prefix {topic}-")
        grant(cluster, "Worker", "Transactional ids", f"{topic}-")
        says(worker, f"not authorised to read topic {topic}")
        grant(cluster, "Worker", "The event topics", topic)
        says(worker, f"not authorised to write to topic {journal}")
        grant(cluster, "Worker", "The journal topic", journal)
        eventually(lambda: worker.problem is None)
        grant(cluster, "Evaluator", "The journal topic", journal)
        with reading(kafka, journal) as evaluator:
            evaluator.until(lambda _: accepted(evaluator) == 7)
    assert replicas(cluster, journal) == [3]


def test_the_listed_permissions_suffice_to_read_and_to_write_commands_and_dead_letters(cluster):
    topic, journal, rejected = cluster.create_topic(), cluster.create_topic(), cluster.topic_name()
    cluster.produce(topic, [b"a"])
    grant(cluster, "Single process", "The event topics", topic)
    grant(cluster, "Evaluator", "The journal topic", journal)
    grant(cluster, "Single process, worker", "The dead letter topic", rejected)
    cluster.allow("topic", rejected, ["create"])
    kafka = cluster.client_settings() | {"dead_letter_topic": rejected}
    with (
        reading(kafka, topic) as reader,
        closing(Outbox(KafkaSettings(**kafka), journal)) as outbox,
        closing(DeadLetters(KafkaSettings(**kafka))) as letters,
    ):
        outbox.send(b"command")
        letters.send(f"{topic}:0", 0, b"letter", "not_json", "")
        reader.reach(topic, 1)
        assert read_values(cluster, journal, 1) == [b"command"]
        assert read_values(cluster, rejected, 1) == [b"letter"]
    assert replicas(cluster, rejected) == [3]


def test_the_simulator_creates_a_replicated_topic(cluster):
    topic = cluster.topic_name()
    write_topic(KafkaSettings(bootstrap_servers=cluster.address), topic, [(b"k", b"v")])
    assert replicas(cluster, topic) == [3]


def test_a_relay_names_each_missing_permission_and_the_listed_ones_suffice(cluster, monkeypatch):
    monkeypatch.setattr(relay_module, "_RETRY", 0.1)
    requests, reranked = cluster.create_topic(), cluster.create_topic()
    cluster.produce(requests, [b"a"])
    with relaying(cluster.client_settings() | {"group": requests}, requests, reranked) as relay:
        says(relay, f"not authorised to read topic {requests}")
        cluster.allow("topic", requests, ["describe"])
        says(relay, f"not authorised to write to topic {reranked}")
        cluster.allow("topic", reranked, ["describe"])
        says(relay, f"groups with the prefix {requests}-")
        grant(cluster, "Relay", "The group", f"{requests}-rerank")
        says(relay, f"not authorised to read topic {requests}")
        grant(cluster, "Relay", "The request topic", requests)
        says(relay, f"not authorised to write to topic {reranked}")
        grant(cluster, "Relay", "The reranked topic", reranked)
        assert read_values(cluster, reranked, 1) == [b"A"]
        eventually(lambda: relay.problem is None)


def test_a_process_with_both_roles_shows_its_workers_denial_and_stops_at_a_refusal(
    cluster, tmp_path
):
    topic, journal = cluster.create_topic(), cluster.create_topic()
    grant(cluster, "Evaluator", "The journal topic", journal)
    grant(cluster, "Worker", "Groups", f"{topic}-")
    kafka = {"topics": [topic], "group": topic, "options": {"transaction_timeout_ms": 900_001}}
    config = write_settings(
        tmp_path, kafka=cluster.client_settings() | kafka, journal={"topic": journal}
    )
    with Running(tmp_path, "run", "-c", config) as daemon:
        eventually(lambda: "its transactional id" in daemon.fetch("/readyz")[1])
        assert daemon.value("relay_ready") is None
        grant(cluster, "Worker", "Transactional ids", f"{topic}-")
        assert daemon.process.wait(90) == 2
    assert "fairmon: the broker refuses the transaction timeout; set kafka.options" in daemon.log


@pytest.mark.parametrize("key", ["journal.worker_timeout", "kafka.options.session_timeout_ms"])
def test_a_session_timeout_that_the_broker_refuses_stops_the_start(cluster, tmp_path, key):
    topic, other = cluster.create_topic(), cluster.create_topic()
    kafka = {"bootstrap_servers": cluster.address, "topics": [topic], "group": topic}
    if key.startswith("journal"):
        work = {"journal": {"topic": other, "role": "worker", "worker_timeout": "5s"}}
    else:
        kafka["options"] = {"session_timeout_ms": 5000}
        work = {"rerank": {"request_topic": other, "reranked_topic": topic}}
    config = write_settings(tmp_path, kafka=kafka, **work)
    done = fairmon("run", "-c", config, "--port", 0, cwd=tmp_path)
    assert done.returncode == 2
    assert f"fairmon: the broker refuses the session timeout; set {key}" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_worker_outlives_its_transaction_coordinator_without_the_watchdog(cluster, monkeypatch):
    monkeypatch.setattr(worker_module, "_HANG", 3600)
    commit, coordinators = Membership.commit, []

    def noting(membership, *arguments):
        commit(membership, *arguments)
        coordinators.append(membership._producer._transaction_manager._transaction_coordinator)

    monkeypatch.setattr(Membership, "commit", noting)
    topic, journal = cluster.topic_name(), cluster.topic_name()
    kafka = {"bootstrap_servers": cluster.address, "topics": [topic], "group": topic}
    events = [(b"k", value) for value in encoded(event("ab", id=n) for n in range(7))]
    write_topic(KafkaSettings(**kafka), topic, events[:3])
    with working(kafka, journal), reading(kafka, journal) as evaluator:
        evaluator.until(lambda _: accepted(evaluator) == 3 and coordinators)
        (node,) = (n for n in cluster.nodes if str(coordinators[-1]).endswith(str(n.id)))
        node.kill()
        try:
            cluster.produce(topic, [value for _, value in events[3:]])
            evaluator.until(lambda _: accepted(evaluator) == 7)
            with cluster.admin() as admin:  # a broker that is down still gets its replica
                ensure_topic(admin, later := cluster.topic_name())
        finally:
            node.start()
    eventually(cluster.healthy)
    assert replicas(cluster, later) == [3]
