"""The rows that run the daemon on a real broker.

The events wait in an open transaction until the processes are ready, which leaves out start-up.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from kafka import KafkaConsumer, TopicPartition

from benchmarks.throughput.bench import Bench, Figure
from benchmarks.throughput.files import compared
from benchmarks.throughput.workload import EVENTS, ITEMS, SETTINGS, write_log
from monitor.journal.codec import decode_pane
from monitor.journal.messages import CommitPart, read_message
from tests.broker import Broker, provide
from tests.processes import Running, eventually, write_settings

PARTITIONS = 4
_PEER_EVENTS = 100_000
_PATIENCE = 600  # seconds


def against_quix(bench: Bench) -> Iterator[Figure]:
    ours, theirs = [], []
    with provide() as broker:
        for _ in range(bench.rounds):
            with _topic(bench, broker) as (topic, release):
                ours.append(EVENTS / sum(_run(broker, topic, release, workers=0)))
                peer = bench.peer("quix_sums.py", broker.address, topic, _PEER_EVENTS)
            assert abs(peer["share"] - 0.4) < 0.01
            theirs.append(_PEER_EVENTS / peer["seconds"])
    yield compared("Quix Streams", ours, theirs, 2, of="The daemon")


def four_workers(bench: Bench) -> Iterator[Figure]:
    runs: dict[int, list[list[float]]] = {1: [], 4: []}
    per_item = []
    with provide() as broker:
        for _ in range(bench.rounds):
            for workers, seconds in runs.items():
                with _topic(bench, broker) as (topic, release):
                    seconds.append(_run(broker, topic, release, workers))
            per_item.append(seconds[-1][0] / _journaled_items(broker, f"{topic}-journal"))
    ratios = [sum(four) / sum(one) for one, four in zip(*runs.values(), strict=True)]
    detail = [
        f"{workers}: {median(sum(run[1:]) for run in seconds) / EVENTS * 1e6:.1f} µs an event, and "
        f"{median(run[0] for run in seconds) / EVENTS * 1e6:.1f} in the evaluator"
        for workers, seconds in runs.items()
    ]
    detail.append(f"by round {', '.join(f'{ratio:.3g}' for ratio in ratios)}")
    yield Figure(
        "CPU an event, 4 workers against 1", median(ratios), "; ".join(detail), at_most=1.3
    )
    name = f"The evaluator's CPU for a commit that names all {ITEMS:,} items, in ms"
    yield Figure(name, 1000 * median(per_item) * ITEMS)


@contextmanager
def _topic(bench: Bench, broker: Broker) -> Iterator[tuple[str, Callable[[], None]]]:
    """A topic with the workload, and the call that lets it be read."""
    topic = broker.create_topic(PARTITIONS)
    options = {"transactional_id": topic, "transaction_timeout_ms": _PATIENCE * 1000}
    with broker.producer(**options) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        with write_log(bench.folder, EVENTS).open("rb") as lines:
            for number, line in enumerate(lines):
                partition = number % PARTITIONS
                producer.send(topic, line[:-1], b"%d" % partition, partition=partition)
                if number % 10_000 == 0:  # its buffer has no limit
                    producer.flush()
        producer.flush()
        yield topic, producer.commit_transaction
    with broker.admin() as admin:
        admin.delete_topics([topic])


def _run(broker: Broker, topic: str, release: Callable[[], None], workers: int) -> list[float]:
    """The CPU seconds of the evaluator and each worker, or of the one daemon."""
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        kafka = {"bootstrap_servers": broker.address, "topics": [topic], "group": topic}
        journal = (
            {"journal": {"topic": broker.create_topic(name=f"{topic}-journal")}} if workers else {}
        )
        config = write_settings(Path(scratch), kafka=kafka, **journal, **SETTINGS)
        roles = (
            [("--role", role) for role in ["evaluator", *["worker"] * workers]] if workers else [()]
        )
        first, *others = processes = [
            stack.enter_context(Running(Path(scratch), "run", "--config", config, *role))
            for role in roles
        ]
        for process in processes:
            eventually(lambda each=process: each.fetch("/readyz")[0] == 200, _PATIENCE)
        eventually(lambda: all(_assigned(each) == PARTITIONS // workers for each in others))
        time.sleep(3)  # the reranker's process loads its kernels meanwhile
        before = [_cpu(each.process.pid) for each in processes]
        release()
        deadline = time.monotonic() + _PATIENCE
        while (events := first.status()["events"]).get("accepted") != EVENTS:
            assert time.monotonic() < deadline and not events.get("late"), events
            time.sleep(0.5)
        return [_cpu(each.process.pid) - was for each, was in zip(processes, before, strict=True)]


def _assigned(worker: Running) -> int:
    return sum(sample.name == "fairmon_lag_records" for sample in worker.samples())


def _cpu(pid: int) -> float:
    """Seconds so far, with those of its threads and children."""
    folder = Path(f"/proc/{pid}")
    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:15]
    children = " ".join(path.read_text() for path in folder.glob("task/*/children")).split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(_cpu, map(int, children)))


def _journaled_items(broker: Broker, topic: str) -> int:
    """How many debts the workers sent."""
    partition, count = TopicPartition(topic, 0), 0
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    with KafkaConsumer(bootstrap_servers=broker.address, **options) as consumer:
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            for record in consumer.poll(timeout_ms=500).get(partition, ()):
                message = read_message(record.value)
                if isinstance(message, CommitPart) and message.addend:
                    debts = decode_pane(message.addend).served.debts.values()
                    count += sum(each.heavy.most for each in debts)
    return count
