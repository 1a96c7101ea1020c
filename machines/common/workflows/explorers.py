"""Two ways to play without a model or a plan. Each is a `Pilot`."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from pydantic import JsonValue

from evogate.engine.context import Options
from evogate.envs.protocol import Observation
from evogate.machines.common.workflows.places import Places, Want
from evogate.machines.common.workflows.tracker import choose_way
from evogate.machines.common.workflows.whereabouts import Whereabouts
from evogate.machines.common.workflows.words import Words, kind_of, runs, split, verb_of

SURE, LIKELY, UNLIKELY = 0.95, 0.7, 0.15
AGAIN = 0.3
"""What is left of a deed's chance when one of its arguments was used with its verb before."""


class Surveyor:
    """Acts at random, to see what the verbs do. It tires of a verb that changes nothing."""

    def __init__(self, first: Observation, draw: random.Random, notes: JsonValue) -> None:
        self._choices, self._draw, self.notes = first.choices or (), draw, notes
        self._idle = Counter[str]()
        self._taken = Counter[tuple[tuple[str, ...], str]]()

    def options(self) -> Options | None:
        sizes = Counter(map(verb_of, self._choices))
        weights = [
            1 / sizes[verb_of(action)] / (1 + self._idle[verb_of(action)]) / (1 + self._taken[self._choices, action])
            for action in self._choices
        ]
        return Options.of(self._draw.choices(self._choices, weights)[0]) if self._choices else None

    def observe(self, action: str, after: Observation) -> None:
        self._taken[self._choices, action] += 1
        self._idle[verb_of(action)] = self._idle[verb_of(action)] + 1 if after.choices == self._choices else 0
        self._choices = after.choices or ()


class Roamer:
    """Searches for what the goal names, and does deeds by lot: mostly those that share words with the goal.

    It first takes the ``replayed`` actions, which return to a promising state. ``curiosity`` is the chance of a deed
    that shares none.
    """

    def __init__(
        self,
        first: Observation,
        places: Places,
        whereabouts: Whereabouts,
        names: Collection[str],
        replayed: Sequence[str],
        curiosity: float,
        draw: random.Random,
        notes: JsonValue,
    ) -> None:
        self._places, self._verbs, self._whereabouts = places, places.verbs, whereabouts
        self._curiosity, self._draw, self.notes = curiosity, draw, notes
        self._goal, self._seen, self._replayed = self._verbs.read_goal(first.goal or first.text), first, list(replayed)
        self._shown = set(split(first.text))
        self._wanted = list(dict.fromkeys(runs(self._goal, names.__contains__)))
        self._lots: dict[Words, float] = {}
        self._used: dict[str, set[Words]] = defaultdict(set)
        self._taken, self._last_arguments = Counter[str](), tuple[Words, ...]()
        places.begin(first)

    def options(self) -> Options | None:
        choices = self._seen.choices or ()
        if self._replayed and self._replayed[0] in choices:
            return Options.of(self._replayed.pop(0))
        self._replayed.clear()
        deeds = [action for action in choices if not self._verbs.searches(action)]
        if drawn := [deed for deed in deeds if self._lot(deed) < self._chance(deed)]:
            return Options.of(min(drawn, key=self._place_in_goal))
        thing = next(iter(self._wanted), ())
        if way := choose_way(self._places.search(Want(lambda _: False, [thing], thing)), thing, self._whereabouts):
            return Options.of(self._draw.choice(list(way.actions.values())))
        return Options.of(self._draw.choices(choices, list(map(self._weight, choices)))[0]) if choices else None

    def observe(self, action: str, after: Observation) -> None:
        self._places.observe(action, after)
        self._taken[action] += 1
        if not self._verbs.searches(action):
            self._last_arguments = self._verbs.arguments(action)
            self._used[verb_of(action)].update(self._last_arguments)
            if after.choices != self._seen.choices or after.score > self._seen.score:
                self._wanted = [name for name in self._wanted if set(name).isdisjoint(split(action))]
                self._lots.clear()
                self._places.search_anew()
        self._seen = after

    def _lot(self, deed: str) -> float:
        """Deeds that differ only in words outside the goal share a lot, or one of the many would always be drawn."""
        shared = tuple(word for word in split(deed)[1:] if word in self._goal)
        alike = (verb_of(deed), *(shared if self._in_goal(deed) else kind_of(split(deed))))
        return self._lots.setdefault(alike, self._draw.random())

    def _in_goal(self, deed: str) -> list[int]:
        """Return which of a deed's arguments share a word with the goal."""
        named = [kind_of(argument) or argument for argument in self._verbs.arguments(deed)]
        return [at for at, words in enumerate(named) if not set(words).isdisjoint(self._goal)]

    def _chance(self, deed: str) -> float:
        if self._taken[deed]:
            return 0
        arguments, shared = self._verbs.arguments(deed), self._in_goal(deed)
        if not shared:
            return LIKELY if split(deed)[0] in self._goal and not arguments else self._curiosity
        whole = len(shared) >= sum(bool(kind_of(argument)) for argument in arguments)
        chance = SURE if whole else LIKELY if shared[0] == 0 else UNLIKELY
        if len(arguments) > 1 and arguments == self._last_arguments and not whole:  # it would undo the last deed
            return UNLIKELY * AGAIN
        return chance if self._used[verb_of(deed)].isdisjoint(arguments) else chance * AGAIN

    def _place_in_goal(self, deed: str) -> float:
        """Deeds are done in about the order in which the goal speaks of them."""
        places = [self._goal.index(word) for word in self._verbs.names([deed]) if word in self._goal]
        return max(places, default=0) + self._draw.random() * 2

    def _weight(self, action: str) -> float:
        words = set(split(action))
        related = len(words.intersection(self._goal)) + len(words & (self._shown | set(split(self._seen.text))))
        return float(2 ** min(related, 20)) / (1 + self._taken[action]) ** 2
