"""Item ids as written, kept on disk, since a batch holds only their hashes."""

import pickle
from collections.abc import Iterable
from typing import IO

import numpy as np

from monitor.core.arrays import Hashes
from monitor.core.files import no_room
from monitor.core.hashing import hash_texts

RECENT = 200_000  # ids held in memory, so that most are written once


class ItemNames:
    """Writes ids to a temporary file, and looks them up by their hashes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._recent: set[str] = set()
        self._offsets: list[int] = []

    def add(self, ids: Iterable[str]) -> None:
        if not (new := set(ids) - self._recent):
            return
        if len(self._recent) > RECENT:
            self._recent.clear()
        self._recent |= new
        try:
            self._offsets.append(self._file.seek(0, 2))
            pickle.dump(list(new), self._file)
            self._file.flush()
        except OSError as error:
            raise no_room(error) from None

    def find(self, hashes: Hashes | Iterable[int]) -> dict[int, str]:
        wanted = np.array(list(set(map(int, hashes))), np.uint64)
        found: dict[int, str] = {}
        for offset in self._offsets:
            if len(found) == len(wanted):
                break
            self._file.seek(offset)
            ids = pickle.load(self._file)
            hashed = hash_texts(ids)
            found |= {int(hashed[at]): ids[at] for at in np.flatnonzero(np.isin(hashed, wanted))}
        return found
