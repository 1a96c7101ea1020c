"""A run's embeddings. Each text is embedded once, and journaled in the step that first needs it."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from evogate.core.errors import Breakdown
from evogate.core.values import digest
from evogate.db.history import History
from evogate.db.records import EMBEDDING
from evogate.engine.context import Embed
from evogate.engine.runtime.journal import Journal
from evogate.models.embedding import Embedder, Vectors

STORED_AS = "<f2"
AT_ONCE = 256


def _key(fingerprint: str, text: str) -> str:
    return f"{EMBEDDING}/{digest(fingerprint + text)}"


def _encode(vector: Vectors) -> str:
    return base64.b64encode(vector.astype(STORED_AS).tobytes()).decode()


def _decode(stored: Sequence[str]) -> Vectors:
    return np.array([np.frombuffer(base64.b64decode(vector), STORED_AS) for vector in stored], np.float32)


class Embeddings:
    def __init__(self, embedder: Embedder | None, history: History) -> None:
        self._embedder = embedder
        self._known = history.embeddings(embedder.fingerprint) if embedder else {}

    def of(self, journal: Journal, texts: Sequence[str], progress: Callable[[int, int], None]) -> Vectors:
        """Return the texts' vectors as stored, so that a resumed run retrieves exactly what an undisturbed one does."""
        embedder = self._embedder
        if embedder is None:
            raise ValueError("a method that embeds must say so, with Method.embeds")
        keys = [_key(embedder.fingerprint, text) for text in texts]
        missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}.items())
        for start in range(0, len(missing), AT_ONCE):
            if start:
                journal.commit()
                progress(start, len(missing))
            part = missing[start : start + AT_ONCE]
            for (key, text), vector in zip(part, embedder.embed([text for _, text in part]), strict=True):
                stored = _encode(vector)
                if len(stored) != len(next(iter(self._known.values()), stored)):
                    raise Breakdown(f"the embedder {embedder.spec} gave vectors of different lengths")
                self._known[key] = stored
                journal.add_embedding(key, text, stored, embedder.fingerprint)
        return _decode([self._known[key] for key in keys])


def select_vectors(known: Mapping[str, str], fingerprint: str, texts: Iterable[str]) -> dict[str, str]:
    """Return those of a run's stored vectors that belong to these texts."""
    return {key: known[key] for key in (_key(fingerprint, text) for text in texts) if key in known}


def embed_stored(known: Mapping[str, str], fingerprint: str) -> Embed:
    """Return a function that only looks vectors up, and raises `KeyError` for a text that has none."""
    return lambda texts: _decode([known[_key(fingerprint, text)] for text in texts])


def embed_unjournaled(embedder: Embedder | None, known: Mapping[str, str] = {}) -> Embed:
    """Return a function for use outside a run, which rounds as a run does. ``known`` are vectors that a run stored."""

    def embed(texts: Sequence[str]) -> Vectors:
        assert embedder is not None, "a context that retrieves is opened with an embedder"
        keys = [_key(embedder.fingerprint, text) for text in texts]
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        new = dict(zip(missing, map(_encode, embedder.embed(list(missing.values()))), strict=True)) if missing else {}
        return _decode([new.get(key) or known[key] for key in keys])

    return embed
