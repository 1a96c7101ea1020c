"""Prefixes that have left the KV cache, kept as copies until they are wanted again.

In the cache, every cell slows down the attention of every batch. A copy costs only memory, and comes back in
milliseconds where evaluating it again would take seconds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]


def common_length(one: Tokens, other: Tokens) -> int:
    """Return how many tokens two sequences have in common at their starts."""
    length = min(len(one), len(other))
    differing = np.flatnonzero(one[:length] != other[:length])
    return int(differing[0]) if len(differing) else length


class Parked(NamedTuple):
    tokens: Tokens
    state: NDArray[np.uint8]
    """Their keys and values, as llama.cpp saves a sequence."""


class Parking:
    """Holds parked prefixes, and drops those unused for longest."""

    def __init__(self) -> None:
        self._parked: list[Parked] = []

    @property
    def bytes(self) -> int:
        return sum(parked.state.nbytes for parked in self._parked)

    def longest_prefix(self, tokens: Tokens) -> tuple[int, Parked | None]:
        """Return the length of the longest start of the tokens that is parked, and the copy that has it."""
        found = ((common_length(parked.tokens, tokens), parked) for parked in self._parked)
        return max(found, key=lambda pair: pair[0], default=(0, None))

    def keep(self, new: Parked, most_bytes: int) -> None:
        """Add a copy, or mark it as used. It replaces those that are a start of it."""
        self._parked = [old for old in self._parked if common_length(old.tokens, new.tokens) < len(old.tokens)]
        self._parked.append(new)
        self.shrink(most_bytes)

    def shrink(self, most_bytes: int) -> None:
        """Drop copies until the rest fit."""
        while self._parked and self.bytes > most_bytes:
            del self._parked[0]
