"""Auto: a race between the ways that suit the tasks, the cheapest first, of which one winner goes to the test.

The kind of task decides the contenders (PLAN). Each that is still worth its cost (NEXT) is made (BUILD), or is a whole
method that takes its own steps (DELEGATE). It then plays against the leader's scores until it is clearly behind (RACE).
A winner that retrieves learns from the validate tasks too (REFIT). The guards are in `evidence.py`.
"""

from enum import Enum, auto

from evogate.core.options import Gate
from evogate.engine.ending import Ending
from evogate.engine.examples.classifier import cross_validate
from evogate.engine.machine import Edge, Method
from evogate.engine.meter import Sizes, Workload
from evogate.engine.runtime.chart import Chart
from evogate.engine.selection import mean
from evogate.engine.tools import Tools
from evogate.envs.protocol import Split
from evogate.machines.auto import building, planning
from evogate.machines.auto.evidence import (
    Chosen,
    Made,
    Planned,
    Raced,
    Refitted,
    Stepped,
    has_contender,
    is_made,
    is_method,
    steps_left,
    takes_the_lead,
)
from evogate.machines.auto.memory import PARTS, Contender, Memory, Progress, Standing, Way
from evogate.machines.auto.settings import Settings
from evogate.machines.baselines.examples import usable
from evogate.machines.common import racing
from evogate.machines.common.cases import Nearest

ERRORS = 1.0
"""Standard errors by which a challenger must trail to be dropped, and a model must lead to replace the classifier."""
PLAYED_SHARE = 0.4
"""Of a race's tasks, about this share is played by a contender on average. It serves only the estimate."""


class State(Enum):
    PLAN = auto()
    NEXT = auto()
    BUILD = auto()
    DELEGATE = auto()
    RACE = auto()
    REFIT = auto()


EDGES = (
    Edge("start", State.PLAN, State.NEXT),
    Edge("delegate", State.NEXT, State.DELEGATE, is_method),
    Edge("build", State.NEXT, State.BUILD, has_contender),
    Edge("refit", State.NEXT, State.REFIT),
    Edge("propose", State.BUILD, State.RACE, is_made),
    Edge("discard", State.BUILD, State.NEXT),
    Edge("step_on", State.DELEGATE, State.DELEGATE, steps_left),
    Edge("propose", State.DELEGATE, State.RACE, is_made),
    Edge("discard", State.DELEGATE, State.NEXT),
    Edge("best_update", State.RACE, State.NEXT, takes_the_lead, Memory.promote),
    Edge("reject", State.RACE, State.NEXT, effect=Memory.drop),
    Edge("finish", State.REFIT, Ending.NOMINATE),
)


def plan(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Planned]:
    """List the contenders."""
    kind, ways = planning.choose_ways(tools, has_examples=bool(usable(tools.examples())))
    return Memory(queue=tuple(ways)), Planned(kind=kind, ways=tuple(ways))


def choose(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Chosen]:
    """Pass over the contenders that the race so far has made pointless."""
    queue, passed_over = memory.queue, {}
    while queue and (objection := planning.find_objection(tools, memory, queue[0])):
        passed_over[queue[0]], queue = objection, queue[1:]
    return memory.model_copy(update={"queue": queue}), Chosen(way=next(iter(queue), None), passed_over=passed_over)


def build(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Made]:
    """Make the next contender's context."""
    way, queue = memory.queue[0], memory.queue[1:]
    if way is Way.START:
        evidence = Made(way=way, told="The starting agent is a contender too.", is_made=True)
        return memory.model_copy(update={"queue": queue, "challenger": Contender(way=way)}), evidence
    built = building.BUILDERS[way](tools, memory, usable(tools.examples()))
    update = {
        "queue": queue,
        "challenger": built.context and Contender.of(way, built.context),
        "gaps": built.gaps or memory.gaps,
        "replies": memory.replies.plus(built.replies),
    }
    return memory.model_copy(update=update), Made(way=way, told=built.told, is_made=built.context is not None)


def delegate(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Stepped]:
    """Take one step of a whole method, under its own default settings."""
    way = memory.queue[0]
    method, chart = PARTS[way], Chart(PARTS[way])
    state = chart.states[memory.inner.state] if memory.inner else method.initial
    own = method.memory.model_validate_json(memory.inner.memory) if memory.inner else method.first_memory(tools.start)
    own, evidence = method.handlers[state](tools.under(method.settings()), own)
    edge = chart.follow(state, evidence)
    own = edge.effect(own, evidence) if edge.effect else own
    is_over, nominee = edge.target is Ending.NOMINATE, method.nominated(own, tools.gate, tools.start)
    update: dict[str, object] = {"inner": Progress(way=way, state=edge.target.name, memory=own.model_dump_json())}
    if is_over:
        update = {"inner": None, "queue": memory.queue[1:], "challenger": nominee and Contender.of(way, nominee)}
    told = f"{evidence.summary()} {method.report(own)}" if is_over else evidence.summary()
    stepped = Stepped(
        way=way, source=state.name, trigger=edge.trigger, told=told, is_over=is_over, is_made=nominee is not None
    )
    return memory.model_copy(update=update), stepped


def race(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Raced]:
    """Play the challenger against the leader's scores. The first contender plays every task."""
    challenger, leader = memory.challenger, memory.leader
    assert challenger is not None
    tasks = building.raced_tasks(tools, challenger.way)
    context = building.for_practice(tools, challenger.context or tools.start, tasks.get(Split.EVOLVE, ()))
    rival = {id: leader.scores[id] for ids in tasks.values() for id in ids if id in leader.scores} if leader else {}
    if leader:
        scores = racing.race(
            tools,
            context,
            rival,
            {split: [id for id in ids if id in rival] for split, ids in tasks.items()},
            doubt=ERRORS,
        )
    else:
        scores = {id: score for split, ids in tasks.items() for id, score in tools.score(context, split, ids).items()}
    is_start = challenger.way is Way.START
    errors = ERRORS if leader and leader.way is Way.CLASSIFIER and not is_start else 0
    evidence = Raced(
        way=challenger.way,
        candidate=scores,
        leader=leader.way if leader else None,
        best=rival,
        leader_score=mean(leader.scores) if leader else None,
        errors=errors,
        wins_ties=is_start,
    )
    return _record(tools, memory, challenger.model_copy(update={"scores": scores}), evidence), evidence


def _record(tools: Tools[Settings], memory: Memory, raced: Contender, evidence: Raced) -> Memory:
    standing = Standing(
        way=raced.way,
        tasks=len(raced.scores),
        score=mean(raced.scores),
        rival=evidence.leader,
        rival_score=evidence.rival_score,
        dropped_early=evidence.dropped_early,
    )
    update: dict[str, object] = {"challenger": raced, "standings": (*memory.standings, standing)}
    if raced.way is Way.START:
        update["start"] = raced.scores
    elif tools.gate is Gate.NONE:
        update["runner_up"] = raced
    is_best_of_its_kind = (
        raced.way not in memory.plain or racing.lead(raced.scores, memory.plain[raced.way].scores)[0] > 0
    )
    if raced.way in (Way.FEWSHOT, Way.NEAREST) and not tools.labels and is_best_of_its_kind:
        update["plain"] = memory.plain | {raced.way: raced}
    return memory.model_copy(update=update)


def refit(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Refitted]:
    """Add the validate tasks to the cases of whatever retrieves. Nothing is chosen on them after this."""
    retrieving = [
        own for own in (memory.leader, memory.plain.get(Way.NEAREST)) if own and isinstance(own.context, Nearest)
    ]
    if not tools.settings.refit or not retrieving:
        return memory, Refitted(added=0)
    added = usable(tools.examples_to_refit())
    examples = [*usable(tools.examples()), *added]

    def widen(contender: Contender | None) -> Contender | None:
        if contender is None or not isinstance(context := contender.context, Nearest):
            return contender
        features = cross_validate(examples, tools.embed).fit.features if not context.needs_model else context.features
        context = context.model_copy(update={"cases": tuple(one.case for one in examples), "features": features})
        return contender.model_copy(update={"stored": context.model_dump_json()})

    update = {"leader": widen(memory.leader), "plain": {way: widen(own) for way, own in memory.plain.items()}}
    return memory.model_copy(update=update), Refitted(added=len(added) if memory.leader in retrieving else 0)


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test, with the plain examples' part of that."""
    raced = sizes.tasks[Split.VALIDATE] + (min(settings.race, sizes.tasks[Split.EVOLVE]) if sizes.labels else 0)
    ways = planning.list_likely(settings, sizes) if state is State.PLAN else memory.queue
    parts = [PARTS[way] for way in ways if way.is_method]
    whole = [part.workload(part.settings(), part.initial, part.memory(), sizes) for part in parts]
    episodes = raced * (len(ways) + (1 if memory.challenger else 0)) + building.RULE_EPISODES
    episodes += building.SCREENED_EPISODES if Way.LESSONS in ways else 0
    episodes += 0 if sizes.labels or sizes.steps > 1 else 2 * sizes.tasks[Split.TEST]
    if sizes.steps > 1:
        likely = whole[0] if whole else Workload()
        return likely._replace(
            episodes=episodes + sum(own.episodes for own in whole), lessons=sum(own.lessons for own in whole)
        )
    most = episodes + sum(own.episodes for own in whole)
    expected = raced * PLAYED_SHARE * 4 if sizes.labels else raced * 4 + sizes.tasks[Split.TEST]
    return Workload(
        episodes=most,
        lessons=(4 if Way.LESSONS in ways else 2) * settings.lessons + sum(own.lessons for own in whole),
        contexts=round(expected / 2),
        context_entries=settings.cases,
        context_tokens=settings.context_tokens,
        expected_share=min(1.0, expected / most),
    )


AUTO = Method(
    name="auto",
    summary="Races the ways that suit the tasks, from a classifier to whole methods, and nominates the winner.",
    settings=Settings,
    memory=Memory,
    context=Nearest,
    edges=EDGES,
    handlers={
        State.PLAN: plan,
        State.NEXT: choose,
        State.BUILD: build,
        State.DELEGATE: delegate,
        State.RACE: race,
        State.REFIT: refit,
    },
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=building.PROMPTS.covering(*(part.prompts for part in PARTS.values())),
    embeds=lambda settings: True,
    view=Memory.view,
    draft=lambda memory: (memory.challenger or memory.leader or Contender(way=Way.START)).context,
    learns_from_all=True,
    refits=True,
    classifies=True,
    parts=tuple(PARTS.values()),
    alternatives=Memory.alternatives,
    fixed=("race",),
)
