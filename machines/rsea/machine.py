"""RSEA: a context of three layers (a strategy, skills and a playbook), chosen on held-out tasks.

Each generation plays the working context on evolve tasks (ROLLOUT), has the writer rewrite it from those episodes
(REWRITE), and scores the candidate on validate (VALIDATE). A tie replaces the working context, so that the search can
move sideways. Only a strict gain replaces the best context, which is the nominee.

Without the playbook, lessons on questions are only drafted, and each is tried on a few evolve tasks (SCREEN).
Where a game lists its actions, the first candidate is a playbook of workflows, found without a model (EXPLORE).
"""

from collections import Counter
from enum import Enum, auto
from statistics import fmean
from typing import Self

from pydantic import Field

from evogate.engine.actors.model import MARGIN_TOKENS
from evogate.engine.context import EMPTY
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method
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
from evogate.machines.rsea import rewrite, screening
from evogate.machines.rsea.drafts import Change, write_drafts
from evogate.machines.rsea.evidence import (
    Baseline,
    Progress,
    Written,
    generations_left,
    has_drafts,
    is_usable,
    may_explore,
)
from evogate.machines.rsea.layers import Layers
from evogate.machines.rsea.settings import Settings
from evogate.machines.rsea.topics import TOPICS_PER_TYPE


class State(Enum):
    BASELINE = auto()
    EXPLORE = auto()
    ROLLOUT = auto()
    REWRITE = auto()
    SCREEN = auto()
    VALIDATE = auto()
    NEXT = auto()


def edges() -> list[Edge]:
    """Return the table of edges, whose guards are in `evidence.py`."""
    return [
        Edge("explore", State.BASELINE, State.EXPLORE, may_explore),
        Edge("start", State.BASELINE, State.ROLLOUT),
        Edge("explore_on", State.EXPLORE, State.EXPLORE, exploration.tries_left),
        Edge("propose", State.EXPLORE, State.VALIDATE, exploration.found_workflows, Memory.propose_workflows),
        Edge("discard", State.EXPLORE, State.ROLLOUT),
        Edge("reflect", State.ROLLOUT, State.REWRITE),
        Edge("screen", State.REWRITE, State.SCREEN, has_drafts),
        Edge("propose", State.REWRITE, State.VALIDATE, is_usable),
        Edge("discard", State.REWRITE, State.NEXT),
        Edge("propose", State.SCREEN, State.VALIDATE, is_usable),
        Edge("discard", State.SCREEN, State.NEXT),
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
    drafts: tuple[Change, ...] = Field(default=(), exclude_if=lambda drafts: not drafts)

    def propose_workflows(self, evidence: Evidence) -> Self:
        """Make the working context with the workflows the candidate."""
        candidate = (self.working.context or Layers()).model_copy(update={"repertoire": self.exploration.repertoire})
        return self.model_copy(update={"candidate": candidate, "tried": (*self.tried, candidate.id())})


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
    working, episodes = memory.working.context or Layers(), tools.episodes(memory.rollout)
    if not _screens(tools):
        writer = rewrite.in_one_call if tools.settings.rewrite == "single" else rewrite.in_small_calls
        return _check(tools, memory, writer(tools, working, episodes))
    base, (changes, asked, faults) = rewrite.before_drafts(tools, working, episodes), write_drafts(tools, episodes)
    if not changes:
        return _check(tools, memory, rewrite.Draft(base, asked, faults))
    evidence = _describe(tools, rewrite.Draft(base, asked, faults)).model_copy(update={"drafts": len(changes)})
    return memory.model_copy(update={"candidate": base, "drafts": tuple(changes)}), evidence


def _screens(tools: Tools[Settings]) -> bool:
    """Episodes with steps or tools cost too much to try each draft on, and traces cannot be played."""
    return tools.settings.screens and not (tools.interactive or tools.calling or tools.is_logged)


def screen(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Written]:
    """Add each draft that gains on a few evolve tasks, and check that the candidate is worth scoring."""
    assert memory.rollout is not None
    assert memory.candidate is not None
    played = memory.candidate == (memory.working.context or Layers())
    layers, screened = screening.screen(
        tools, memory.candidate, memory.drafts, tools.episodes(memory.rollout), played=played
    )
    memory = memory.model_copy(update={"candidate": None, "drafts": ()})
    fault = None
    if played and not any(draft.kept for draft in screened):
        fault = Fault.OVER_BUDGET if screened and not any(draft.tasks for draft in screened) else Fault.USELESS
    memory, evidence = _check(tools, memory, rewrite.Draft(layers, 0, []), fault)
    return memory, evidence.model_copy(update={"screened": tuple(screened)})


def _describe(tools: Tools[Settings], draft: rewrite.Draft) -> Written:
    told = draft.layers.guidance()
    return Written(
        context=draft.layers.id(),
        candidate=told,
        tokens=told.tokens(tools.count),
        asked=draft.asked,
        unusable=Counter(draft.faults),
        fault=None,
    )


def _check(
    tools: Tools[Settings], memory: Memory, draft: rewrite.Draft, fault: Fault | None = None
) -> tuple[Memory, Written]:
    """Make the draft the candidate, unless it has that fault or another."""
    working = memory.working.context or Layers()
    whole = candidate = draft.layers.model_copy(update={"repertoire": working.repertoire})
    if tools.settings.fit_budget and tools.token_budget and memory.best.context in (None, tools.start):
        candidate = _fit_budget(tools, whole)
    written = _describe(tools, draft._replace(layers=candidate))
    if fault := fault or _find_fault(tools, memory, written):
        update: dict[str, object] = {"discarded": memory.discarded | {fault: memory.discarded.get(fault, 0) + 1}}
    else:
        update = {"candidate": candidate, "tried": (*memory.tried, written.context)}
    evidence = written.model_copy(update={"fault": fault, "cut": candidate != whole})
    return memory.model_copy(update=update | {"rollout": None}), evidence


def _find_fault(tools: Tools[Settings], memory: Memory, written: Written) -> Fault | None:
    faults = Counter(written.unusable)
    # A walkthrough needs no writer. Otherwise a writer that gave nothing must not look like a search.
    if faults and faults.total() == written.asked and not (tools.interactive and written.candidate.cases):
        return faults.most_common(1)[0][0]
    if written.context == EMPTY.id():
        return Fault.EMPTY
    if written.tokens > context_limit(tools):
        return Fault.OVER_BUDGET
    return Fault.ALREADY_TRIED if written.context in memory.tried else None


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
    if advice and Fault.USELESS in memory.discarded:
        advice = " The model followed no draft to a gain: try a larger --model, or the playbook."
    return f"{scored}; of the others, {describe_faults(memory.discarded)}.{advice}"


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    topics = sizes.labels or TOPICS_PER_TYPE
    later = max(0, settings.generations - memory.generation - 1)

    def times(stage: State) -> int:
        return later + 1 if state.value <= stage.value else later

    calls = 1 if settings.rewrite == "single" else min(settings.lessons, sizes.labels or settings.lessons) + 1
    drafts = settings.drafts + min(settings.drafts, sizes.labels) + 1 if settings.screens and sizes.steps == 1 else 0
    screened = times(State.SCREEN) * drafts * min(settings.screen, settings.rollout, sizes.tasks[Split.EVOLVE])
    selecting = times(State.VALIDATE) + (1 if state is State.BASELINE else 0)
    return Workload(
        episodes=times(State.ROLLOUT) * min(settings.rollout, sizes.tasks[Split.EVOLVE])
        + screened
        + selecting * sizes.tasks[Split(settings.select_on)],
        lessons=times(State.REWRITE) * (calls + drafts),
        contexts=times(State.VALIDATE) + times(State.SCREEN) * drafts,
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
        State.SCREEN: screen,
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
