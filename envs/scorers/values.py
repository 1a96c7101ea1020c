"""Finding JSON in text, and giving equal values one spelling."""

import ast
import decimal
import json
import re
import unicodedata
import warnings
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
        start, end, depth = opening.start(), len(text), 0
        for token in _TOKEN.finditer(text, start):
            depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
            if not depth:
                end = token.end()
                break
        with suppress(ValueError, RecursionError, ArithmeticError):
            value = _DECODER.decode(text[start:end])
            found.append(Found(start, end, value, to_canonical(value)))
    return found


def json_in(answer: str) -> str | None:
    """Return the canonical JSON of an answer that is one object or array, also as Python prints it."""
    if not answer.startswith(("{", "[")):
        return None
    with suppress(ValueError, RecursionError, ArithmeticError):
        return to_canonical(_DECODER.decode(answer))
    if "'" in answer:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return to_canonical(_DECODER.decode(json.dumps(ast.literal_eval(answer))))
    return None


def to_canonical(value: Any) -> str:
    """Write a value with its keys sorted, and 1.0 as 1."""
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{to_canonical(key)}:{to_canonical(own)}" for key, own in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_canonical, value)) + "]"
    if isinstance(value, decimal.Decimal):
        number = _UNROUNDED.plus(value).normalize(_UNROUNDED)
        return f"{number:f}" if abs(number.adjusted()) < MAX_PLAIN_DIGITS else str(number)
    return unicodedata.normalize("NFC", json.dumps(value, ensure_ascii=False))
