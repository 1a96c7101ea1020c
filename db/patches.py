"""Long texts as patches on earlier ones.

A method's memory and its context may grow with the run. Stored whole at each step, they would make the ledger grow
with the square of its length.
"""

from collections.abc import Callable
from typing import Any

import zstandard

from evogate.core.values import digest, storable

LONG_CHARS = 16_384
"""A shorter text is stored whole, where any SQL can read it."""
HEAD_CHARS = 64
"""What stays of a patched text in the table ``text``: enough for a view to tell a context's kind."""
LONGEST_CHAIN = 255
"""Patches in a row. It bounds the work of reading one text."""
REMEMBERED = 32
MOST_BYTES = 10**9
"""SQLite's own limit on a text."""

Query = Callable[..., list[Any]]


def _dictionary(base: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(base, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def _patch(base: bytes, text: bytes) -> bytes:
    """Compress a text against its base. zstd's default sizes would find no match more than a few megabytes back."""
    bits = min(30, (len(base) + len(text)).bit_length())
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=bits, hash_log=bits - 3)
    return zstandard.ZstdCompressor(dict_data=_dictionary(base), compression_params=parameters).compress(text)


def _apply(base: bytes, patch: bytes) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(patch) <= MOST_BYTES:
            raise ValueError("a patch has no size that a text can have")
        return zstandard.ZstdDecompressor(dict_data=_dictionary(base)).decompress(patch)
    except zstandard.ZstdError as error:
        raise ValueError(f"a patch does not apply: {error}") from error


class Series:
    """Stores one run's memories, or its contexts, each as a patch on the last long one that it stored."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._text, self._hash = "", digest("")
        self._base, self._base_hash, self._chain = b"", "", 0

    def store(self, text: str) -> str:
        """Store a text within the open transaction, and return its hash."""
        if text != self._text:
            self._text, self._hash = text, digest(storable(text))
        known = self._query("SELECT hash FROM text WHERE hash IN (?, ?)", self._hash, self._base_hash)
        if (self._hash,) not in known:
            self._add(storable(text), may_patch=bool(known) and self._chain < LONGEST_CHAIN)
        return self._hash

    def _add(self, text: str, may_patch: bool) -> None:
        is_long = len(text) >= LONG_CHARS
        patched = is_long and may_patch
        self._query("INSERT INTO text VALUES (?, ?)", self._hash, text[:HEAD_CHARS] if patched else text)
        if patched:
            patch = _patch(self._base, text.encode())
            self._query("INSERT INTO patch VALUES (?, ?, ?)", self._hash, self._base_hash, patch)
        if is_long:
            self._base, self._base_hash = text.encode(), self._hash
            self._chain = self._chain + 1 if patched else 0


class Texts:
    """Reads any text whole. It remembers the latest long ones, so that a run's are read in order at one patch each."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._latest: dict[str, bytes] = {}

    def has(self, hash: str) -> bool:
        """Say whether a text with that hash is stored."""
        return bool(self._query("SELECT 1 FROM text WHERE hash = ?", hash))

    def read(self, hash: str) -> str:
        """Return the text with that hash. In a damaged ledger, raise `LookupError` or `ValueError`."""
        sql = (
            "SELECT CAST(body AS BLOB), base, CAST(data AS BLOB) FROM text LEFT JOIN patch USING (hash) WHERE hash = ?"
        )
        patches, link = list[bytes](), hash
        while (text := self._latest.get(link)) is None:
            text, link, patch = self._query(sql, link)[0]
            if patch is None:
                break
            patches.append(patch)
            if len(patches) > LONGEST_CHAIN:
                raise ValueError("its patches go round in a circle")
        for patch in reversed(patches):
            text = _apply(text, patch)
        if len(text) >= LONG_CHARS:
            self._latest = dict([*self._latest.items()][-REMEMBERED:]) | {hash: text}
        return text.decode()
