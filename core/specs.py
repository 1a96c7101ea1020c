"""Specs: the texts by which a run stores its models, agent, scorer and environment.

A command, URL or environment is stored with ``{env:NAME}`` in place of each key, so that it can run again.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from evogate.core import callables
from evogate.core.errors import InputError
from evogate.core.redaction import REFERENCE, given_keys, key_spans, redacted, secret_variables
from evogate.core.values import digest_of

Model = str | os.PathLike[str] | Callable[..., Any]
"""A spec, a file, or a callable with the contract of its ``py:`` form."""


def to_spec(given: Any) -> Any:
    """Return the spec of a path or a callable, and any other value as it is."""
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return callables.hold(given) if callable(given) else given


def is_url(spec: str) -> bool:
    """Return whether a model's spec names a server."""
    return spec.lower().startswith(("http://", "https://"))


def conceal(spec: str) -> str:
    """Name the variable that holds each key. Any other key gets a new name, and only this process knows its value."""
    if callables.is_callable_spec(spec):
        return spec
    variables = {value: name for name, value in secret_variables().items() if name not in given_keys}
    stored = spec
    for number, (start, end) in reversed(list(enumerate(key_spans(spec)))):
        if _is_in_path(spec, start, end):
            continue
        key = spec[start:end]
        if not (name := variables.get(key)):
            name = f"EVOGATE_SECRET_{digest_of(redacted(spec), number)[:6].upper()}"
            given_keys[name] = key
        stored = f"{stored[:start]}{{env:{name}}}{stored[end:]}"
    return stored


def _is_in_path(spec: str, start: int, end: int) -> bool:
    words = re.finditer(r"""[^\s"'=:,]+""", spec)
    return any(word.start() <= start and end <= word.end() and os.path.exists(word[0]) for word in words)


def conceal_url(model: str) -> str:
    """Conceal the keys in a server's URL. Any other model is a file or a public name, which holds no key."""
    return conceal(model) if is_url(model) else model


def reveal_url(model: str) -> str:
    """Reveal a server's URL. Any other model is opened without consent, so it gets nothing from the environment."""
    return reveal(model) if is_url(model) else model


def reveal(spec: str) -> str:
    """Put the keys back, for the moment of use."""

    def key(reference: re.Match[str]) -> str:
        if value := given_keys.get(reference[1]) or os.environ.get(reference[1], "").strip():
            return value
        raise InputError(
            f"'{spec}' needs a key, and evogate stores none. Put it in the environment variable {reference[1]}."
        )

    return REFERENCE.sub(key, spec)
