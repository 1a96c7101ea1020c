"""What passes between an agent, a model and an environment."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, JsonValue

from evogate.core.values import Frozen, canonical, storable

ACT = "act"
"""The purpose of the agent's own requests."""
_STRUCTURED = "json"
MAX_NAME_CHARS, MAX_MALFORMED_CHARS = 200, 2000


class Tool(Frozen):
    """A function that an environment offers, with the JSON Schema of its arguments."""

    name: str
    description: str = ""
    parameters: dict[str, JsonValue] = {}

    def __hash__(self) -> int:
        return hash(self.name)


class ToolCall(Frozen):
    """A model's call of a tool. The message with the result quotes its ``id``."""

    name: str
    arguments: dict[str, JsonValue] = {}
    id: str = ""
    malformed: str = Field(default="", exclude_if=lambda malformed: not malformed)
    """What the model gave in place of the arguments, if that was no JSON object."""

    @classmethod
    def read(cls, name: object, arguments: object, id: str = "") -> Self:
        """Return the call that a model gave, whatever is wrong with it. The arguments may be JSON in a text."""
        name = storable(str(name or ""))[:MAX_NAME_CHARS]
        try:
            given = json.loads(arguments) if isinstance(arguments, str) and arguments.strip() else arguments or {}
            return cls(name=name, arguments=json.loads(storable(canonical(given))), id=id)
        except (ValueError, TypeError, RecursionError):
            return cls(name=name, id=id, malformed=storable(str(arguments))[:MAX_MALFORMED_CHARS])

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return f"{self.name}({self.malformed or canonical(self.arguments)})"


class Calling(NamedTuple):
    """How a reply may use the tools. One without a call is a text."""

    least: int = 0
    most: int = 1
    per_task: bool = False
    """Whether the tools belong to the last message, and earlier ones had others."""


ONE_CALL_OR_TEXT = Calling()

Action = str | ToolCall


class Message(NamedTuple):
    """One turn of a conversation. An assistant's may call tools, and a tool's holds the result of one call."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""

    def as_dict(self) -> dict[str, Any]:
        """Return the message as JSON, with no fields that it does not use."""
        fields: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.tool_calls:
            fields["tool_calls"] = [call.model_dump() for call in self.tool_calls]
        if self.tool_call_id:
            fields["tool_call_id"] = self.tool_call_id
        return fields

    def to_row(self) -> tuple[str, str]:
        """Return the role and content that a ledger stores and hashes. A plain message's are its own."""
        if self.tool_calls or self.tool_call_id:
            return _STRUCTURED, canonical(self.as_dict())
        return self.role, self.content

    @classmethod
    def from_row(cls, role: Any, content: str) -> Self:
        """Return the message that `to_row` stored."""
        return cls.from_json(content) if role == _STRUCTURED else cls(role, content)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Return the message whose `as_dict` that is."""
        fields = json.loads(text)
        return cls(**fields | {"tool_calls": tuple(map(ToolCall.model_validate, fields.get("tool_calls", ())))})


def as_messages(turns: Iterable[tuple[str, str]]) -> tuple[Message, ...]:
    """Turn pairs of a role and a text into messages."""
    return tuple(Message.from_row(*turn) for turn in turns)


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt, with the form and the length that its reply may have."""

    messages: tuple[Message, ...]
    purpose: str
    """`ACT`, or else what is being written or judged, such as ``rewrite``. It decides which model answers."""
    max_tokens: int
    choices: tuple[str, ...] | None = None
    schema: dict[str, Any] | None = None
    temperature: float = 0.0
    seed: int = 0
    pattern: str | None = None
    """A regular expression for the reply. Only llama.cpp holds a model to it, since small models need that."""
    tools: tuple[Tool, ...] = ()
    calling: Calling = ONE_CALL_OR_TEXT
    role: str = ""
    """The role whose model answers, where that is not the purpose's."""
    accepts: "Callable[[Reply], bool] | None" = field(default=None, compare=False)
    """A reply that this refuses is a breakdown, and is not stored."""
    listener: Callable[[str], None] | None = field(default=None, compare=False)
    """It hears the reply so far, from a backbone that can tell."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer to a request."""

    text: str
    thinking: str = ""
    cut_off: bool = False
    prompt_tokens: int = 0
    """The whole prompt, whether or not a cache spared part of it."""
    reply_tokens: int = 0
    tool_calls: tuple[ToolCall, ...] = ()
