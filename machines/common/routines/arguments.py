"""Finding the sources that give a call's arguments in most of the wins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from pydantic import JsonValue

from evogate.core.messages import ToolCall
from evogate.core.values import canonical
from evogate.machines.common.routines.cues import LEAST_CASES, learn_cues
from evogate.machines.common.routines.rows import Leaf, Path, is_same, list_leaves, list_mentions
from evogate.machines.common.routines.sources import (
    Argument,
    ByCue,
    Call,
    Fetching,
    FromRequest,
    FromResult,
    Scope,
    Source,
    has_overlap,
)
from evogate.machines.common.routines.spans import Pattern, Scalar, is_salient, locate

T = TypeVar("T")
DEEPEST = 3
"""Lookups for the arguments of lookups."""
MOST_PLACES, MOST_SOURCES, LEAST_USUAL = 3, 3, 3


class Need(NamedTuple):
    """What was known when a call was made."""

    scope: Scope
    before: tuple[tuple[ToolCall, str], ...]


class _Place(NamedTuple):
    tool: str
    path: Path
    is_within: bool
    """Whether the value is only a part of the text there."""


Wanted = Sequence[tuple[Sequence[Scalar], Need]]
"""The values of one argument, in each win."""


def run_on(fetching: Fetching[T], seen: Sequence[tuple[ToolCall, str]], made: list[ToolCall]) -> T:
    """Return what a fetch finds in stored results. Its calls are added to ``made``."""
    result = None
    try:
        while True:
            made.append(fetching.send(result))
            result = next((text for call, text in seen if call == made[-1]), None)
    except StopIteration as done:
        found: T = done.value
        return found


def fit_call(examples: Sequence[tuple[ToolCall, Need]], depth: int = DEEPEST) -> Call | None:
    """Return the way to make those calls of one tool, or None if an argument that most have has no source."""
    arguments = {}
    for name in dict.fromkeys(name for call, _ in examples for name in call.arguments):
        given = [(call.arguments.get(name), need) for call, need in examples]
        if argument := _fit_argument(given, depth):
            arguments[name] = argument
        elif 2 * sum(value is not None for value, _ in given) > len(given):
            return None
    return Call(
        tool=examples[0][0].name, arguments=arguments, may_overlap=any(has_overlap(call) for call, _ in examples)
    )


def _fit_argument(given: Sequence[tuple[JsonValue, Need]], depth: int) -> Argument | None:
    """A value that no text holds is chosen by cues. After another source, that would hide its misses."""
    is_list = any(isinstance(value, list) for value, _ in given)
    listed: list[tuple[Any, Need]] = [
        (own if isinstance(own, list) else [own], need) for own, need in given if own is not None
    ]
    wanted = [(values, need) for values, need in listed if values and all(isinstance(own, Scalar) for own in values)]
    sources, covered = _cover(wanted, is_list, depth)
    by_cue = _fit_cues(given)
    chosen = sum(_gives(by_cue, [value], need) for value, need in given if value is not None)
    if (
        chosen > covered
        and chosen >= LEAST_CASES
        and not any(is_salient(str(own)) and isinstance(own, str) for own, _ in given)
    ):
        return Argument(sources=(by_cue,))
    return Argument(sources=sources, is_list=is_list, is_optional=len(listed) < len(given)) if sources else None


def _fit_cues(given: Sequence[tuple[JsonValue, Need]]) -> ByCue:
    labelled = [(need.scope.part, canonical(value)) for value, need in given]
    labels = {label for _, label in labelled}
    if len(labels) == 1:
        return ByCue(cues=(), otherwise=labels.pop())
    return ByCue(cues=learn_cues(labelled), otherwise="null" if "null" in labels else None)


def _gives(source: Source, values: Sequence[JsonValue], need: Need) -> bool:
    found = run_on(source.fetch(need.scope), need.before, [])
    return len(found) == len(values) and all(
        is_same(own.value, value) for own, value in zip(found, values, strict=True)
    )


def _cover(wanted: Wanted, many: bool, depth: int) -> tuple[tuple[Source, ...], int]:
    """Return the few sources that give most of the values, and how many they give."""
    proposed: list[Source] = []
    pattern = Pattern.fit((value, _text_with(value, need.scope)) for values, need in wanted for value in values)
    if pattern:
        proposed.append(FromRequest(pattern=pattern, many=many))
    hits = [{number for number, (values, need) in enumerate(wanted) if _gives(own, values, need)} for own in proposed]
    unstated = [own for number, own in enumerate(wanted) if not hits or number not in hits[0]]
    places = (
        Counter(place for values, need in unstated for place in _find_places(values[0], need)) if depth else Counter()
    )
    for place, _ in places.most_common(MOST_PLACES):
        for source in _propose(place, unstated, many, depth):
            proposed.append(source)
            hits.append({number for number, (values, need) in enumerate(wanted) if _gives(source, values, need)})
    sources: list[Source] = []
    covered: set[int] = set()
    while hits and len(sources) < MOST_SOURCES:
        gains = [len(own - covered) for own in hits]
        if max(gains) < max(min(LEAST_CASES, len(wanted)), len(wanted) / 20):
            break
        sources.append(proposed[best := gains.index(max(gains))])
        covered |= hits[best]
    # What the request states needs no lookup.
    return tuple(sorted(sources, key=lambda own: not isinstance(own, FromRequest))), len(covered)


def _text_with(value: Scalar, scope: Scope) -> str:
    return scope.part if locate(value, scope.part) else scope.request


def _holds(leaf: Leaf, value: Scalar, is_within: bool) -> bool:
    if is_within:
        return (
            isinstance(leaf.value, str)
            and " " in leaf.value
            and leaf.value != value
            and bool(locate(value, leaf.value))
        )
    return is_same(leaf.value, value)


def _find_places(value: Scalar, need: Need) -> list[_Place]:
    """Return where results hold a value, but for those of calls that were given it."""
    results = [(call, result) for call, result in need.before if value not in call.arguments.values()]
    for is_within in (False, True):
        found = [
            _Place(call.name, leaf.path, is_within)
            for call, result in results
            for leaf in list_leaves(result)
            if _holds(leaf, value, is_within)
        ]
        if found:
            return list(dict.fromkeys(found))
    return []


class _Origin(NamedTuple):
    """The call and the row that a value came from."""

    call: ToolCall
    need: Need
    row: Leaf
    rows: list[Leaf]


def _trace(place: _Place, value: Scalar, need: Need) -> _Origin | None:
    for number, (call, result) in enumerate(need.before):
        rows = [leaf for leaf in list_leaves(result) if leaf.path == place.path] if call.name == place.tool else []
        if row := next((row for row in rows if _holds(row, value, place.is_within)), None):
            return _Origin(call, need._replace(before=need.before[:number]), row, rows)
    return None


def _propose(place: _Place, wanted: Wanted, many: bool, depth: int) -> Iterator[FromResult]:
    """Several values are several rows of one result, or one row each of several."""
    traced = [(values, [_trace(place, value, need) for value in values]) for values, need in wanted]
    whole = [(values, [own for own in origins if own]) for values, origins in traced if all(origins)]
    if not whole:
        return
    origins = [origin for _, own in whole for origin in own]
    texts = ((value, str(origin.row.value)) for values, own in whole for value, origin in zip(values, own, strict=True))
    shared: dict[str, Any] = {
        "path": place.path,
        "usual": _find_usual(origins),
        "pattern": Pattern.fit(texts) if place.is_within else None,
    }
    lookups: list[tuple[Call | None, str | None]] = []
    if not many or (names := _find_names(origins)) is not None:
        lookups.append((fit_call([(own[0].call, own[0].need) for _, own in whole], depth - 1), names if many else None))
    if many:
        lookups.append((_fit_for_each([own for _, own in whole], depth - 1), None))
    for lookup, names in lookups:
        for last in (False, True) if lookup else ():
            yield FromResult.model_validate(shared | {"lookup": lookup, "names": names, "last": last})


def _fit_for_each(origins: Sequence[Sequence[_Origin]], depth: int) -> Call | None:
    names = {name for own in origins for origin in own for name in origin.call.arguments}
    if len(names) != 1:
        return None
    (name,) = names
    given: list[tuple[Any, Need]] = [([one.call.arguments.get(name) for one in own], own[0].need) for own in origins]
    sources, _ = _cover([pair for pair in given if all(isinstance(own, Scalar) for own in pair[0])], True, depth)
    return Call(tool=origins[0][0].call.name, arguments={name: Argument(sources=sources)}) if sources else None


def _find_names(origins: Sequence[_Origin]) -> str | None:
    """Return the field whose value the request states for most of the chosen rows."""
    stated = Counter(
        field
        for origin in origins
        for field, value in origin.row.fields.items()
        if list_mentions([value], origin.need.scope.part)
    )
    return stated.most_common(1)[0][0] if stated else None


def _find_usual(origins: Sequence[_Origin]) -> dict[str, Scalar]:
    """Return the values that all chosen rows have, and that some others lack."""
    if len(origins) < LEAST_USUAL:
        return {}
    return {
        field: value
        for field, value in origins[0].row.fields.items()
        if all(origin.row.fields.get(field) == value for origin in origins)
        and any(row.fields.get(field) != value for origin in origins for row in origin.rows)
    }
