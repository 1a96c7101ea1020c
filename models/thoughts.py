"""Telling a reasoning model's thoughts from its answer."""

import re

_HARMONY_START = re.compile(r"(?:<\|start\|>\s*)?(?:assistant\s*)?<\|channel\|>")
_HARMONY_HEADER = re.compile(r"<\|channel\|>\s*(\w+).{0,200}?<\|message\|>")
_HARMONY_END = re.compile(r"<\|(?:end|return|call|start)\|>")


def split_thoughts(raw: str) -> tuple[str, str | None]:
    """Return the thoughts and the answer, which is None where the thoughts never end."""
    if _HARMONY_START.match(raw):
        return _split_channels(raw)
    # These are gpt-oss's channels again, from a decoder that leaves special tokens out.
    thinking, closed, text = raw.partition("assistantfinal")
    if closed and thinking.startswith("analysis"):
        return thinking.removeprefix("analysis"), text
    thinking, closed, text = raw.partition("</think>")
    if closed or raw.startswith("<think>"):
        return thinking.removeprefix("<think>"), text if closed else None
    return "", raw


def _split_channels(raw: str) -> tuple[str, str | None]:
    """In gpt-oss's harmony format, only the channel ``final`` holds the answer."""
    _, *parts = _HARMONY_HEADER.split(raw)
    thoughts: list[str] = []
    for channel, rest in zip(parts[::2], parts[1::2], strict=True):
        body = _HARMONY_END.split(rest, maxsplit=1)[0]
        if channel == "final":
            return "\n".join(thoughts), body
        thoughts.append(body)
    return "\n".join(thoughts) or raw, None
