"""What the user says of the replies and their scoring: a scorer, a rubric and a schema."""

import json
import os
import re

from evogate.core.errors import InputError
from evogate.core.options import FileOptions
from evogate.core.paths import user_path
from evogate.core.placeholders import check_form
from evogate.core.values import storable
from evogate.envs.scorers.grade import Form
from evogate.envs.scorers.schemas import Schema, find_flaw
from evogate.envs.taskfiles.environment import JUDGE
from evogate.envs.taskfiles.sheets import Note, read_text

RUBRIC = "The rubric"
MAX_RUBRIC_CHARS = 20_000
MAX_SCHEMA_MB = 1
WRAPPERS = ("json_schema", "schema")
"""Servers take a schema inside these, and so people keep it that way."""


def read_form(options: FileOptions, note: Note) -> Form:
    """Check the options that go together. A rubric asks for the judge."""
    scorer, rubric = options.scorer, ""
    if options.rubric is not None:
        if scorer not in (None, JUDGE):
            raise InputError(f"--rubric is for --scorer {JUDGE}. Leave one of them out.")
        scorer, rubric = JUDGE, _read_rubric(options.rubric, note)
    if options.schema is not None and scorer in ("label", "numeric", "decimal-comma"):
        raise InputError(f"--schema asks for JSON, which --scorer {scorer} does not. Leave one of them out.")
    return Form(scorer, rubric, None if options.schema is None else _read_schema(options.schema, note))


def _read_rubric(given: str, note: Note) -> str:
    if os.path.isfile(given) or re.fullmatch(r"\S+\.(?:txt|md)", given):
        given = read_text(user_path(given), max_mb=1, note=note)
    rubric = storable(given).replace("\r\n", "\n").rstrip()
    if not rubric:
        raise InputError(f"{RUBRIC}, line 1: it is empty. Say what a good reply does.")
    if len(rubric) > MAX_RUBRIC_CHARS:
        raise InputError(f"{RUBRIC} is past the limit of {MAX_RUBRIC_CHARS:,} characters. Shorten it.")
    check_form(rubric, RUBRIC)
    return rubric


def _read_schema(given: str | Schema, note: Note) -> Schema:
    name, text = "The schema", ""
    try:
        if isinstance(given, str):
            name, text = given, read_text(user_path(given), max_mb=MAX_SCHEMA_MB, note=note)
        schema = json.loads(storable(text) if isinstance(given, str) else json.dumps(given), parse_constant=str)
        for key in WRAPPERS:
            schema = schema[key] if isinstance(schema, dict) and isinstance(schema.get(key), dict) else schema
        flaw = find_flaw(schema)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: it is not valid JSON ({error.msg}). Mend it.") from error
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply. Flatten it.") from error
    if flaw:
        line = f", line {_find_line(text, flaw.path)}" if text else ""
        raise InputError(f"{name}{line}: {flaw.message:.200}. Mend it.")
    return dict(schema)


def _find_line(text: str, path: list[str | int]) -> int:
    """Return the line at which the last of those keys stands, after those before it."""
    position = 0
    for key in (key for key in path if isinstance(key, str)):
        if found := re.compile(rf"{re.escape(json.dumps(key, ensure_ascii=False))}\s*:").search(text, position):
            position = found.end()
    return text.count("\n", 0, position) + 1
