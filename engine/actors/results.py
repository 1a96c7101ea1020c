"""Shortening a tool's result for a worked case."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evogate.core.text import shortened
from evogate.engine.episode import Step

SHORT_CHARS, MAX_CHARS = 400, 800


def trim_result(text: str, later: Sequence[Step]) -> str:
    """Return a long result with only the parts that later steps use. A case without those would teach guessing."""
    if len(text) > SHORT_CHARS:
        with suppress(ValueError, RecursionError):
            text = json.dumps(_prune(json.loads(text), " ".join(step.action for step in later)), ensure_ascii=False)
    return shortened(text, lambda part: len(part) <= MAX_CHARS)


def _is_used(value: Any, used: str) -> bool:
    if isinstance(value, dict | list):
        return any(_is_used(own, used) for own in (value.values() if isinstance(value, dict) else value))
    return len(str(value)) > 2 and str(value) in used


def _prune(value: Any, used: str) -> Any:
    """An object keeps its plain fields, which say what it is."""
    if isinstance(value, list):
        return [_prune(own, used) for own in value if _is_used(own, used)]
    if not isinstance(value, dict):
        return value
    return {
        key: _prune(own, used) for key, own in value.items() if not isinstance(own, dict | list) or _is_used(own, used)
    }
