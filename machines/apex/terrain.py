"""What was done in each place of a game, and what came of it: which actions to avoid, and which to try next."""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.machines.common.episodes import verb_of

PLACE_CHARS = 30
KEENNESS = 3
"""The power to which a verb's promise is raised in the draw."""


def has_moved(before: Collection[str], action: str, now: Collection[str]) -> bool:
    """Say whether an action led to another place, as it did if most options are new."""
    return 2 * len(set(now) & set(before)) <= len(set(now)) and set(before) - set(now) != {action}


def name_place(observation: str) -> str:
    """Return the name of the place at which that was seen on arrival."""
    return observation.partition("\n")[0][:PLACE_CHARS]


class Tally(NamedTuple):
    uses: int = 0
    harms: int = 0


class Terrain(Frozen):
    """The actions of all episodes on one map, by place."""

    tried: dict[str, dict[str, Tally]] = {}
    promise: dict[str, float] = {}
    """For each verb, how often it scored or opened options."""

    @classmethod
    def of(cls, episodes: Sequence[Episode], promise: Mapping[str, float]) -> "Terrain":
        """Count each action where it was taken. One that cost points did harm."""
        tried: dict[str, dict[str, Tally]] = {}
        for episode in episodes:
            place, before, action, score = "", tuple[str, ...](), "", episode.start_score
            for step in (step for step in episode.steps if step.choices):
                place = name_place(step.observation) if has_moved(before, action, step.choices) else place
                uses, harms = tried.setdefault(place, {}).get(step.action, Tally())
                tried[place][step.action] = Tally(uses + 1, harms + 1 if step.score < score else harms)
                before, action, score = step.choices, step.action, step.score
        return cls(tried=tried, promise={verb: round(value, 3) for verb, value in promise.items()})

    def hazards(self) -> list[tuple[str, str]]:
        """Return each place and action that did harm at least half of the time."""
        return [(place, action) for place in self.tried for action in sorted(self.hazards_at(place))]

    def hazards_at(self, place: str) -> set[str]:
        """Return the actions to avoid in one place."""
        return {action for action, (uses, harms) in self.tried.get(place, {}).items() if 2 * harms >= uses}


class Wanderer:
    """Follows an episode from place to place."""

    def __init__(self, terrain: Terrain, draw: random.Random) -> None:
        self._terrain, self._draw = terrain, draw
        self._place, self._valid, self._action = "", tuple[str, ...](), ""
        self._taken = Counter[tuple[str, str]]()

    def see(self, text: str, valid: tuple[str, ...]) -> None:
        """Note the observation before a step."""
        if has_moved(self._valid, self._action, valid):
            self._place = name_place(text)
        self._valid = valid

    def take(self, action: str) -> None:
        """Note the step's action."""
        self._action = action
        self._taken[self._place, action] += 1

    @property
    def hazards(self) -> frozenset[str]:
        return frozenset(self._terrain.hazards_at(self._place))

    def draw(self) -> str | None:
        """Draw a valid action that is no hazard. Rare ones go first, and verbs that tend to open options."""
        known, hazards = self._terrain.tried.get(self._place, {}), self.hazards
        actions = [action for action in self._valid if action not in hazards]
        sizes = Counter(map(verb_of, actions))
        weights = [
            self._terrain.promise.get(verb_of(action), 1) ** KEENNESS
            / sizes[verb_of(action)]
            / (1 + known.get(action, Tally()).uses) ** 0.5
            / (1 + self._taken[self._place, action]) ** 2
            for action in actions
        ]
        return self._draw.choices(actions, weights)[0] if any(weights) else None
