"""The bodies of OpenAI's chat completions, as far as a tested context can honour them."""

import json
import secrets
import time
from typing import Any, NamedTuple

from evogate.core.errors import InputError
from evogate.envs.taskfiles.chats import read_chat

Body = dict[str, Any]
UNSUPPORTED = ("tools", "functions", "logprobs", "audio")


class Asked(NamedTuple):
    text: str
    streams: bool
    wants_usage: bool


def read_request(data: bytes, with_system: bool) -> Asked:
    """Read a request. Its settings give way to the tested ones, as does a system message that was no input."""
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError("The body is not valid JSON.") from error
    if not isinstance(body, dict):
        raise InputError("The body must be a JSON object with 'messages'.")
    if unsupported := [key for key in UNSUPPORTED if body.get(key)] + ([] if body.get("n") in (None, 1) else ["n"]):
        raise InputError(f"'{unsupported[0]}' is not supported, since the context was not tested with it.")
    chat = read_chat(body.get("messages"), "The request")
    if chat.reply is not None or chat.work:
        raise InputError("The last message must be the user's.")
    options = body.get("stream_options")
    return Asked(
        chat.input(with_system=with_system),
        bool(body.get("stream")),
        isinstance(options, dict) and bool(options.get("include_usage")),
    )


def error_body(message: str, status: int) -> Body:
    """Return an error as OpenAI's clients read it."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


class Completion:
    """Writes one reply, whole or in chunks."""

    def __init__(self, model: str) -> None:
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._sent = ""

    def whole(self, reply: str, finish: str, usage: Body) -> Body:
        """Return the body of a reply that is not streamed."""
        choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": finish}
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

    def ending(self, reply: str, finish: str, usage: Body | None) -> str:
        """Return a stream's last events."""
        if not reply.startswith(self._sent):
            return self.failure("The model took back a part of its reply that was already sent.", 502)
        counted = (
            event({**self._head, "object": "chat.completion.chunk", "choices": [], "usage": usage}) if usage else ""
        )
        return f"{self._send(reply)}{self._chunk({}, finish)}{counted}data: [DONE]\n\n"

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
