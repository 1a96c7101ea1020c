"""The list or object in a cell, as JSON, Python or numpy writes it."""

import json
import re
from contextlib import suppress
from typing import Any

from evogate.core.values import storable
from evogate.envs.scorers.values import parse_python

TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"""|(?P<skipped>[\s,)]+|(?:array|list|np\.\w+)\(|dtype=(?:\w+|'[^']*'))"""
    r"|(?P<word>-?\d+(?:\.\d*)?(?:e[-+]?\d+)?|True|False|None|nan)"
    r"|(?P<mark>[][{}:])|(?P<other>.)",
    re.DOTALL,
)


def read_literal(cell: str) -> Any:
    """Return the cell's list or dict, with its numbers as the text that they were written as, or else None."""
    if cell.startswith(("[", "{", "array([")):
        for convert in (str, _to_json):
            with suppress(ValueError, RecursionError):
                return json.loads(convert(cell), parse_int=str, parse_float=str, parse_constant=lambda _: None)
    return None


def read_texts(value: object) -> list[str] | None:
    """Return the items of a list that holds no further lists or dicts. A missing item is empty."""
    if not isinstance(value, list) or any(isinstance(item, list | dict) for item in value):
        return None
    return ["" if item is None else storable(str(item)).strip() for item in value]


def _to_json(cell: str) -> str:
    """Rewrite a literal as JSON. numpy writes no commas, so Python would read its ``['a' 'b']`` as ``['ab']``."""
    parts: list[str] = []
    for token in TOKEN.finditer(cell):
        if token["other"]:
            raise ValueError(token[0])
        if token["skipped"]:
            continue
        if parts and parts[-1] not in "[{:" and token[0] not in "]}:":
            parts.append(",")
        if token["text"]:
            parts.append(json.dumps(parse_python(token[0])))
        else:
            parts.append(token["mark"] or json.dumps(None if token[0] in ("None", "nan") else token[0]))
    return "".join(parts)
