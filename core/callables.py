"""Callables that a Python program hands over. A run stores only a spec for each, which this process alone can open."""

import functools
import inspect
import re
import secrets
import weakref
from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import Any

from evogate.core.errors import InputError
from evogate.core.values import digest_of

PREFIX = "callable:"

_held: dict[str, Callable[[], Callable[..., Any] | None]] = {}
"""A reference to each. It is weak where it can be, since a closure may hold a whole model."""


def is_callable_spec(spec: str | None) -> bool:
    """Say whether a spec stands for a callable."""
    return bool(spec and spec.startswith(PREFIX))


def hold(function: Callable[..., Any]) -> str:
    """Return a new spec that opens the callable for as long as its owner keeps it. No two specs are the same."""
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        raise InputError(f"{_name(function)} is async, and evogate calls plain functions. Wrap it in one.")
    spec = f"{PREFIX}{_name(function)}#{secrets.token_hex(6)}"
    try:
        _held[spec] = weakref.WeakMethod(function) if inspect.ismethod(function) else weakref.ref(function)
    except TypeError:
        _held[spec] = lambda: function
    return spec


def find(spec: str) -> Callable[..., Any] | None:
    """Return the callable of a spec, if this process still has it."""
    return _held[spec]() if spec in _held else None


def fingerprint(function: object) -> str:
    """Hash a callable's code and the texts that are bound to it, such as a model's name.

    Other bound values are left out, since counters and clients change as a run goes on. So this tells some callables
    apart, and proves no two the same.
    """
    bound: list[object] = []
    while isinstance(function, functools.partial):
        bound += [*function.args, *function.keywords.values()]
        function = function.func
    function = inspect.unwrap(function)  # type: ignore[arg-type]
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    bound += getattr(function, "__defaults__", None) or ()
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # a cell that is still empty
            bound.append(cell.cell_contents)
    texts = [ascii(value) for value in bound if isinstance(value, str)]
    return digest_of(_name(function), code and _describe_code(code), texts)


def _describe_code(code: CodeType) -> object:
    constants = [
        sorted(map(ascii, value)) if isinstance(value, frozenset) else ascii(value)  # a set's order varies
        for value in code.co_consts
        if not isinstance(value, CodeType)
    ]
    inner = [_describe_code(value) for value in code.co_consts if isinstance(value, CodeType)]
    return [code.co_code.hex(), code.co_names, constants, inner]


def _name(function: object) -> str:
    function = function.func if isinstance(function, functools.partial) else function
    return re.sub(r"\W", "", str(getattr(function, "__name__", type(function).__name__)))[:60]
