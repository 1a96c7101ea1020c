"""Small operations on plain text."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import TextIO

GAP = "[...]"
MAX_FEEDBACK_CHARS = 10_000
"""From a scorer, an environment or the user's agent."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Without control characters or overrides of direction, so that no model or task can steer the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def for_stream(text: str, stream: TextIO) -> str:
    """A file or a pipe gets a document exactly, and a terminal gets it harmless."""
    return harmless(text) if stream.isatty() else text


def words(text: str) -> set[str]:
    """Numbers, and words long enough to mean something."""
    return set(re.findall(r"\w{3,}|\d+", text.casefold()))


def phrases(text: str, length: int) -> set[tuple[str, ...]]:
    """Every run of that many words."""
    found = re.findall(r"\w+", text.casefold())
    return {tuple(found[start : start + length]) for start in range(len(found) - length + 1)}


def shortened(text: str, fits: Callable[[str], bool]) -> str:
    """The text, or as many of its first and last words as fit, around a mark."""
    if fits(text):
        return text

    def ends(length: int) -> str:
        head, tail = text[: length - length // 3], text[len(text) - length // 3 :]
        return f"{head.rpartition(' ')[0] or head} {GAP} {tail.partition(' ')[2] or tail}".strip()

    return ends(max(0, bisect_right(range(len(text)), False, key=lambda length: not fits(ends(length))) - 1))
