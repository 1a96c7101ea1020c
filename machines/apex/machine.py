"""APEX: a map of milestones for each interactive task, which a bandit walks so that the agent keeps exploring.

After every few episodes (PLAY, SUMMARISE), each reward that was seen becomes a milestone (REFINE), and returns flow
back along the map's edges (PROPAGATE). Early on, untried actions become milestones too, called *forks* (DISCOVER).
Stuck milestones get advice or are pruned (DIAGNOSE). The nominee is the *atlas* of all maps, frozen so that it always
takes the best way. The guards are in `evidence.py`.
"""

import math
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto

from evogate.engine.ending import Ending
from evogate.engine.episode import Episode
from evogate.engine.machine import Edge, Method
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Tools
from evogate.envs.protocol import Ability
from evogate.machines.apex import credit, forks, refining
from evogate.machines.apex.atlas import PROMPTS, Atlas, Walk
from evogate.machines.apex.evidence import (
    Diagnosed,
    Edited,
    Played,
    Propagated,
    Summarised,
    episodes_left,
    still_forking,
)
from evogate.machines.apex.memory import Cycle, Memory
from evogate.machines.apex.milestones import Edit, Editor, StrategyMap
from evogate.machines.apex.policies import Policy
from evogate.machines.apex.proposals import Numbered, Writer
from evogate.machines.apex.settings import Settings
from evogate.machines.apex.summaries import summary, variety
from evogate.machines.apex.terrain import Terrain
from evogate.machines.common.episodes import verb_of


class State(Enum):
    PLAY = auto()
    SUMMARISE = auto()
    REFINE = auto()
    PROPAGATE = auto()
    DISCOVER = auto()
    DIAGNOSE = auto()


EDGES = (
    Edge("summarise", State.PLAY, State.SUMMARISE),
    Edge("refine", State.SUMMARISE, State.REFINE),
    Edge("propagate", State.REFINE, State.PROPAGATE),
    Edge("discover_forks", State.PROPAGATE, State.DISCOVER, still_forking),
    Edge("skip_forks", State.PROPAGATE, State.DIAGNOSE),
    Edge("diagnose", State.DISCOVER, State.DIAGNOSE),
    Edge("play_on", State.DIAGNOSE, State.PLAY, episodes_left),
    Edge("freeze", State.DIAGNOSE, Ending.NOMINATE),
)


def play(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Played]:
    """Play one cycle of ``period`` episodes, with the maps as they stand."""
    atlas, done = _atlas(tools, memory), len(memory.scores)
    left = max(1, tools.settings.episodes - done)  # a forked run may want fewer than were played
    epochs, position = tools.rotation(memory.position, min(tools.settings.period, left))
    rollouts = tuple(tools.rollout(atlas, turn, epoch=epoch) for epoch, turn in epochs.items())
    cycle = Cycle(rollouts=rollouts, scores=tuple(score for rollout in rollouts for score in rollout.scores.values()))
    update = {"atlas": atlas, "position": position, "cycles": (*memory.cycles, cycle)}
    return memory.model_copy(update=update), Played(first=done + 1, scores=cycle.scores)


def summarise(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Summarised]:
    """Summarise each episode, and assign it to its map. A task that is like none before begins a new map."""
    assert memory.atlas is not None
    atlas, (*earlier, cycle) = memory.atlas, memory.cycles
    episodes, summaries = tools.episodes(*cycle.rollouts), []
    for number, episode in enumerate(episodes, len(memory.scores) - len(episodes) + 1):
        map = Walk.model_validate(episode.notes).map
        map = atlas.nearest(episode.input, tools.embed) if map is None else map
        if map is None:
            map = len(atlas.maps)
            atlas = atlas.model_copy(update={"maps": (*atlas.maps, StrategyMap(task=episode.input))})
        summaries.append(summary(number, map, episode))
    cycle = cycle.model_copy(update={"maps": tuple(one.map for one in summaries), "variety": variety(episodes)})
    evidence = Summarised(summaries=tuple(summaries), variety=cycle.variety, maps=len(atlas.maps))
    return memory.model_copy(update={"atlas": atlas, "cycles": (*earlier, cycle)}), evidence


def refine(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Edited]:
    """Turn the rewards that were seen into milestones, and correct the routes to them."""
    fresh: set[str] = set()

    def work(editor: Editor, writer: Writer, latest: Numbered, all: Numbered) -> None:
        played = [episode for _, episode in all]
        if tools.settings.terrain and forks.options_vary(played):
            terrain = Terrain.of(played, forks.estimate_promise(played, verb_of, by_text=False))
            editor.map = editor.map.model_copy(update={"terrain": terrain})
        peaks = [(number, refining.to_its_peak(episode)) for number, episode in latest]
        for number, episode in sorted(peaks, key=lambda pair: -pair[1].score):
            if refining.has_news(editor.map, episode):
                for shortened in tools.shorten([episode]):
                    fresh.update(refining.refine(editor, number, shortened, credit.rule_of(tools.settings)))
        if tools.settings.edits == "writer":
            writer.edit(editor, latest)

    memory, evidence = _edit_maps(tools, memory, work)
    return memory.model_copy(update={"fresh": tuple(sorted(fresh))}), evidence


def propagate(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Propagated]:
    """Add each episode's returns to the statistics of the milestones that it attempted."""
    assert memory.atlas is not None
    settings, maps = tools.settings, list(memory.atlas.maps)
    returns: dict[int, dict[str, float]] = {}
    for index, episodes in _by_map(tools, memory, latest=True).items():
        for number, episode in episodes:
            attempts, milestones = Walk.model_validate(episode.notes).attempts, maps[index].by_id
            earned = credit.rule_of(settings)(maps[index], {id: attempt.reward for id, attempt in attempts.items()})
            returns[number] = {id: value for id, value in earned.items() if id not in memory.fresh}
            for id, value in returns[number].items():
                old = milestones[id]
                update = {"returns": old.returns.plus(value), "reached": old.reached or attempts[id].achieved}
                milestones[id] = old.model_copy(update=update)
            maps[index] = maps[index].with_milestones(milestones.values())
    updated = {id for earned in returns.values() for id in earned}
    evidence = Propagated(
        returns=returns,
        statistics={m.id: m.returns for map in maps for m in map.milestones if m.id in updated},
        episodes=len(memory.scores),
        last_forking_episode=math.floor(round(settings.forks_until * settings.episodes, 6)) if settings.forks else 0,
    )
    return memory.model_copy(update={"atlas": memory.atlas.model_copy(update={"maps": tuple(maps)})}), evidence


def discover(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Edited]:
    """Add forks for options that no episode has tried."""

    def work(editor: Editor, writer: Writer, latest: Numbered, all: Numbered) -> None:
        count = tools.settings.forks
        if not any(step.choices for _, episode in latest for step in episode.steps):
            writer.invent_forks(editor, latest, all, count)
        elif tools.settings.edits == "writer":
            writer.pick_forks(editor, forks.untried(editor.map, all, tools.max_steps, forks.OFFERED * count), count)
        else:
            for option in forks.untried(editor.map, all, tools.max_steps, count):
                forks.add_fork(editor, option, f"episode {option.number} saw it, and none has tried it there")

    return _edit_maps(tools, memory, work)


def diagnose(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Diagnosed]:
    """Give a stuck milestone one more chance, with advice. Draw lessons from worse episodes beside better ones."""
    settings, learned = tools.settings, []

    def work(editor: Editor, writer: Writer, latest: Numbered, all: Numbered) -> None:
        forks.prune_dead_ends(editor, len(memory.cycles))
        missed = {
            id: episode
            for _, episode in latest
            for id, attempt in Walk.model_validate(episode.notes).attempts.items()
            if not attempt.achieved
        }
        stuck = [
            m
            for m in editor.map.milestones
            if m.returns.n >= settings.stuck_after and m.returns.mean <= 0 and m.id in missed
        ]
        new = [(milestone, missed[milestone.id]) for milestone in stuck if milestone.diagnosis is None]
        for (milestone, _episode), text in zip(new, writer.diagnoses(new), strict=True):
            editor.correct(milestone, f"it earned nothing in {milestone.returns.n} visits", diagnosis=text)
        for milestone in stuck:
            if milestone.diagnosis is not None:
                editor.prune(milestone.id, "it stayed stuck after its diagnosis")

        best = max((episode for _, episode in reversed(all)), key=lambda episode: episode.score)
        pairs = [(episode, best) for _, episode in latest if episode.score < best.score]
        lessons = writer.lessons(pairs[: min(settings.new_lessons, settings.lessons)])
        learned.extend(new_ones := [text for text in dict.fromkeys(lessons) if text not in editor.map.lessons])
        kept = (*editor.map.lessons, *new_ones)[::-1][: settings.lessons][::-1]
        editor.map = editor.map.model_copy(update={"lessons": kept})

    memory, edited = _edit_maps(tools, memory, work)
    evidence = Diagnosed(**dict(edited), lessons=tuple(learned), episodes=len(memory.scores), wanted=settings.episodes)
    return memory, evidence


def _edit_maps(
    tools: Tools[Settings], memory: Memory, work: Callable[[Editor, Writer, Numbered, Numbered], None]
) -> tuple[Memory, Edited]:
    """Do the work on each map that was just played, given its latest episodes and all of them."""
    assert memory.atlas is not None
    maps, numbered, writer, edits = list(memory.atlas.maps), memory.numbered, Writer(tools), list[Edit]()
    everything = _by_map(tools, memory, latest=False)
    for index, latest in _by_map(tools, memory, latest=True).items():
        editor = Editor(
            maps[index], numbered=numbered, cycle=len(memory.cycles), flat=tools.settings.structure == "flat"
        )
        work(editor, writer, latest, everything[index])
        maps[index], numbered, edits = editor.map, editor.numbered, edits + editor.edits
    update = {
        "atlas": memory.atlas.model_copy(update={"maps": tuple(maps)}),
        "numbered": numbered,
        "asked": memory.asked + writer.asked,
        "unusable": dict(Counter(memory.unusable) + writer.unusable),
    }
    return memory.model_copy(update=update), Edited(edits=tuple(edits), unusable=writer.unusable)


def _by_map(tools: Tools[Settings], memory: Memory, *, latest: bool) -> dict[int, list[tuple[int, Episode]]]:
    """Group the numbered episodes by map: those of the last cycle, or of all."""
    cycles = memory.cycles[-1:] if latest else memory.cycles
    pairs = [pair for cycle in cycles for pair in zip(cycle.maps, tools.episodes(*cycle.rollouts), strict=True)]
    grouped: dict[int, list[tuple[int, Episode]]] = {}
    for number, (map, episode) in enumerate(pairs, len(memory.scores) - len(pairs) + 1):
        grouped.setdefault(map, []).append((number, episode))
    return grouped


def _atlas(tools: Tools[Settings], memory: Memory) -> Atlas:
    """Return the atlas under the present settings, which a fork of the run may have changed."""
    settings = tools.settings
    new, known = (math.ceil(share * tools.max_steps) for share in (settings.patience_new, settings.patience))
    return Atlas(
        maps=memory.atlas.maps if memory.atlas else (),
        policy=Policy(name=settings.policy, **settings.model_dump(include={"first_sd", "least_sd", "c", "epsilon"})),
        similarity=settings.similarity,
        patience=(new, known),
        at_hand=settings.at_hand,
        self_report=settings.achieved == "reported",
        wander=settings.wander if settings.forks else 0,
    )


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    episodes = max(0, settings.episodes - len(memory.scores))
    cycles = math.ceil(episodes / settings.period) + (0 if state is State.PLAY else 1)
    calls = min(settings.new_lessons, settings.period)
    if settings.edits == "writer":
        calls += settings.period + settings.forks
    lessons = min(settings.lessons, cycles * settings.new_lessons)
    return Workload(episodes, cycles * calls, contexts=cycles, context_entries=lessons, context_tokens=20 * lessons)


APEX = Method(
    name="apex",
    summary="Explores an interactive task with a map of milestones, so that a poor routine cannot hide a better way.",
    settings=Settings,
    memory=Memory,
    context=Atlas,
    edges=EDGES,
    handlers={
        State.PLAY: play,
        State.SUMMARISE: summarise,
        State.REFINE: refine,
        State.PROPAGATE: propagate,
        State.DISCOVER: discover,
        State.DIAGNOSE: diagnose,
    },
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=PROMPTS,
    needs=frozenset([Ability.STEPS]),
    embeds=lambda settings: True,
    view=Memory.view,
    draft=lambda memory: memory.atlas,
    adopt=Memory.adopt,
    fixed=("structure", "credit", "discount"),
)
