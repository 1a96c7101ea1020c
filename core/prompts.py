"""Prompt templates, which live in a ``prompts`` folder beside the code that uses them."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Self

import jinja2

from evogate.core.text import shortened
from evogate.core.values import digest_of


class Prompts:
    """Renders the templates in the ``prompts`` folder beside each given file, as in ``Prompts(__file__)``.

    A missing variable is an error, and a value is never read as a template.
    """

    def __init__(self, *beside: str) -> None:
        paths = [path for file in beside for path in (Path(file).parent / "prompts").glob("*.jinja")]
        sources = {path.stem: path.read_text(encoding="utf-8") for path in sorted(paths, key=lambda path: path.name)}
        self.fingerprint = digest_of(sources)
        self._templates = jinja2.Environment(
            loader=jinja2.DictLoader(sources),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters["brief"] = lambda text, chars: shortened(text, lambda part: len(part) <= chars)

    def covering(self, *others: "Prompts") -> Self:
        """Return it with a fingerprint that also changes when one of the others does."""
        whole = copy.copy(self)
        whole.fingerprint = digest_of(self.fingerprint, *(other.fingerprint for other in others))
        return whole

    def render(self, template: str, /, **values: object) -> str:
        """Return the text of ``prompts/TEMPLATE.jinja``, with the keywords as its variables."""
        return self._templates.get_template(template).render(values).strip()

    def turns(self, template: str, /, **values: object) -> list[tuple[str, str]]:
        """Return the role and content of each ``{% call turn(ROLE) %}`` block of a template."""
        turns: list[tuple[str, str]] = []

        def turn(role: str, caller: Callable[[], str]) -> str:
            turns.append((role, caller().strip()))
            return ""

        self.render(template, turn=turn, **values)
        return turns
