"""What the user asks to compare, from arguments or a TOML file."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from evogate.api.options import read_settings, validate
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import OPTIONS, Gate, options_with
from evogate.core.paths import command_line, command_words, user_path
from evogate.core.values import Frozen
from evogate.machines.baselines.static import STATIC
from evogate.machines.registry import method_named
from evogate.models.agent import COMMAND, SCRIPTS

MAX_ROWS = 100

Wanted = str | Mapping[str, Any]
"""``METHOD[:KEY=VALUE]...``, or the fields of a `Row`."""


class Row(Frozen):
    """One row of a study. All but its method, settings and gate is the same for every row."""

    method: str = ""
    name: str = Field("", max_length=200)
    settings: dict[str, Any] = {}
    gate: Gate | None = None

    @property
    def slug(self) -> str:
        """The row's name as it appears in the names of its runs."""
        return re.sub(r"[^\w.+=-]+", "-", self.name).strip("-")


def parse_rows(wanted: Sequence[Wanted], shared: Mapping[str, Any]) -> list[Row]:
    """Return the static baseline, and then the rows wanted. A shared setting goes to every row whose method has it."""
    if not 0 < len(wanted) <= MAX_ROWS:
        raise InputError(f"Name from 1 to {MAX_ROWS} methods to compare. `evogate methods` lists them.")
    rows = [_parse_row(one) for one in wanted]
    for row in rows:
        validate(method_named(row.method).settings, row.settings, f"{row.method} setting")
    rows = [_parse_row(STATIC.name), *(row for row in rows if row.method != STATIC.name)]
    if twice := [slug for slug, count in Counter(row.slug for row in rows).items() if count > 1]:
        raise InputError(f"Two rows are called '{twice[0]}'. Leave one out, or name them apart.")
    applicable = [_shared_with(row, shared) for row in rows]
    if unused := [key for key in shared if not any(key in keys for keys in applicable)]:
        raise InputError(f"No method of this study has a setting '{unused[0]}'. `evogate methods` lists them.")
    return [
        row.model_copy(update={"settings": {keys[key]: shared[key] for key in sorted(keys, key=len)} | row.settings})
        for row, keys in zip(rows, applicable, strict=True)
    ]


def _shared_with(row: Row, shared: Mapping[str, Any]) -> dict[str, str]:
    """The row's settings by their keys, which may be ``KEY`` or ``METHOD.KEY``."""
    names = {key: key.removeprefix(f"{row.method}.") for key in shared}
    return {key: name for key, name in names.items() if name in method_named(row.method).settings.model_fields}


def _parse_row(wanted: Wanted) -> Row:
    if isinstance(wanted, str):
        method, *pairs = wanted.split(":")
        if wrong := [pair for pair in pairs if "=" not in pair]:
            raise InputError(f"A row's setting is KEY=VALUE, as in rsea:generations=2, and not '{wrong[0]}'.")
        wanted = {"method": method, "settings": dict(pair.split("=", 1) for pair in pairs)}
    if not isinstance(wanted, Mapping):
        raise InputError(f"A row is a method's name, or a table with its method and settings, and not {wanted!r:.60}.")
    row = validate(Row, wanted, "key of a row")
    if not row.method:
        raise InputError('Each row needs a method, as in: method = "rsea"')
    method = method_named(row.method.strip()).name
    changes = {**row.settings, **({"gate": row.gate} if row.gate else {})}
    words = [f"{key}={','.join(map(str, v)) if isinstance(v, list) else v}" for key, v in changes.items()]
    return row.model_copy(update={"method": method, "name": " ".join(row.name.split() or [method, *words])})


def read_study(path: str | Path) -> dict[str, Any]:
    """Return the keywords of `compare` from a TOML file. A file that it names is looked for beside it first.

    Raises `InputError` if the file cannot be read, or holds a key that belongs on the command line.

    >>> compare(**read_study("study.toml"))
    """
    study = read_settings(path)
    forms = ("methods", list, 'methods = ["rsea", "uce"]'), ("rows", list, "[[rows]]"), ("settings", dict, "[settings]")
    for key, kind, form in forms:
        if not isinstance(study.get(key, kind()), kind):
            raise InputError(f"In {path}, '{key}' is written as {form}. Mend it.")
    study["methods"] = [*study.get("methods", []), *study.pop("rows", [])]
    for method in [key for key, value in study.get("settings", {}).items() if isinstance(value, dict)]:
        study["settings"] |= {f"{method}.{key}": value for key, value in study["settings"].pop(method).items()}
    for option in OPTIONS.values():  # a key may be spelt as the flag is, such as `from` or `no_reuse`
        key = option.flag.removeprefix("--").replace("-", "_")
        if key in study and not isinstance(option.default, dict):
            study[option.name] = not study.pop(key) if option.negates else study.pop(key)
    if stray := {"db", "dry_run", "format", "json", "watcher", *options_with(Trait.CONSENT)} & set(study):
        raise InputError(f"'{min(stray)}' is no part of a study. Move it from {path} to the command line.")
    folder = user_path(path).absolute().parent
    for key in {"tasks", "model", *options_with(Trait.PATH)} & set(study):
        if isinstance(study[key], dict):
            study[key] = {name: _resolve(str(spec), folder) for name, spec in study[key].items()}
        elif isinstance(study[key], str):
            study[key] = _resolve(study[key], folder)
    return study


def _resolve(spec: str, folder: Path) -> str:
    if spec.startswith(COMMAND):
        with suppress(ValueError):  # which the agent's own check words
            words = [
                str(folder / word) if _is_script(word) and os.path.isfile(folder / word) else word
                for word in command_words(spec.removeprefix(COMMAND))
            ]
            return COMMAND + command_line(words)
    parts = re.fullmatch(r"(\w{2,}:)?(.+?)(:\w+)?", spec)
    found = parts and len(spec) < 250 and parts[1] != "hf:" and (folder / parts[2]).exists()
    return f"{parts[1] or ''}{folder / parts[2]}{parts[3] or ''}" if parts and found else spec


def _is_script(word: str) -> bool:
    """Any other word may only happen to be a file's name."""
    return word.endswith(SCRIPTS) or word.startswith("./")
