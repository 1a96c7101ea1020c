"""Conversations in OpenAI's chat format, read as an input and the reply to it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evogate.core.errors import InputError
from evogate.core.values import storable

COLUMN = "messages"
ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
ROLES |= {"tool": "tool", "function": "tool"}


class Turn(NamedTuple):
    role: str
    text: str
    """With each tool call as a line of JSON."""


class Chat(NamedTuple):
    """A conversation, divided at the user's last message."""

    system: str
    asked: list[Turn]
    work: list[Turn]
    """The calls and results between that message and the reply."""
    reply: str | None
    """None if the conversation ends without one."""

    def input(self, *, with_system: bool = False) -> str:
        """Return a lone message as it is, and several as a transcript."""
        turns = [Turn("system", self.system), *self.asked] if with_system and self.system else self.asked
        return turns[0].text if len(turns) == 1 else transcribe(turns)


def transcribe(turns: Sequence[Turn]) -> str:
    """Return the turns as one text, each after its role."""
    return "\n".join(f"{turn.role.title()}: {turn.text}" for turn in turns)


def read_chat(messages: object, place: str) -> Chat:
    """Read a list of messages. ``place`` begins the message of the `InputError` for one that is malformed."""
    if not isinstance(messages, list) or not messages:
        raise InputError(f"{place}: '{COLUMN}' must be a list of objects, each with a role and a content.")
    turns = [read_turn(message, f"{place}: message {number}") for number, message in enumerate(messages, 1)]
    system = "\n\n".join(turn.text for turn in turns if turn.role == "system")
    turns = [turn for turn in turns if turn.role != "system"]
    asked = max((end for end, turn in enumerate(turns, 1) if turn.role == "user" and turn.text), default=0)
    if not asked:
        raise InputError(f"{place} has no message from the user. Add one, or delete the conversation.")
    if turns[-1].role != "assistant":
        return Chat(system, turns[:asked], turns[asked:], None)
    return Chat(system, turns[:asked], turns[asked:-1], turns[-1].text)


def read_turn(message: object, place: str) -> Turn:
    """Read one message."""
    if not isinstance(message, Mapping) or (role := str(message.get("role")).strip().lower()) not in ROLES:
        raise InputError(f"{place} needs a role, which is one of: {', '.join(ROLES)}.")
    content, calls = message.get("content"), message.get("tool_calls") or []
    if isinstance(content, list):
        if not all(isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in content):
            raise InputError(f"{place} has a part that is no text, such as an image. Only text can be read.")
        content = "\n".join(part["text"] for part in content)
    if not isinstance(calls, list) or not all(isinstance(call, Mapping) for call in calls):
        raise InputError(f"{place}: 'tool_calls' must be a list of objects.")
    if not isinstance(content, str | None) or ("content" not in message and not calls):
        raise InputError(f"{place} needs a text as its content.")
    lines = [(content or "").strip(), *map(_write_call, calls)]
    return Turn(ROLES[role], storable("\n".join(filter(None, lines))))


def _write_call(call: Mapping[str, Any]) -> str:
    function = call["function"] if isinstance(call.get("function"), Mapping) else call
    arguments = function.get("arguments") or {}
    written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return f'{{"name": {json.dumps(function.get("name"), ensure_ascii=False)}, "arguments": {written}}}'
