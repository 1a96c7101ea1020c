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
from evogate.machines.apex.tracking import Tracker

PLACE_CHARS = 30
RANKED = 100
IDLE = 1 / 3
"""The promise of an action that was taken once and changed nothing. It is not tried again elsewhere."""
CYCLES_TO_TRY = 2
"""A fork that no episode has attempted after this many updates is out of reach."""


class Situation(NamedTuple):
    """Where an episode stood before a step."""

    place: str
    used_up: frozenset[str]
    """Actions that took only themselves off the list and have not come back, as taking a thing does."""
    score: float
    distance: int
    """Steps from the start, without the idle ones."""
    prerequisites: tuple[str, ...]
    route: tuple[str, ...]
    """From the prerequisite to here."""


class Option(NamedTuple):
    action: str
    at: Situation
    number: int
    """Of the episode that saw it."""

    @property
    def key(self) -> tuple[str, str]:
        """An action is another option in another place, or with other things done."""
        return digest_of(self.at.place, sorted(self.at.used_up))[:8], self.action


class _Move(NamedTuple):
    action: str
    achieved: str
    """The milestone, if any."""


def situations(map: StrategyMap, episode: Episode) -> Iterator[tuple[Situation, Step]]:
    """One before each step, and one at the end.

    A route leaves out the steps that came full circle or changed no option, even if they scored.
    """
    tracker, place, used_up = Tracker(map), "", frozenset[str]()
    states: list[object] = []
    way: list[_Move] = []
    repeatable: set[str] = set()
    before = Step(observation="", action="")
    end = Step(observation=episode.last_observation, action="", choices=episode.last_choices)
    for step, reward in zip((*episode.steps, end), (*rewards(episode), 0), strict=True):
        gone, now = set(before.choices) - set(step.choices), set(step.choices)
        if 2 * len(now & set(before.choices)) <= len(now) and gone != {before.action}:  # most options are new
            place = step.observation.partition("\n")[0][:PLACE_CHARS]
        repeatable |= {before.action} if step.choices == before.choices else set()
        used_up = (used_up | (gone - repeatable if gone == {before.action} else set())) - now
        state = (now | repeatable & gone, used_up) if now else (step.observation, before.score)
        if state in states:
            del states[states.index(state) :], way[len(states) :]
        states.append(state)
        yield Situation(place, used_up, before.score, len(way), *_from_a_milestone(map, way, used_up)), step
        achieved = tracker.step(step.action, reward)
        tracker.achieved += [milestone.id for milestone in achieved]
        way.append(_Move(step.action, achieved[0].id if achieved else ""))
        before = step


def _from_a_milestone(
    map: StrategyMap, way: Sequence[_Move], used_up: frozenset[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The way's last milestone that can stand for all before it, and the route from there."""
    actions = tuple(move.action for move in way)
    for position, move in reversed(list(enumerate(way, 1))):
        if move.achieved and used_up.intersection(actions[:position]) <= map.actions_up_to(move.achieved):
            return (move.achieved,), actions[position:]
    return (), actions


def untried(map: StrategyMap, episodes: Sequence[tuple[int, Episode]], max_steps: int) -> list[Option]:
    """The most promising first, each by the shortest way known.

    An action that was never taken promises what its verb has led to. One that was taken elsewhere promises half
    of what it led to there. Verbs take turns, and among equals the options furthest on go first.
    """
    taken, options = set(map.forked), dict[tuple[str, str], Option]()
    for number, episode in episodes:
        for at, step in situations(map, episode):
            taken.add(Option(step.action, at, number).key)
            for option in (Option(action, at, number) for action in step.choices if at.distance < max_steps):
                rival = options.setdefault(option.key, option)
                options[option.key] = min(rival, option, key=lambda option: option.at.distance)
    played = [episode for _, episode in episodes]
    by_action, by_verb = _promise(played, str), _promise(played, _verb)
    queued: Counter[str] = Counter()

    def worth(option: Option) -> tuple[float, int, float, int]:
        (action, at, _), verb = option, _verb(option.action)
        promise = by_action[action] / 2 if action in by_action else by_verb.get(verb, 0.5)
        changed = len(at.used_up) * (action in by_action)  # a known action needs a reason to go otherwise
        return promise / (1 + queued[verb] + 3 * queued[action]), changed, at.score, -at.distance

    left = [option for key, option in options.items() if key not in taken and by_action.get(option.action, 1) > IDLE]
    ranked: list[Option] = []
    while left and len(ranked) < RANKED:
        ranked.append(best := max(left, key=worth))
        left.remove(best)
        queued.update([_verb(best.action), best.action])
    return ranked


def _promise(episodes: Sequence[Episode], name: Callable[[str], str]) -> dict[str, float]:
    """For each name of an action, how often it scored or changed the valid actions, by Laplace's rule.

    A change counts in full when it shows an option that is new to the episode, and else by half.
    """
    uses, hits = Counter[str](), defaultdict[str, float](float)
    for episode in episodes:
        seen: set[str] = set()
        for (step, after), reward in zip(itertools.pairwise(episode.steps), rewards(episode), strict=False):
            seen |= set(step.choices)
            uses[name(step.action)] += 1
            opened = reward > 0 or not seen.issuperset(after.choices)
            hits[name(step.action)] += 1 if opened else (after.choices != step.choices) / 2
    return {key: (hits[key] + 1) / (count + 2) for key, count in uses.items()}


def _verb(action: str) -> str:
    return action.partition(" ")[0].casefold()


def add_fork(editor: Editor, option: Option, cause: str) -> None:
    editor.map = editor.map.model_copy(update={"forked": (*editor.map.forked, option.key)})
    description, actions = option.action[:DESCRIPTION_CHARS], (*option.at.route, option.action)
    editor.add(cause, description=description, actions=actions, prerequisites=option.at.prerequisites)


def prune_dead_ends(editor: Editor, cycle: int) -> None:
    """Leaves go first, so that a whole branch can go."""
    for milestone in reversed(editor.map.ordered()):
        if milestone.reward or milestone.returns.mean > 0 or editor.map.dependents(milestone.id):
            continue
        if milestone.reached:
            editor.prune(milestone.id, "it was achieved, and led to no reward and no fork")
        elif milestone.returns.n == 0 and cycle - milestone.cycle >= CYCLES_TO_TRY:
            editor.prune(milestone.id, f"no episode came within reach of it in {CYCLES_TO_TRY} updates")
