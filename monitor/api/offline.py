"""Replay and compare from Python: a path, a data frame or events in, readings out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from monitor.api.reranker import Config, plain_value, settings_of
from monitor.core.reading import Reading
from monitor.export.windows import Row, rows
from monitor.offline import compare as comparing
from monitor.offline.outputs import Outputs, by_window, replay_with
from monitor.offline.replay import Replay
from monitor.sources.selection import Selection

Name = str | PathLike[str]


@dataclass
class Result(Replay):
    windows: list[Row] = field(default_factory=list, repr=False)

    def table(self) -> list[Row]:
        """The overall readings as flat rows, ready for a data frame."""
        return list(rows(self.start, self.end, self.overall))


def replay(
    log: Any,
    config: Config = None,
    *,
    windows: bool = False,
    report: Name | None = None,
    public: bool = False,
) -> Result:
    """Replay a log, and return its readings and alerts.

    `log` is a path or several, a pandas, Polars or Arrow table of impressions, or events as dicts.
    `config` is a settings file, or a dict of what one would hold.
    """
    found: list[Row] = []
    outputs = Outputs(Path(report) if report else None, public)
    observers = [by_window(found.extend)] if windows else []
    with _selected(log) as selection:
        result = replay_with(selection, settings_of(config), outputs, observers=observers)
    return Result(**vars(result), windows=found)


def measure(log: Any, config: Config = None) -> list[Reading]:
    """The readings over all of a log. Events need no `time` here."""
    if not hasattr(log, "columns") and not isinstance(log, str | PathLike):
        log = [{"time": 0, **each} if isinstance(each, Mapping) else each for each in log]
    return replay(log, config).overall


def compare(
    a: Any, b: Any = None, config: Config = None, *, slices: Sequence[str] = ()
) -> comparing.Comparison:
    """Two logs; or one, with two slices such as `model=v12`."""
    with ExitStack() as stack:
        logs = [stack.enter_context(_selected(log)) for log in (a, b) if log is not None]
        return comparing.compare(logs, settings_of(config), slices)


@contextmanager
def _selected(log: Any) -> Iterator[Selection]:
    """Data goes through a file, so that it is read by just the same rules."""
    with TemporaryDirectory(prefix="fairmon-") as folder:
        if hasattr(log, "columns"):
            import duckdb  # slow to load

            path = Path(folder) / "frame.parquet"
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
                database.register("frame", log)
                database.table("frame").write_parquet(str(path))
            yield Selection((path,))
            return
        entries: Iterable[Any] = [log] if isinstance(log, str | PathLike) else list(log)
        if all(isinstance(entry, str | PathLike) for entry in entries):
            yield Selection(tuple(map(Path, entries)))
            return
        path = Path(folder) / "events.jsonl"
        path.write_bytes(msgspec.json.Encoder(enc_hook=plain_value).encode_lines(entries))
        yield Selection((path,))
