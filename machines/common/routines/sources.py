"""Where a call's arguments come from, and the code that fetches them."""

import json
from collections.abc import Generator
from itertools import permutations
from typing import NamedTuple, TypeVar

from pydantic import JsonValue

from evogate.core.messages import ToolCall
from evogate.core.values import Frozen
from evogate.machines.common.routines.cues import Cues, decide
from evogate.machines.common.routines.rows import Leaf, Path, choose_row, list_leaves, split_by_names
from evogate.machines.common.routines.spans import Pattern, Scalar

T = TypeVar("T")
Fetching = Generator[ToolCall, str | None, T]
"""Yields the calls that it needs, and is sent each one's result, or None if it failed."""


class Scope(NamedTuple):
    """The text that a value is looked for in, and the whole request, which is tried next."""

    part: str
    request: str


class Found(NamedTuple):
    value: JsonValue
    scope: Scope
    """Narrower than before, if the value is one of several."""


class FromRequest(Frozen):
    """Copied from the request."""

    pattern: Pattern
    many: bool = False

    def fetch(self, scope: Scope) -> Fetching[list[Found]]:
        yield from ()
        values = self.pattern.find(scope.part, self.many) or self.pattern.find(scope.request, self.many)
        return [Found(value, scope) for value in values]

    def text(self) -> str:
        return f"the request's text{'s' if self.many else ''} {self.pattern.text()}"


class ByCue(Frozen):
    """One of a few values, as JSON, by the request's words. A null leaves the argument out."""

    cues: Cues
    otherwise: str | None

    def fetch(self, scope: Scope) -> Fetching[list[Found]]:
        yield from ()
        chosen = decide(self.cues, scope.part) or self.otherwise
        return [Found(json.loads(chosen), scope)] if chosen else []

    def text(self) -> str:
        return ", else ".join([*(f"{value} on '{cue}'" for cue, value in self.cues), *filter(None, [self.otherwise])])


class FromResult(Frozen):
    """Taken from what another call returns. If that is made for each of several values, so is this."""

    lookup: "Call"
    path: Path
    names: str | None = None
    """The field by which the request names several rows. Without it, one row is chosen."""
    last: bool = False
    """Whether the last of a field's values in the request holds, as where it says what to change to."""
    usual: dict[str, Scalar] = {}
    """What the chosen rows have always had."""
    pattern: Pattern | None = None
    """Finds the value within a text."""

    def fetch(self, scope: Scope) -> Fetching[list[Found]]:
        found: list[Found] = []
        for call, own in (yield from self.lookup.build(scope, for_each=True)):
            result = yield call
            if not (
                more := self._read([leaf for leaf in list_leaves(result or "null") if leaf.path == self.path], own)
            ):
                return []
            found += more
        return found

    def _read(self, rows: list[Leaf], scope: Scope) -> list[Found]:
        if self.names is None:
            row = choose_row(rows, scope.part, self.last, self.usual) or choose_row(
                rows, scope.request, self.last, self.usual
            )
            values = [] if row is None else self.pattern.find(str(row.value), False) if self.pattern else [row.value]
            return [Found(value, scope) for value in values]
        found = []
        for name, part in split_by_names(rows, self.names, scope.part):
            row = choose_row([row for row in rows if row.fields.get(self.names) == name], part, self.last, self.usual)
            if row is None:
                return []
            rows.remove(row)
            found.append(Found(row.value, Scope(part, part)))
        return found

    def text(self) -> str:
        within = f"the text {self.pattern.text()} in " if self.pattern else ""
        chosen = f" for each {self.names} in the request" if self.names else ""
        return f"{within}{self.lookup.text()}{''.join(f'.{key}' for key in self.path)}{chosen}"


Source = FromRequest | ByCue | FromResult


def has_overlap(call: ToolCall) -> bool:
    """Say whether a text among a call's arguments is another's, or some of its words."""
    texts = [f" {value} " for value in call.arguments.values() if isinstance(value, str) and value]
    return any(one in other for one, other in permutations(texts, 2))


class Argument(Frozen):
    sources: tuple[Source, ...]
    """The first that finds anything counts."""
    is_list: bool = False
    is_optional: bool = False

    def fetch(self, scope: Scope) -> Fetching[list[Found]]:
        for source in self.sources:
            if found := (yield from source.fetch(scope)):
                return found
        return []


class Call(Frozen):
    """A tool, with the way to each of its arguments."""

    tool: str
    arguments: dict[str, Argument]
    may_overlap: bool = False
    """Whether one argument has ever held another. Otherwise that shows that one of them was not given."""

    def build(self, scope: Scope, for_each: bool = False) -> Fetching[list[tuple[ToolCall, Scope]]]:
        """Return the call, or none if an argument is not found. ``for_each`` maps it over a lone argument."""
        arguments: dict[str, JsonValue] = {}
        for name, argument in self.arguments.items():
            found = yield from argument.fetch(scope)
            if for_each and len(self.arguments) == 1 and not argument.is_list and found:
                return [(ToolCall(name=self.tool, arguments={name: own.value}), own.scope) for own in found]
            if not found and not argument.is_optional:
                return []
            if found and found[0].value is not None:
                arguments[name] = [own.value for own in found] if argument.is_list else found[0].value
        call = ToolCall(name=self.tool, arguments=arguments)
        return [(call, scope)] if self.may_overlap or not has_overlap(call) else []

    def text(self) -> str:
        """Return it on one line."""
        ways = {name: " or ".join(source.text() for source in own.sources) for name, own in self.arguments.items()}
        return f"{self.tool or 'reply'}({', '.join(f'{name} = {way}' for name, way in ways.items())})"


FromResult.model_rebuild()
