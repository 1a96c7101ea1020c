"""The routines that a context keeps, and the code that follows them through an episode."""

from collections.abc import Generator, Iterable, Sequence

from pydantic import JsonValue

from evogate.core.messages import Action
from evogate.core.values import Frozen
from evogate.engine.context import Options, Pilot
from evogate.engine.machine import Table
from evogate.envs.protocol import Observation
from evogate.machines.common.learned import describe_workflow, outline_workflow
from evogate.machines.common.routines.cues import Cues, decide, split_sentences
from evogate.machines.common.routines.sources import Call, Fetching, Scope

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
    tries: int = 0
    """The evolve tasks that it then took to their end, those too."""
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

    def plan(self, request: str) -> list[tuple[Routine, Scope]]:
        """Return the routines that a request asks for, or none if any part of it is not understood."""
        parts = [request] if self.openers is None else split_sentences(request, self.openers)
        known = {routine.id: routine for routine in self.workflows}
        labels = [(decide(self.cues, part), part) for part in parts]
        if any(label != NOTHING and label not in known for label, _ in labels):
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


def carry_out(plan: Sequence[tuple[Routine, Scope]]) -> Fetching[str | None]:
    """Make the routines' calls. Return the closing message, or None if an argument is not found or a call fails."""
    answers = []
    for call, scope in ((call, scope) for routine, scope in plan for call in routine.calls):
        if not (built := (yield from call.build(scope))):
            return None
        if call.tool == REPLY:
            answers.append(str(built[0][0].arguments.get(TEXT, "")))
        elif (yield built[0][0]) is None:
            return None
    return "\n".join(answers) or DONE


def _follow(plan: Sequence[tuple[Routine, Scope]]) -> Program:
    """No call is made twice: its first result serves again."""
    steps, results, result = carry_out(plan), dict[str, str | None](), None
    try:
        while True:
            if str(call := steps.send(result)) not in results:
                after = yield call
                results[str(call)] = None if after.failed else after.text
            result = results[str(call)]
    except StopIteration as done:
        closing = done.value
    if closing:
        yield closing
