import threading
from contextlib import closing

import pytest
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from monitor.config.settings import Settings
from monitor.daemon import worker as module
from monitor.daemon.enrichment import Enrichment
from monitor.daemon.label_topics import LabelTopics
from monitor.daemon.reload import Reloader
from monitor.journal.messages import read_message
from monitor.kafka.clients import connect_admin
from monitor.kafka.membership import LeaseLost, Membership
from monitor.kafka.offsets import OffsetMetadata
from tests.making import encoded, event
from tests.processes import eventually


def test_a_call_that_hangs_is_left_behind_and_its_events_count_once(broker, monkeypatch):
    topic, commit = broker.create_topic(), Membership.commit
    broker.produce(topic, encoded(event("ab", id=n) for n in range(7)))
    settings = Settings(
        kafka={"bootstrap_servers": broker.address, "topics": [topic], "group": topic},
        journal={"topic": broker.topic_name(), "commit_every": "200ms", "worker_timeout": "6s"},
    )
    hung, ended, counted = threading.Event(), threading.Event(), []

    def hang_once(membership, lease, messages, offsets):
        accepted = read_message(messages[-1]).events["accepted"]
        if accepted and not hung.is_set():
            hung.set()
            ended.wait()
            raise TimeoutError
        commit(membership, lease, messages, offsets)
        counted.append(accepted)

    monkeypatch.setattr(Membership, "commit", hang_once)
    monkeypatch.setattr(module, "_HANG", 0)
    reloader = Reloader(None, lambda: settings)
    enrichment = Enrichment(reloader.plan, LabelTopics(settings))
    with closing(module.Worker(reloader, enrichment)) as worker:
        eventually(lambda: sum(counted) and worker.problem is None)
    ended.set()
    assert (hung.is_set(), sum(counted)) == (True, 7)


def upgraded(broker):
    """Settings whose workers of an earlier format have left an offset."""
    topic = broker.create_topic()
    with closing(KafkaConsumer(bootstrap_servers=broker.address, group_id=f"{topic}-f")) as earlier:
        earlier.assign([TopicPartition(topic, 0)])
        earlier.commit({TopicPartition(topic, 0): OffsetAndMetadata(5, "")})
    return topic, Settings(
        kafka={"bootstrap_servers": broker.address, "topics": [topic], "group": topic},
        journal={"topic": broker.topic_name(), "worker_timeout": "6s"},
    )


def test_the_group_of_an_earlier_format_is_left_once_its_topic_is_gone(broker):
    topic, settings = upgraded(broker)
    with (
        connect_admin(settings.kafka) as admin,
        closing(Membership(settings.kafka, settings.journal, "f-a", admin)) as member,
    ):
        eventually(lambda: member.lease().partitions)
        lease = member.lease()
        assert member.committed(lease)
        with broker.admin() as owner:
            owner.delete_topics([topic])
        eventually(lambda: not member.committed_by_all())
        with pytest.raises(LeaseLost):
            member.committed(lease)


def test_the_group_of_an_earlier_format_goes_to_the_first_settings_that_use_it(broker):
    topic, settings = upgraded(broker)

    def go_on(fingerprint, to):
        with (
            connect_admin(settings.kafka) as admin,
            closing(Membership(settings.kafka, settings.journal, fingerprint, admin)) as member,
        ):
            eventually(lambda: member.lease().partitions)
            found = [offset for offset, _ in member.committed(member.lease()).values()]
            reached = {f"{topic}:0": (to, OffsetMetadata(fingerprint=fingerprint))}
            member.commit(member.lease(), [b"tally"], reached)
            return found

    assert [go_on("f-a", 7), go_on("f-b", 2), go_on("f-a", 8)] == [[5], [], [7]]
