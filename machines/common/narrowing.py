"""Narrowing a question's tools to what its words leave open, by rules that worked cases have borne out.

An argument is of a kind, such as an optional flag that the question names. For each kind there are a few ways to
narrow it, and the narrowest one is kept that nearly always leaves the right call possible.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Self

from evogate.core.calls import properties_of, required_of, resolve
from evogate.core.messages import Tool
from evogate.core.values import Frozen
from evogate.engine.actors.relevance import list_stems, score_tools
from evogate.engine.context import Case

SHARES = (1.0, 0.8, 0.6, 0.4, 0.2)
KEEPS_TOOL, KEEPS_VALUE, LEAST_CASES = 0.95, 0.85, 3
"""The shares of cases in which the right tool and the right value must stay possible, and the fewest that tell."""
NEGATIONS = {"no", "not", "without", "exclude", "excluding", "except"}
VALUES = {"number": r"\d+(?:[.,]\d+)*", "value": r"(?<=[\w,] )[A-Z]\w+(?: [A-Z]\w+)*|'[^']+'|\"[^\"]+\""}
"""What in a question may be an argument's value: a number, or else a name or a quotation."""


class Move(StrEnum):
    """A way to narrow an argument, the narrowest first."""

    HIDE = "is left out"
    SET = "is set to true"
    CLEAR = "is set to false"
    STATED = "has the values that the question states"


class _Argument(NamedTuple):
    name: str
    kind: str
    schema: dict[str, Any]
    stated: list[Any]
    """Those of its allowed values that the question states."""
    is_required: bool

    def list_moves(self) -> list[Move]:
        flag = [Move.SET, Move.CLEAR] if self.schema.get("type") == "boolean" else []
        return [*([] if self.is_required else [Move.HIDE]), *flag, *([Move.STATED] if self.stated else [])]

    def allows(self, move: Move, given: dict[str, Any]) -> bool | None:
        """Say whether a move leaves the given arguments possible. A case that omits this one says only that it may."""
        if move is Move.HIDE or self.name not in given:
            return self.name not in given if move is Move.HIDE else None
        value = given[self.name]
        if move is Move.STATED:
            return sorted(map(str, value)) == sorted(self.stated) if isinstance(value, list) else value in self.stated
        return value is (move is Move.SET)

    def narrow(self, move: Move) -> dict[str, Any]:
        if move is not Move.STATED:
            return self.schema | {"enum": [move is Move.SET]}
        if self.schema.get("type") != "array":
            return self.schema | {"enum": self.stated}
        return {key: own for key, own in self.schema.items() if key not in ("items", "enum")} | {"const": self.stated}


def _list_arguments(tool: Tool, question: str) -> Iterator[_Argument]:
    from text_to_num import alpha2digit

    asked, required = list_stems(question), required_of(tool.parameters)
    schemas = {name: resolve(own, tool) for name, own in properties_of(tool.parameters).items()}
    for name, schema in schemas.items():
        own = list_stems(name) - list_stems(" ".join(other for other in schemas if other != name)) or list_stems(name)
        named = {stem for stem in own & asked if len(stem) > 2}
        allowed = schema.get("enum") or resolve(schema.get("items"), tool).get("enum") or []
        stated = [one for one in allowed if isinstance(one, str) and list_stems(one) and list_stems(one) <= asked]
        noun = _name_type(schema)
        if noun == "flag":
            cue = "denies" if _is_denied(named, question) else "names" if named else "does not name"
        elif allowed:
            noun, cue = "choice", "states" if stated else "does not state"
        else:
            spare = len(re.findall(VALUES[noun], alpha2digit(question, "en", 0))) > sum(
                _name_type(schemas[one]) == noun for one in required
            )
            may_hold = spare or (noun == "value" and _shares_words(schema, tool, asked))
            cue = "names" if named else "may hold" if may_hold else "has nothing for"
        kind = f"{'a required' if name in required else 'an optional'} {noun} that the question {cue}"
        yield _Argument(name, kind, schema, stated, name in required)


def _name_type(schema: dict[str, Any]) -> str:
    return {"boolean": "flag", "integer": "number", "number": "number"}.get(str(schema.get("type")), "value")


def _is_denied(stems: set[str], question: str) -> bool:
    words = re.findall(r"\w+", question.casefold())
    return any(
        list_stems(word) & stems and NEGATIONS & set(words[max(0, at - 3) : at]) for at, word in enumerate(words)
    )


def _shares_words(schema: dict[str, Any], tool: Tool, asked: set[str]) -> bool:
    own = list_stems(str(schema.get("description", ""))) - list_stems(f"{tool.name} {tool.description}")
    return any(len(stem) > 3 for stem in own & asked)


def _keep_relevant(tools: Sequence[Tool], question: str, share: float) -> list[Tool]:
    scores = score_tools(tools, question)
    return [tool for tool, score in zip(tools, scores, strict=True) if score >= share * max(scores)]


class Narrowing(Frozen):
    """The rules that were kept."""

    share: float
    """A tool is shown if it has at least this share of the most relevant one's words from the question."""
    moves: dict[str, Move]
    """By the kind of argument."""

    @classmethod
    def learn(cls, cases: Sequence[Case]) -> Self | None:
        """Return the rules that the cases bear out, if there are any."""
        chosen = [case for case in cases if len(case.tools) > 1]

        def keeps_tools(share: float) -> bool:
            shown = [{tool.name for tool in _keep_relevant(case.tools, case.input, share)} for case in chosen]
            kept = [all(call.name in own for call in case.calls) for case, own in zip(chosen, shown, strict=True)]
            return len(kept) >= LEAST_CASES and sum(kept) >= KEEPS_TOOL * len(kept)

        allowed: dict[str, dict[Move, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for case in cases:
            for call, tool in ((call, tool) for call in case.calls for tool in case.tools if tool.name == call.name):
                for argument in _list_arguments(tool, case.input):
                    for move in argument.list_moves():
                        if (allows := argument.allows(move, call.arguments)) is not None:
                            allowed[argument.kind][move].append(allows)
        moves = {
            kind: kept[0]
            for kind, own in sorted(allowed.items())
            if (
                kept := [
                    move
                    for move in Move
                    if len(own[move]) >= LEAST_CASES and sum(own[move]) >= KEEPS_VALUE * len(own[move])
                ]
            )
        }
        share = next(filter(keeps_tools, SHARES), 0)
        return cls(share=share, moves=moves) if share or moves else None

    def apply(self, tools: Sequence[Tool], question: str) -> tuple[Tool, ...]:
        """Return the tools as that question is shown them."""
        return tuple(self._narrow(tool, question) for tool in _keep_relevant(tools, question, self.share))

    def _narrow(self, tool: Tool, question: str) -> Tool:
        properties, required = properties_of(tool.parameters), required_of(tool.parameters)
        for argument in _list_arguments(tool, question):
            if (move := self.moves.get(argument.kind)) is Move.HIDE:
                del properties[argument.name]
            elif move in argument.list_moves() and move:
                properties[argument.name] = argument.narrow(move)
                required += [] if argument.is_required else [argument.name]
        return tool.model_copy(
            update={"parameters": tool.parameters | {"properties": properties, "required": required}}
        )

    def outline(self) -> list[str]:
        """Return a line for each rule."""
        shown = f"A tool is shown if it fits the question at least {self.share:.0%} as well as the best."
        return [
            *([shown] if self.share else []),
            *(f"{kind.capitalize()} {move}." for kind, move in self.moves.items()),
        ]
