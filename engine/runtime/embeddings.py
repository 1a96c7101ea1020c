"""A run's embeddings. Each text is embedded once, and journaled in the step that first needs it."""

import base64
from collections.abc import Sequence

import numpy as np

from evogate.core.errors import Breakdown
from evogate.core.values import digest
from evogate.db.history import History
from evogate.db.records import EMBEDDING
from evogate.engine.context import Embed
from evogate.engine.runtime.journal import Journal
from evogate.models.embedding import Embedder, Vectors

STORED_AS = "<f2"
AT_ONCE = 64


class Embeddings:
    def __init__(self, embedder: Embedder | None, history: History) -> None:
        self._embedder = embedder
        self._known = history.embeddings(embedder.fingerprint) if embedder else {}

    def of(self, journal: Journal, texts: Sequence[str]) -> Vectors:
        """Return the texts' vectors as stored, so that a resumed run retrieves exactly what an undisturbed one does."""
        embedder = self._embedder
        if embedder is None:
            raise ValueError("a method that embeds must say so, with Method.embeds")
        keys = [f"{EMBEDDING}/{digest(embedder.fingerprint + text)}" for text in texts]
        missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}.items())
        for start in range(0, len(missing), AT_ONCE):
            part = missing[start : start + AT_ONCE]
            for (key, text), vector in zip(part, embedder.embed([text for _, text in part]), strict=True):
                stored = base64.b64encode(vector.astype(STORED_AS).tobytes()).decode()
                if len(stored) != len(next(iter(self._known.values()), stored)):
                    raise Breakdown(f"the embedder {embedder.spec} gave vectors of different lengths")
                self._known[key] = stored
                journal.add_embedding(key, text, stored, embedder.fingerprint)
        return np.array([np.frombuffer(base64.b64decode(self._known[key]), STORED_AS) for key in keys], np.float32)


def embed_unjournaled(embedder: Embedder | None) -> Embed:
    """Return a function for use outside a run, which rounds as a run does."""

    def embed(texts: Sequence[str]) -> Vectors:
        assert embedder is not None, "a context that retrieves is opened with an embedder"
        return embedder.embed(texts).astype(STORED_AS).astype(np.float32)

    return embed
