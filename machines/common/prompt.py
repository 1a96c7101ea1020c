"""The simplest context: one text."""

from evogate.engine.context import Context, Guidance


class Prompt(Context):
    kind = "prompt"

    text: str

    def guidance(self) -> Guidance:
        return Guidance(text=self.text)
