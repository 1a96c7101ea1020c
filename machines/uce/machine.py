"""UCE: a library of memories, strategies, workflows and skills, of which each task retrieves a few units.

Each cycle plays evolve tasks, and credits each unit with the scores of the episodes that it was given to (COLLECT). It
shares a budget of new units among the kinds, toward the weakest (SCHEDULE), makes those units (GENERATE), and prunes
weak and redundant ones (CLEAN_UP). The library that scores best on validate (EVALUATE) is the nominee.

Where a game lists its actions, play without a model first finds workflows with slots (EXPLORE), which code follows.

A *lead* is a set of episodes from which one unit could be made. The guards are in `evidence.py` and `engine.selection`.
"""

from collections import Counter, defaultdict
from enum import Enum, auto
from statistics import fmean

from evogate.core.options import Gate
from evogate.engine.context import EMPTY
from evogate.engine.ending import Ending
from evogate.engine.episode import Episode
from evogate.engine.machine import Edge, Method
from evogate.engine.meter import Sizes, Workload
from evogate.engine.selection import against_best, beats_best, is_unbeatable, mean, ungated
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault
from evogate.envs.protocol import Ability, Split
from evogate.machines.common.asking import context_limit
from evogate.machines.common.episodes import STUCK, failed
from evogate.machines.common.workflows import exploration
from evogate.machines.uce import cleanup, scheduling
from evogate.machines.uce.evidence import (
    CleanUp,
    Collection,
    Evaluated,
    Generation,
    Move,
    Progress,
    Schedule,
    cycles_left,
    is_first,
    is_new,
    may_explore,
)
from evogate.machines.uce.generators import PROMPTS, Generator
from evogate.machines.uce.leads import Collected, Experience, leads, topic_of
from evogate.machines.uce.library import Library, Retrieval
from evogate.machines.uce.memory import Memory
from evogate.machines.uce.settings import Settings
from evogate.machines.uce.units import Kind, Source


class State(Enum):
    EVALUATE = auto()
    EXPLORE = auto()
    NEXT = auto()
    COLLECT = auto()
    SCHEDULE = auto()
    GENERATE = auto()
    CLEAN_UP = auto()


EDGES = (
    Edge("explore", State.EVALUATE, State.EXPLORE, may_explore, Memory.promote),
    Edge("start", State.EVALUATE, State.NEXT, is_first, Memory.promote),
    Edge("accept_ungated", State.EVALUATE, State.NEXT, ungated, Memory.promote),
    Edge("best_update", State.EVALUATE, State.NEXT, beats_best, Memory.promote),
    Edge("keep_evolving", State.EVALUATE, State.NEXT),
    Edge("explore_on", State.EXPLORE, State.EXPLORE, exploration.tries_left),
    Edge("propose", State.EXPLORE, State.EVALUATE, exploration.found_workflows),
    Edge("discard", State.EXPLORE, State.NEXT),
    Edge("next_cycle", State.NEXT, State.COLLECT, cycles_left),
    Edge("finish", State.NEXT, Ending.NOMINATE),
    Edge("schedule", State.COLLECT, State.SCHEDULE),
    Edge("generate", State.SCHEDULE, State.GENERATE),
    Edge("clean_up", State.GENERATE, State.CLEAN_UP),
    Edge("propose", State.CLEAN_UP, State.EVALUATE, is_new),
    Edge("discard", State.CLEAN_UP, State.NEXT),
)


def evaluate(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Evaluated]:
    """Score the library, or at first the context to beat. Only scores come back, so no unit's fitness moves."""
    if not memory.best.scores:
        start = memory.library or EMPTY
        scores, gated = tools.score(start, Split.VALIDATE), tools.gate is not Gate.NONE
        # A workflow's wordings quote its goals.
        explores = exploration.can_explore(tools) and Kind.WORKFLOW in tools.settings.kinds and tools.settings.quote
        same = dict.fromkeys(("candidate", "working", "best"), scores)
        first = {"split": Split.VALIDATE, "gated": gated, "context": start.id(), "first": True, "explores": explores}
        return memory, Evaluated.model_validate(first | same)
    assert memory.library is not None
    evidence = Evaluated(**dict(against_best(tools, memory.library, memory.best)))
    return memory.model_copy(update={"evaluated": (*memory.evaluated, evidence.context)}), evidence


def explore(tools: Tools[Settings], memory: Memory) -> tuple[Memory, exploration.Explored]:
    """Play a round without a model, and give the library the workflows that have been found."""
    explored, evidence = exploration.explore(tools, memory.exploration)
    memory = memory.model_copy(update={"exploration": explored})
    if explored.repertoire:
        library = _library(tools, memory).model_copy(update={"repertoire": explored.repertoire})
        memory = memory.model_copy(update={"library": library})
    return memory, evidence


def count_cycle(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Progress]:
    """Begin the next cycle, if one is left."""
    perfect = tools.settings.stop_when_perfect and is_unbeatable(tools, memory.best)
    is_followed = bool(memory.rollouts and memory.library and memory.library.repertoire and not memory.library.units)
    has_won_all = is_followed and all(score == 1 for rollout in memory.rollouts for score in rollout.scores.values())
    idle = tools.settings.stop_when_perfect and has_won_all
    evidence = Progress(done=memory.cycle, cycles=tools.settings.cycles, perfect=perfect, idle=idle)
    cycle = memory.cycle + 1 if cycles_left(evidence) else memory.cycle
    return memory.model_copy(update={"cycle": cycle}), evidence


def collect(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Collection]:
    """Play this cycle's evolve tasks with the library, and credit the units that were given."""
    library, tasks = _library(tools, memory), tools.evolve_tasks
    size = min(tools.settings.collect_for(tools.labels), len(tasks))
    turn = tools.rotation((memory.cycle - 1) * size, size, close_gaps=True).ids
    unsolved = _unsolved_types(tools, memory)
    explored = [id for id in turn if tasks[id].type in unsolved]
    context = library.model_copy(update={"practising": True}) if library.units or library.repertoire else EMPTY
    parts = [([id for id in turn if tasks[id].type not in unsolved], 0.0), (explored, tools.settings.explore)]
    rollouts = [tools.rollout(context, part, explore=temperature) for part, temperature in parts if part]
    episodes = tools.episodes(*rollouts)

    library, moves = credit_units(library, episodes)
    scores = {episode.task: episode.score for episode in episodes}
    start = memory.starting_score if memory.rollouts else mean(scores)
    update = {"library": library, "rollouts": (*memory.rollouts, *rollouts), "starting_score": start}
    return memory.model_copy(update=update), Collection(scores=scores, explored=tuple(explored), fitness=moves)


def credit_units(library: Library, episodes: list[Episode]) -> tuple[Library, dict[str, Move]]:
    """Give each injected unit one more use, and its episode's score."""
    used = defaultdict(list)
    for episode in episodes:
        for id in episode.entries:
            used[id].append(episode)
    units, moves = [], {}
    for unit in library.units:
        uses = used[unit.id]
        credit = unit.credit + sum(episode.score for episode in uses)
        units.append(unit.model_copy(update={"uses": unit.uses + len(uses), "credit": credit}))
        if uses:
            moves[unit.id] = Move(tasks=tuple(e.task for e in uses), before=unit.fitness, after=units[-1].fitness)
    return library.with_units(units), moves


def schedule(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Schedule]:
    """Share the cycle's budget among the kinds."""
    assert memory.library is not None
    settings, units, experience = tools.settings, memory.library.units, _experience(tools, memory)
    needs = {
        kind: scheduling.need(
            [unit for unit in units if unit.kind is kind],
            experience.by_topic(),
            len(leads(kind, experience, units, set(memory.spent))),
            heed_fitness=settings.fitness,
            uniform=settings.schedule == "uniform",
        )
        for kind in Kind
        if kind in settings.kinds
    }
    budget = settings.budget_for(tools.labels)
    evidence = Schedule(budget=budget, needs=needs, shares=scheduling.allot(budget, needs))
    return memory.model_copy(update={"shares": evidence.shares}), evidence


def generate(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Generation]:
    """Follow each kind's best leads, and add the units that pass their checks."""
    assert memory.library is not None
    library, experience, spent = memory.library, _experience(tools, memory), set(memory.spent)
    chosen = [
        lead for kind, share in memory.shares.items() for lead in leads(kind, experience, library.units, spent)[:share]
    ]
    made = Generator(tools, library, experience).units(chosen, first_number=memory.inherited + len(memory.spent) + 1)
    written = made[sum(lead.quoted for lead in chosen) :]
    update = {
        "library": library.with_units([*library.units, *(unit for unit, fault in made if not fault)]),
        "spent": (*memory.spent, *(lead.signature for lead in chosen)),
        "too_long": memory.too_long + sum(fault is Fault.OVER_BUDGET for _, fault in made),
        "written": memory.written + len(written),
        "unusable": dict(Counter(memory.unusable) + Counter(fault for _, fault in written if fault)),
    }
    evidence = Generation(units=tuple(u for u, _ in made), refused={u.id: fault for u, fault in made if fault})
    return memory.model_copy(update=update), evidence


def clean_up(tools: Tools[Settings], memory: Memory) -> tuple[Memory, CleanUp]:
    """Prune weak and redundant units, and check that the library is new."""
    assert memory.library is not None
    weak = cleanup.weak(memory.library.units, tools.settings, memory.starting_score)
    weak |= cleanup.orphaned(memory.library.units, tools.evolve_tasks)
    units = [unit for unit in memory.library.units if unit.id not in weak]
    redundant = cleanup.redundant(units, tools.settings, tools.embed)
    library = memory.library.with_units([unit for unit in units if unit.id not in redundant])
    id = library.id()
    empty = not (library.units or library.repertoire)
    fault = Fault.EMPTY if empty else Fault.ALREADY_TRIED if id in memory.evaluated else None
    evidence = CleanUp(weak=weak, redundant=redundant, units=len(library.units), context=id, fault=fault)
    return memory.model_copy(update={"library": library}), evidence


def _library(tools: Tools[Settings], memory: Memory) -> Library:
    """Return the library under the present settings, which a fork may have changed."""
    settings = tools.settings
    retrieval = Retrieval(
        limits=settings.limits(),
        margin=settings.margin,
        type_boost=settings.type_boost,
        fitness_weight=settings.fitness_weight if settings.fitness else 0.0,
        tokens=context_limit(tools),
        beside_task=settings.place == "task" or (settings.place == "auto" and Ability.CHOICES in tools.abilities),
        agree=settings.agree and tools.labels > 0,
    )
    return (memory.library or Library(retrieval=retrieval)).model_copy(update={"retrieval": retrieval})


def _experience(tools: Tools[Settings], memory: Memory) -> Experience:
    """An episode that a workflow won has nothing to teach."""
    labelled = Ability.CHOICES in tools.abilities
    collected = [
        Collected(Source(task=one.task, seq=rollout.seq, key=key, score=one.score), one, topic_of(one, labelled))
        for rollout in reversed(memory.rollouts)
        for key, one in tools.keyed_episodes(rollout).items()
        if one.task in tools.evolve_tasks and (failed(one) or not all(step.piloted for step in one.steps))
    ]
    return Experience(collected, tools.interactive, labelled, tools.settings)


def _unsolved_types(tools: Tools[Settings], memory: Memory) -> set[str]:
    """Return the types on which the agent would only repeat its mistakes. At first, validate's scores decide."""
    types = {task.type for task in tools.evolve_tasks.values()}
    if not tools.interactive or not tools.settings.explore:
        return set()
    if not memory.rollouts:
        return types if fmean(score == 1 for score in memory.best.scores.values()) < STUCK else set()
    played = (episode for episode in tools.episodes(*memory.rollouts) if episode.task in tools.evolve_tasks)
    return types - {episode.type for episode in played if not failed(episode)}


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    later = max(0, settings.cycles - memory.cycle)

    def times(stage: State) -> int:
        return later + 1 if State.COLLECT.value <= state.value <= stage.value else later

    collected = min(settings.collect_for(sizes.labels), sizes.tasks[Split.EVOLVE])
    evaluations = later if state is State.NEXT else later + 1
    episodes = times(State.COLLECT) * collected + evaluations * sizes.tasks[Split.VALIDATE]
    budget = settings.budget_for(sizes.labels)
    reshuffles = budget if settings.reshuffle == "writer" else 0
    return Workload(
        episodes=episodes,
        lessons=times(State.GENERATE) * (min(budget, sizes.labels or budget) + reshuffles),
        # Each task is given its own units, so no two episodes share a context.
        contexts=max(0, episodes - collected - sizes.tasks[Split.VALIDATE]) + sizes.tasks[Split.TEST],
        context_entries=settings.memories + settings.strategies,
        context_tokens=settings.context_tokens,
    )


UCE = Method(
    name="uce",
    summary="Grows a library of memories, strategies, workflows and skills, and retrieves a few for each task.",
    settings=Settings,
    memory=Memory,
    context=Library,
    edges=EDGES,
    handlers={
        State.EVALUATE: evaluate,
        State.EXPLORE: explore,
        State.NEXT: count_cycle,
        State.COLLECT: collect,
        State.SCHEDULE: schedule,
        State.GENERATE: generate,
        State.CLEAN_UP: clean_up,
    },
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=PROMPTS,
    embeds=lambda settings: True,
    view=Memory.view,
    draft=lambda memory: memory.library,
    adopt=Memory.adopt,
)
