"""Small operations on plain text."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import TextIO

GAP = "[...]"
MAX_FEEDBACK_CHARS = 10_000
"""From a scorer, an environment or the user's agent."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
MARKUP = re.compile(r"<\|[^<>]{1,40}\|>|</?think>|<(?:start|end)_of_turn>|\[/?INST\]|[\x00-\x08\x0e-\x1f\x7f]")
"""Control tokens, which a server could take for its own."""


def column_key(name: str) -> str:
    """Return a column's name without differences of case or spacing."""
    return "_".join(name.replace("\ufeff", "").casefold().split())


def harmless(text: str) -> str:
    """Replace control characters and overrides of direction, so that no model or task can steer the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def for_stream(text: str, stream: TextIO) -> str:
    """Return the text made `harmless` for a terminal, and unchanged for a file or a pipe."""
    return harmless(text) if stream.isatty() else text


def words(text: str) -> set[str]:
    """Return the text's numbers, and its words that are long enough to mean something, in lower case."""
    return set(re.findall(r"\w{3,}|\d+", text.casefold()))


def phrases(text: str, length: int) -> set[tuple[str, ...]]:
    """Return every run of ``length`` words in the text, in lower case."""
    found = re.findall(r"\w+", text.casefold())
    return {tuple(found[start : start + length]) for start in range(len(found) - length + 1)}


def shortened(text: str, fits: Callable[[str], bool]) -> str:
    """Return the text if it ``fits``, or else as many of its first and last words as do, around `GAP`."""
    if fits(text):
        return text

    def ends(length: int) -> str:
        head, tail = text[: length - length // 3], text[len(text) - length // 3 :]
        return f"{head.rpartition(' ')[0] or head} {GAP} {tail.partition(' ')[2] or tail}".strip()

    return ends(max(0, bisect_right(range(len(text)), False, key=lambda length: not fits(ends(length))) - 1))
