"""The simplest context: one text."""

from pydantic import Field

from evogate.core.values import digest_of
from evogate.engine.context import Case, Context, Embed, Guidance, Opener, Opening, Session
from evogate.machines.common.narrowing import Narrowing

NEW_MODEL = "new"
"""The role of the model that `gate` tests against the run's own."""


class Prompt(Context):
    kind = "prompt"

    text: str = ""
    prompt: str | None = Field(default=None, exclude_if=lambda prompt: prompt is None)
    """Takes the place of the user's own, and may have placeholders."""
    cases: tuple[Case, ...] = Field(default=(), exclude_if=lambda cases: not cases)
    for_new_model: bool = Field(default=False, exclude_if=lambda new: not new)
    narrowing: Narrowing | None = Field(default=None, exclude_if=lambda narrowing: narrowing is None)

    @property
    def varies(self) -> bool:
        return self.narrowing is not None

    def procedures(self) -> list[str]:
        return self.narrowing.outline() if self.narrowing else []

    def manual(self) -> list[str]:
        return (
            ["It narrows each question's tools by evogate's own code, so use `serve` or `api.load`."]
            if self.narrowing
            else []
        )

    def opener(self, embed: Embed) -> Opener:
        return self._narrow if self.narrowing else super().opener(embed)

    def _narrow(self, opening: Opening) -> Session:
        offered = self.narrowing.apply(opening.tools, opening.input) if self.narrowing and opening.tools else ()
        return Session(self.guidance().model_copy(update={"offered": offered}), opening)

    @property
    def role(self) -> str:
        return NEW_MODEL if self.for_new_model else ""

    def guidance(self) -> Guidance:
        return Guidance(text=self.text, prompt=self.prompt, cases=self.cases)

    def id(self) -> str:
        further = [*filter(None, [self.role]), *self.procedures()]
        return digest_of(super().id(), *further)[:16] if further else super().id()
