"""Stable 64-bit hashes. Stored state holds them, so they must never change."""

from collections.abc import Sequence

import numpy as np

from monitor.core.arrays import Bytes, Hashes, Ints, inlined, kernel

FNV_START = np.uint64(0xCBF29CE484222325)


@kernel
def scramble(x: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def fnv_step(state: np.uint64, byte: np.uint8) -> np.uint64:
    return (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@kernel
def _hash_fields(data: Bytes, count: int) -> Hashes:
    """FNV-1a, scrambled, of each NUL-separated field."""
    out = np.empty(count, np.uint64)
    at = 0
    for field in range(count):
        state = FNV_START
        while at < len(data) and data[at] != 0:
            state = fnv_step(state, data[at])
            at += 1
        at += 1
        out[field] = scramble(state)
    return out


def hash_joined(data: bytes, count: int) -> Hashes:
    """Hash `count` fields that are joined by NUL bytes."""
    return _hash_fields(np.frombuffer(data, np.uint8), count)


def hash_texts(texts: Sequence[str]) -> Hashes:
    """The hash of each text. Ids are kept only as these."""
    data = "\0".join(texts).encode()
    if data.count(0) >= len(texts):  # a text holds a NUL; 0xFF stands in, as UTF-8 never has it
        data = b"\0".join(text.encode().replace(b"\0", b"\xff") for text in texts)
    return hash_joined(data, len(texts))


@kernel
def hash_runs(seeds: Hashes, values: Hashes, offsets: Ints) -> Hashes:
    """Fold values[offsets[i]:offsets[i + 1]] into seeds[i]. Their order matters."""
    out = np.empty(len(seeds), np.uint64)
    for run in range(len(seeds)):
        state = seeds[run]
        for at in range(offsets[run], offsets[run + 1]):
            state = state * np.uint64(0x9E3779B97F4A7C15) + values[at]
        out[run] = scramble(state)
    return out


@kernel
def factorize(keys: Hashes) -> tuple[Ints, Ints]:
    """Number the distinct keys in order of appearance. Returns codes and each code's first row."""
    codes = np.empty(len(keys), np.int64)
    first = np.empty(len(keys), np.int64)
    row = count = 0
    size = 256  # most columns have few values, and a small table stays in the cache
    while row < len(keys):
        row, count = _number(keys, codes, first, row, count, size)
        size *= 8
    return codes, first[:count].copy()


@kernel
def _number(
    keys: Hashes, codes: Ints, first: Ints, start: int, count: int, size: int
) -> tuple[int, int]:
    """Go on until a table of this size is half full. Returns the row and count reached."""
    held, slots = np.empty(size, np.uint64), np.full(size, -1, np.int32)
    mask = np.uint64(size - 1)
    for at in range(-count, len(keys) - start):  # the keys that have codes go in first
        row = np.uint64(first[count + at] if at < 0 else start + at)
        slot = (keys[row] * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while slots[slot] >= 0 and held[slot] != keys[row]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            if at >= 0:
                if 2 * count >= size:
                    return start + at, count
                first[count], codes[row] = row, count
                count += 1
            held[slot], slots[slot] = keys[row], codes[row]
        codes[row] = slots[slot]
    return len(keys), count
