"""What the engine needs from a sentence-embedding model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evogate.core.errors import Breakdown
from evogate.core.values import digest_of

DEFAULT_EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
JOIN = "+hf:"
LABELS_EMBEDDER = f"{DEFAULT_EMBEDDER}{JOIN}intfloat/e5-small-v2"
"""Together they classify about a point better than either does, in under three times the first one's time."""
MAX_CHARS = 4000
"""Of a text that is embedded. Sentence models read less than this."""

Vectors = NDArray[np.float32]
"""A row for each text, of length 1, so that a product of two is their cosine."""


def cosines(vectors: Vectors, query: Vectors) -> Vectors:
    """Return each vector's cosine with the query. einsum keeps to one thread; BLAS's pool would fight llama.cpp's."""
    products: Vectors = np.einsum("ij,j->i", vectors, query)
    return products


class Embedder(ABC):
    """A model that turns texts into vectors. A subclass gives `raw`."""

    spec: str
    """How to open this model again."""
    fingerprint: str
    """Changes when the model does."""
    description: str

    @abstractmethod
    def raw(self, texts: Sequence[str]) -> object:
        """Return a list of numbers for each text. A failure raises `Breakdown`."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a vector of length 1 for each text, or raise `Breakdown`."""
        try:
            vectors = np.asarray(self.raw([text[:MAX_CHARS] for text in texts]), np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise Breakdown(f"the embedder {self.spec} must give one list of numbers for each text, all of one length")
        scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return scaled

    def close(self) -> None:  # noqa: B027
        """Free the model."""


class JoinedEmbedder(Embedder):
    """Puts the vectors of several models end to end."""

    def __init__(self, parts: Sequence[Embedder]) -> None:
        self._parts = parts
        self.spec, self.description = (
            "+".join(part.spec for part in parts),
            "; ".join(part.description for part in parts),
        )
        self.fingerprint = digest_of(*(part.fingerprint for part in parts))

    def raw(self, texts: Sequence[str]) -> object:
        return np.hstack([part.embed(texts) for part in self._parts])

    def close(self) -> None:
        for part in self._parts:
            part.close()
