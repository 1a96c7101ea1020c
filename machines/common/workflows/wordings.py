"""A wording: a goal with slots in the place of some words."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from evogate.machines.common.workflows.words import Words

Values = Mapping[str, Words]
"""What fills each slot."""
MOST_GOAL_WORDS = 300
KEPT = 0.8
"""The share of their fixed words that two wordings must have in common to become one."""
MOST_FILLINGS = 10_000
"""Slots side by side can divide a long goal in very many ways."""


def slot(number: int) -> str:
    """Return the word that stands for a slot, which no text can hold."""
    return f"{{{number + 1}}}"


def is_slot(word: str) -> bool:
    return word.startswith("{")


def fill(wording: Words, goal: Words, longest: int) -> Values | None:
    """Return the values that make a wording the goal, of at most ``longest`` words each, if there are any."""
    if len(goal) > MOST_GOAL_WORDS:
        return {} if wording == goal else None
    left = MOST_FILLINGS

    def fillings(rest: Sequence[str], at: int, values: Values) -> Iterator[Values]:
        nonlocal left
        for index, word in enumerate(rest):
            if is_slot(word) and word not in values:
                for end in range(at + 1, min(at + longest, len(goal)) + 1):
                    if (left := left - 1) > 0:
                        yield from fillings(rest[index + 1 :], end, {**values, word: goal[at:end]})
                return
            own = values.get(word, (word,))
            if goal[at : at + len(own)] != own:
                return
            at += len(own)
        if at == len(goal):
            yield values

    return next(fillings(wording, 0, {}), None)


def fixed_words(wording: Words) -> int:
    """Count a wording's words besides its slots. Of two that fit a goal, the one with more is meant."""
    return sum(not is_slot(word) for word in wording)


def generalise(wording: Words, other: Words, slots: int) -> Words | None:
    """Return a wording that covers both, if they differ only in a few words besides the first ``slots`` slots.

    Each difference becomes a further slot, which no step uses.
    """
    if max(len(wording), len(other)) > MOST_GOAL_WORDS:
        return wording if wording == other else None
    used, words, free = set(map(slot, range(slots))), list[str](), 0
    for change, start, end, other_start, other_end in SequenceMatcher(None, wording, other, False).get_opcodes():
        if change == "equal":
            words += wording[start:end]
        elif change == "replace" and used.isdisjoint((*wording[start:end], *other[other_start:other_end])):
            words.append(slot(slots))
        else:
            return None
    for at, word in enumerate(words):
        if is_slot(word) and word not in used:
            words[at], free = slot(slots + free), free + 1
    kept = fixed_words(tuple(words))
    return tuple(words) if kept >= KEPT * max(fixed_words(wording), fixed_words(other)) else None
