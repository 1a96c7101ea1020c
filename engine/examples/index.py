"""Texts as vectors, by their meaning or their words, and the search for the nearest."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from enum import StrEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from evogate.engine.context import Embed
from evogate.models.embedding import Vectors, cosines

WORD_DIMENSIONS = 1024
WORD_CHARS = 2000
"""Of each text, no more are read for its words."""
PIECE = 4
WORDS_IN_BOTH = 0.3
LEAST_VARIANCE = 0.05
"""This share of the mean variance is added to each dimension's, so that one which hardly varies stays small."""


class Features(StrEnum):
    """What texts are compared by."""

    MEANING = "meaning"
    WORDS = "words"
    BOTH = "both"

    @property
    def noun(self) -> str:
        return "meaning and words" if self is Features.BOTH else self.value


class Index:
    """Holds the texts' vectors about their mean, so that what all texts share counts for nothing."""

    def __init__(self, texts: Sequence[str], features: Features, embed: Embed) -> None:
        self._embed = embed
        self._share = {Features.MEANING: 0.0, Features.WORDS: 1.0, Features.BOTH: WORDS_IN_BOTH}[features]
        uses = Counter(term for text in texts for term in _list_terms(text)) if self._share else {}
        self._weights = {
            term: (zlib.crc32(term.encode()), 1 + math.log(len(texts) / count)) for term, count in uses.items()
        }
        raw = self._read(texts)
        self._means = [part.mean(axis=0, dtype=np.float64).astype(np.float32) for part in raw]
        self._spreads: list[Vectors | float] = [1.0] * len(raw)
        if self._share < 1:  # or of two joined embedders, that with the wider spread would decide alone
            variances = raw[0].var(axis=0, dtype=np.float64)
            self._spreads[0] = np.sqrt(variances + LEAST_VARIANCE * variances.mean() + 1e-12).astype(np.float32)
        self.vectors = self._join(raw)

    def place(self, text: str) -> Vectors:
        """Return a new text's vector."""
        vector: Vectors = self._join(self._read([text]))[0]
        return vector

    def nearest(self, vector: Vectors, count: int, withheld: Collection[int] = ()) -> NDArray[np.intp]:
        """Return the rows of the nearest texts, the nearest first."""
        scores = cosines(self.vectors, vector).round(4)  # so that the last bits of a sum decide no order
        scores[list(withheld)] = -np.inf
        rows = highest(scores, count)
        return rows[scores[rows] > -np.inf]

    def _read(self, texts: Sequence[str]) -> list[Vectors]:
        meaning = [self._embed(texts)] if self._share < 1 else []
        return [*meaning, self._hash_words(texts)] if self._share else meaning

    def _join(self, parts: Sequence[Vectors]) -> Vectors:
        shares = [share for share in (1 - self._share, self._share) if share]
        standard = [
            (part - mean) / spread for part, mean, spread in zip(parts, self._means, self._spreads, strict=True)
        ]
        centred = [_scale(part) * math.sqrt(share) for part, share in zip(standard, shares, strict=True)]
        return np.hstack(centred, dtype=np.float32)

    def _hash_words(self, texts: Sequence[str]) -> Vectors:
        """Each known term adds its rarity to one dimension, with a sign of its own, so that collisions cancel out."""
        vectors = np.zeros((len(texts), WORD_DIMENSIONS), np.float32)
        for row, text in enumerate(texts):
            if known := [self._weights[term] for term in _list_terms(text) if term in self._weights]:
                hashes, weights = (np.array(column) for column in zip(*known, strict=True))
                vectors[row] = np.bincount(
                    hashes % WORD_DIMENSIONS, weights * (hashes >> 31 & 1) * 2 - weights, WORD_DIMENSIONS
                )
        return _scale(vectors)


def highest(scores: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Return the indices of the highest scores, the earlier first among equals. Only the contenders are sorted."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    contenders = np.flatnonzero(scores >= least)
    return contenders[np.argsort(-scores[contenders], kind="stable")[:count]]


def _list_terms(text: str) -> list[str]:
    """Return each word, pair of words and piece of a word once."""
    words = re.findall(r"\w+|[^\w\s]", text[:WORD_CHARS].casefold())
    spaced = [f" {word} " for word in words]
    pieces = [word[at : at + PIECE] for word in spaced for at in range(len(word) - PIECE + 1)]
    return list(dict.fromkeys([*spaced, *map("".join, pairwise(spaced)), *pieces]))


def _scale(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return scaled
