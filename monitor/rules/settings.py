"""Loads the settings, with the check of rerankers' options that `config` can't make itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from monitor.rerank.pairing import with_typed_options


def checked_settings(path: Path | None, overrides: Mapping[str, Any] = {}) -> Settings:
    """As `load_settings`, for a command that uses the rules."""
    settings = load_settings(path, overrides)
    try:
        rules = [with_typed_options(f"rules[{at}]", r) for at, r in enumerate(settings.rules or ())]
    except InputError as error:
        raise InputError(f"{path or 'Settings'}: {error}") from None
    return settings.model_copy(update={"rules": rules}) if rules else settings
