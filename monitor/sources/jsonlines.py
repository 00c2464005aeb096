"""Logs with one JSON event a line."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from monitor.core.batch import Decoded
from monitor.core.errors import InputError
from monitor.core.files import opened
from monitor.formats.avro.container import MAGIC, container_runs
from monitor.formats.decoder import Decoder

CHUNK_BYTES = 1 << 21  # large enough that the fixed costs of a batch don't show

_ARRAY = re.compile(rb"\s*\[\s*(\{|\]\s*$)")
_INDENTED = re.compile(rb'\s*\{[ \t\r]*\n\s+"')


def read_lines(
    path: Path,
    decoder: Decoder,
    progress: Callable[[float], None],
    verbatim: bool = False,
) -> Iterator[Decoded]:
    """Decode a file in runs of lines. A rejection's `record` is its line number."""
    with opened(path) as file:
        size = path.stat().st_size
        _check_layout(path, file.data.peek(1)[:4096].removeprefix(codecs.BOM_UTF8))
        first, runs = 1, iter(lambda: file.data.readlines(CHUNK_BYTES), [])
        for lines in container_runs(path, file.data) if file.data.peek(4)[:4] == MAGIC else runs:
            if first == 1:
                lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
            decoded = decoder.decode(lines, verbatim)
            rejections = [
                rejection._replace(record=first + rejection.record)
                for rejection in decoded.rejections
                if lines[rejection.record].strip()  # a blank line is no record
            ]
            yield replace(decoded, rejections=rejections)
            first += len(lines)
            if size and file.stored.seekable():
                progress(min(file.stored.tell() / size, 1))


def _check_layout(path: Path, head: bytes) -> None:
    first, _, rest = head.strip().partition(b"\n")
    if rest and first.rstrip().endswith(b"]"):  # one bad record among others
        return
    for layout, name, program in ((_ARRAY, "a JSON array", ".[]"), (_INDENTED, "indented", ".")):
        if layout.match(head):
            raise InputError(
                f"{path}, line 1: the file is {name}, but a log has one JSON event a line. "
                f"Convert it with: jq -c '{program}' FILE > events.jsonl"
            )
