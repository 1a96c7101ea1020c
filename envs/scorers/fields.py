"""The scorer ``json``, which gives credit for each field of an object."""

import json
from collections.abc import Iterator
from typing import Any

from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import NOTHING_READ, Grade, grade_in_part
from evogate.envs.scorers.text import read_json
from evogate.envs.scorers.values import decode, json_in, to_canonical

NULL = "null"
VALUE_CHARS = 80
Fields = dict[tuple[str | int, ...], str]
"""Each innermost value as canonical JSON, by its path."""


def score_fields(task: Task, reply: str) -> Grade:
    """Return the share of fields that are right. One that the answer lacks is wrong, and null is the same as none."""
    answer = json_in(task.answer_text)
    assert answer is not None
    if (read := read_json(reply, answer[0])) is None:
        kind = "object" if answer[0] == "{" else "array"
        return NOTHING_READ._replace(feedback=f"The reply must be one JSON {kind}.")
    wanted, given = dict(_flatten(decode(answer))), dict(_flatten(decode(read)))
    paths = [*wanted, *(path for path, value in given.items() if path not in wanted and value != NULL)]
    faults = [_describe(path, wanted, given) for path in paths if wanted.get(path, NULL) != given.get(path, NULL)]
    return grade_in_part(1 - len(faults) / max(1, len(paths)), " ".join(faults), read)


def _flatten(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """A list of plain values is one field. Objects are taken apart, also within lists."""
    if isinstance(value, dict) and (value or not path):
        for key, item in value.items():
            yield from _flatten(item, (*path, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _flatten(item, (*path, index))
    else:
        yield path, to_canonical(value)


def _describe(path: tuple[str | int, ...], wanted: Fields, given: Fields) -> str:
    name = json.dumps(".".join(map(str, path)), ensure_ascii=False) if path else "The list"
    right, wrong = (fields.get(path, NULL)[:VALUE_CHARS] for fields in (wanted, given))
    if right == NULL:
        return f"{name} should have no value, and is {wrong}."
    return f"{name} is missing, and should be {right}." if wrong == NULL else f"{name} should be {right}, not {wrong}."
