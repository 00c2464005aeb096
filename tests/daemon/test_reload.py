import json
import signal
from contextlib import closing

from kafka import KafkaConsumer

from tests.making import T0, encoded, event
from tests.processes import Running, eventually, fairmon, write_settings

PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8, "hold": "0s"}


def test_rules_and_the_catalogue_reload_and_a_bad_reload_keeps_the_old(broker, tmp_path):
    """In one process that is both worker and evaluator, with a partition added on the way."""
    topic, dead = broker.create_topic(), broker.create_topic()
    kafka = {"bootstrap_servers": broker.address, "topics": [topic], "group": topic}
    settings = {
        "kafka": kafka | {"dead_letter_topic": dead, "idle_after": "1s"},
        "journal": {"topic": broker.topic_name(), "commit_every": "200ms"},
        "catalog": {"path": "items.csv"},
        "window": {"lateness": "0s"},
        "rerank": {"mode": "enforce", "deadline": "10s"},
    }
    (tmp_path / "items.csv").write_text("id,g\n0,a\n1,b\n")
    config = write_settings(tmp_path, rules=[PARITY], **settings)
    unfair = event("--", [1, 1], total=2)

    def feed(minute, partition):
        events = [unfair | {"id": n, "time": T0 + 60 * minute} for n in range(300)]
        closer = {"time": T0 + 60 * minute + 60, "items": []}
        broker.produce(topic, [*encoded([*events, closer]), b"bad"], partition)
        eventually(lambda: daemon.value("lists_total") == 300 * (minute + 1))

    with Running(tmp_path, "run", "--config", config) as daemon:
        feed(0, 0)
        assert daemon.value("rule_firing", rule="parity") == 1

        for broken in ({"rules": [PARITY | {"metric": "nonsense"}]}, {"rules": [], "k": 3}):
            failures = daemon.log.count("The reload failed")
            write_settings(tmp_path, **broken, **settings)
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda n=failures: daemon.log.count("The reload failed") > n)
        eventually(lambda: daemon.value("reload_ok") == 0)
        assert "a change to k needs a restart" in daemon.log
        assert daemon.value("rule_firing", rule="parity") == 1

        (tmp_path / "items.csv").write_text("id,g\n0,b\n1,a\n")
        rule = PARITY | {"name": "new", "below": 0.9, "rerank": {"min_quality": 0}}
        write_settings(
            tmp_path,
            rules=[rule | {"metric": "skew", "below": None, "above": 3, "rerank": None}],
            **settings,
        )
        eventually(lambda: daemon.value("rule_firing", rule="new") == 0)
        with broker.admin() as admin:
            admin.create_partitions({topic: 2})
        eventually(lambda: f"{topic}:0, {topic}:1" in daemon.log)
        feed(1, 1)
        assert daemon.value("exposure_parity") == 1  # each item has had the top under each label
        assert daemon.value("reload_ok") == 1

        write_settings(
            tmp_path, rules=[rule | {"metric": "ndkl", "below": None, "above": 0.1}], **settings
        )
        eventually(lambda: daemon.value("reranker_engaged") == 0)
        feed(2, 1)
        eventually(lambda: json.loads(daemon.fetch("/v1/rerank", unfair)[1])["rule"] == "new")

    trail = fairmon("audit", "--config", config).stdout
    assert "parity resolved" in trail
    assert fairmon("rejects", "--config", config).stdout.startswith(f"{topic}:0  301  not_json")
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 30_000}
    with closing(KafkaConsumer(dead, bootstrap_servers=broker.address, **options)) as consumer:
        assert next(consumer).value == b"bad"
