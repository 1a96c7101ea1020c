"""UCE: each cycle plays with the library, finds where it is weakest, adds units there, and prunes."""

from collections import Counter, defaultdict
from enum import Enum, auto
from statistics import fmean

from evogate.core.options import Gate
from evogate.engine.context import EMPTY
from evogate.engine.ending import Ending
from evogate.engine.episode import Episode
from evogate.engine.machine import Edge, Method, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.selection import against_best, beats_best, mean, ungated
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault
from evogate.envs.protocol import Ability, Split
from evogate.machines.common.asking import room
from evogate.machines.common.episodes import STUCK, failed
from evogate.machines.uce import cleanup, scheduling
from evogate.machines.uce.evidence import CleanUp, Collection, Evaluated, Generation, Move, Progress, Schedule
from evogate.machines.uce.generators import PROMPTS, Generator
from evogate.machines.uce.leads import Collected, Experience, leads, topic_of
from evogate.machines.uce.library import Library, Retrieval
from evogate.machines.uce.memory import Memory
from evogate.machines.uce.settings import Settings
from evogate.machines.uce.units import Kind, Source


class State(Enum):
    EVALUATE = auto()
    NEXT = auto()
    COLLECT = auto()
    SCHEDULE = auto()
    GENERATE = auto()
    CLEAN_UP = auto()


@guard(lambda e: "this is the starting agent, which sets the score to beat")
def is_first(evidence: Evaluated) -> bool:
    return evidence.first


@guard(lambda e: f"{e.done} cycles done < {e.cycles}")
def cycles_left(evidence: Progress) -> bool:
    return evidence.done < evidence.cycles


@guard(lambda e: f"the library has no fault (it has {e.units} units{f', and is {e.fault}' if e.fault else ''})")
def is_new(evidence: CleanUp) -> bool:
    return evidence.fault is None


EDGES = (
    Edge("start", State.EVALUATE, State.NEXT, is_first, Memory.promoted),
    Edge("accept_ungated", State.EVALUATE, State.NEXT, ungated, Memory.promoted),
    Edge("best_update", State.EVALUATE, State.NEXT, beats_best, Memory.promoted),
    Edge("keep_evolving", State.EVALUATE, State.NEXT),
    Edge("next_cycle", State.NEXT, State.COLLECT, cycles_left),
    Edge("finish", State.NEXT, Ending.NOMINATE),
    Edge("schedule", State.COLLECT, State.SCHEDULE),
    Edge("generate", State.SCHEDULE, State.GENERATE),
    Edge("clean_up", State.GENERATE, State.CLEAN_UP),
    Edge("propose", State.CLEAN_UP, State.EVALUATE, is_new),
    Edge("discard", State.CLEAN_UP, State.NEXT),
)


def evaluate(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Evaluated]:
    """Only scores come back from validate, so nothing here could move a unit's fitness."""
    if not memory.best.scores:
        start = memory.library or EMPTY
        scores, gated = tools.score(start, Split.VALIDATE), tools.gate is not Gate.NONE
        same = {"candidate": scores, "working": scores, "best": scores}
        return memory, Evaluated(split=Split.VALIDATE, gated=gated, context=start.id(), first=True, **same)
    assert memory.library is not None
    evidence = Evaluated(**dict(against_best(tools, memory.library, memory.best)))
    return memory.model_copy(update={"evaluated": (*memory.evaluated, evidence.context)}), evidence


def count_cycle(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Progress]:
    evidence = Progress(done=memory.cycle, cycles=tools.settings.cycles)
    return memory.model_copy(update={"cycle": memory.cycle + cycles_left(evidence)}), evidence


def collect(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Collection]:
    library, types = _library(tools, memory), tools.evolve_types()
    turn = tools.turn(memory.cycle - 1, tools.settings.collect_for(tools.labels))
    unsolved = _unsolved_types(tools, memory)
    explored = [id for id in turn if types[id] in unsolved]
    context = library.model_copy(update={"practising": True}) if library.units else EMPTY
    parts = [([id for id in turn if types[id] not in unsolved], 0.0), (explored, tools.settings.explore)]
    rollouts = [tools.rollout(context, part, explore=temperature) for part, temperature in parts if part]
    episodes = [episode for rollout in rollouts for episode in tools.episodes(rollout)]

    library, moves = credited(library, episodes)
    scores = {episode.task: episode.score for episode in episodes}
    start = memory.starting_score if memory.rollouts else mean(scores)
    update = {"library": library, "rollouts": (*memory.rollouts, *rollouts), "starting_score": start}
    return memory.model_copy(update=update), Collection(scores=scores, explored=tuple(explored), fitness=moves)


def credited(library: Library, episodes: list[Episode]) -> tuple[Library, dict[str, Move]]:
    """Each injected unit gains a use, and its episode's score."""
    used = defaultdict(list)
    for episode in episodes:
        for id in episode.entries:
            used[id].append(episode)
    units, moves = [], {}
    for unit in library.units:
        own = used[unit.id]
        units.append(
            unit.model_copy(update={"uses": unit.uses + len(own), "credit": unit.credit + sum(e.score for e in own)})
        )
        if own:
            moves[unit.id] = Move(tasks=tuple(e.task for e in own), before=unit.fitness, after=units[-1].fitness)
    return library.with_units(units), moves


def schedule(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Schedule]:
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
    assert memory.library is not None
    weak = cleanup.weak(memory.library.units, tools.settings, memory.starting_score)
    weak |= cleanup.orphaned(memory.library.units, set(tools.task_ids(Split.EVOLVE)))
    units = [unit for unit in memory.library.units if unit.id not in weak]
    redundant = cleanup.redundant(units, tools.settings, tools.embed)
    library = memory.library.with_units([unit for unit in units if unit.id not in redundant])
    id = library.id()
    fault = Fault.EMPTY if not library.units else Fault.ALREADY_TRIED if id in memory.evaluated else None
    evidence = CleanUp(weak=weak, redundant=redundant, units=len(library.units), context=id, fault=fault)
    return memory.model_copy(update={"library": library}), evidence


def _library(tools: Tools[Settings], memory: Memory) -> Library:
    """Under the present settings, which a fork may have changed."""
    settings = tools.settings
    retrieval = Retrieval(
        limits=settings.limits(),
        margin=settings.margin,
        type_boost=settings.type_boost,
        fitness_weight=settings.fitness_weight * settings.fitness,
        tokens=room(tools),
        beside_task=settings.place == "task" or (settings.place == "auto" and Ability.CHOICES in tools.abilities),
        agree=settings.agree and tools.labels > 0,
    )
    return Library(retrieval=retrieval, units=memory.library.units if memory.library else ())


def _experience(tools: Tools[Settings], memory: Memory) -> Experience:
    labelled, unskipped = Ability.CHOICES in tools.abilities, set(tools.task_ids(Split.EVOLVE))
    collected = [
        Collected(
            Source(task=episode.task, seq=rollout.seq, key=key, score=episode.score),
            episode,
            topic_of(episode, labelled),
        )
        for rollout in reversed(memory.rollouts)
        for key, episode in tools.keyed_episodes(rollout).items()
        if episode.task in unskipped
    ]
    return Experience(collected, Ability.STEPS in tools.abilities, labelled, tools.settings)


def _unsolved_types(tools: Tools[Settings], memory: Memory) -> set[str]:
    """Where the agent would only repeat its mistakes. Before any is collected, validate's scores tell."""
    types = set(tools.evolve_types().values())
    if Ability.STEPS not in tools.abilities or not tools.settings.explore:
        return set()
    if not memory.rollouts:
        return types if fmean(score == 1 for score in memory.best.scores.values()) < STUCK else set()
    return types - {episode.type for episode in _experience(tools, memory).episodes if not failed(episode)}


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    later = max(0, settings.cycles - memory.cycle)

    def times(stage: State) -> int:
        return later + int(State.COLLECT.value <= state.value <= stage.value)

    collected = min(settings.collect_for(sizes.labels), sizes.tasks[Split.EVOLVE])
    episodes = times(State.COLLECT) * collected + (later + (state is not State.NEXT)) * sizes.tasks[Split.VALIDATE]
    budget = settings.budget_for(sizes.labels)
    return Workload(
        episodes=episodes,
        lessons=times(State.GENERATE)
        * (min(budget, sizes.labels or budget) + budget * (settings.reshuffle == "writer")),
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
        State.NEXT: count_cycle,
        State.COLLECT: collect,
        State.SCHEDULE: schedule,
        State.GENERATE: generate,
        State.CLEAN_UP: clean_up,
    },
    nominee=Memory.nominee,
    report=Memory.report,
    starved=lambda memory: 0 < memory.written == sum(memory.unusable.values()),
    workload=workload,
    prompts=PROMPTS,
    embeds=lambda settings: True,
    view=Memory.view,
    draft=lambda memory: memory.library,
    adopt=Memory.adopting,
    formerly={"agree": False, "quoted_words": 0},
)
