"""Fork discovery: options that were seen and never tried, each with a way to get there."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from evogate.core.values import digest_of
from evogate.engine.episode import Episode, Step
from evogate.machines.apex.milestones import Editor, StrategyMap
from evogate.machines.apex.refining import DESCRIPTION_CHARS
from evogate.machines.apex.summaries import rewards
from evogate.machines.apex.terrain import has_moved, name_place
from evogate.machines.apex.tracking import Tracker
from evogate.machines.common.episodes import verb_of

OFFERED = 8
"""Options that the writer picks each fork from."""
IDLE = 1 / 3
"""The promise of an action that was taken once and changed nothing. It is not tried again elsewhere."""
CYCLES_TO_TRY = 2
"""A fork that no episode has attempted after this many updates is out of reach."""


class Situation(NamedTuple):
    """An episode's state before a step, with the way to get there."""

    id: str
    """An action is another option in another place, or with other things done."""
    used_up: frozenset[str]
    """Actions that took only themselves off the list and have not come back, as taking a thing does."""
    score: float
    distance: int
    """Steps from the start, without the idle ones."""
    prerequisites: tuple[str, ...]
    route: tuple[str, ...]
    """From the prerequisite to here."""


class Option(NamedTuple):
    """An action that was valid in a situation."""

    action: str
    at: Situation
    number: int
    """Of the episode that saw it."""


class _Move(NamedTuple):
    action: str
    achieved: str
    """The milestone, if any."""
    opened: frozenset[str]
    """The options that it added, if it stayed in its place and scored nothing."""


def _without_undoing(way: Sequence[_Move]) -> list[_Move]:
    """Drop pairs of moves that enable each other, such as open and close, unless one between needs the first."""
    kept: list[_Move] = []
    for move in way:
        first = max((index for index, other in enumerate(kept) if move.action in other.opened), default=None)
        if (
            first is None
            or kept[first].action not in move.opened
            or any(between.action in kept[first].opened for between in kept[first + 1 :])
        ):
            kept.append(move)
        else:
            del kept[first]
    return kept


def situations(map: StrategyMap, episode: Episode, by_text: bool) -> Iterator[tuple[Situation, Step]]:
    """Yield the situation before each step, and the one at the end.

    A route leaves out the steps that came full circle, were undone, or changed no option even though they scored.
    Situations are told apart by their valid actions, or ``by_text`` in a game where those never change.
    """
    tracker, place, used_up = Tracker(map), "", frozenset[str]()
    states: list[object] = []
    way: list[_Move] = []
    repeatable: set[str] = set()
    before, earlier_score = Step(observation="", action="", score=episode.start_score), 0.0
    end = Step(observation=episode.last_observation, action="", choices=episode.last_choices)
    for step, reward in zip((*episode.steps, end), (*rewards(episode), 0), strict=True):
        gone, now = set(before.choices) - set(step.choices), set(step.choices)
        if has_moved(before.choices, before.action, now):
            place = name_place(step.observation)
        elif way and before.score == earlier_score:
            way[-1] = way[-1]._replace(opened=frozenset(now - set(before.choices)))
        repeatable |= {before.action} if step.choices == before.choices else set()
        used_up = (used_up | (gone - repeatable if gone == {before.action} else set())) - now
        state = (step.observation, before.score) if by_text else (now | repeatable & gone, used_up)
        if state in states:
            del states[states.index(state) :], way[len(states) :]
        states.append(state)
        id = digest_of(step.observation if by_text else place, sorted(used_up))[:8]
        short = _without_undoing(way)
        yield Situation(id, used_up, before.score, len(short), *_from_a_milestone(map, short, used_up)), step
        achieved = tracker.step(step.action, reward)
        tracker.achieved += [milestone.id for milestone in achieved]
        way.append(_Move(step.action, achieved[0].id if achieved else "", frozenset()))
        before, earlier_score = step, before.score


def _from_a_milestone(
    map: StrategyMap, way: Sequence[_Move], used_up: frozenset[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the way's last milestone that can stand for all before it, and the route from there."""
    actions = tuple(move.action for move in way)
    for position, move in reversed(list(enumerate(way, 1))):
        if move.achieved and used_up.intersection(actions[:position]) <= map.actions_up_to(move.achieved):
            return (move.achieved,), actions[position:]
    return (), actions


def options_vary(episodes: Sequence[Episode]) -> bool:
    """Say whether the valid actions ever differ, so that they can tell places apart."""
    return len({step.choices for episode in episodes for step in episode.steps}) > 1


def untried(map: StrategyMap, episodes: Sequence[tuple[int, Episode]], max_steps: int, count: int) -> list[Option]:
    """Return the most promising untried options, each by the shortest way known.

    An action that was never taken promises what its verb has led to. One that was taken elsewhere promises half
    of what it led to there. Verbs take turns, and among equals the options furthest on go first.
    """
    played = [episode for _, episode in episodes]
    by_text = not options_vary(played)
    taken, options = set(map.forked), dict[tuple[str, str], Option]()
    for number, episode in episodes:
        for at, step in situations(map, episode, by_text):
            taken.add((at.id, step.action))
            for action in step.choices if at.distance < max_steps else ():
                if (at.id, action) not in options or at.distance < options[at.id, action].at.distance:
                    options[at.id, action] = Option(action, at, number)
    by_action, by_verb = estimate_promise(played, str, by_text), estimate_promise(played, verb_of, by_text)
    left: dict[str, list[Option]] = defaultdict(list)
    for key, option in options.items():
        if key not in taken and (by_text or by_action.get(option.action, 1) > IDLE):
            left[option.action].append(option)
    queued: Counter[str] = Counter()

    def standing(option: Option) -> tuple[int, float, int]:
        # A known action needs a reason to go otherwise.
        changed = len(option.at.used_up) if option.action in by_action else 0
        return changed, option.at.score, -option.at.distance

    def worth(action: str) -> tuple[float, tuple[int, float, int]]:
        promise = by_action[action] / 2 if action in by_action else by_verb.get(verb_of(action), 0.5)
        return promise / (1 + queued[verb_of(action)] + 3 * queued[action]), standing(left[action][0])

    for places in left.values():
        places.sort(key=standing, reverse=True)
    ranked: list[Option] = []
    while len(ranked) < count and (action := max((name for name in left if left[name]), key=worth, default="")):
        ranked.append(left[action].pop(0))
        queued.update([verb_of(action), action])
    return ranked


def estimate_promise(episodes: Sequence[Episode], name: Callable[[str], str], by_text: bool) -> dict[str, float]:
    """Estimate how often each name of an action scored or changed the valid actions, by Laplace's rule.

    A change counts in full when it shows an option that is new to the episode, and else by half.
    """
    uses, hits = Counter[str](), defaultdict[str, float](float)
    for episode in episodes:
        shown = [{step.observation} if by_text else set(step.choices) for step in episode.steps]
        seen: set[str] = set()
        for step, (before, after), reward in zip(
            episode.steps, itertools.pairwise(shown), rewards(episode), strict=False
        ):
            seen |= before
            uses[name(step.action)] += 1
            hits[name(step.action)] += 1 if reward > 0 or after - seen else 0.5 if after != before else 0
    return {key: (hits[key] + 1) / (count + 2) for key, count in uses.items()}


def add_fork(editor: Editor, option: Option, cause: str) -> None:
    """Add a milestone that leads to the option and takes it. One that only lacks room may be offered again."""
    description, actions = option.action[:DESCRIPTION_CHARS], (*option.at.route, option.action)
    lacks_only_room = editor.map.is_full and all(actions)
    editor.add(cause, description=description, actions=actions, prerequisites=option.at.prerequisites)
    if not lacks_only_room:
        editor.map = editor.map.model_copy(update={"forked": (*editor.map.forked, (option.at.id, option.action))})


def prune_dead_ends(editor: Editor, cycle: int) -> None:
    """Prune milestones that lead nowhere. Leaves go first, so that a whole branch can go."""
    for milestone in reversed(editor.map.ordered()):
        if milestone.reward or milestone.returns.mean > 0 or editor.map.dependents(milestone.id):
            continue
        if milestone.reached:
            editor.prune(milestone.id, "it was achieved, and led to no reward and no fork")
        elif milestone.returns.n == 0 and cycle - milestone.cycle >= CYCLES_TO_TRY:
            editor.prune(milestone.id, f"no episode came within reach of it in {CYCLES_TO_TRY} updates")
