"""Users' templates, in which ``{name}`` or ``{{name}}`` stands for a column's text. Any other brace is text."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise

from evogate.core.errors import InputError
from evogate.core.text import column_key

_NAME = r"[^\W\d][\w-]{0,79}(?: [\w-]{1,40}){0,5}"
_PLACEHOLDER = re.compile(rf"\{{\{{ ?({_NAME}) ?\}}\}}|\{{({_NAME})\}}")
_ATTEMPT = re.compile(r"\{+ ?\w[^{}\n]{0,40}\}*")
"""What begins as a placeholder does."""


def _key(found: re.Match[str]) -> str:
    return column_key(found[1] or found[2])


def list_placeholders(template: str) -> list[str]:
    """Return each placeholder's name once, as a column's key."""
    return list(dict.fromkeys(map(_key, _PLACEHOLDER.finditer(template))))


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace the placeholders that have a value, in one pass, so that no value is read as a template."""
    return _PLACEHOLDER.sub(lambda found: values.get(_key(found), found[0]), template)


def unfill(template: str, keys: Collection[str], text: str) -> dict[str, str] | None:
    """Return the values with which those placeholders give that text, or None if it is no filling of the template."""
    found = [own for own in _PLACEHOLDER.finditer(template) if _key(own) in keys]
    if not found:
        return None
    between = [template[own.end() : after.start()] for own, after in pairwise(found)]
    head, tail = template[: found[0].start()].lstrip(), template[found[-1].end() :].rstrip()
    text = text.strip()
    if not (text.startswith(head) and text.endswith(tail) and all(between)) or len(text) < len(head + tail):
        return None
    rest, values = text[len(head) : len(text) - len(tail)], {}
    for own, literal in zip(found, between, strict=False):
        values[_key(own)], seen, rest = rest.partition(literal)
        if not seen:
            return None
    return values | {_key(found[-1]): rest}


def check_form(template: str, what: str) -> None:
    """Raise `InputError` at the first line with a placeholder that is unclosed, or holds more than a name."""
    for number, line in enumerate(template.splitlines(), 1):
        if broken := _ATTEMPT.search(_PLACEHOLDER.sub("", line)):
            raise InputError(f"{what}, line {number}: {broken[0]!r} is no placeholder. Write a column as {{name}}.")


def check_names(template: str, what: str, columns: Collection[str]) -> None:
    """Raise `InputError` at the first line with a placeholder that is none of those columns."""
    for number, line in enumerate(template.splitlines(), 1):
        if unknown := [key for key in list_placeholders(line) if key not in columns]:
            offered = ", ".join(filter(None, columns))
            raise InputError(f"{what}, line {number}: {{{unknown[0]}}} cannot be filled. Choose from: {offered:.300}.")


def restore_placeholders(original: str, rewritten: str) -> str:
    """Return a rewritten prompt with the original's line for each placeholder that it has lost, or spelt otherwise."""
    for line in original.splitlines():
        kept = {found[0] for found in _PLACEHOLDER.finditer(rewritten)}
        if any(found[0] not in kept for found in _PLACEHOLDER.finditer(line)):
            rewritten = f"{rewritten}\n{line}"
    return rewritten.strip()
