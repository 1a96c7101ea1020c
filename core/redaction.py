"""Keeping keys out of what evogate stores and says."""

import os
import re
from collections.abc import Iterable, Iterator

HIDDEN = "***"
REFERENCE = re.compile(r"\{env:(\w+)\}")
"""Stands for a key in a stored command, URL or environment."""
_TOO_COMMON = re.compile(r".{0,5}|[A-Za-z][a-z]{0,7}")
"""A value such as ``postgres`` is hidden only where its name stands beside it, since ordinary text would match it."""
KEY_START_CHARS = 12
"""This much of a known key gives it away, also where other code has cut off the rest."""

given_keys: dict[str, str] = {}
"""The keys that this process took out of specs, by the variable that stands for each."""

_NAME = (
    r"(?:[\w-]{0,60}(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie)"
    r"|(?:[\w-]{0,60}(?:[_-]|api|access|secret|private|(?-i:[a-z](?=K))))?key"
    r"|(?:[\w-]{0,60}[_-])?(?:auth|pass|pat|sig|signature)|[\w-]{1,60}[_-]pwd)"
)
_VARIABLE = rf"(?i){_NAME}(?:s|_\w*\d\w*|_(?:base|prod|dev|test|old|new))?|EVOGATE_SECRET_\w+"
_ORDINARY_NAME = re.compile(r"(?i)(?:^|[_-])(?:max|min|num|no|per|eos|bos|pad|unk|stop|sort|public|primary|cache)[_-]")
_ORDINARY_VALUE = re.compile(
    r"(?is)true|false|none|null|yes|no|on|off|value|bearer|basic|\d{1,3}|\*+|.*\{env:.*|\$\W?[a-z_]+\W?"
)
_VALUE = r"""(?P<quote>["'])?(?:(?:bearer|basic|token) )?(?P<key>(?(quote)[^"'\n]+|[^\s"'`,;&|()<>]+))"""
_ARGUMENT = r"""(?P<quote>["'])?(?:(?:bearer|basic|token) )?(?P<key>(?(quote)[^"'\n]+|[^\s"']*[^\s"'`,;)]))"""
_PLACES = [
    rf"(?i)(?<![\w-])(?P<name>--?{_NAME})(?:=|[ \t]+|[\"'], *)(?![\"']?--?[a-z]){_ARGUMENT}",
    rf"(?i)(?<![\w-])(?P<name>{_NAME}) ?= ?{_VALUE}",
    rf"(?i)(?<![\w/.-])(?P<name>{_NAME})[\"']?(?P<colon>:)(?!//) ?(?:b(?=[\"']))?{_VALUE}",
    r"(?i)\bbearer (?P<key>[\w.~+/=-]{8,})",
    r"""://[^\s/:@"']*:(?P<key>[^\s/"']+)@""",
    r"://(?P<key>[\w-]{12,})@",
    r"[?&]code=(?P<key>[\w%=/+-]{12,})",
    r"""(?:--user[ =]|\bcurl\b[^\n]{0,500}? -u ?)["']?[^\s:]*:(?P<key>[^\s"']+)""",
    r"(?<![A-Za-z0-9_-])(?P<key>(?:(?:sk|rk|xai|pplx|nvapi|glpat|xox[a-z])-|(?:sk|rk|hf|gsk|r8|gh[pousr]|github_pat)_)"
    r"(?=[\w-]*[\dA-Z])[\w-]{12,}+)(?!\.[a-z]{1,5}\b)",
    r"\b(?P<key>AIza[\w-]{30,}|A[KS]IA[A-Z\d]{16}\b|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    r"\b(?P<key>(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])[A-Za-z\d]{32,})\b",
]
"""Where keys stand: after an option, in an assignment, a header or a URL, and alone if they have a key's shape."""


def _is_ordinary(name: str, value: str) -> bool:
    is_path = value.startswith(("./", "../", "~/")) or (bool(re.search(r"[./\\]", value)) and os.path.exists(value))
    is_field = re.fullmatch(r"(?i)(?!.*(?:api|access|secret)).*key", name) and re.fullmatch(r"[a-z_]{1,12}", value)
    return bool(is_path or is_field or _ORDINARY_NAME.search(name) or _ORDINARY_VALUE.fullmatch(value))


def secret_variables() -> dict[str, str]:
    """Return the environment's variables that seem to hold a key, with those that stand for the given keys."""
    named = {name: value.strip() for name, value in os.environ.items() if re.fullmatch(_VARIABLE, name)}
    found = {name: value for name, value in named.items() if not _is_ordinary(name, value)}
    return {name: value for name, value in (found | given_keys).items() if not _TOO_COMMON.fullmatch(value)}


def key_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each key in the text, in order."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted([*_known_spans(text), *_placed_spans(text)]):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _known_spans(text: str) -> Iterator[tuple[int, int]]:
    for key in secret_variables().values():
        for match in re.finditer(re.escape(key[:KEY_START_CHARS]), text):
            start = match.start()
            yield start, start + len(os.path.commonprefix([key, text[start : start + len(key)]]))  # noqa: RUF071


def _placed_spans(text: str) -> Iterator[tuple[int, int]]:
    references = [match.span() for match in REFERENCE.finditer(text)]
    for place in _PLACES:
        for match in re.finditer(place, text):
            parts = match.groupdict()
            name, key = parts.get("name", ""), parts["key"]
            is_prose = parts.get("colon") and not parts["quote"] and name.isalpha() and re.fullmatch(r"\D{1,11}", key)
            is_reference = any(start <= match.start() < end for start, end in references)
            if not (is_prose or is_reference or _is_ordinary(name, key)):
                yield match.span("key")


def known_keys() -> list[str]:
    """Return the keys for `without_keys`, longest first. A short number is left out: it may be a task's answer."""
    keys = {key for key in secret_variables().values() if not re.fullmatch(r"\d{1,11}", key)}
    return sorted(keys, key=len, reverse=True)


def redacted(message: str) -> str:
    """Return the message without anything that seems to be a key. Call this before a message is cut short."""
    for start, end in reversed(key_spans(message)):
        message = message[:start] + HIDDEN + message[end:]
    return message


def without_keys(text: str, keys: Iterable[str]) -> str:
    """Hide the given keys in a reply or feedback. What only looks like a key stays, since it may be the answer."""
    for key in filter(None, keys):
        text = text.replace(key, HIDDEN)
    return text
