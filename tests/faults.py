"""A seeded run of faults on the real broker, which must end as an undisturbed replay does.

The long form: python -m tests.faults --kills 100
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

import msgspec

from monitor.config.settings_file import load_settings
from monitor.core.times import MINUTE, format_time
from monitor.journal.trail import read_rejects, read_trail
from monitor.offline.replay import replay
from monitor.simulate.marketplace import Marketplace, Traffic
from tests.broker.java import JavaBroker
from tests.making import T0, encoded
from tests.processes import Running, eventually, write_settings

START, PARTITIONS = T0 * 10**6, 4


def traffic(rng, minutes):
    """Records with their partitions: some bad, some reranked, and some sent again later."""
    market = Marketplace(Traffic(START, rng.randrange(999), 300, bias_from=minutes * MINUTE // 4))
    records, retries = [], {}
    for number, event in enumerate(chain.from_iterable(islice(market.minutes(), minutes))):
        if rng.random() < 0.1:
            items = [item | {"original_position": n} for n, item in enumerate(event["items"], 1)]
            event = event | {"items": items[::-1]}
        record = (rng.randrange(PARTITIONS), msgspec.json.encode(event))
        records += [record, *retries.pop(number, ())]
        if rng.random() < 0.05:
            retries.setdefault(number + rng.randint(1, 100), []).append(record)
        if rng.random() < 0.01:
            records.append((record[0], record[1][:-9]))
    return records


class FaultRun:
    def __init__(self, broker, folder, journal, seed):
        self.broker, self.folder, self.rng = broker, folder, random.Random(seed)
        self.topic = broker.create_topic(PARTITIONS)
        self.journal = {"topic": broker.topic_name()} if journal == "kafka" else {}
        self.workers, self.evaluators, self.faults = [], [], Counter()
        self.stack = ExitStack()

    def run(self, kills):
        plan = ["kill"] * kills + ["restart the broker"]
        if self.journal:
            plan += ["join", "freeze", "leave"] * (1 + kills // 30)
        self.rng.shuffle(plan)
        minutes = max(12, len(plan))
        records = traffic(self.rng, minutes)
        self.config = write_settings(
            self.folder,
            kafka={
                "bootstrap_servers": self.broker.address,
                "topics": [self.topic],
                "group": self.topic,
                "idle_after": "1h",
            },
            journal=self.journal | {"commit_every": "200ms", "worker_timeout": "2s"},
            window={"size": f"{minutes}m"},
            slices=["surface"],
        )
        with self.stack:
            for _ in range(2 if self.journal else 1):
                self.evaluators.append(self.start("evaluator" if self.journal else "both"))
            self.workers = [self.start("worker") for _ in range(2 if self.journal else 0)]
            for at, fault in enumerate(plan):
                self.produce(
                    records[len(records) * at // len(plan) : len(records) * (at + 1) // len(plan)],
                    fault,
                )
            end = START + minutes * MINUTE
            for partition in range(PARTITIONS):
                self.broker.produce(
                    self.topic, encoded([{"time": end + MINUTE, "items": []}]), partition
                )
            self.check(records, format_time(end))
        return self.faults

    def start(self, role):
        state = self.folder / f"state-{len(self.evaluators)}"
        options = ("--config", self.config, "--role", role, "--state", state)
        process = self.stack.enter_context(Running(self.folder, "run", *options))
        process.state = state
        return process

    def produce(self, records, fault):
        """The fault comes at a random moment while the records flow."""
        kind = self.workers if self.faults["kill"] % 3 and self.workers else self.evaluators
        victim = self.rng.choice(self.workers if fault in ("freeze", "leave") else kind)
        if fault != "kill" or self.rng.random() < 0.8:  # else it may strike during start-up
            victim.ready()
        moment = self.rng.randrange(30)
        with self.broker.producer() as producer:
            for tick in range(30):
                for partition, value in records[
                    len(records) * tick // 30 : len(records) * (tick + 1) // 30
                ]:
                    producer.send(self.topic, value, partition=partition)
                time.sleep(0.05)
                if tick == moment:
                    producer.flush()
                    self.strike(fault, victim)
            producer.flush()
        if fault == "freeze":
            time.sleep(5)  # past its timeout, so its partitions have gone to another worker
            victim.process.send_signal(signal.SIGCONT)
        self.faults[fault] += 1

    def strike(self, fault, victim):
        if fault == "kill":
            victim.stop(signal.SIGKILL)
            victim.start()
        elif fault == "freeze":
            victim.process.send_signal(signal.SIGSTOP)
        elif fault == "join":
            self.workers.append(self.start("worker"))
        elif fault == "leave":
            assert victim.stop() == 0
            if len(self.workers) > 2:
                self.workers.remove(victim)
            else:
                victim.start()
        else:
            self.broker.stop()
            self.broker.start()

    def check(self, records, end):
        log = self.folder / "log.jsonl"
        log.write_bytes(b"\n".join(value for _, value in records))
        expected = replay([log], load_settings(self.config))
        counts = expected.events | {"accepted": expected.events["accepted"] + PARTITIONS}
        assert expected.alerts
        assert counts["duplicate"] > 0 < counts["rejected"]
        for evaluator in self.evaluators:
            eventually(lambda e=evaluator: e.status()["window"].get("end") == end, 180)
            status = evaluator.status()
            assert (status["events"], status["lost_offsets"]) == (counts, 0), status["events"]
            assert evaluator.value("overlapping_commits_total") == 0
            assert status["readings"] == msgspec.to_builtins(expected.overall)
            alerts = [e for e in read_trail(evaluator.state) if e["kind"] == "alert"]
            assert [(a["rule"], a["state"], a["time"], a["explanation"]) for a in alerts] == [
                (a.rule, a.state, a.time, msgspec.to_builtins(a.explanation))
                for a in expected.alerts
            ]
            rejects = list(read_rejects(evaluator.state))
            assert len(set(rejects)) == len(rejects) == counts["rejected"]
        assert not any("Traceback" in each.log for each in self.evaluators + self.workers)
        self.faults["records"] = len(records)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--journal", choices=["sqlite", "kafka"], action="append")
    arguments = parser.parse_args()
    with JavaBroker() as java:
        for name in arguments.journal or ["sqlite", "kafka"]:
            with tempfile.TemporaryDirectory() as scratch:
                done = FaultRun(java, Path(scratch), name, arguments.seed).run(arguments.kills)
            print(f"{name}: equal to the replay after {dict(done)}", flush=True)
