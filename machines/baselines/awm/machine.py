"""AWM: sub-routines that recur in the agent's successes, with their specifics turned into variables.

After each batch (PLAY), the writer induces a workflow from a few successes of one type of task (INDUCE). The newest
workflows that fit are the nominee. Where a game lists its actions, workflows with slots are found too (EXPLORE).
"""

from collections import defaultdict
from enum import Enum, auto
from typing import Literal

from pydantic import Field

from evogate.core.values import Frozen
from evogate.engine.context import Guidance
from evogate.engine.ending import Ending
from evogate.engine.episode import Episode
from evogate.engine.machine import Edge, Method, guard
from evogate.engine.tools import Rollout, Tools
from evogate.engine.writer import Fault, Line
from evogate.machines.common import stream
from evogate.machines.common.asking import ask_forms, build_request, context_limit, prompts_beside
from evogate.machines.common.stream import Stream, Streamed, StreamSettings, Updated, episodes_left
from evogate.machines.common.workflows import exploration
from evogate.machines.common.workflows.repertoire import Following

PROMPTS = prompts_beside(__file__)
HEADING = "Workflows that have worked:"
WORKFLOW_TOKENS = 128


class State(Enum):
    PLAY = auto()
    INDUCE = auto()
    EXPLORE = auto()


class Induced(Updated):
    explores: bool = Field(default=False, exclude_if=lambda explores: not explores)


@guard(lambda e: "the tasks and settings allow exploring, and that is still to do")
def may_explore(evidence: Induced) -> bool:
    return evidence.explores


EDGES = (
    Edge("induce", State.PLAY, State.INDUCE),
    Edge("explore", State.INDUCE, State.EXPLORE, may_explore),
    Edge("play_on", State.INDUCE, State.PLAY, episodes_left),
    Edge("finish", State.INDUCE, Ending.NOMINATE),
    Edge("explore_on", State.EXPLORE, State.EXPLORE, exploration.tries_left),
    Edge("induce", State.EXPLORE, State.INDUCE),
)


class Settings(StreamSettings, exploration.ExploringSettings):
    mode: Literal["online", "offline"] = "online"
    """online induces after each success. offline plays every episode first, and induces once."""
    shown: int = Field(3, ge=1)
    """Successes of one type of task that a workflow is induced from."""
    success: float = Field(1.0, gt=0, le=1)
    """The score from which an episode counts as a success."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""


class Workflow(Frozen):
    """The first step stands apart, so that the form itself asks for two or more."""

    purpose: Line
    first: Line
    then: tuple[Line, ...] = Field(min_length=1, max_length=5)

    @property
    def steps(self) -> list[str]:
        """Return the steps that are not empty, without their full stops."""
        return [step.rstrip(".") for step in (self.first, *self.then) if step]

    @property
    def text(self) -> str:
        """Return the workflow as one bullet."""
        return f"- {self.purpose.rstrip('.')}: {', then '.join(self.steps)}"


class Workflows(Following):
    kind = "awm"

    workflows: tuple[Workflow, ...] = ()

    def guidance(self) -> Guidance:
        return Guidance(text="\n".join([HEADING, *(one.text for one in self.workflows)]) if self.workflows else "")


class Memory(Stream[Workflows]):
    successes: dict[str, tuple[Rollout, ...]] = {}
    """The latest few of each type of task, each a rollout of one episode."""
    explored: exploration.Exploration | None = Field(default=None, exclude_if=lambda explored: explored is None)

    def report(self) -> str:
        if self.explored and self.explored.repertoire:
            return f"{self.explored.report()} {super().report()}"
        none = " None succeeded, so there was nothing to induce from." if self.played and not self.successes else ""
        return super().report() + none


def play(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Streamed]:
    """Play the next batch, or offline every episode at once."""
    return stream.play(tools, memory, stream.wanted(tools) if tools.settings.mode == "offline" else None)


def explore(tools: Tools[Settings], memory: Memory) -> tuple[Memory, exploration.Explored]:
    """Play a round without a model, and give the context the workflows with slots that have been found."""
    explored, evidence = exploration.explore(tools, memory.explored or exploration.Exploration())
    context = memory.context or Workflows()
    after = memory.update(context.model_copy(update={"repertoire": explored.repertoire or context.repertoire}))
    return after.model_copy(update={"explored": explored, "latest": ()}), evidence


def induce(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Induced]:
    """Ask for a workflow from each group of successes, and keep the newest that fit."""
    settings, new = tools.settings, defaultdict(list)
    for rollout in memory.latest:
        for key, episode in tools.keyed_episodes(rollout).items():
            if episode.score >= settings.success and not all(step.piloted for step in episode.steps):
                new[episode.type].append(Rollout(seq=rollout.seq, keys=(key,), scores={episode.task: episode.score}))
    successes = dict(memory.successes)
    groups: list[list[Episode]] = []
    for type, found in new.items():
        for start in range(0, len(found), settings.shown):  # earlier ones fill a group up, so that recurrence can show
            successes[type] = (*successes.get(type, ()), *found[start : start + settings.shown])[-settings.shown :]
            groups.append(tools.episodes(*reversed(successes[type])))

    requests = [build_request(tools, PROMPTS, "induce", Workflow, WORKFLOW_TOKENS, group) for group in groups]
    workflows, results = list((memory.context or Workflows()).workflows), list[Workflow | Fault]()
    for written in ask_forms(tools, requests, Workflow):
        results.append(_flaw(written, workflows) or written)
        workflows += [result for result in results[-1:] if isinstance(result, Workflow)]
    kept = stream.newest(workflows, context_limit(tools) - tools.count(HEADING), lambda one: tools.count(one.text) + 1)
    context = (memory.context or Workflows()).model_copy(update={"workflows": kept})
    after = memory.update(context, results).model_copy(update={"successes": successes})
    explores = exploration.can_explore(tools) and memory.explored is None
    return after, Induced.between(tools, memory, after, results).model_copy(update={"explores": explores})


def _flaw(written: Workflow | Fault, known: list[Workflow]) -> Fault | None:
    if isinstance(written, Fault):
        return written
    if not written.purpose or len(written.steps) < 2:
        return Fault.MALFORMED
    return Fault.ALREADY_TRIED if any(written.steps == other.steps for other in known) else None


AWM = Method(
    name="awm",
    summary="Agent Workflow Memory: induces reusable sub-routines from the agent's successes.",
    settings=Settings,
    memory=Memory,
    context=Workflows,
    edges=EDGES,
    handlers={State.PLAY: play, State.INDUCE: induce, State.EXPLORE: explore},
    starved=lambda memory: memory.replies.starved,
    workload=lambda settings, state, memory, sizes: stream.workload(settings, memory, sizes, 1),
    prompts=PROMPTS,
    adopt=lambda context: Memory(context=context),
)
