"""Requests in each server's own terms, and the other ways to put a request that a server refuses."""

import dataclasses
import datetime
import itertools
import json
import re
from collections.abc import Sequence
from enum import Enum
from typing import Any, Self

from evogate.core.calls import openai_call, openai_tool, with_results
from evogate.core.messages import Message, Request, Tool
from evogate.core.values import canonical
from evogate.models.calls import plain_request
from evogate.models.server.discovery import Kind

WRAPPER_TOKENS = 128
"""For the JSON around a choice, or the fence and reason that a model adds where its server ignores the schema."""
MAX_WIRE_NAME = 64

Body = dict[str, Any]


class Change(Enum):
    """Each has the words by which a refusal calls for it, and what it means. The mildest of a family comes first.

    Their names are stored in ledgers.
    """

    MAX_COMPLETION_TOKENS = (
        r"max_(completion_)?tokens",
        "refused max_tokens, so the limit is sent as max_completion_tokens",
    )
    NO_SEED = r"seed\b", "refused seed, so none is sent"
    NO_RAISED_TEMPERATURE = r"temperature", "refused a temperature above 0, so those requests use its own"
    NO_TEMPERATURE = r"temperature", "refused the temperature, so it samples at its own"
    NO_EFFORT = r"reasoning|\bthink", "refused reasoning_effort, so the model is not asked to skip its thoughts"
    NO_TEMPLATE_KWARGS = (
        r"chat_template_kwargs|enable_thinking|date_string",
        "refused chat_template_kwargs, so its chat template keeps its own settings",
    )
    NO_GRAMMAR = r"grammar|structured.outputs", "refused a list of choices, so they are sent as a JSON Schema"
    NO_STRICT = (
        r"strict\b|schema|response.?format",
        "refused a strict JSON Schema, so the schema is sent without strict, and the prompt states it",
    )
    NO_SCHEMA = (
        r"schema|response.?format|structured.output",
        "refused json_schema, so only JSON is enforced, and the prompt states the schema",
    )
    NO_FORMAT = (
        r"schema|response.?format|structured.output|json.(object|mode|output)",
        "refused response_format, so nothing is enforced, and the prompt states the form of the reply",
    )
    NO_PARALLEL_CALLS = r"parallel.tool.calls", "refused parallel_tool_calls, so further calls of a step are dropped"
    NO_TOOL_CHOICE = r"tool.choice", "refused tool_choice, so the model alone decides whether to call a tool"
    NO_TOOLS = (
        r"(support|unknown|unrecogni[sz]ed|unexpected|enable).{0,40}(\btools?\b|function.call)|"
        r"(\btools?\b|function.call).{0,40}(not (support|allow|permit|enabl)|unsupported|requires)",
        "refused tools, so the prompt describes them, and each reply is JSON",
    )
    ALTERNATE = (
        r"alternat|successive|consecutive|in a row",
        "needs roles that alternate, so neighbouring messages of one role are joined",
    )
    NO_SYSTEM = (
        r"\broles?\b|alternat|(system|developer)\W+(message|prompt|instruction|is not|not)",
        "refused a system message, so its text opens the first user message",
    )
    SKIP_THOUGHTS = r"(?!)", "had no room for the model's thoughts, so reasoning_effort asks it to skip them"

    def __init__(self, words: str, meaning: str) -> None:
        self.words, self.meaning = re.compile(words, re.IGNORECASE), meaning


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How requests are put to one model."""

    kind: Kind
    model: str
    date: datetime.date | None
    changes: frozenset[Change] = frozenset()

    def adding(self, *changes: Change) -> Self:
        return dataclasses.replace(self, changes=self.changes.union(changes))

    def without(self, change: Change) -> Self:
        return dataclasses.replace(self, changes=self.changes - {change})

    def write(self, request: Request) -> Body:
        """Return the body of a chat completion for the request."""
        changes = self.changes
        if self.is_plain:
            request = plain_request(request)
        constraint, instruction = self._offer(request) if request.tools else self._constrain(request)
        wrapper = WRAPPER_TOKENS if request.choices and not self._takes_choices else 0
        body: Body = {"model": self.model, "messages": self._arrange(request, instruction), **constraint}
        body[self.limit_field] = request.max_tokens + wrapper
        if Change.NO_TEMPERATURE not in changes and not (
            request.temperature and Change.NO_RAISED_TEMPERATURE in changes
        ):
            body["temperature"] = request.temperature
        if Change.NO_SEED not in changes:
            body["seed"] = request.seed
        if self.date and Change.NO_TEMPLATE_KWARGS not in changes:
            body["chat_template_kwargs"] = {"enable_thinking": False, "date_string": self.date.strftime("%d %b %Y")}
        if (self.kind is Kind.OLLAMA or Change.SKIP_THOUGHTS in changes) and Change.NO_EFFORT not in changes:
            body["reasoning_effort"] = "none"
        return body

    @property
    def limit_field(self) -> str:
        return "max_completion_tokens" if Change.MAX_COMPLETION_TOKENS in self.changes else "max_tokens"

    @property
    def is_plain(self) -> bool:
        """Whether tools and calls go as ordinary text."""
        return Change.NO_TOOLS in self.changes

    def _offer(self, request: Request) -> tuple[Body, str]:
        names = name_tools(request.tools)
        tools = [tool.model_copy(update={"name": names[tool.name]}) for tool in request.tools]
        body: Body = {"tools": [_inert_values(openai_tool(tool)) for tool in tools]}
        least, most, _ = request.calling
        if (least or not most) and Change.NO_TOOL_CHOICE not in self.changes:
            body["tool_choice"] = "required" if least else "none"
        if Change.NO_PARALLEL_CALLS not in self.changes:
            body["parallel_tool_calls"] = most > 1
        return body, ""

    @property
    def _takes_choices(self) -> bool:
        return self.kind in (Kind.LLAMA_SERVER, Kind.VLLM) and Change.NO_GRAMMAR not in self.changes

    def _constrain(self, request: Request) -> tuple[Body, str]:
        """Return the fields that hold a reply to its form, and what the prompt must say where they cannot."""
        schema, choices = request.schema, list(request.choices or ())
        if choices and self._takes_choices:
            if self.kind is Kind.VLLM:
                return {"structured_outputs": {"choice": choices}}, ""
            return {"grammar": "root ::= " + " | ".join(map(canonical, choices))}, ""
        if choices and Change.NO_FORMAT in self.changes:
            return {}, "\n".join(["Reply with exactly one of these lines, and nothing else:", *choices])
        if choices:
            answer = {"answer": {"type": "string", "enum": choices}}
            schema = {"type": "object", "properties": answer, "required": ["answer"], "additionalProperties": False}
        if not schema:
            return {}, ""
        instruction = f"Reply with JSON that follows this schema, and nothing else: {canonical(schema)}"
        if Change.NO_FORMAT in self.changes:
            return {}, instruction
        if Change.NO_SCHEMA in self.changes:
            return {"response_format": {"type": "json_object"}}, instruction
        described: Body = {"name": "reply", "schema": schema}
        if Change.NO_STRICT not in self.changes:
            described["strict"], instruction = True, ""
        return {"response_format": {"type": "json_schema", "json_schema": described}}, instruction

    def _arrange(self, request: Request, instruction: str) -> list[Body]:
        messages, names = with_results(request.messages), name_tools(request.tools)
        if instruction:
            place = 1 if messages[0].role == "system" else 0
            messages = _join(messages[:place], Message("system", instruction), *messages[place:])
        if Change.NO_SYSTEM in self.changes and messages[0].role == "system":
            messages = _join([Message("user", messages[0].content)], *messages[1:])
        if Change.ALTERNATE in self.changes:
            runs = itertools.groupby(messages, key=lambda message: message._replace(content=""))
            messages = [kind._replace(content="\n\n".join(message.content for message in run)) for kind, run in runs]
        return [_write_message(message, names) for message in messages]


def name_tools(tools: Sequence[Tool]) -> dict[str, str]:
    """Return each tool's name as it is sent. No two are the same."""
    names: dict[str, str] = {}
    for number, tool in enumerate(tools):
        name = _allowed_name(tool.name)
        names[tool.name] = f"{name[: MAX_WIRE_NAME - 5]}_{number}" if name in names.values() else name
    return names


def _allowed_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:MAX_WIRE_NAME] or "_"


def _write_message(message: Message, names: dict[str, str]) -> Body:
    body: Body = {"role": message.role, "content": _inert(message.content)}
    if message.tool_call_id:
        body["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        calls = (
            call.model_copy(update={"name": names.get(call.name) or _allowed_name(call.name)})
            for call in message.tool_calls
        )
        body["tool_calls"] = _inert_values(list(map(openai_call, calls)))
    return body


def _inert_values(value: object) -> Any:
    return json.loads(_inert(canonical(value)))


def _join(opening: Sequence[Message], first: Message, *rest: Message) -> list[Message]:
    """Put an opening message, if there is one, before the others. It becomes part of the first if their roles agree."""
    if opening and opening[0].role == first.role:
        return [Message(first.role, f"{opening[0].content}\n\n{first.content}"), *rest]
    return [*opening, first, *rest]


def _inert(text: str) -> str:
    """A server reads ``<|im_end|>`` in a message as the control token, unless a zero-width space breaks it up."""
    return re.sub(r"<(?=\|[^<>\s]+\|>|(?:start|end)_of_turn>)", "<\u200b", text)


def unwrapped(text: str, request: Request) -> str:
    """Return the choice itself, where it came inside JSON."""
    if request.choices and text not in request.choices:
        try:
            answer = json.loads(text)["answer"]
        except (ValueError, LookupError, TypeError, RecursionError):
            return text
        return answer if answer in request.choices else text
    return text
