"""Checking the options and settings that users give, and reading them from a file."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from evogate.core.errors import InputError
from evogate.core.options import Options
from evogate.core.paths import user_path
from evogate.core.text import column_key
from evogate.core.values import Frozen, storable
from evogate.engine.runtime.budget import Budget
from evogate.envs.taskfiles.sheets import MAX_NESTING, read_text

F = TypeVar("F", bound=Frozen)

DEFAULT_LEDGER = "evogate.db"
MAX_SETTINGS_MB = 1


def budget_of(options: Options) -> Budget:
    """Return the budget that the options set."""
    return Budget(calls=options.max_calls, tokens=options.max_tokens, seconds=options.max_seconds)


def refuse(options: Options, names: Iterable[str], reason: str) -> None:
    """Raise if one of those options is set, since an option that would be ignored is a mistake."""
    for name in names:
        if getattr(options, name) != Options.model_fields[name].default:
            raise InputError(f"--{name.replace('_', '-')} {reason}. Leave it out.")


def validate(kind: type[F], values: Mapping[str, Any], what: str = "option") -> F:
    """Return the values as a ``kind``, or raise `InputError` on the first wrong one, which it calls a ``what``."""
    values = {key: storable(value) if isinstance(value, str) else value for key, value in values.items()}
    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if not error["loc"]:
            raise InputError(f"The {what}s cannot be so: {error['msg'].removeprefix('Value error, ')}.") from invalid
        key = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            close = difflib.get_close_matches(key, kind.model_fields, n=1)
            hint = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(kind.model_fields)}."
            raise InputError(f"There is no {what} '{key}'. {hint}") from invalid
        reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if error["type"] == "string_pattern_mismatch":
            reason = "use up to 80 letters, digits, dots and dashes"
        raise InputError(f"The {what} '{key}' cannot be {values[key]!r:.80}: {reason}.") from invalid


def read_settings(path: str | Path) -> dict[str, Any]:
    """Return a method's settings from a TOML file of ``key = value`` lines, for `evolve`'s ``settings``.

    A key's case and dashes do not matter. Raises `InputError` if the file cannot be read.
    """
    text = read_text(user_path(path), max_mb=MAX_SETTINGS_MB)
    try:
        settings: dict[str, Any] = _plain_keys(tomllib.loads(re.sub(r"\r\n?", "\n", text)), path)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path} is not valid TOML ({error}). Write each line as key = 3 or key = "text".') from error
    except RecursionError as error:
        raise _too_deep(path) from error
    return settings


def _plain_keys(value: Any, path: str | Path, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise _too_deep(path)
    if isinstance(value, list):
        return [_plain_keys(item, path, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    plain = {column_key(key).replace("-", "_"): _plain_keys(item, path, depth + 1) for key, item in value.items()}
    if len(plain) < len(value):
        raise InputError(f"{path} has one key in two spellings, among: {', '.join(value):.200}. Keep one.")
    return plain


def _too_deep(path: str | Path) -> InputError:
    return InputError(f"{path} is nested past the limit of {MAX_NESTING} levels. Flatten it.")
