"""RSEA: a context of three layers (a strategy, skills and a playbook), chosen on held-out tasks.

Each generation plays the working context on evolve tasks (ROLLOUT), has the writer rewrite it from those episodes
(REWRITE), and scores the candidate on validate (VALIDATE). A tie replaces the working context, so that the search can
move sideways. Only a strict gain replaces the best context, which is the nominee.

Where a game lists its actions, the first candidate is a playbook of workflows, found without a model (EXPLORE).
"""

from collections import Counter
from enum import Enum, auto
from statistics import fmean
from typing import Self

from pydantic import Field

from evogate.engine.actors.model import MARGIN_TOKENS
from evogate.engine.context import EMPTY, Guidance
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.selection import (
    Played,
    Scored,
    Selecting,
    Validation,
    is_unbeatable,
    selection_edges,
    starting,
    validate,
)
from evogate.engine.tools import Rollout, Tools
from evogate.engine.writer import Fault
from evogate.envs.protocol import Split
from evogate.machines.common.asking import context_limit
from evogate.machines.common.episodes import STUCK
from evogate.machines.common.lessons import NOTHING_USABLE, describe_faults
from evogate.machines.common.workflows import exploration
from evogate.machines.common.workflows.exploration import Exploration
from evogate.machines.rsea import rewrite
from evogate.machines.rsea.layers import Layers
from evogate.machines.rsea.settings import Settings
from evogate.machines.rsea.topics import TOPICS_PER_TYPE


class State(Enum):
    BASELINE = auto()
    EXPLORE = auto()
    ROLLOUT = auto()
    REWRITE = auto()
    VALIDATE = auto()
    NEXT = auto()


def edges() -> list[Edge]:
    """Return the table of edges, whose guards are defined below."""
    return [
        Edge("explore", State.BASELINE, State.EXPLORE, may_explore),
        Edge("start", State.BASELINE, State.ROLLOUT),
        Edge("explore_on", State.EXPLORE, State.EXPLORE, exploration.tries_left),
        Edge("propose", State.EXPLORE, State.VALIDATE, exploration.found_workflows, Memory.propose_workflows),
        Edge("discard", State.EXPLORE, State.ROLLOUT),
        Edge("reflect", State.ROLLOUT, State.REWRITE),
        Edge("propose", State.REWRITE, State.VALIDATE, is_usable),
        Edge("discard", State.REWRITE, State.NEXT),
        *selection_edges(State.VALIDATE, State.NEXT),
        Edge("next_generation", State.NEXT, State.ROLLOUT, generations_left),
        Edge("finish", State.NEXT, Ending.NOMINATE),
    ]


class Memory(Selecting[Layers]):
    working: Scored[Layers] = Scored[Layers]()
    best: Scored[Layers] = Scored[Layers]()
    generation: int = 0
    """Generations finished."""
    rollout: Rollout | None = None
    tried: tuple[str, ...] = ()
    """The ids of the candidates that were proposed."""
    validated: int = 0
    discarded: dict[Fault, int] = {}
    exploration: Exploration = Field(default=Exploration(), exclude_if=lambda own: not own.rollouts)

    def propose_workflows(self, evidence: Evidence) -> Self:
        """Make the working context with the workflows the candidate."""
        candidate = (self.working.context or Layers()).model_copy(update={"repertoire": self.exploration.repertoire})
        return self.model_copy(update={"candidate": candidate, "tried": (*self.tried, candidate.id())})


class Baseline(Played):
    explores: bool = Field(default=False, exclude_if=lambda explores: not explores)


class Written(Evidence):
    context: str
    candidate: Guidance
    tokens: int
    asked: int
    unusable: dict[Fault, int]
    """The writer's replies that were left out."""
    fault: Fault | None
    cut: bool = False
    """Whether entries were left out for the budget's sake."""

    def dropped(self) -> Guidance | None:
        return self.candidate if self.fault else None

    def summary(self) -> str:
        unusable = f" Of {self.asked} lessons, {describe_faults(self.unusable)}." if self.unusable else ""
        if self.fault:
            return f"The candidate is {self.fault}, and costs no validation.{unusable}"
        cut = ", cut to what the budget can test" if self.cut else ""
        return f"A candidate of {self.tokens} tokens was written{cut}.{unusable}"


class Progress(Evidence):
    generation: int
    generations: int
    perfect: bool = Field(default=False, exclude_if=lambda perfect: not perfect)

    def summary(self) -> str:
        perfect = " The best context has full marks, so none could replace it." if self.perfect else ""
        return f"Generation {self.generation} of {self.generations} is done.{perfect}"


@guard(lambda e: "the tasks and settings allow exploring")
def may_explore(evidence: Baseline) -> bool:
    return evidence.explores


@guard(lambda e: f"the candidate has no fault (it has {e.tokens} tokens{f', and is {e.fault}' if e.fault else ''})")
def is_usable(evidence: Written) -> bool:
    return evidence.fault is None


@guard(lambda e: "the best can be beaten" if e.perfect else f"{e.generation} generations done < {e.generations}")
def generations_left(evidence: Progress) -> bool:
    return evidence.generation < evidence.generations and not evidence.perfect


def baseline(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Baseline]:
    """Score the context to beat, which begins as the working context and the best one."""
    start, evidence = starting(tools, memory.best, Split(tools.settings.select_on))
    explores = exploration.can_explore(tools) and "playbook" in tools.settings.layers
    return memory.model_copy(update={"working": start, "best": start}), Baseline(**dict(evidence), explores=explores)


def explore(tools: Tools[Settings], memory: Memory) -> tuple[Memory, exploration.Explored]:
    """Play a round without a model."""
    explored, evidence = exploration.explore(tools, memory.exploration)
    return memory.model_copy(update={"exploration": explored}), evidence


def rollout(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Played]:
    """Play the working context on this generation's evolve tasks."""
    working = memory.working.context or EMPTY
    size = min(tools.settings.rollout, len(tools.evolve_tasks))
    turn = tools.rotation(memory.generation * size, size, close_gaps=True)
    # An agent that hardly ever succeeds would only repeat its mistakes, and leave the playbook nothing to keep.
    stuck = tools.interactive and fmean(score == 1 for score in memory.working.scores.values()) < STUCK
    played = tools.rollout(working, turn.ids, explore=tools.settings.explore if stuck else 0.0)
    evidence = Played(context=working.id(), split=Split.EVOLVE, scores=played.scores)
    return memory.model_copy(update={"rollout": played}), evidence


def write(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Written]:
    """Rewrite the working context from the rollout, and check that the candidate is worth scoring."""
    assert memory.rollout is not None
    writer = rewrite.in_small_calls if tools.settings.rewrite == "small" else rewrite.in_one_call
    working = memory.working.context or Layers()
    candidate, asked, faults = writer(tools, working, tools.episodes(memory.rollout))
    whole = candidate = candidate.model_copy(update={"repertoire": working.repertoire})
    if tools.settings.fit_budget and tools.token_budget and memory.best.context in (None, tools.start):
        candidate = _fit_budget(tools, whole)
    id, guidance = candidate.id(), candidate.guidance()
    tokens = guidance.tokens(tools.count)
    fault = None
    # A walkthrough needs no writer. Otherwise a writer that gave nothing must not look like a search.
    if faults and len(faults) == asked and not (tools.interactive and guidance.cases):
        fault = Counter(faults).most_common(1)[0][0]
    elif id == EMPTY.id():
        fault = Fault.EMPTY
    elif tokens > context_limit(tools):
        fault = Fault.OVER_BUDGET
    elif id in memory.tried:
        fault = Fault.ALREADY_TRIED

    if fault:
        update: dict[str, object] = {"discarded": memory.discarded | {fault: memory.discarded.get(fault, 0) + 1}}
    else:
        update = {"candidate": candidate, "tried": (*memory.tried, id)}
    evidence = Written(
        context=id,
        candidate=guidance,
        tokens=tokens,
        asked=asked,
        unusable=Counter(faults),
        fault=fault,
        cut=candidate != whole,
    )
    return memory.model_copy(update=update | {"rollout": None}), evidence


def _fit_budget(tools: Tools[Settings], layers: Layers) -> Layers:
    """Cut the layers to a size that the budget can test, unless no skill or case would be left."""
    split = Split(tools.settings.select_on)
    calls = (len(tools.task_ids(split)) + len(tools.task_ids(Split.TEST))) * tools.episode_calls
    most = tools.counted(("affordable", split), lambda: tools.spare_tokens(split) // calls - MARGIN_TOKENS)
    cut = layers.within(most, tools.count)
    return cut if cut.skills or cut.playbook or cut.tools else layers


def select(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Validation]:
    """Score the candidate against the working context and the best one."""
    evidence = validate(tools, memory, Split(tools.settings.select_on))
    return memory.model_copy(update={"validated": memory.validated + 1}), evidence


def count_generation(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Progress]:
    """End a generation."""
    perfect = tools.settings.stop_when_perfect and is_unbeatable(tools, memory.best)
    evidence = Progress(generation=memory.generation + 1, generations=tools.settings.generations, perfect=perfect)
    return memory.model_copy(update={"generation": evidence.generation}), evidence


def adopt(layers: Layers) -> Memory:
    """Return the memory that goes on from an earlier run's layers."""
    return Memory(working=Scored[Layers](context=layers), best=Scored[Layers](context=layers), tried=(layers.id(),))


def report(memory: Memory) -> str:
    """Say how many candidates were scored, and why the others were not."""
    scored = f"{memory.validated} candidate{' was' if memory.validated == 1 else 's were'} scored"
    scored = f"{memory.exploration.report()} {scored}".lstrip()
    if not memory.discarded:
        return f"{scored}."
    cure = "a larger --window or context_tokens" if Fault.OVER_BUDGET in memory.discarded else "a stronger --writer"
    advice = "" if memory.validated else f" {NOTHING_USABLE}: try {cure}."
    return f"{scored}; of the others, {describe_faults(memory.discarded)}.{advice}"


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    topics = sizes.labels or TOPICS_PER_TYPE
    later = max(0, settings.generations - memory.generation - 1)

    def times(stage: State) -> int:
        return later + 1 if state.value <= stage.value else later

    calls = min(settings.lessons, sizes.labels or settings.lessons) + 1 if settings.rewrite == "small" else 1
    selecting = times(State.VALIDATE) + (1 if state is State.BASELINE else 0)
    return Workload(
        episodes=times(State.ROLLOUT) * min(settings.rollout, sizes.tasks[Split.EVOLVE])
        + selecting * sizes.tasks[Split(settings.select_on)],
        lessons=times(State.REWRITE) * calls,
        contexts=times(State.VALIDATE),
        context_entries=topics * (settings.cases + 1),
        context_tokens=settings.context_tokens,
    )


RSEA = Method(
    name="rsea",
    summary="Rewrites a strategy, skills and a playbook, and keeps what held-out tasks prefer.",
    settings=Settings,
    memory=Memory,
    context=Layers,
    edges=edges(),
    handlers={
        State.BASELINE: baseline,
        State.EXPLORE: explore,
        State.ROLLOUT: rollout,
        State.REWRITE: write,
        State.VALIDATE: select,
        State.NEXT: count_generation,
    },
    report=report,
    starved=lambda memory: bool(memory.discarded) and not memory.validated,
    workload=workload,
    prompts=rewrite.PROMPTS,
    draft=lambda memory: memory.candidate or memory.working.context,
    adopt=adopt,
    replays=lambda settings: settings.select_on == "evolve",
    fixed=("select_on",),
)
