"""Reads passwords and tokens from the files that the settings name."""

from pathlib import Path

from pydantic import SecretStr

from monitor.core.errors import InputError


def given_secret(key: str, given: SecretStr | None, path: Path | None) -> str:
    """The secret from the environment, else from the file that `key`_file names, else empty."""
    if given or not path:
        return given.get_secret_value() if given else ""
    return read_secret(f"{key}_file", path)


def read_secret(key: str, path: Path) -> str:
    """Read a secret from a file. `key` is the setting that names it."""
    try:
        if text := path.read_text("utf-8-sig").strip():
            return text
    except (OSError, UnicodeError):
        pass
    # The path is left out, in case the secret itself was written in its place.
    raise InputError(f"`{key}`: the file is empty or can't be read. Put the secret in it, as text.")
