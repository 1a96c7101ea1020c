"""Reading a chat completion."""

import dataclasses
from typing import Any, NamedTuple

from evogate.core.calls import call_from
from evogate.core.errors import Breakdown, describe
from evogate.core.messages import Reply
from evogate.core.values import storable
from evogate.models.protocol import MAX_REPLY_CHARS, parse_reply

GAVE_UP = ("error", "abort", "content_filter", "insufficient_system_resource")


class NoContent(Breakdown):
    """The server reported success, and sent no answer."""


class Completion(NamedTuple):
    """A server's reply, and how many tokens its thoughts took."""

    reply: Reply
    """Its token counts are 0 where the server gave none."""
    thought_tokens: int
    """Those that the server reports, which may be of thoughts that it does not show."""


def read_completion(response: Any, base: str) -> Completion:
    """Read a response. One with no answer raises `NoContent`, unless the token limit ended it."""
    try:
        choice, usage = response["choices"][0], response.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        content, written = message.get("content"), int(usage.get("completion_tokens") or 0)
        reply = parse_reply(
            _join_parts(content, "text"),
            cut_off=finish in ("length", "model_length"),
            prompt_tokens=read_prompt_tokens(response),
            reply_tokens=written,
        )
        calls = tuple(map(call_from, message.get("tool_calls") or ()))
        apart = message.get("reasoning_content") or message.get("reasoning") or ""
        thinking = _join_parts(content, "thinking") if isinstance(content, list) else ""
        thinking = reply.thinking or storable(thinking or _join_parts(apart, "text"))[:MAX_REPLY_CHARS]
        hidden = int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
        if reply.prompt_tokens and written:  # Gemini counts thoughts in the total alone
            hidden = max(hidden, int(usage.get("total_tokens") or 0) - reply.prompt_tokens - written)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        raise NoContent(f"the server at {base} sent no chat completion ({describe(error)})") from error
    if finish in GAVE_UP or choice.get("error"):
        raise NoContent(f"the server at {base} gave up on a reply (finish_reason: {finish!r:.40})")
    if not reply.text and not calls and not reply.cut_off:
        raise NoContent(f"the server at {base} sent a reply with no content (finish_reason: {finish!r:.40})")
    return Completion(dataclasses.replace(reply, thinking=thinking, tool_calls=calls), hidden)


def read_prompt_tokens(response: Any) -> int:
    """Return the tokens that the server says it read, or 0. Most count those in their cache, and some do not."""
    try:
        usage = response["usage"]
        read = int(usage["prompt_tokens"])
        cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        return 0
    return max(0, read + cached if cached > read else read)


def _join_parts(content: Any, kind: str) -> str:
    """Content is a string, nothing, or a list of typed parts."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(_join_parts(part[kind], "text") for part in content if part.get("type", "text") == kind)
