"""Words and numbers that mark a label, which show a writer where to look. They come in a decision list's order."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from evogate.core.values import in_turn
from evogate.engine.context import Case

PURITY = 0.9
"""The share of a clue's cases that must have its label."""
CHANCE = 0.01
"""The most chance that so many would have it by luck."""
MOST_WORDS = 4
"""For each label."""
READ_CHARS = 2000
COMMON = 0.25
"""Limits are sought for a number that stands in the same place in this share of the cases."""
MOST_LIMITS = 100
_WORD = re.compile(r"(?=([\u0e00-\u0eff\u3040-\u9fff]{2}))|([^\W\d\u0e00-\u0eff\u3040-\u9fff]{2,40})")
"""In a script without spaces, each pair of characters stands for a word."""
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,6})?")
_BEFORE, _AFTER = re.compile(r"([^\W\d]+|[^\w\s.,:=\"'])[\s:=\"']*\Z"), re.compile(r" ?([^\W\d]{1,40}|%)")
NEAR_CHARS = 24


class Clue(NamedTuple):
    """A word, or a limit on a number in words."""

    text: str
    is_word: bool


class Mark(NamedTuple):
    """The words of a label, or one limit."""

    label: str
    clues: list[Clue]
    cases: list[Case]
    """Those with the label that have a clue of this mark, and none of an earlier one. The clues take turns."""


def find_marks(cases: Sequence[Case]) -> tuple[list[Mark], list[Case]]:
    """Return the marks, and the cases that have none.

    The surest clue is taken first, and its cases are set aside. So an exception comes before the rule that it breaks.
    """
    left = list(zip(cases, _list_clues([case.input[:READ_CHARS].casefold() for case in cases]), strict=True))
    found: dict[tuple[str, str], dict[Clue, list[Case]]] = {}
    while surest := _surest(left, {label for (label, _), clues in found.items() if len(clues) >= MOST_WORDS}):
        clue, label = surest
        own = [case for case, clues in left if clue in clues and case.reply == label]
        found.setdefault((label, "" if clue.is_word else clue.text), {})[clue] = own
        left = [(case, clues) for case, clues in left if clue not in clues]
    marks = [Mark(label, list(clues), in_turn(clues.values())) for (label, _), clues in found.items()]
    return marks, [case for case, _ in left]


def usual_label(cases: Sequence[Case]) -> str | None:
    """Return the label that nearly all of the cases have, if there is one."""
    counts = Counter(case.reply for case in cases)
    return next((label for label, count in counts.items() if count >= PURITY * len(cases)), None)


def _surest(cases: Sequence[tuple[Case, set[Clue]]], full: set[str]) -> tuple[Clue, str] | None:
    labels = Counter(case.reply for case, _ in cases)
    by_clue: dict[Clue, Counter[str]] = defaultdict(Counter)
    for case, clues in cases:
        for clue in clues:
            by_clue[clue][case.reply] += 1
    sure = []
    for clue, counts in by_clue.items():
        ((label, hits),), seen = counts.most_common(1), counts.total()
        if hits >= PURITY * seen and not (clue.is_word and label in full):
            # This bounds the binomial tail from above. A limit is the luckiest of many.
            luck = math.log(math.comb(seen, hits)) + hits * math.log(labels[label] / len(cases))
            sure.append((luck if clue.is_word else luck + math.log(MOST_LIMITS), -len(clue.text), clue, label))
    best = min(sure, default=None)
    return best[2:] if best and best[0] <= math.log(CHANCE) else None


def _list_clues(texts: Sequence[str]) -> list[set[Clue]]:
    clues = [{Clue(pair or word, True) for pair, word in _WORD.findall(text)} for text in texts]
    places: dict[str, dict[int, float]] = defaultdict(dict)
    for row, text in enumerate(texts):
        for place, value in _read_numbers(text):
            places[place].setdefault(row, value)
    for place, values in places.items():
        if len(values) < COMMON * len(texts):
            continue
        distinct = sorted(set(values.values()))
        for low, high in pairwise(distinct[:: math.ceil(len(distinct) / MOST_LIMITS)]):
            limit = _roundest(low, high)
            under, over = (
                (f"under {limit:.15g}", f"{limit:.15g} or more")
                if limit == high
                else (f"{limit:.15g} or less", f"over {limit:.15g}")
            )
            for row, value in values.items():
                is_over = value >= limit if limit == high else value > limit
                clues[row].add(Clue(f"the number {place} is {over if is_over else under}", False))
    return clues


def _read_numbers(text: str) -> Iterator[tuple[str, float]]:
    for found in _NUMBER.finditer(text):
        before = _BEFORE.search(text, max(0, found.start() - NEAR_CHARS), found.start())
        for side, neighbour in (("after", before), ("before", _AFTER.match(text, found.end()))):
            if neighbour:
                yield f'{side} "{neighbour[1]}"', float(found[0].replace(",", ""))


def _roundest(low: float, high: float) -> float:
    """Return the number from ``low`` to ``high`` with the fewest digits, as people choose limits."""
    steps = (size * 10.0**power for power in range(12, -7, -1) for size in (5, 1))
    multiples = (round(math.ceil(low / step) * step, 6) for step in steps)
    return next((multiple for multiple in multiples if multiple <= high), low)
