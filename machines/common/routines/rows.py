"""A tool's result as rows of fields, and the rows that a text speaks of."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from evogate.machines.common.routines.spans import Scalar

Path = tuple[str, ...]
EACH, KEY, VALUE = "*", "key", "value"
LEAST_TABLE, DEEPEST = 8, 12
_SEPARATOR = re.compile(r".*(?:[;,\n]|\band\b)", re.DOTALL)


class Leaf(NamedTuple):
    """A plain value in a result."""

    path: Path
    value: Scalar
    fields: Mapping[str, Scalar]
    """Those of its row, which is the innermost item of a list that holds it."""


def _as_rows(value: Any) -> Any:
    """An object whose keys are ids or names is a list of rows."""
    if not isinstance(value, dict) or not value:
        return value
    has_ids = all(re.search(r"\d\d", key) for key in value)
    is_index = len(value) >= LEAST_TABLE and all(isinstance(own, str) for own in value.values())
    is_index = is_index and not any(re.fullmatch(r"[a-z]\w*", key) for key in value)
    return [{KEY: key, VALUE: own} for key, own in value.items()] if has_ids or is_index else value


def _list_fields(value: Any, depth: int, name: str = "") -> Iterator[tuple[str, Scalar]]:
    if isinstance(value := _as_rows(value), dict) and depth:
        for key, own in value.items():
            yield from _list_fields(own, depth - 1, key)
    elif isinstance(value, Scalar):
        yield name, value


def _walk(value: Any, path: Path, fields: Mapping[str, Scalar]) -> Iterator[Leaf]:
    if len(path) > DEEPEST:
        return
    if isinstance(value := _as_rows(value), list):
        for own in value:
            yield from _walk(own, (*path, EACH), dict(_list_fields(own, DEEPEST)))
    elif isinstance(value, dict):
        for key, own in value.items():
            yield from _walk(own, (*path, key), fields)
    elif value is not None:
        yield Leaf(path, value, fields)


@lru_cache(maxsize=1024)
def list_leaves(result: str) -> list[Leaf]:
    """Return a result's plain values. One that is no JSON is a single text."""
    try:
        value = json.loads(result, parse_constant=str)
    except (ValueError, RecursionError):
        value = result.strip()
    return list(_walk(value, (), {}))


def is_same(one: object, other: object) -> bool:
    """Say whether two values are one, where a tool may take a number's digits as text."""
    return str(one) == str(other) or (one == other and isinstance(one, bool) == isinstance(other, bool))


def list_mentions(values: Sequence[Scalar], text: str, field: str = "") -> list[tuple[int, Scalar]]:
    """Return where the text states any of a field's values, in order.

    With a ``field``, only those count that stand after its name. A value in its own letter case rules out the others.
    """
    spelled = {str(value): value for value in values if str(value).strip() and not isinstance(value, bool)}
    folded = text.casefold()
    if not (present := sorted((own for own in spelled if own.casefold() in folded), key=len, reverse=True)):
        return []
    any_of = rf"(?<![\w.])({'|'.join(map(re.escape, present))})(?![\w-]|\.\d)"
    name = rf"(?<!\w)(?i:{re.escape(field).replace('_', '.')})\W{{1,5}}?" if field else ""
    found = list(re.finditer(name + any_of, text)) or list(re.finditer(name + any_of, text, re.IGNORECASE))
    by_folded = {own.casefold(): value for own, value in spelled.items()}
    return [(match.start(1), spelled.get(match[1], by_folded.get(match[1].casefold(), ""))) for match in found]


def count_agreements(rows: Sequence[Leaf], text: str, last: bool) -> list[int]:
    """Count each row's fields whose value the text states. Of several, the first or the ``last`` holds."""
    values: dict[str, list[Scalar]] = defaultdict(list)
    for row in rows:
        for field, value in row.fields.items():
            values[field].append(value)
    # Two fields may have the same values, so one that stands after a field's name is that field's alone.
    named = {field: list_mentions(own, text, field) for field, own in values.items() if field}
    claimed = {place for found in named.values() for place, _ in found}
    said = {}
    for field, own in values.items():
        if found := named.get(field) or [pair for pair in list_mentions(own, text) if pair[0] not in claimed]:
            said[field] = found[-1 if last else 0][1]
    return [sum(row.fields.get(field) == value for field, value in said.items()) for row in rows]


def choose_row(rows: Sequence[Leaf], text: str, last: bool, usual: Mapping[str, Scalar]) -> Leaf | None:
    """Return the row that agrees most with the text, and then with the ``usual`` values. A tie gives none."""
    if len(rows) < 2:
        return next(iter(rows), None)
    agreed = count_agreements(rows, text, last)
    scores = [
        (own, sum(row.fields.get(key) == value for key, value in usual.items()))
        for own, row in zip(agreed, rows, strict=True)
    ]
    most = max(scores)
    best = [row for row, score in zip(rows, scores, strict=True) if score == most]
    return best[0] if len({row.value for row in best}) == 1 else None


def split_by_names(rows: Sequence[Leaf], field: str, text: str) -> list[tuple[Scalar, str]]:
    """Return each value of a field that the text names, with the part of the text that is about it."""
    named = list_mentions([row.fields[field] for row in rows if field in row.fields], text)
    starts = [0]
    for (start, _), (end, _) in pairwise(named):
        starts.append(separator.end() if (separator := _SEPARATOR.match(text, start, end)) else end)
    return [(name, text[start:end]) for (_, name), start, end in zip(named, starts, [*starts[1:], None], strict=False)]
