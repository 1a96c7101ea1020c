"""The bodies of OpenAI's chat completions, as far as a tested context can honour them."""

import json
import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from evogate.core.calls import call_from, openai_call, read_tools
from evogate.core.errors import InputError
from evogate.core.messages import Action, Tool, ToolCall
from evogate.engine.actors.continuation import Exchange
from evogate.envs.taskfiles.chats import read_chat, read_turn

Body = dict[str, Any]
UNSUPPORTED = ("functions", "logprobs", "audio")


class Takes(NamedTuple):
    """What a run was tested with."""

    system: bool
    """Whether a system message is part of the input."""
    tools: bool
    results: bool
    """Whether its agent goes on after a call."""


class Asked(NamedTuple):
    text: str
    streams: bool
    wants_usage: bool
    tools: tuple[Tool, ...]
    earlier: list[Exchange] | None
    """What has happened since that text, in an episode of many steps."""


def read_request(data: bytes, takes: Takes) -> Asked:
    """Read a request. Its settings give way to the tested ones, as does a system message that was no input."""
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError("The body is not valid JSON.") from error
    if not isinstance(body, dict):
        raise InputError("The body must be a JSON object with 'messages'.")
    refused = UNSUPPORTED if takes.tools else ("tools", *UNSUPPORTED)
    if unsupported := [key for key in refused if body.get(key)] + ([] if body.get("n") in (None, 1) else ["n"]):
        raise InputError(f"'{unsupported[0]}' is not supported, since the context was not tested with it.")
    chat = read_chat(body.get("messages"), "The request")
    if chat.reply is not None or (chat.work and not takes.results):
        raise InputError(f"The last message must be the user's{' or a result' if takes.results else ''}.")
    text, earlier = _read_episode(body["messages"]) if takes.results else (chat.input(with_system=takes.system), None)
    options = body.get("stream_options")
    wants_usage = isinstance(options, dict) and bool(options.get("include_usage"))
    return Asked(text, bool(body.get("stream")), wants_usage, read_tools(body.get("tools") or []), earlier)


def _read_episode(messages: Sequence[Any]) -> tuple[str, list[Exchange]]:
    """Calls that were made together count as made one after another."""
    first, earlier, pending = "", list[Exchange](), dict[str, Action]()
    for message in messages:
        role, text = read_turn(message | {"tool_calls": None, "content": message.get("content")}, "A message")
        if role == "assistant":
            calls = {str(own.get("id")): call_from(own) for own in message.get("tool_calls") or ()}
            pending = dict(calls) or ({"": text} if first else {})  # a greeting is no step
        elif role != "system" and (id := str(message.get("tool_call_id")) if role == "tool" else "") in pending:
            earlier.append(Exchange(pending.pop(id), text))
        elif role == "tool" or (role == "user" and pending):
            raise InputError(
                "Each tool call needs one result, with its id as 'tool_call_id', before any other message."
            )
        elif role == "user" and earlier:
            earlier[-1] = earlier[-1]._replace(text=f"{earlier[-1].text}\n{text}")
        elif role == "user":
            first = f"{first}\n{text}".strip()
    if pending or not first:
        raise InputError("A conversation begins with the user's message, and has a result for each tool call.")
    return first, earlier


def error_body(message: str, status: int) -> Body:
    """Return an error as OpenAI's clients read it."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


class Completion:
    """Writes one reply, whole or in chunks."""

    def __init__(self, model: str) -> None:
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._sent = ""

    def whole(self, reply: str, calls: Sequence[ToolCall], finish: str, usage: Body) -> Body:
        """Return the body of a reply that is not streamed."""
        said = {"content": None, "tool_calls": list(map(openai_call, calls))} if calls else {"content": reply}
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": finish}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": usage}

    def opening(self) -> str:
        """Return a stream's first event."""
        return self._chunk({"role": "assistant", "content": ""})

    def more(self, so_far: str) -> str:
        """Return the event for what is new and certain of a growing reply, or nothing.

        A reply that opens with a tag may be thinking, and its end may be half a character or a space to be trimmed.
        """
        text = so_far.rstrip("\ufffd").strip()
        return "" if text.startswith("<") or "<" in text[len(self._sent) :] else self._send(text)

    def ending(self, reply: str, calls: Sequence[ToolCall], finish: str, usage: Body | None) -> str:
        """Return a stream's last events."""
        if not reply.startswith(self._sent):
            return self.failure("The model took back a part of its reply that was already sent.", 502)
        counted = (
            event({**self._head, "object": "chat.completion.chunk", "choices": [], "usage": usage}) if usage else ""
        )
        listed = [openai_call(call) | {"index": index} for index, call in enumerate(calls)]
        rest = self._chunk({"tool_calls": listed}) if calls else self._send(reply)
        return f"{rest}{self._chunk({}, finish)}{counted}data: [DONE]\n\n"

    def failure(self, message: str, status: int) -> str:
        """Return the event that ends a stream with an error."""
        return event(error_body(message, status))

    def _send(self, text: str) -> str:
        if len(text) <= len(self._sent) or not text.startswith(self._sent):
            return ""
        new, self._sent = text[len(self._sent) :], text
        return self._chunk({"content": new})

    def _chunk(self, delta: Body, finish: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return event({**self._head, "object": "chat.completion.chunk", "choices": [choice]})


def event(body: Body) -> str:
    """Return one server-sent event. As ASCII JSON, no text can end it early."""
    return f"data: {json.dumps(body)}\n\n"
