"""The scorer ``json``, which gives credit for each field of an object."""

import json
from collections.abc import Iterator
from itertools import product, zip_longest
from typing import Any, NamedTuple

from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import NOTHING_READ, Grade, grade_in_part
from evogate.envs.scorers.text import read_json
from evogate.envs.scorers.values import decode, json_in, to_canonical

NULL = "null"
VALUE_CHARS = 80
MOST_PAIRS = 2500
"""Lists of objects with more pairs than this are compared place by place."""
Path = tuple[str | int, ...]


class Field(NamedTuple):
    """An innermost value of the answer and of the reply, each as canonical JSON."""

    path: Path
    wanted: str
    given: str

    def describe(self) -> str:
        """Say what is wrong with it."""
        name = json.dumps(".".join(map(str, self.path)), ensure_ascii=False) if self.path else "The list"
        right, wrong = self.wanted[:VALUE_CHARS], self.given[:VALUE_CHARS]
        if right == NULL:
            return f"{name} should have no value, and is {wrong}."
        return (
            f"{name} is missing, and should be {right}." if wrong == NULL else f"{name} should be {right}, not {wrong}."
        )


def score_fields(task: Task, reply: str) -> Grade:
    """Return the share of right fields, among those that the answer or the reply has. Null is the same as none."""
    answer = json_in(task.answer_text)
    assert answer is not None
    if (read := read_json(reply, answer[0])) is None:
        kind = "object" if answer[0] == "{" else "array"
        return NOTHING_READ._replace(feedback=f"The reply must be one JSON {kind}.")
    fields = list(_compare(decode(answer), decode(read), ()))
    faults = [field.describe() for field in fields if field.wanted != field.given]
    return grade_in_part(1 - len(faults) / max(1, len(fields)), " ".join(faults), read)


def _compare(wanted: Any, given: Any, path: Path) -> Iterator[Field]:
    """A list of plain values is one field. Objects are taken apart, also within lists."""
    present = [value for value in (wanted, given) if value is not None]
    if any(present) and all(isinstance(value, dict) for value in present):
        wanted, given = wanted or {}, given or {}
        for key in wanted | given:
            yield from _compare(wanted.get(key), given.get(key), (*path, key))
    elif all(isinstance(value, list) for value in present) and any(
        isinstance(item, dict) for own in present for item in own
    ):
        for place, (one, other) in enumerate(_align(wanted or [], given or [])):
            yield from _compare(one, other, (*path, place))
    elif present:
        yield Field(path, to_canonical(wanted), to_canonical(given))


def _align(wanted: list[Any], given: list[Any]) -> list[tuple[Any, Any]]:
    """Pair the items in their order so that most fields agree. Then one that is left out costs only itself."""
    if len(wanted) * len(given) > MOST_PAIRS:
        return list(zip_longest(wanted, given))
    best = [[0] * (len(given) + 1) for _ in range(len(wanted) + 1)]
    agree = [[sum(own.wanted == own.given for own in _compare(one, other, ())) for other in given] for one in wanted]
    for row, column in product(reversed(range(len(wanted))), reversed(range(len(given)))):
        best[row][column] = max(
            agree[row][column] + best[row + 1][column + 1], best[row + 1][column], best[row][column + 1]
        )
    pairs, row, column = [], 0, 0
    while row < len(wanted) and column < len(given):
        paired = best[row][column] == agree[row][column] + best[row + 1][column + 1]
        lacks = not paired and best[row][column] == best[row + 1][column]
        pairs.append((wanted[row] if paired or lacks else None, None if lacks else given[column]))
        row, column = row + 1 if paired or lacks else row, column if lacks else column + 1
    return [*pairs, *zip_longest(wanted[row:], given[column:])]
