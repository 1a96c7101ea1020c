"""Context: what every method produces, and all that differs between the two arms of a comparison."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

from pydantic import Field, JsonValue

from evogate.core.calls import read_calls, with_own_tools
from evogate.core.jobs import Job
from evogate.core.messages import Action, Message, Tool, ToolCall
from evogate.core.values import Frozen, digest
from evogate.envs.games.environment import match_action
from evogate.envs.protocol import Observation
from evogate.models.embedding import Vectors

TURN_TOKENS = 6
"""What a chat template adds to a message, at most."""


class Case(Frozen):
    """An input with a good reply."""

    input: str
    reply: str
    calls: tuple[ToolCall, ...] = Field(default=(), exclude_if=lambda calls: not calls)
    """Those that the reply stands for."""
    tools: tuple[Tool, ...] = Field(default=(), exclude_if=lambda tools: not tools)
    """Those that came with this input alone."""
    is_result: bool = Field(default=False, exclude_if=lambda is_result: not is_result)
    """Whether the input is what the call of the case before returned."""
    work: str = Field(default="", exclude_if=lambda work: not work)
    """The calls and results by which the user's own agent came to the reply."""

    @classmethod
    def of(cls, input: str, reply: str, tools: tuple[Tool, ...] = (), work: str = "") -> "Case":
        """Return a question's case. Where it has tools, the reply may be their calls as text."""
        return cls(input=input, reply=reply, calls=read_calls(reply) if tools else (), tools=tools, work=work)

    @property
    def asked(self) -> str:
        """The input, as it is shown."""
        return with_own_tools(self.input, self.tools)


class ToolNote(Frozen):
    """What a context says of one tool."""

    description: str = ""
    """Takes the place of the tool's own."""
    rules: tuple[str, ...] = ()

    def describe(self, own: str) -> str:
        """Return what the agent reads, given the tool's own description."""
        return " ".join(filter(None, [self.description or own, *self.rules]))


class Guidance(Frozen):
    """What a context tells the agent."""

    text: str = ""
    """Follows the user's instruction in the system message."""
    cases: tuple[Case, ...] = ()
    """Shown as earlier turns of the conversation, which small models follow far better than any text."""
    note: str = ""
    """Stands before the task in its first message, for what was chosen for this task alone."""
    prompt: str | None = Field(default=None, exclude_if=lambda prompt: prompt is None)
    """Takes the place of the user's own prompt."""
    choices: tuple[str, ...] | None = Field(default=None, exclude_if=lambda choices: choices is None)
    """The labels that the task is narrowed to. If that is one, no model is asked."""
    tools: dict[str, ToolNote] = Field(default={}, exclude_if=lambda tools: not tools)
    """By each tool's name."""
    offered: tuple[Tool, ...] = Field(default=(), exclude_if=lambda offered: not offered)
    """A question's tools, where they are narrowed for it."""

    def offer(self, tools: Sequence[Tool]) -> tuple[Tool, ...]:
        """Return the tools as the agent is shown them."""
        tools = self.offered or tools
        notes = [self.tools.get(tool.name) for tool in tools]
        return tuple(
            tool.model_copy(update={"description": note.describe(tool.description)}) if note else tool
            for tool, note in zip(tools, notes, strict=True)
        )

    def _tool_lines(self) -> list[str]:
        return [f"{name}: {note.describe('')}" for name, note in self.tools.items()]

    def over(self, prompt: str) -> "Guidance":
        """Return it with the user's prompt, unless it has one in place of that."""
        return self.model_copy(update={"prompt": prompt}) if prompt and self.prompt is None else self

    def before(self, input: str) -> str:
        """Return the input with the note before it."""
        return f"{self.note}\n\n{input}" if self.note else input

    def turns(self) -> list[Message]:
        """Return the cases as a message and the assistant's reply each."""
        turns: list[Message] = []
        for place, case in enumerate(self.cases):
            called = turns[-1].tool_calls if turns and case.is_result else ()
            asked = Message("tool", case.input, tool_call_id=called[0].id) if called else Message("user", case.asked)
            calls = tuple(call.model_copy(update={"id": f"k{place:05}{n:03}"}) for n, call in enumerate(case.calls))
            turns += [asked, Message("assistant", "" if calls else case.reply, calls)]
        return turns

    def as_text(self) -> str:
        """Return all of it as one text, for an agent that takes no messages."""
        # Role names on lines of their own resemble a chat template, so small models follow them even as text.
        cases = [
            "\n".join(
                [
                    "tool" if own.is_result else "user",
                    own.asked,
                    *(("work", own.work) if own.work else ()),
                    "assistant",
                    own.reply,
                ]
            )
            for own in self.cases
        ]
        return "\n\n".join(
            filter(None, [self.prompt, self.text, "\n".join(self._tool_lines()), self.note, *cases])
        ).strip()

    def outline(self) -> list[str]:
        """Return a line for each entry, for diffs."""
        cases = (" ".join(f"{case.input} -> {case.reply}".split()) for case in self.cases)
        lines = [line for text in (self.prompt or "", self.text, self.note) for line in text.splitlines()]
        return [line for line in (*lines, *self._tool_lines(), *cases) if line]

    def tokens(self, count: Callable[[str], int]) -> int:
        """Count its tokens with that function."""
        text = (self.prompt or "") + self.text + self.note + "".join(self._tool_lines())
        turns = (own for case in self.cases for own in (case.asked + case.work, case.reply))
        return count(text) + sum(count(turn) + TURN_TOKENS for turn in turns)


@dataclass(frozen=True, slots=True)
class Opening:
    """What a session may know. The task's answer is not part of it."""

    task: str
    input: str
    type: str
    seed: int
    """For the session's own random draws."""
    count: Callable[[str], int]
    tools: tuple[Tool, ...] = ()
    """Those of a question."""


class Advice(NamedTuple):
    """What a context says before one step."""

    text: str = ""
    action: str | None = None
    """One that the text recommends. The agent may take it even if it seems to go round in circles."""
    barred: frozenset[str] = frozenset()
    """Valid actions that the agent is not offered, unless no other is left."""


Ask = Callable[[str, tuple[str, ...]], Job[str]]
"""Puts a question with its possible answers to the agent, aside from its dialogue."""


class Options(NamedTuple):
    """The actions that a pilot would take next."""

    actions: Mapping[str, Action]
    """By the answer that chooses each. Without a model, the first is taken."""
    question: str = ""
    """Put to the model alone, where there are several."""

    @classmethod
    def of(cls, action: Action) -> "Options":
        """Return the only option."""
        return cls({str(action): action})

    @property
    def first(self) -> Action:
        return next(iter(self.actions.values()))

    def chosen_by(self, reply: str) -> Action:
        """Return the action that a reply to the question stands for, or the first if it is none of the answers."""
        answer = match_action(reply, tuple(self.actions))
        return self.actions[answer] if answer else self.first


class Pilot(Protocol):
    """Code that takes an episode's steps. It sees what the agent sees, and so can be run again on a stored episode."""

    notes: JsonValue
    """Stored with the episode."""

    def options(self) -> Options | None:
        """Return what to do next, or None to leave this step to the agent."""

    def observe(self, action: str, after: Observation) -> None:
        """See what a step led to, whoever took it."""


class Session:
    """A context during one episode. This one gives the same guidance throughout."""

    start_pilot: Callable[[Observation], Pilot | None] | None = None
    """Its context's `Context.pilot`."""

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
            fitted = fitted.model_copy(update={"text": "\n".join(lines).strip(), "cases": tuple(cases), "note": ""})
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
    def pilots(self) -> bool:
        """Whether code takes some of the agent's steps."""
        return False

    @property
    def advises(self) -> bool:
        """Whether it also depends on what the agent does."""
        return False

    @property
    def retrieves(self) -> bool:
        """Whether its opener needs an embedder."""
        return False

    @property
    def narrows(self) -> bool:
        """Whether it narrows each task's labels."""
        return False

    @property
    def needs_model(self) -> bool:
        """False for a context that settles every task itself."""
        return True

    @property
    def role(self) -> str:
        """The role whose model acts with it, if that is not the run's own model."""
        return ""

    def guidance(self) -> Guidance:
        """Return everything in the context, whatever the task. A fixed context overrides only this."""
        return Guidance()

    def largest(self) -> Guidance:
        """Return the most that one episode is told, for budgets."""
        return self.guidance()

    def questions(self, steps: int) -> int:
        """Return the most questions that a session asks the agent in an episode of that length, for budgets."""
        return 0

    def procedures(self) -> list[str]:
        """Return what its pilot goes by, a line for each entry. The agent is not told these."""
        return []

    def pilot(self, first: Observation) -> Pilot | None:
        """Return what takes the steps of an interactive episode that begins so, if anything does."""
        return None

    def as_text(self, told: Guidance | None = None) -> str:
        """Return its procedures and its guidance for people. ``told`` takes the place of the whole guidance."""
        return "\n\n".join(filter(None, ["\n".join(self.procedures()), (told or self.guidance()).as_text()]))

    def indexed(self) -> list[str]:
        """Return the texts that its opener searches, so that an export can carry their vectors."""
        return []

    def manual(self) -> list[str]:
        """Return the steps by which another program finds what a task is told, if that varies."""
        return []

    def files(self) -> dict[str, str]:
        """Return the files by path, for a context that is a folder."""
        return {}

    def outline(self) -> list[str]:
        """Return all that it holds, a line for each entry, for diffs."""
        files = [f"{path}: {line}" for path, text in sorted(self.files().items()) for line in text.splitlines() if line]
        return files or [*self.procedures(), *self.guidance().outline()]

    def opener(self, embed: Embed) -> Opener:
        """Return a function that gives each episode of a batch its session. Build any shared index here."""
        return partial(Session, self.guidance())

    def sessions(self, embed: Embed) -> Opener:
        """Return the `opener`, whose sessions also have the pilot."""
        opener = self.opener(embed)

        def begin(opening: Opening) -> Session:
            session = opener(opening)
            session.start_pilot = self.pilot
            return session

        return begin

    def stored(self) -> str:
        """Return the JSON that the ledger keeps."""
        return f'{{"kind":"{self.kind}","value":{self.model_dump_json()}}}'

    def id(self) -> str:
        """Return a hash of what the agent is told. A context that varies by task overrides this."""
        return digest(self.guidance().model_dump_json(exclude={"note"}))[:16]


EMPTY = Context()
