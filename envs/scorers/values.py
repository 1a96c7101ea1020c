"""Finding JSON in text, and giving equal values one spelling."""

import ast
import decimal
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

_OPENING = re.compile(r'\{\s*["}]|\[\s*(?:["\[\]{\d-]|true|false|null)')
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_UNROUNDED = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_DECODER = json.JSONDecoder(parse_float=decimal.Decimal, parse_int=decimal.Decimal)
MAX_PLAIN_DIGITS = 30


class Found(NamedTuple):
    """An object or array, and its place in a text."""

    start: int
    end: int
    value: Any
    canonical: str


def find_values(text: str) -> list[Found]:
    """Find the outermost objects and arrays. The parts of a broken one do not count."""
    found, end = [], 0
    while opening := _OPENING.search(text, end):
        start = opening.start()
        end = find_closing(_TOKEN.finditer(text, start)) or len(text)
        with suppress(ValueError, RecursionError, ArithmeticError):
            value = _DECODER.decode(text[start:end])
            found.append(Found(start, end, value, to_canonical(value)))
    return found


def find_closing(tokens: Iterable[re.Match[str]]) -> int | None:
    """Return the end of the token that closes the first token's bracket, if any does."""
    depth = 0
    for token in tokens:
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return None


def parse_python(text: str) -> Any:
    """Return the value of a Python literal, or raise `ValueError`. An escape that Python does not know is no fault."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError("not a Python literal") from error


def json_in(answer: str) -> str | None:
    """Return the canonical JSON of an answer that is one object or array, also as Python prints it."""
    if not answer.startswith(("{", "[")):
        return None
    with suppress(ValueError, RecursionError, ArithmeticError):
        return to_canonical(_DECODER.decode(answer))
    if "'" in answer:
        with suppress(ValueError, TypeError, RecursionError):
            return to_canonical(_DECODER.decode(json.dumps(parse_python(answer))))
    return None


def decode(text: str) -> Any:
    """Return the value of a JSON text, with each number as an exact decimal."""
    return _DECODER.decode(text)


def to_canonical(value: Any) -> str:
    """Write a value with its keys sorted, and 1.0 as 1."""
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{to_canonical(key)}:{to_canonical(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_canonical, value)) + "]"
    if isinstance(value, decimal.Decimal):
        number = _UNROUNDED.plus(value).normalize(_UNROUNDED)
        return f"{number:f}" if abs(number.adjusted()) < MAX_PLAIN_DIGITS else str(number)
    return unicodedata.normalize("NFC", json.dumps(value, ensure_ascii=False))
