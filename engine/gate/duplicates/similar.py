"""Texts that differ by a slip or a name, found without comparing every pair."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz.distance import OSA

from evogate.core.graphs import connect
from evogate.core.values import derive_seed

BANDS, BAND_ROWS = 24, 3
"""MinHash then proposes 96% of the pairs that share half of their words, and nearly all closer ones."""
SLIP_CHARS = 20
"""From this length on, a text may differ by one edit, and from twice this length by two."""
CONTAINED_CHARS = 45
"""From this length on, it may have words added at its ends."""
LONG_CHARS, LONG_SHARE = 70, 0.1
"""From this length on, it may differ by this share of its characters."""


def group_similar(texts: Sequence[str]) -> list[list[int]]:
    """Group the indices of distinct, non-empty texts through any chain of close pairs."""
    proposed = np.unique(np.concatenate([*_propose_pairs(texts)])).tolist() if texts else []
    pairs = (divmod(pair, len(texts)) for pair in proposed)
    return connect(len(texts), ((one, other) for one, other in pairs if _are_close(texts[one], texts[other])))


def _are_close(one: str, other: str) -> bool:
    length = min(len(one), len(other))
    if length < SLIP_CHARS:
        return False
    if length >= CONTAINED_CHARS and (one in other or other in one):
        return True
    edits = int(LONG_SHARE * length) if length >= LONG_CHARS else min(2, length // SLIP_CHARS)
    return OSA.distance(one, other, score_cutoff=edits) <= edits


def _propose_pairs(texts: Sequence[str]) -> Iterator[np.ndarray]:
    """For each band of MinHash, the neighbours in its buckets. A pair is one number: one x len(texts) + other."""
    words = [text.split() for text in texts]
    codes = {word: derive_seed(word) for word in set(itertools.chain(*words))}
    flat = np.array([codes[word] for own in words for word in own], np.uint64)
    starts = np.cumsum([0, *map(len, words[:-1])])
    for multipliers in np.random.default_rng(0).integers(2**63, size=(BANDS, BAND_ROWS), dtype=np.uint64) * 2 + 1:
        buckets = np.bitwise_xor.reduce([np.minimum.reduceat(flat * factor, starts) for factor in multipliers])
        order = np.argsort(buckets, kind="stable")
        together = buckets[order[:-1]] == buckets[order[1:]]
        yield order[:-1][together] * len(texts) + order[1:][together]
