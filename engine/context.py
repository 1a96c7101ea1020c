"""Context: what every method produces, and all that differs between the two arms of a comparison."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pydantic import JsonValue

from evogate.core.jobs import Job
from evogate.core.messages import Message
from evogate.core.values import Frozen, digest
from evogate.envs.protocol import Observation
from evogate.models.embedding import Vectors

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
    note: str = ""
    """Stands before the task in its first message, for what was chosen for this task alone."""

    def before(self, input: str) -> str:
        return f"{self.note}\n\n{input}" if self.note else input

    def turns(self) -> list[Message]:
        return [
            message
            for case in self.cases
            for message in (Message("user", case.input), Message("assistant", case.reply))
        ]

    def as_text(self) -> str:
        # Role names on lines of their own resemble a chat template, so small models follow them even as text.
        cases = [f"user\n{case.input}\nassistant\n{case.reply}" for case in self.cases]
        return "\n\n".join(filter(None, [self.text, self.note, *cases])).strip()

    def outline(self) -> list[str]:
        cases = (" ".join(f"{case.input} -> {case.reply}".split()) for case in self.cases)
        return [line for line in (*self.text.splitlines(), *self.note.splitlines(), *cases) if line]

    def tokens(self, count: Callable[[str], int]) -> int:
        return count(self.text + self.note) + sum(count(turn.content) + TURN_TOKENS for turn in self.turns())


@dataclass(frozen=True, slots=True)
class Opening:
    """What a session may know. The task's answer is not part of it."""

    task: str
    input: str
    type: str
    seed: int
    """For the session's own random draws."""
    count: Callable[[str], int]


class Advice(NamedTuple):
    text: str = ""
    action: str | None = None
    """One that the text recommends. The agent may take it even if it seems to go round in circles."""


Ask = Callable[[str, tuple[str, ...]], Job[str]]
"""Puts a question with its possible answers to the agent, aside from its dialogue."""


class Session:
    """A context during one episode. This one gives the same guidance throughout."""

    def __init__(self, guidance: Guidance, opening: Opening) -> None:
        self._guidance = guidance
        self._count = opening.count

    def prepare(self, ask: Ask) -> Job[None]:
        """Ask the agent what it wants to be told. It has seen nothing yet, so a question must state the task."""
        yield from ()

    def guidance(self, budget: int | None) -> Guidance:
        """What the agent is told at the start. Past the token budget, whole cases and lines are left out."""
        lines, cases = self._guidance.text.splitlines(), list(self._guidance.cases)
        fitted = self._guidance
        while budget is not None and (lines or cases) and fitted.tokens(self._count) > budget:
            (cases or lines).pop()
            fitted = Guidance(text="\n".join(lines).strip(), cases=tuple(cases))
        return fitted

    def advice(self, observation: Observation) -> Advice:
        """For the next step of an interactive episode. It stays after the observation, so the prompt only grows."""
        return Advice()

    def observe(self, action: str, observation: Observation, ask: Ask) -> Job[None]:
        """See what a step led to."""
        yield from ()

    def notes(self) -> JsonValue:
        """Stored with the episode for the method to learn from. The keys of a dict name the entries in use."""
        return None


Embed = Callable[[Sequence[str]], Vectors]
Opener = Callable[[Opening], Session]


class Context(Frozen):
    """A frozen, storable value. This class itself is the empty context: the starting agent."""

    kind: ClassVar[str] = "empty"

    @property
    def varies(self) -> bool:
        """Whether what the agent is told depends on the task."""
        return self.advises

    @property
    def advises(self) -> bool:
        """Whether it also depends on what the agent does."""
        return False

    @property
    def retrieves(self) -> bool:
        """Whether its opener needs an embedder."""
        return False

    def guidance(self) -> Guidance:
        """Everything in the context, whatever the task."""
        return Guidance()

    def largest(self) -> Guidance:
        """The most that one episode is told, for budgets."""
        return self.guidance()

    def questions(self, steps: int) -> int:
        """The most that a session asks the agent in an episode of that length, for budgets."""
        return 0

    def files(self) -> dict[str, str]:
        """By path, for a context that is a folder."""
        return {}

    def outline(self) -> list[str]:
        """All that it holds, a line for each entry, for diffs."""
        files = [f"{path}: {line}" for path, text in sorted(self.files().items()) for line in text.splitlines() if line]
        return files or self.guidance().outline()

    def opener(self, embed: Embed) -> Opener:
        """Gives a session for each episode of a batch. What they share, such as an index, is built here."""
        return lambda opening: Session(self.guidance(), opening)

    def stored(self) -> str:
        return f'{{"kind":"{self.kind}","value":{self.model_dump_json()}}}'

    def id(self) -> str:
        """The same for two contexts that tell the agent the same. One that varies by task has its own."""
        return digest(self.guidance().model_dump_json(exclude={"note"}))[:16]


EMPTY = Context()
