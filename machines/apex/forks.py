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

    step: int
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


def situations(map: StrategyMap, episode: Episode) -> Iterator[Situation]:
    """A route leaves out the steps that changed nothing, and those that came full circle."""
    tracker, place, used_up = Tracker(map), "", frozenset[str]()
    states: list[object] = []
    way: list[tuple[str, str]] = []
    """Each action that is left, with the milestone that it achieved."""
    before = Step(observation="", action="")
    for index, (step, reward) in enumerate(zip(episode.steps, rewards(episode), strict=True)):
        earlier, now = set(before.choices), set(step.choices)
        if 2 * len(now & earlier) <= len(now) and earlier - now != {before.action}:  # most options are new
            place = step.observation.partition("\n")[0][:PLACE_CHARS]
        used_up = (used_up | {before.action} if earlier - now == {before.action} else used_up) - now
        state = (step.choices or step.observation, before.score, used_up)
        if state in states:
            del states[states.index(state) :], way[len(states) :]
        states.append(state)
        last = max((position for position, (_, id) in enumerate(way) if id), default=-1)
        route = tuple(action for action, _ in way[last + 1 :])
        yield Situation(index, place, used_up, before.score, len(way), (way[last][1],) if last >= 0 else (), route)
        achieved = tracker.step(step.action, reward)
        tracker.achieved += [milestone.id for milestone in achieved]
        way.append((step.action, achieved[0].id if achieved else ""))
        before = step


def untried(map: StrategyMap, episodes: Sequence[tuple[int, Episode]]) -> list[Option]:
    """The most promising first, each by the shortest way known.

    An action that was never taken promises what its verb has led to. One that was taken elsewhere promises half
    of what it led to there. Verbs take turns, and among equals the options furthest on go first.
    """
    taken, options = set(map.forked), dict[tuple[str, str], Option]()
    for number, episode in episodes:
        for at in situations(map, episode):
            step = episode.steps[at.step]
            taken.add(Option(step.action, at, number).key)
            for option in (Option(action, at, number) for action in step.choices):
                rival = options.setdefault(option.key, option)
                options[option.key] = min(rival, option, key=lambda option: option.at.distance)
    played = [episode for _, episode in episodes]
    by_action, by_verb = _promise(played, str), _promise(played, _verb)
    queued: Counter[str] = Counter()

    def worth(option: Option) -> tuple[float, int, float, int]:
        action, verb = option.action, _verb(option.action)
        promise = by_action[action] / 2 if action in by_action else by_verb.get(verb, 0.5)
        return (
            promise / (1 + queued[verb] + queued[action]),
            len(option.at.used_up),
            option.at.score,
            -option.at.distance,
        )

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
