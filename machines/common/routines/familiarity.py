"""Whether a request says no more than those that a routine was learned from. One that does is left to the model.

A cue alone cannot tell "cancel it" from "do not cancel it", or from "cancel it and the other one".
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Self

from evogate.core.values import Frozen
from evogate.machines.common.routines.spans import TOKEN, generalise, read_number

COVERED = 0.9
"""The share of the known requests that would pass if each were new."""


def _list_tokens(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text) if token[-1].isalnum()]


def _as_value(token: str) -> object:
    number = read_number(token)
    return token.casefold() if number is None else number


def list_leftovers(text: str, explaining: Iterable[str]) -> frozenset[str]:
    """Return a text's words, and the shapes of its ids and numbers, that none of those calls and results holds."""
    held = {_as_value(token) for own in explaining for token in _list_tokens(own)}
    return frozenset(generalise(token) for token in _list_tokens(text) if _as_value(token) not in held)


class Familiarity(Frozen):
    """The words that requests of one kind have had besides their values."""

    words: tuple[str, ...] = ()
    leeway: int = 0
    """How many others a request may have. It is 0 where the known requests are worded in a few ways."""

    @classmethod
    def fit(cls, leftovers: Sequence[Collection[str]]) -> Self:
        """Take the leeway that most of the requests would have needed, each against the others."""
        uses = Counter(word for own in leftovers for word in own)
        needed = sorted(sum(uses[word] == 1 for word in own) for own in leftovers) or [0]
        return cls(
            words=tuple(sorted(uses)), leeway=needed[int(COVERED * len(needed)) - 1] if needed[len(needed) // 2] else 0
        )

    def admits(self, leftovers: frozenset[str]) -> bool:
        return len(leftovers.difference(self.words)) <= self.leeway
