"""Frozen values, and the one way to serialise, hash and compare them."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")


class Frozen(BaseModel):
    """A validated, immutable value. Declare fields as in pydantic, and change one with ``model_copy(update=...)``."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class FrozenGeneric(Frozen):
    """The base of a generic value. Pydantic would search the source for its docstrings at each use, slowing imports."""

    model_config = ConfigDict(use_attribute_docstrings=False)


class _Absent:
    def __get__(self, instance: object, owner: object) -> None:
        raise AttributeError("schema")


setattr(Frozen, "schema", _Absent())  # noqa: B010  (pydantic has a deprecated method of that name, and fields need it)

canonical = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
"""Compact JSON. Keys keep their order, because a schema's order decides what a model writes first."""


def digest(text: str) -> str:
    """Return the first 128 bits of the text's SHA-256, in hex."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def digest_of(*parts: object) -> str:
    """Return the `digest` of the parts as `canonical` JSON."""
    return digest(canonical(parts))


def derive_seed(*parts: object) -> int:
    """Return a seed that depends on its parts alone. It has 31 bits, which every server accepts."""
    return int(digest_of(*parts)[:8], 16) >> 1


def storable(text: str) -> str:
    """Return the text with lone surrogates replaced, since neither UTF-8 nor SQLite takes them."""
    return text.encode(errors="replace").decode()


def listed(value: object) -> object:
    """Return a setting's list, which the command line gives as text with commas. Other values pass unchanged."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


def exact(score: float) -> Fraction:
    """Return the fraction that a score stands for, so that 0.1 + 0.2 ties with 0.3."""
    return Fraction(int(score)) if score in (0, 1) else Fraction(score).limit_denominator(10**6)


def total(scores: Iterable[float]) -> Fraction:
    """Return the sum of the scores, each taken as its `exact` fraction."""
    return sum((exact(score) * count for score, count in Counter(scores).items()), Fraction(0))


def in_turn(groups: Iterable[Iterable[T]]) -> list[T]:
    """Return each group's first item, then each one's second, and so on."""
    return [item for turn in itertools.zip_longest(*groups) for item in turn if item is not None]
