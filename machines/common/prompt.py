"""The simplest context: one text."""

from pydantic import Field

from evogate.core.values import digest_of
from evogate.engine.context import Case, Context, Guidance

NEW_MODEL = "new"
"""The role of the model that `gate` tests against the run's own."""


class Prompt(Context):
    kind = "prompt"

    text: str = ""
    prompt: str | None = Field(default=None, exclude_if=lambda prompt: prompt is None)
    """Takes the place of the user's own, and may have placeholders."""
    cases: tuple[Case, ...] = Field(default=(), exclude_if=lambda cases: not cases)
    for_new_model: bool = Field(default=False, exclude_if=lambda new: not new)

    @property
    def role(self) -> str:
        return NEW_MODEL if self.for_new_model else ""

    def guidance(self) -> Guidance:
        return Guidance(text=self.text, prompt=self.prompt, cases=self.cases)

    def id(self) -> str:
        return digest_of(super().id(), self.role)[:16] if self.role else super().id()
