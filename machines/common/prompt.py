"""The simplest context: one text."""

from typing import ClassVar

from evogate.engine.context import Context, Guidance


class Prompt(Context):
    kind: ClassVar[str] = "prompt"

    text: str

    def guidance(self) -> Guidance:
        return Guidance(text=self.text)
