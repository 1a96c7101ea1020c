"""Context: what every method produces, and all that differs between the two arms of a comparison."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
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
        """Return the input with the note before it."""
        return f"{self.note}\n\n{input}" if self.note else input

    def turns(self) -> list[Message]:
        """Return the cases as pairs of user and assistant messages."""
        return [
            message
            for case in self.cases
            for message in (Message("user", case.input), Message("assistant", case.reply))
        ]

    def as_text(self) -> str:
        """Return all of it as one text, for an agent that takes no messages."""
        # Role names on lines of their own resemble a chat template, so small models follow them even as text.
        cases = [f"user\n{case.input}\nassistant\n{case.reply}" for case in self.cases]
        return "\n\n".join(filter(None, [self.text, self.note, *cases])).strip()

    def outline(self) -> list[str]:
        """Return a line for each entry, for diffs."""
        cases = (" ".join(f"{case.input} -> {case.reply}".split()) for case in self.cases)
        return [line for line in (*self.text.splitlines(), *self.note.splitlines(), *cases) if line]

    def tokens(self, count: Callable[[str], int]) -> int:
        """Count its tokens with that function."""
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
    """What a context says before one step."""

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
        """Return what the agent is told at the start. Past the token budget, whole cases and lines are left out."""
        lines, cases = self._guidance.text.splitlines(), list(self._guidance.cases)
        fitted = self._guidance
        while budget is not None and (lines or cases) and fitted.tokens(self._count) > budget:
            (cases or lines).pop()
            fitted = Guidance(text="\n".join(lines).strip(), cases=tuple(cases))
        return fitted

    def advice(self, observation: Observation) -> Advice:
        """Advise on an interactive episode's next step. That stays after the observation, so the prompt only grows."""
        return Advice()

    def observe(self, action: str, observation: Observation, ask: Ask) -> Job[None]:
        """See what a step led to."""
        yield from ()

    def notes(self) -> JsonValue:
        """Return what is stored with the episode for the method. The keys of a dict name the entries in use."""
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
        """Return everything in the context, whatever the task. A fixed context overrides only this."""
        return Guidance()

    def largest(self) -> Guidance:
        """Return the most that one episode is told, for budgets."""
        return self.guidance()

    def questions(self, steps: int) -> int:
        """Return the most questions that a session asks the agent in an episode of that length, for budgets."""
        return 0

    def files(self) -> dict[str, str]:
        """Return the files by path, for a context that is a folder."""
        return {}

    def outline(self) -> list[str]:
        """Return all that it holds, a line for each entry, for diffs."""
        files = [f"{path}: {line}" for path, text in sorted(self.files().items()) for line in text.splitlines() if line]
        return files or self.guidance().outline()

    def opener(self, embed: Embed) -> Opener:
        """Return a function that gives each episode of a batch its session. Build any shared index here."""
        return partial(Session, self.guidance())

    def stored(self) -> str:
        """Return the JSON that the ledger keeps."""
        return f'{{"kind":"{self.kind}","value":{self.model_dump_json()}}}'

    def id(self) -> str:
        """Return a hash of what the agent is told. A context that varies by task overrides this."""
        return digest(self.guidance().model_dump_json(exclude={"note"}))[:16]


EMPTY = Context()
