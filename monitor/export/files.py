"""Writes output files so that they appear whole or not at all."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from monitor.core.errors import InputError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A path to write, in a scratch folder beside the real one, which it replaces on success."""
    try:
        if path.exists() and not path.is_file():
            raise OSError(0, "it isn't a regular file")
        scratch = TemporaryDirectory(prefix=".fairmon-", dir=path.parent)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Name another file.") from None
    with scratch as folder:
        yield (draft := Path(folder) / "draft")
        draft.replace(path)


@contextmanager
def text_file(path: Path) -> Iterator[IO[str]]:
    """Gzipped if its name ends in .gz."""
    opener = gzip.open if path.suffix == ".gz" else open
    with staged(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        yield file
