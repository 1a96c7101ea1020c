"""Calling tools with no model: to find a first win, and to find where a win's arguments come from."""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from pydantic import JsonValue

from evogate.core.calls import properties_of, required_of, resolve
from evogate.core.messages import Tool, ToolCall
from evogate.engine.actors.relevance import list_stems
from evogate.machines.common.routines.routine import DONE, Program
from evogate.machines.common.routines.rows import KEY, VALUE, Leaf, count_agreements, is_same, list_leaves
from evogate.machines.common.routines.spans import Scalar, Span, is_salient, list_spans, locate, read_number, shape_of

MOST_CALLS, ANSWERS = 5, 0.4
"""In a try, and the chance that it closes with a value as the answer."""
STOPS, STOPS_EARLY = 0.45, 0.1
"""The chances of closing after a call that worked, once all ids and numbers of the request are used and before."""
MOST_READ, MOST_LEAVES = 5000, 100
MOST_TOOLS, MOST_GUESSES, MOST_ROWS = 8, 8, 6


def _field_of(leaf: Leaf) -> str:
    return next((key for key in reversed(leaf.path) if key.isidentifier() and key not in (KEY, VALUE)), "")


@lru_cache(maxsize=256)
def _weigh_leaves(result: str, request: str) -> list[tuple[Leaf, float]]:
    """Return a result's likeliest values. A row that the request speaks of weighs far more than its neighbours."""
    columns: dict[tuple[str, ...], list[Leaf]] = defaultdict(list)
    for leaf in list_leaves(result)[:MOST_READ]:
        columns[leaf.path].append(leaf)
    weighed = []
    for rows in columns.values():
        weights = [10.0 ** min(3, own) for own in count_agreements(rows, request, last=False)]
        total = sum(weights)
        weighed += [(row, weight / total) for row, weight in zip(rows, weights, strict=True)]
    weighed.sort(key=lambda pair: -pair[1])
    within = [
        (leaf._replace(value=span.text), weight)
        for leaf, weight in weighed[:MOST_LEAVES]
        if isinstance(leaf.value, str) and " " in leaf.value
        for span in list_spans(leaf.value, 1)
        if is_salient(span.text)
    ]
    return [*weighed[:MOST_LEAVES], *within[:MOST_LEAVES]]


def _weigh_span(span: Span, request: str) -> float:
    is_quoted = request[span.start - 1 : span.start] in ("'", '"') and request[span.end : span.end + 1] in ("'", '"')
    if is_quoted or (
        re.fullmatch(r"#?[^\s#]*\w", span.text)
        and span.tokens <= 1 + span.text.startswith("#")
        and is_salient(span.text)
    ):
        return 10
    if not (span.text[0].isalnum() and span.text[-1].isalnum()):
        return 0
    if re.fullmatch(r"(0 )?Aa?( Aa?)*", shape_of(span.text)):
        return 3 if not span.after.isalpha() or not request[span.end + 1 : span.end + 2].isupper() else 0.3
    return 0.2 if span.tokens == 1 or not span.after[:1].isalnum() else 0.01


class Record:
    """How often calls have worked and failed, by their tool and the shape of each argument."""

    def __init__(self) -> None:
        self._worked: Counter[tuple[str, str, str]] = Counter()
        self._failed: Counter[tuple[str, str, str]] = Counter()
        self._won: set[tuple[str, str, str]] = set()

    def add(self, call: ToolCall, failed: bool) -> None:
        (self._failed if failed else self._worked).update(self._list_keys(call))

    def add_win(self, call: ToolCall) -> None:
        self._won.update(self._list_keys(call))

    def _list_keys(self, call: ToolCall) -> list[tuple[str, str, str]]:
        values = {name: own[0] if isinstance(own, list) and own else own for name, own in call.arguments.items()}
        return [(call.name, name, shape_of(str(value))) for name, value in values.items()]

    def rate(self, tool: str, name: str, value: object) -> float:
        """Return about the chance that a call with such a value works. One like a win's counts for more."""
        key = tool, name, shape_of(str(value))
        return (self._worked[key] + 0.3) / (self._worked[key] + self._failed[key] + 1) * (5 if key in self._won else 1)


class Searcher:
    """Draws calls whose tools and arguments the request or an earlier result suggests."""

    def __init__(self, tools: Sequence[Tool], request: str, record: Record, draw: random.Random) -> None:
        self._tools, self._request, self._record, self._draw = tools, request, record, draw
        self._stems = list_stems(request)
        self._spans = [(span, weight) for span in list_spans(request, 8) if (weight := _weigh_span(span, request))]
        self._unused = {span.text for span, _ in self._spans if span.tokens == 1 and is_salient(span.text)}
        self._leaves: list[tuple[Leaf, float, str]] = []

    def search(self, opening: Sequence[ToolCall]) -> Program:
        """Make the opening calls and perhaps a few more. Close with a value from the last result, or with none."""
        made: list[ToolCall] = []
        latest, has_worked = list[tuple[Leaf, float]](), False
        while len(made) < len(opening) or not self._stops(len(made) - len(opening), has_worked):
            made.append(call := opening[len(made)] if len(made) < len(opening) else self._draw_call(made))
            after = yield call
            latest, has_worked = [] if after.failed else _weigh_leaves(after.text, self._request), not after.failed
            self._leaves += [(leaf, weight, call.name) for leaf, weight in latest]
            self._unused -= set() if after.failed else {text for text in self._unused if text in str(call)}
        answers = [(leaf.value, weight * self._boost(_field_of(leaf), self._stems)) for leaf, weight in latest]
        yield str(self._choose(answers)) if answers and self._draw.random() < ANSWERS else DONE

    def _stops(self, drawn: int, has_worked: bool) -> bool:
        return drawn >= MOST_CALLS or (has_worked and self._draw.random() < (STOPS_EARLY if self._unused else STOPS))

    def _draw_call(self, made: Sequence[ToolCall]) -> ToolCall:
        """A tool is likelier if the request has its words, and if there are good values for its arguments."""
        ranked = sorted(self._tools, key=lambda tool: -self._weigh_tool(tool) * self._draw.random())
        calls = []
        for tool in ranked[:MOST_TOOLS]:
            arguments: dict[str, JsonValue] = {}
            for name, schema in properties_of(tool.parameters).items():
                if name in required_of(tool.parameters) or self._draw.random() < 0.3:
                    arguments[name] = self._draw_value(tool, name, resolve(schema, tool), list(arguments.values()))
            rates = [min(1, self._record.rate(tool.name, *pair)) for pair in arguments.items()]
            is_new = all(call.name != tool.name for call in made)
            weight = self._weigh_tool(tool) * min(rates, default=0.3) * (1 if is_new else 0.1)
            calls.append((ToolCall(name=tool.name, arguments=arguments), weight))
        chosen: ToolCall = self._choose(calls)
        return chosen

    def _weigh_tool(self, tool: Tool) -> float:
        return 1 + 3 * len(list_stems(tool.name) & self._stems) + len(list_stems(tool.description) & self._stems) / 3

    def _draw_value(self, tool: Tool, name: str, schema: dict[str, Any], taken: Sequence[JsonValue]) -> Any:
        if schema.get("type") != "array":
            return self._draw_scalar(tool, name, schema, taken)
        values: list[JsonValue] = []
        for _ in range(self._draw.choice((1, 1, 2, 3))):
            values.append(self._draw_scalar(tool, name, resolve(schema.get("items"), tool), values))
        return values

    def _draw_scalar(self, tool: Tool, name: str, schema: dict[str, Any], taken: Sequence[JsonValue]) -> Any:
        """A result's field of the same name is likely, and so is an unused value of the request that looks like it."""
        if choices := schema.get("enum") or ([True, False] if schema.get("type") == "boolean" else []):
            return self._choose([(value, self._boost(str(value), self._stems)) for value in choices])
        stems, found = list_stems(name), list[tuple[Any, float]]()
        alike = {shape_of(str(leaf.value)) for leaf, _, _ in self._leaves if _field_of(leaf) == name}
        for leaf, weight, source in self._leaves:
            found.append(
                (
                    leaf.value,
                    3 * weight * (30 if _field_of(leaf) == name else self._boost(_field_of(leaf) or source, stems)),
                )
            )
        for span, weight in self._spans:
            is_due = span.text in self._unused and shape_of(span.text) in alike
            found.append((span.text, weight * (30 if is_due else self._boost(span.before[1], stems))))
        typed = [(_as_type(value, schema), weight) for value, weight in found]
        return self._choose(
            [
                (value, weight * self._record.rate(tool.name, name, value) * (0.05 if value in taken else 1))
                for value, weight in typed
                if value is not None
            ]
        )

    def _boost(self, text: str, stems: Collection[str]) -> float:
        return 6 if not list_stems(text).isdisjoint(stems) else 1

    def _choose(self, weighed: Sequence[tuple[Any, float]]) -> Any:
        weights = [weight for _, weight in weighed]
        return self._draw.choices(weighed, weights)[0][0] if any(weights) else 1


def list_unexplained(calls: Sequence[ToolCall], request: str, results: Sequence[str]) -> list[Scalar]:
    """Return the ids and numbers among the calls' arguments that neither the request nor a result holds."""
    given = [
        own
        for call in calls
        for value in call.arguments.values()
        for own in (value if isinstance(value, list) else [value])
    ]
    return [
        value
        for value in given
        if isinstance(value, Scalar)
        and not isinstance(value, bool)
        and not locate(value, request)
        and not any(
            is_same(leaf.value, value) or (not leaf.path and locate(value, str(leaf.value)))
            for result in results
            for leaf in list_leaves(result)
        )
    ]


def look_up(tools: Sequence[Tool], request: str, calls: Sequence[ToolCall]) -> Program:
    """Call the tools until the results hold all arguments of those calls.

    An argument takes the values that are known under its name. Only when none is left are the request's tried on it.
    """
    known: dict[str, list[JsonValue]] = defaultdict(list)
    for name, value in (pair for call in calls for pair in call.arguments.items()):
        if isinstance(value, Scalar) and locate(value, request):
            known[name].append(value)
    results: list[str] = []
    tried: set[str] = set()
    while list_unexplained(calls, request, results):
        call = next((own for own in _list_lookups(tools, known, request) if str(own) not in tried), None)
        if call is None:
            return
        tried.add(str(call))
        if not (after := (yield call)).failed:
            results.append(after.text)
            for leaf, _ in _weigh_leaves(after.text, request):
                known[_field_of(leaf)].append(leaf.value)


def _list_lookups(tools: Sequence[Tool], known: Mapping[str, Sequence[JsonValue]], request: str) -> Iterator[ToolCall]:
    needs = sorted(((tool, required_of(tool.parameters)) for tool in tools), key=lambda pair: len(pair[1]) or 2)
    ranked = sorted(list_spans(request, 3), key=lambda span: -_weigh_span(span, request))
    stated = [*dict.fromkeys(span.text for span in ranked)][:MOST_GUESSES]
    for guesses in ([], [*known.get("", ()), *stated]):
        for tool, names in needs:
            schemas = properties_of(tool.parameters)
            values = [
                [*known.get(name, ()), *known.get(name.rpartition("_")[2], ())][:MOST_ROWS] or guesses for name in names
            ]
            for own in itertools.islice(itertools.product(*values), MOST_GUESSES):
                arguments = {
                    name: _as_type(value, resolve(schemas[name], tool)) for name, value in zip(names, own, strict=True)
                }
                if None not in arguments.values():
                    yield ToolCall(name=tool.name, arguments=arguments)


def _as_type(value: object, schema: Mapping[str, Any]) -> JsonValue:
    return read_number(str(value)) if schema.get("type") in ("integer", "number") else str(value)
