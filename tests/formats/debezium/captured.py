"""The records that README.md describes."""

from pathlib import Path

SHAPES = ["default", "without-schemas", "flattened"]


def captured(shape, table):
    """Pairs of a key and a value."""
    lines = Path(__file__).with_name(f"{shape}.tsv").read_bytes().splitlines()
    return [
        (key, None if value == b"null" else value)
        for topic, key, value in (line.split(b"\t") for line in lines)
        if topic.endswith(table.encode())
    ]
