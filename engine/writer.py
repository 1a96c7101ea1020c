"""Asking the writer for something that code will read, and refusing replies that must not become context."""

import dataclasses
import json
import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, ValidationError

from evogate.core.messages import Message, Reply, Request, as_messages
from evogate.core.text import MARKUP
from evogate.core.values import Frozen, storable
from evogate.engine.tools import Tools

F = TypeVar("F", bound=Frozen)
T = TypeVar("T")
Turns = Callable[[Sequence[T]], list[tuple[str, str]]]
"""Returns the role and content of each message of a prompt that shows those items."""

MAX_LINE_CHARS = 1200
_REFUSAL = re.compile(
    r"(?i)(?:i['\u2019]?m sorry|i am sorry|sorry,|i apologi[sz]e|i can(?:['\u2019]?t|not)\b|as an ai\b)"
)


class Fault(StrEnum):
    """Why a reply or a candidate cannot be used."""

    EMPTY = "empty"
    CUT_OFF = "cut off"
    MALFORMED = "malformed"
    COPIED = "copied from the prompt's example"
    SPECIFIC = "about one task"
    QUOTING = "quoting a task"
    LAYOUT = "true of one layout only"
    OVER_BUDGET = "over budget"
    USELESS = "without a draft that helped"
    ALREADY_TRIED = "already tried"


def harmless(text: str) -> bool:
    """Say whether a text is free of control tokens, which a server could take for its own."""
    return not MARKUP.search(text)


def _line(text: str) -> str:
    line = " ".join(storable(text).split())
    if len(line) > MAX_LINE_CHARS or not harmless(line) or _REFUSAL.match(line):
        raise ValueError("too long, a control token or a refusal")
    return line if any(character.isalnum() for character in line) else ""


Line = Annotated[str, AfterValidator(_line)]
"""One line of a model's words. It may be empty."""


def _lines(text: str) -> str:
    return "\n".join(filter(None, map(_line, re.split(r"[\r\n]+", text))))


Lines = Annotated[str, AfterValidator(_lines)]
"""Any number of them."""


def schema_of(form: type[Frozen]) -> dict[str, Any]:
    """Return the form's JSON Schema, without the titles and descriptions that servers would add to the prompt."""
    schema = form.model_json_schema()
    properties = {
        name: {key: value for key, value in field.items() if key not in ("title", "description")}
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def fit_request(tools: Tools[Any], template: Request, turns: Turns[T], items: Sequence[T]) -> Request | None:
    """Return the template with a prompt of as many items as fit the writer's window, or None if none does."""
    request = None
    shown: list[T] = []
    for item in items:
        attempt = dataclasses.replace(template, messages=as_messages(turns([*shown, item])))
        if tools.fits(attempt):
            request, shown = attempt, [*shown, item]
    return request


def fit_form(
    tools: Tools[Any], purpose: str, form: type[Frozen], tokens: int, turns: Turns[T], items: Sequence[T]
) -> Request | None:
    """Fit a request for a form, in at most ``tokens`` of reply. The settings need a ``temperature``."""
    template = Request((), purpose, tokens, schema=schema_of(form), temperature=tools.settings.temperature)
    return fit_request(tools, template, turns, items)


def ask_all(tools: Tools[Any], wanted: Sequence[tuple[Request | None, type[F]]]) -> list[F | Fault]:
    """Ask in one batch, and read each reply as its form. None stands for a request that did not fit the window."""
    replies = iter(tools.ask([request for request, _ in wanted if request]))
    return [read(request, next(replies), form) if request else Fault.OVER_BUDGET for request, form in wanted]


def read(request: Request, reply: Reply, form: type[F]) -> F | Fault:
    """Return the reply as the form, or its fault. Not every backbone can enforce a schema, so it is checked here."""
    if reply.cut_off:
        return Fault.CUT_OFF
    if not reply.text:
        return Fault.EMPTY
    if Message("assistant", reply.text) in request.messages:
        return Fault.COPIED
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(reply.text, reply.text.index("{"))
        written = form.model_validate(value, extra="ignore")
    except (ValueError, ValidationError, RecursionError):
        return Fault.MALFORMED
    fields = written.model_dump().values()
    return written if any(any(field) if isinstance(field, tuple) else field for field in fields) else Fault.EMPTY
