"""Topics, and log files of any format, size and row order, as batches in time order."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, Self

from monitor.config.settings import Settings
from monitor.core.arrays import Hashes
from monitor.core.batch import Batch, Decoded
from monitor.core.errors import CountsFromZero, InputError, Reason
from monitor.core.files import Input, opened, suffix
from monitor.core.times import format_time
from monitor.formats.decoder import Decoder
from monitor.labels.catalog import Catalog
from monitor.labels.history import with_histories, with_users
from monitor.sources.checksums import TopicChecksums, file_checksum
from monitor.sources.item_names import ItemNames
from monitor.sources.jsonlines import read_lines
from monitor.sources.paths import on_disk
from monitor.sources.selection import Selection
from monitor.sources.spool import Spool

if TYPE_CHECKING:
    from monitor.sources.joining import Joiner

EXAMPLES = 5
SAMPLE = 2000  # events

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq")

_NO_TABLE = re.compile(rb"^(\xef\xbb\xbf)?\s*[{[]|[\0-\x08]", re.M)  # JSON, or not text


class Log:
    """The events of some files or topics. Closing it deletes its temporary file."""

    def __init__(self, selection: Selection, decoder: Decoder, keep: Collection[str] = ()) -> None:
        self.accepted = 0  # lists; this and `duplicate` are final after a full pass of batches()
        self.duplicate = 0
        self.ignored = 0  # sound records that are no rankings
        self.feedback: dict[str, int] = {}  # clicks and ratings that name a ranking, by outcome
        self._joiner: Joiner | None = None
        self._to_join = 0  # events
        self._scratch = ExitStack()
        self._decoder = decoder
        self._users: Catalog | None = None
        self.rejected: Counter[Reason] = Counter()
        self.examples: list[str] = []
        self.example_item: str | None = None
        self.start = 0
        self.end = 0
        self.checksums: dict[str, str] = {}  # SHA-256 of each input as stored, if kept
        self.inputs: list[Input] = []
        self.sample: list[bytes] = []  # of the JSON events, as native events, if kept
        self._stride, self._seen = 1, 0
        self._selection, self._keep = selection, keep
        self._verbatim = not {"names", "events", "sample"}.isdisjoint(keep)
        self._met = 0  # lists, in the range or not
        self._span: list[int] = []  # their first and last time
        self._lists = 0
        self._repeated_rows = 0
        self._file = TemporaryFile(prefix="fairmon-")  # noqa: SIM115
        self._spool = Spool(self._file)
        self._names_file = TemporaryFile(prefix="fairmon-")  # noqa: SIM115
        self._names = ItemNames(self._names_file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._file.close()
        self._names_file.close()
        self._scratch.__exit__(*failure)  # it puts DuckDB's errors into words

    @property
    def timeless(self) -> bool:
        """Whether it holds only single lists with no times, which all count as time 0."""
        return all(each.fields is not None and "time" not in each.fields for each in self.inputs)

    def item_names(self, hashes: Hashes | Iterable[int]) -> dict[int, str]:
        """The ids as written, of those items that the log has. Needs `names` to be kept."""
        return self._names.find(hashes)

    def batches(self) -> Iterator[Batch]:
        """Every accepted event once, in an order that doesn't depend on that of the rows."""
        dropped = 0
        for batch, duplicates in self._spool.merged():
            dropped += duplicates
            if self._joiner:
                batch = self._joiner.onto(batch)
            if histories := self._decoder.histories:
                batch = with_histories(batch, *histories)
            yield with_users(batch, self._users)
        self.accepted = self._lists - dropped
        self.duplicate = self._repeated_rows + dropped

    def _add(self, decoded: Decoded) -> None:
        batch = self._without_feedback(decoded.batch)
        self.ignored += len(decoded.ignored)
        if "names" in self._keep:
            self._names.add(decoded.item_ids)
        if batch.text is not None and "sample" in self._keep:
            self.sample += batch.text[-self._seen % self._stride :: self._stride].tolist()
            self._seen += len(batch)
            while len(self.sample) > SAMPLE:
                self.sample, self._stride = self.sample[::2], 2 * self._stride
        if batch.text is not None and "events" not in self._keep:
            batch = replace(batch, text=None)
        if len(batch):
            times = [*self._span, int(batch.time.min()), int(batch.time.max())]
            self._met, self._span = self._met + len(batch), [min(times), max(times)]
        if not (wanted := self._selection.holds(batch.time)).all():
            batch = batch.take(wanted.nonzero()[0])
        if len(batch):
            start, end = int(batch.time.min()), int(batch.time.max())
            self.start = min(self.start, start) if self._lists else start
            self.end = max(self.end, end)
        self.accepted = self._lists = self._lists + len(batch)
        self.duplicate = self._repeated_rows = self._repeated_rows + decoded.duplicates
        self.example_item = self.example_item or decoded.example_item
        self._spool.add(batch)

    def _without_feedback(self, batch: Batch) -> Batch:
        """Set aside the feedback that names a ranking."""
        if "_ranking" not in batch.list_extras:
            return batch
        apart = (batch.shown == 0) & batch.extra("_ranking").astype(bool)
        if not apart.any():
            return batch
        if self._joiner is None:
            from monitor.sources.joining import Joiner  # it loads DuckDB
            from monitor.sources.tables.table import connect

            self._joiner = Joiner(self._scratch.enter_context(connect()))
        feedback = batch.take(apart.nonzero()[0])
        self._joiner.add(feedback, self._selection.holds(feedback.time))
        self._to_join += len(feedback)
        return batch.take((~apart).nonzero()[0])

    def _reject(self, counts: Counter[Reason], examples: list[str]) -> None:
        self.rejected += counts
        self.examples = (self.examples + examples)[:EXAMPLES]


def read_logs(
    selection: Selection | Sequence[Path],
    settings: Settings,
    progress: Callable[[str, float], None],
    keep: Collection[str] = (),
) -> Log:
    """Read it all once. `progress` gets a stage and the fraction of it that is done.

    `keep` may hold `checksums`, `sample`, `names` (for `item_names`), `events` (for `Batch.text`).
    """
    if not isinstance(selection, Selection):
        selection = Selection(tuple(selection))
    with on_disk(_without_catalog(selection.paths, settings)) as copies:
        log = _read(selection, copies.paths, settings, progress, keep)
    log.examples = list(map(copies.restore, log.examples))
    log.checksums = {copies.restore(name): digest for name, digest in log.checksums.items()}
    log.inputs = [replace(each, name=copies.restore(each.name)) for each in log.inputs]
    return log


def _without_catalog(paths: Sequence[Path], settings: Settings) -> Sequence[Path]:
    """A folder of logs often holds their catalogues too."""
    labels = {
        each.path.resolve() for each in (settings.catalog, settings.users) if each and each.path
    }
    return [path for path in paths if path.resolve() not in labels] or paths


def _read(
    selection: Selection,
    paths: Sequence[Path],
    settings: Settings,
    progress: Callable[[str, float], None],
    keep: Collection[str],
) -> Log:
    tables = [path for path in paths if _is_table(path, settings)]
    lines = [path for path in paths if path not in tables]
    with ExitStack() as on_failure:
        log = on_failure.enter_context(Log(selection, Decoder(settings), keep))
        if settings.users:
            from monitor.sources.labels.catalog import read_catalog  # it loads DuckDB

            log._users = read_catalog(settings, "users")
        if "checksums" in keep:
            log.checksums = {str(path): file_checksum(path) for path in paths}
        if selection.topics:
            _add_topics(log, selection, settings, progress)
        for path in lines:
            _add_lines(log, path, settings, partial(progress, f"Reading {path.name}"))
        if tables:
            _add_tables(log, tables, settings, progress, alone=not lines)
        if mismatch := log._decoder.mismatch():
            kind = CountsFromZero if "`input.first_position: 0`" in mismatch else InputError
            raise kind(f"{selection.name}: {mismatch}.")
        if not log.accepted and (log._met or selection.topics):
            raise _nothing_selected(log, selection)
        if not log.accepted and log._to_join:
            raise InputError(f"{selection.name}: it holds only feedback. Name its rankings too.")
        if not log.accepted:
            remedy = "Name a log that holds events."
            if log.examples:  # rows were usable, but none of their rankings
                remedy = "Set `input.fields.ranking` to a column that is unique to each list."
            raise _unusable(paths, log.examples, remedy)
        log._spool.flush()
        if log._joiner:
            log.feedback = log._joiner.match(batch for batch, _ in log._spool.merged())
        on_failure.pop_all()
    return log


def _is_table(path: Path, settings: Settings) -> bool:
    with opened(path) as file:  # so that a missing file fails before a long read of another
        head = file.data.peek(4)[:4096]
    if head.startswith(b"PAR1") or settings.input.format == "table":
        return True
    if suffix(path) in ("", ".txt"):
        return bool(re.search(rb"[,;\t|]", head)) and not _NO_TABLE.search(head)
    return suffix(path) in TABLE_SUFFIXES


def _add_lines(log: Log, path: Path, settings: Settings, progress: Callable[[float], None]) -> None:
    log.inputs.append(Input(str(path), f"JSON Lines, {settings.input.format} events"))
    before = log._met + log.ignored + log._to_join
    first: list[str] = []
    for decoded in read_lines(path, log._decoder, progress, log._verbatim):
        log._add(decoded)
        examples = [f"{path}, line {r.record}: {r.detail}" for r in decoded.rejections[:EXAMPLES]]
        log._reject(Counter(rejection.reason for rejection in decoded.rejections), examples)
        first = first or examples
    if first and log._met + log.ignored + log._to_join == before:
        if not log._decoder.native or "`input." in first[0]:  # the fault names the setting
            raise _unusable([path], first, "docs/reference/formats.md describes each format.")
        raise _unusable(
            [path],
            first,
            'Write one event a line, such as {"time": "2026-03-01T12:00:00Z", "items": '
            '[{"id": "a"}]}, or set `input.format: table` if the file is a table.',
        )


def _add_topics(
    log: Log, selection: Selection, settings: Settings, progress: Callable[[str, float], None]
) -> None:
    from monitor.sources.topics import read_topics  # kafka-python takes a while to load

    reading = partial(progress, f"Reading {selection.name}")
    log.inputs += [Input(f"topic {t}", f"{settings.input.format} events") for t in selection.topics]
    sums = TopicChecksums()
    digest = sums.add if "checksums" in log._keep else None
    with closing(
        read_topics(selection, settings, log._decoder, reading, log._verbatim, digest)
    ) as parts:
        for partition, decoded in parts:
            log._add(decoded)
            first = decoded.rejections[:EXAMPLES]
            examples = [f"{partition}, offset {r.record}: {r.detail}" for r in first]
            log._reject(Counter(rejection.reason for rejection in decoded.rejections), examples)
            if selection.sample and log.accepted + log.rejected.total() >= selection.sample:
                break
    log.checksums = sums.by_name()


def _add_tables(
    log: Log,
    paths: Sequence[Path],
    settings: Settings,
    progress: Callable[[str, float], None],
    alone: bool,
) -> None:
    # DuckDB takes a while to load, and JSON Lines don't need it.
    from monitor.sources.tables.impressions import Impressions
    from monitor.sources.tables.table import connect

    with connect() as database:
        impressions = Impressions(database, paths, settings, progress, EXAMPLES, alone)
        for decoded in impressions.lists("events" in log._keep):
            log._add(decoded)
        log._reject(impressions.rejected, impressions.examples)
        log.inputs += impressions.inputs


def _nothing_selected(log: Log, selection: Selection) -> InputError:
    if log.examples and not log._met:
        return InputError(
            f"{selection.name}: no usable record. The first fault is at {log.examples[0]}. "
            "Name a topic that holds one JSON event a message."
        )
    if not selection.range:
        return InputError(f"{selection.name}: no committed record. Name a topic that holds events.")
    found = " to ".join(map(format_time, log._span))
    found = f" The events read run from {found}." if found else ""
    return InputError(
        f"{selection.name}: no event {selection.range}.{found} Widen --from and --to."
    )


def _unusable(paths: Sequence[Path], examples: list[str], remedy: str) -> InputError:
    names = ", ".join(map(str, paths))
    cause = f"The first fault is at {examples[0]}" if examples else "It is empty"
    return InputError(f"{names}: no usable record. {cause}. {remedy}")
