"""A new run's options, and checking what users give."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, PositiveInt, ValidationError

from evogate.core.errors import InputError
from evogate.core.options import WIDTH, ActorSettings, FileOptions, Gate, ModelOptions
from evogate.core.paths import user_path
from evogate.core.values import Frozen, storable
from evogate.engine.runtime.budget import Budget
from evogate.envs.taskfiles.sheets import MAX_NESTING, column_key, read_text

F = TypeVar("F", bound=Frozen)

DEFAULT_LEDGER = "evogate.db"
MAX_SETTINGS_MB = 1


def _counts(value: object) -> object:
    counts = value.split(",") if isinstance(value, str) else value
    if isinstance(counts, list | tuple) and len(counts) != 3:
        raise ValueError("give three counts, for evolve, validate and test, such as 60,40,100")
    return counts


def _path_as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Options(FileOptions, ActorSettings, ModelOptions):
    """The keywords of `evolve`. Each is the command-line option of the same name."""

    name: str | None = Field(None, pattern=r"^\w[\w.+=-]{0,79}$")
    seed: int = 0
    split: Annotated[tuple[PositiveInt, PositiveInt, PositiveInt] | None, BeforeValidator(_counts)] = None
    split_seed: int = 0
    join_duplicates: bool = True
    """Whether rows that nearly repeat one another are one group."""
    gate: Gate = Gate.CONFIRM
    writer: Annotated[str | None, BeforeValidator(_path_as_text)] = None
    embedder: Annotated[str | None, BeforeValidator(_path_as_text)] = None
    roles: Mapping[str, Annotated[str, BeforeValidator(_path_as_text)]] = {}
    """A model of its own for a role, such as the verifier."""
    settings: Mapping[str, Any] = {}
    """The method's own settings."""
    max_calls: int | None = Field(None, ge=1)
    max_tokens: int | None = Field(None, ge=1)
    max_seconds: float | None = Field(None, gt=0)
    reuse: bool = True
    trust: bool = False
    """Consent to reuse the answers of runs from elsewhere, and to start what the run of ``start`` names."""
    start: str | None = None
    """The run whose context is the one to beat: ``--from``."""
    agent: str | None = None
    max_steps: int | None = Field(None, ge=1, le=10_000)
    workers: int | None = Field(None, ge=1, le=WIDTH)

    def part(self, kind: type[F]) -> F:
        return kind(**{name: getattr(self, name) for name in kind.model_fields})

    def budget(self) -> Budget:
        return Budget(calls=self.max_calls, tokens=self.max_tokens, seconds=self.max_seconds)


def checked(kind: type[F], values: Mapping[str, Any], what: str) -> F:
    """The values as that kind, or a message on the first that is wrong. ``what`` is ``option`` or so."""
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
    """A method's settings from a TOML file of ``key = value`` lines. A key's case and dashes do not matter."""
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
