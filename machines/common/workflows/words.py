"""Goals, actions and observations as runs of words."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import groupby

Words = tuple[str, ...]


@lru_cache(2**15)
def split(text: str) -> Words:
    """Return the text's words and numbers in order, in lower case. The number of ``shelf2`` stands apart."""
    return tuple(re.findall(r"[^\W\d_]{3,}(?=\d+\b)|[^\W_]+", text.casefold()))


def verb_of(action: str) -> str:
    """Return the first of an action's `split` words, or nothing if it has none."""
    return "".join(split(action)[:1])


def kind_of(words: Iterable[str]) -> Words:
    """Return the words without the numbers that tell things of one kind apart."""
    return tuple(word for word in words if not word.isdigit())


def find(part: Words, whole: Words, start: int = 0) -> int | None:
    """Return where a run of words first stands in another, from ``start`` on."""
    return next((at for at in range(start, len(whole) - len(part) + 1) if whole[at : at + len(part)] == part), None)


def holds(whole: Words, part: Words) -> bool:
    """Say whether a run of words, which is not empty, stands in another."""
    return bool(part) and find(part, whole) is not None


def runs(words: Words, belongs: Callable[[str], bool]) -> tuple[Words, ...]:
    """Return the longest runs of the words that belong."""
    return tuple(tuple(run) for inside, run in groupby(words, belongs) if inside)


def name_place(text: str, move: str = "") -> str:
    """Return what a place is known by: the first sentence of its description that does not repeat the move."""
    direction = set(split(move)[-1:])
    sentences = [split(sentence) for sentence in re.split(r"[.!?\n]", text)]
    return " ".join(next((words for words in sentences if words and direction.isdisjoint(words)), ()))
