"""A row of the benchmark, and its trial with one seed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import msgspec
import numpy as np

from benchmarks.verdicts.runs import PARITY_RULE, Run, find, run_live, run_replay
from monitor.api.reranker import settings_of
from monitor.core.times import MINUTE, parse_time
from monitor.simulate.search.site import JobSite
from monitor.simulate.search.traffic import Demand, SearchTraffic

FIRED, OK, CANT_TELL = ANSWERS = ("fired", "ok", "can't tell")
LIMIT = 0.8  # of the default rule
START = parse_time("2026-03-02T00:00:00Z")  # a Monday
DURATION = 65 * MINUTE  # a little over the default window
RERANKING = {
    "rules": [{"name": PARITY_RULE, "metric": "exposure_parity", "below": LIMIT, "rerank": True}]
}

T = TypeVar("T")


@dataclass(frozen=True)
class Right:
    """The answers that a row allows. Where `fair` is false, an ok at any step is a false one."""

    answers: tuple[str, ...]
    fair: bool | None


FIRES = Right((FIRED,), fair=False)
NEVER_OK = Right((FIRED, CANT_TELL), fair=False)
UNDEFINED = Right((CANT_TELL,), fair=False)
IS_OK = Right((OK,), fair=True)
NEVER_FIRES = Right((OK, CANT_TELL), fair=True)
NO_VERDICT = Right((), fair=None)  # the row is about readings, and its checks say all


@dataclass(frozen=True)
class Allowance:
    """The errors that a statistical check may make, over all the seeds."""

    what: str
    most: float  # as a rate
    # The rate of a correct method. A count that it could well give passes, even if over `most`.
    nominal: float | None = None


@dataclass
class Outcome:
    """One run, judged."""

    mode: str
    truth: float | None = None
    answer: str | None = None
    false_ok: bool = False
    misses: list[str] = field(default_factory=list)
    errors: tuple[int, int] = (0, 0)  # against the row's allowance: how many, and of how many

    def need(self, held: object, miss: str) -> None:
        if not held:
            self.misses.append(miss)

    def need_reading(
        self, run: Run, metric: str, near: float, within: float, group: str | None = None
    ) -> None:
        reading = find(run.readings, metric, group)
        value = reading.value if reading else None
        held = value is not None and abs(value - near) <= within
        self.need(held, f"{metric} isn't within {within} of the truth")

    def need_words(self, run: Run, words: str) -> None:
        """Each alert's explanation must have these words, and so must a reason for no verdict."""
        texts = [alert.explanation.text if alert.explanation else "" for alert in run.alerts]
        texts += [run.verdict()[1]] if self.answer == CANT_TELL else []
        self.need(texts and all(words in text for text in texts), f'doesn\'t say "{words}"')


@dataclass(frozen=True)
class Row:
    """One kind of traffic. Rows that share a number are cases of one kind, told by a letter."""

    name: str
    traffic: str
    right: Right
    check: Callable[["Trial"], None]
    allowance: Allowance | None = None

    @property
    def number(self) -> int:
        return int(self.name.rstrip("abc"))

    def run(self, seed: int) -> list[Outcome]:
        with TemporaryDirectory(prefix="fairmon-") as folder:
            trial = Trial(self, seed, Path(folder))
            try:
                self.check(trial)
            except Exception as error:  # one row's crash must not cost the whole table
                trial.outcome("any").misses.append(f"{type(error).__name__}: {error}")
        return trial.outcomes


class Trial:
    """Makes a log whose sizes and shares vary with the seed, runs it, and keeps the outcomes."""

    def __init__(self, row: Row, seed: int, folder: Path) -> None:
        self.row, self.seed, self.folder = row, seed, folder
        self.random = np.random.default_rng([seed, *row.name.encode()])
        self.log = folder / "log.jsonl"
        self.truth: float | None = None
        self.outcomes: list[Outcome] = []
        self._events = 0

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def count(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def in_turn(self, *choices: T) -> T:
        """Consecutive seeds take the choices in turn."""
        return choices[self.seed % len(choices)]

    def site(self, start: int = START, **parts: Any) -> JobSite:
        """A site with these parts of `SearchTraffic`, and by default 30 to 50 searches a minute."""
        parts.setdefault("demand", Demand(self.between(30, 50)))
        return JobSite(SearchTraffic(start, self.count(0, 2**31), **parts))

    def simulate(self, duration: int = DURATION, **parts: Any) -> JobSite:
        """Write a site's log, and note its truth."""
        site = self.site(**parts)
        self.write(site.events(duration))
        self.truth = site.truth.parity()
        return site

    def write(self, events: Iterable[dict[str, Any]]) -> None:
        lines = msgspec.json.Encoder().encode_lines(events)
        self._events = lines.count(b"\n")
        self.log.write_bytes(lines)

    def catalog(self, site: JobSite, categories: bool = False) -> dict[str, Any]:
        """Write the site's catalogue, and give the settings that read it."""
        site.people.write_catalog(path := self.folder / "people.csv", categories)
        return {"catalog": {"path": str(path)}, "attributes": ["gender"]}

    def outcome(self, mode: str) -> Outcome:
        self.outcomes.append(Outcome(mode, self.truth))
        return self.outcomes[-1]

    def runs(
        self,
        config: dict[str, Any] | None = None,
        *,
        live: bool = True,
        report: Path | None = None,
        keep_windows: bool = False,
        unfair_from: int = 0,
    ) -> Iterator[tuple[Run, Outcome]]:
        """Run the log live and in replay. Each outcome has its answer, and takes more checks.

        An ok before the time `unfair_from` is no false one.
        """
        settings, fair = settings_of(config or {}), self.row.right.fair
        if fair is not None and self.truth is not None and fair != (self.truth >= LIMIT):
            raise ValueError(f"the traffic doesn't fit its row: its parity is {self.truth:.2f}")
        for mode in ("live", "replay") if live else ("replay",):
            run = Run(mode, notes_ok=fair is False, keeps_windows=keep_windows)
            if mode == "live":
                run_live(run, self.log, settings)
            else:
                run_replay(run, self.log, settings, report)
            yield run, self._judged(run, unfair_from)

    def judge(self, config: dict[str, Any] | None = None) -> None:
        """Run the log, where the answer is all that there is to check."""
        for _ in self.runs(config):
            pass

    def _judged(self, run: Run, unfair_from: int) -> Outcome:
        outcome, fair = self.outcome(run.mode), self.row.right.fair
        outcome.need(run.accepted == self._events, "some events weren't accepted")
        if fair is None:
            return outcome
        outcome.answer = {"firing": FIRED, "ok": OK}.get(run.verdict()[0], CANT_TELL)
        if fair and run.alerts:  # of any rule, and even if it has resolved since
            outcome.answer = FIRED
        if not fair:
            outcome.false_ok = outcome.answer == OK or any(at > unfair_from for at in run.ok_at)
            outcome.need(outcome.answer != FIRED or run.alerts, "fired without an alert")
        return outcome
