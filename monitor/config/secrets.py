"""Reads passwords and tokens from the files that the settings name."""

from pathlib import Path

from monitor.core.errors import InputError


def read_secret(key: str, path: Path) -> str:
    """Read a secret from a file. `key` is the setting that names it."""
    try:
        if text := path.read_text("utf-8-sig").strip():
            return text
    except (OSError, UnicodeError):
        pass
    # The path is left out, in case the secret itself was written in its place.
    raise InputError(f"`{key}`: the file is empty or can't be read. Put the secret in it, as text.")
