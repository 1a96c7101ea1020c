"""Context: what every method produces, and all that differs between the two arms of a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from pydantic import JsonValue

from evogate.core.values import Frozen, digest
from evogate.envs.protocol import Observation
from evogate.models.protocol import Message

TURN_TOKENS = 6
"""What a chat template adds to a message, at most."""


class Case(Frozen):
    """An input with a good reply."""

    input: str
    reply: str


class Guidance(Frozen):
    """What a context tells the agent."""

    text: str = ""
    """Follows the user's instruction in the system message."""
    cases: tuple[Case, ...] = ()
    """Shown as earlier turns of the conversation, which small models follow far better than any text."""

    def turns(self) -> list[Message]:
        return [
            message
            for case in self.cases
            for message in (Message("user", case.input), Message("assistant", case.reply))
        ]

    def as_text(self) -> str:
        # Role names on lines of their own resemble a chat template, so small models follow them even as text.
        cases = [f"user\n{case.input}\nassistant\n{case.reply}" for case in self.cases]
        return "\n\n".join([self.text, *cases]).strip()

    def tokens(self, count: Callable[[str], int]) -> int:
        return count(self.text) + sum(count(turn.content) + TURN_TOKENS for turn in self.turns())


@dataclass(frozen=True, slots=True)
class Opening:
    """What a session may know. The task's answer is not part of it."""

    input: str
    type: str
    seed: int
    """For the session's own random draws."""
    count: Callable[[str], int]


class Session:
    """A context during one episode. This one gives the same guidance throughout."""

    def __init__(self, guidance: Guidance, opening: Opening) -> None:
        self._guidance = guidance
        self._count = opening.count

    def guidance(self, budget: int | None) -> Guidance:
        """What the agent is told at the start. Past the token budget, whole cases and lines are left out."""
        lines, cases = self._guidance.text.splitlines(), list(self._guidance.cases)
        fitted = self._guidance
        while budget is not None and (lines or cases) and fitted.tokens(self._count) > budget:
            (cases or lines).pop()
            fitted = Guidance(text="\n".join(lines).strip(), cases=tuple(cases))
        return fitted

    def observe(self, action: str, observation: Observation) -> str:
        """See a step. What this returns is shown after the observation, so that the prompt only grows."""
        return ""

    def notes(self) -> JsonValue:
        """Stored with the episode for the method to learn from, such as which entries were used."""
        return None


class Context(Frozen):
    """A frozen, storable value. This class itself is the empty context: the starting agent."""

    kind: ClassVar[str] = "empty"

    def guidance(self) -> Guidance:
        """Everything in the context, whatever the task."""
        return Guidance()

    def open(self, opening: Opening) -> Session:
        return Session(self.guidance(), opening)

    def stored(self) -> str:
        return f'{{"kind":"{self.kind}","value":{self.model_dump_json()}}}'

    def id(self) -> str:
        """The same for two contexts that tell the agent the same."""
        return digest(self.guidance().model_dump_json())[:16]


EMPTY = Context()
