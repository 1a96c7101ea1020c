"""The routines that a context keeps, and the code that follows them through an episode."""

from collections.abc import Generator, Iterable, Sequence

from pydantic import JsonValue

from evogate.core.messages import Action, ToolCall
from evogate.core.values import Frozen
from evogate.engine.context import Options, Pilot
from evogate.engine.machine import Table
from evogate.envs.protocol import Observation
from evogate.machines.common.learned import describe_workflow, outline_workflow
from evogate.machines.common.routines.cues import Cues, decide, split_sentences
from evogate.machines.common.routines.familiarity import Familiarity, list_leftovers
from evogate.machines.common.routines.sources import Call, Fetching, Scope
from evogate.machines.common.routines.spans import is_salient

Program = Generator[Action, Observation, None]
"""Yields each action, and is sent what it led to. Where it ends, the model acts."""
DONE = "Done."
"""The closing message, where a request asks for no answer."""
REPLY, TEXT = "", "text"
"""An answer is a call of no tool, with this argument."""
NOTHING = "-"
"""The label of a sentence that asks for nothing."""


class Running:
    """The `Pilot` of a program, for as long as its own actions are taken."""

    def __init__(self, program: Program, notes: JsonValue) -> None:
        self._program, self.notes = program, notes
        self._next = next(program, None)

    def options(self) -> Options | None:
        return None if self._next is None else Options.of(self._next)

    def observe(self, action: str, after: Observation) -> None:
        try:
            self._next = self._program.send(after) if self._next is not None and action == str(self._next) else None
        except StopIteration:
            self._next = None


def take(actions: Iterable[Action]) -> Program:
    """Take the actions, whatever they lead to."""
    for action in actions:  # noqa: UP028  (a list cannot be sent anything)
        yield action


class Routine(Frozen):
    """The calls that one kind of request asks for."""

    id: str
    cues: tuple[str, ...]
    calls: tuple[Call, ...]
    sources: tuple[str, ...]
    """The evolve tasks whose wins it was learned from."""
    familiar: Familiarity = Familiarity()
    tries: int = 0
    """The evolve tasks on which it then acted, those too."""
    credit: float = 0

    def goals(self) -> str:
        """Return its cues on one line."""
        return "requests with " + " / ".join(f"'{cue}'" for cue in self.cues)

    def text(self) -> str:
        """Return its calls on one line."""
        return ", then ".join(call.text() for call in self.calls)

    def record(self) -> str:
        """Say where it comes from, and how it did."""
        return (
            f"It was learned from {', '.join(self.sources)}, and scored {self.credit:g} on {self.tries} evolve tasks."
        )


class Routines(Frozen):
    """All that is learned of an environment's tools."""

    workflows: tuple[Routine, ...]
    cues: Cues
    """Each label is a routine's id, or `NOTHING`. Any other stands for a request that is left to the model."""
    openers: tuple[str, ...] | None
    """None reads a request as a whole, and not sentence by sentence."""
    idle: Familiarity = Familiarity()
    """Of the sentences that ask for nothing."""

    def plan(self, request: str) -> list[tuple[Routine, Scope]]:
        """Return the routines that a request asks for, or none if any part of it is not understood."""
        parts = [request] if self.openers is None else split_sentences(request, self.openers)
        known = {routine.id: routine for routine in self.workflows}
        labels = [(decide(self.cues, part), part) for part in parts]
        if not all(
            self.idle.admits(list_idle_words(part)) if label == NOTHING else label in known for label, part in labels
        ):
            return []
        return [(known[str(label)], Scope(part, request)) for label, part in labels if label != NOTHING]

    def pilot(self, first: Observation) -> Pilot | None:
        """Return what carries the request out, if it is understood."""
        plan = self.plan(first.goal or first.text)
        return Running(_follow(plan), {routine.id: scope.part for routine, scope in plan}) if plan else None

    def outline(self) -> list[str]:
        """Return a line for each routine."""
        return list(map(outline_workflow, self.workflows))

    def tables(self) -> list[Table]:
        """Return the same for `show`, with each one's record."""
        return [Table(title="Workflows of calls", rows=list(map(describe_workflow, self.workflows)))]


def list_idle_words(sentence: str) -> frozenset[str]:
    """Return the words of a sentence that asks for nothing, without its names and numbers."""
    return list_leftovers(sentence, [word for word in sentence.split()[1:] if not word.islower() or is_salient(word)])


def prepare(call: Call, scope: Scope, known: dict[str, str | None]) -> Fetching[tuple[ToolCall | None, frozenset[str]]]:
    """Return a call, and the words of its request that it leaves unexplained. ``known`` results are not asked again."""
    building, explaining, result = call.build(scope), list[str](), None
    try:
        while True:
            if (key := str(lookup := building.send(result))) not in known:
                known[key] = yield lookup
            explaining += [*map(str, lookup.arguments.values()), (result := known[key]) or ""]
    except StopIteration as done:
        built: ToolCall | None = done.value[0][0] if done.value else None
    return built, list_leftovers(scope.part, [*explaining, *map(str, built.arguments.values() if built else ())])


def carry_out(plan: Sequence[tuple[Routine, Scope]]) -> Fetching[str | None]:
    """Make the routines' calls. Return the closing message, or None where the model has to go on."""
    answers, done, known = list[str](), dict[str, str | None](), dict[str, str | None]()
    for routine, scope in plan:
        for call in routine.calls:
            built, leftovers = yield from prepare(call, scope, known)
            if not built or (call is routine.calls[0] and not routine.familiar.admits(leftovers)):
                return None
            if call.tool == REPLY:
                answers.append(str(built.arguments.get(TEXT, "")))
                continue
            if (result := (yield built)) is None:
                return None
            done[str(built)] = result
            known = dict(done)  # what was looked up may have changed, and no deed is done again for its result
    return "\n".join(answers) or DONE


def _follow(plan: Sequence[tuple[Routine, Scope]]) -> Program:
    steps, result = carry_out(plan), None
    try:
        while True:
            after = yield steps.send(result)
            result = None if after.failed else after.text
    except StopIteration as done:
        closing = done.value
    if closing:
        yield closing
