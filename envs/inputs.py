"""How a task's input is made from its fields."""

import json
from collections.abc import Mapping
from contextlib import suppress

from pydantic import Field

from evogate.core.errors import InputError
from evogate.core.placeholders import fill, list_placeholders, unfill
from evogate.core.text import column_key
from evogate.core.values import Frozen, storable

WHOLE = "input"
"""As a placeholder, this stands for the whole input, unless it is one of several columns."""
Parts = dict[str, str]
"""The fields of an input that is more than one column's text."""


class Inputs(Frozen):
    """The columns that the agent is shown, and their layout."""

    columns: tuple[str, ...] = (WHOLE,)
    template: str = ""
    on_demand: tuple[str, ...] = Field(default=(), exclude_if=lambda columns: not columns)
    """Those of the columns that only a prompt names. A prompt that does not name one is not given it."""
    with_system: bool = Field(default=False, exclude_if=lambda varies: not varies)
    """Whether a conversation's system message is part of its input."""

    @property
    def is_plain(self) -> bool:
        """Whether an input is one column's text as it stands."""
        return len(self.columns) == 1 and not self.template

    def join(self, cells: Mapping[str, str]) -> tuple[str, Parts]:
        """Return the input of a row, and its parts."""
        parts = {column: cells.get(column, "") for column in self.columns}
        if self.is_plain:
            return parts[self.columns[0]], {}
        return (fill(self.template, parts).strip() if self.template else _label(parts)), parts

    def read(self, given: str | Mapping[str, object], *prompts: str) -> tuple[str, Parts]:
        """Return the input and parts of a new task: a dict of its fields, or a text.

        A text may be such a dict as JSON, or one of the user's ``prompts`` or the template, filled in.
        """
        if isinstance(given, str):
            text = storable(given).replace("\r\n", "\n").strip() if prompts else storable(given).strip()
            fillings = (unfill(prompt, self.placeholders(prompt), text) for prompt in prompts)
            if (found := next(filter(None, fillings), None) or self._read_fields(text)) is None:
                return text, {}
            if not set(self.columns) <= found.keys():
                return self.read(found[WHOLE]) if WHOLE in found else (text, {})
            given = found
        cells = {column_key(str(key)): to_text(value) for key, value in given.items()}
        if missing := [column for column in self.columns if column not in cells]:
            raise InputError(f"The input lacks the field '{missing[0]}'. Give each of: {', '.join(self.columns)}.")
        return self.join(cells)

    def _read_fields(self, text: str) -> Mapping[str, str] | None:
        if self.is_plain:
            return None
        labelled = "\n".join(f"{column}: {{{column}}}" for column in self.columns)
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text), dict):
                cells = {column_key(key): to_text(item) for key, item in value.items()}
                return cells if set(self.columns) <= cells.keys() else None
        return unfill(self.template or labelled, self.columns, text)

    def placeholders(self, prompt: str) -> list[str]:
        """Return those of a prompt's placeholders that each task fills."""
        return [key for key in list_placeholders(prompt) if key in (WHOLE, *self.columns)]

    def fill(self, prompt: str, input: str, parts: Parts) -> str:
        """Return a prompt with a task's text in its placeholders. What has no placeholder follows it."""
        named = self.placeholders(prompt)
        if self.is_plain or (named == [WHOLE] and WHOLE not in self.columns):
            return fill(prompt, dict.fromkeys(named, input))
        if not parts:
            raise InputError(f"The prompt needs the fields {', '.join(self.columns)}. Give them as a JSON object.")
        if WHOLE in named and WHOLE not in parts:
            return fill(prompt, parts | {WHOLE: input})
        unnamed = {column: parts[column] for column in self.following(prompt)}
        rest = unnamed[WHOLE] if list(unnamed) == [WHOLE] else _label(unnamed)
        options = input.removeprefix(self.join(parts)[0]).strip()
        return "\n\n".join(filter(None, [fill(prompt, parts), rest, options]))

    def following(self, prompt: str) -> list[str]:
        """Return the columns that a prompt does not name, and that follow it."""
        named = self.placeholders(prompt)
        if (self.is_plain and named) or (WHOLE in named and WHOLE not in self.columns):
            return []
        return [column for column in self.columns if column not in (*named, *self.on_demand)]


def _label(parts: Parts) -> str:
    gap = "\n\n" if any("\n" in text for text in parts.values()) else "\n"
    return gap.join(f"{column}: {text}" for column, text in parts.items() if text)


def to_text(value: object) -> str:
    """Return a field's text: a string as it is, nothing for None, and any other value as JSON."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else storable(text).strip()
