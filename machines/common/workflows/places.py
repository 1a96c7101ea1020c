"""What an episode has seen where, and which way to go to find more."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from evogate.envs.protocol import Observation
from evogate.machines.common.workflows.verbs import Verbs
from evogate.machines.common.workflows.words import Words, holds, name_place, split, verb_of


@dataclass
class Place:
    """A named move is its own place's key. Any other place is known by its description."""

    exits: dict[str, str] = field(default_factory=dict)
    """Where each move leads. One that was never tried leads to a place of its own."""
    mentioned: set[str] = field(default_factory=set)
    offered: set[str] = field(default_factory=set)
    covered: list[str] = field(default_factory=list)
    """The actions that may uncover more here, and have not been tried."""
    visited: bool = False


class Want(NamedTuple):
    """What a search is for."""

    fits: Callable[[str], bool]
    """Whether an action would do."""
    names: Sequence[Words]
    """What may name the place."""
    thing: Words
    """What must be found there."""
    is_new: bool = True
    """False for another thing of a kind that was used already, whose mention then says nothing."""


class Promise(IntEnum):
    """Why a place is worth going to, the best reason first."""

    OFFERED = auto()
    NAMED = auto()
    MENTIONED = auto()
    UNSEARCHED = auto()
    SEARCHED = auto()


class Places:
    """A map that grows with each step. It may be kept for further episodes of the same task."""

    def __init__(self, verbs: Verbs) -> None:
        self.verbs = verbs
        self._known: dict[str, Place] = defaultdict(Place)

    def begin(self, first: Observation) -> None:
        """Start an episode."""
        self._here = name_place(first.text)
        self._taken, self._passed, self._shut = (set[tuple[str, str]]() for _ in range(3))
        self._refused = ""
        self._looked = set[str]()
        self._see(first, describes=True)

    def search_anew(self) -> None:
        """Forget where the last search has looked, and which ways were shut."""
        self._looked.clear()
        self._shut.clear()

    def observe(self, action: str, after: Observation) -> None:
        """Note what an action led to."""
        self._taken.add((self._here, action))
        self._refused = ""
        if verb_of(action) in self.verbs.named:
            self._here = action
        elif verb_of(action) in self.verbs.moves and not self._walk(action, after):
            self._refused = action
            if not self._keys(action):
                self._shut.add((self._here, action))
        self._see(after, describes=self.verbs.searches(action))

    def search(self, want: Want) -> dict[str, str]:
        """Return the first action toward each of the most promising places, by its kind, the nearest first.

        There is a choice only among named places that were never searched. Nothing is returned once all were looked at.
        """
        here = self._known[self._here]
        if not here.covered:
            self._looked.add(self._here)
        routes = {key: move for key, move in self._routes().items() if key not in self._looked}
        promises = {key: self._promise(key, want) for key in routes}
        best = min(promises.values(), default=None)
        keys = [key for key in routes if promises[key] == best]
        if keys[:1] == [self._here]:
            return {"": here.covered[0]}
        ways: dict[str, str] = {}
        for key in keys if best is Promise.UNSEARCHED and self.verbs.named else keys[:1]:
            ways.setdefault(self._kind(key), self._get_through(routes[key]))
        return ways

    def _kind(self, key: str) -> str:
        return self.verbs.place_kind(key) if verb_of(key) in self.verbs.named else ""

    def _promise(self, key: str, want: Want) -> Promise:
        place = self._known[key]
        if any(map(want.fits, place.offered)):
            return Promise.OFFERED
        if self._kind(key) and any(holds(own, name) for own in self.verbs.arguments(key) for name in want.names):
            return Promise.NAMED
        if want.thing and want.is_new and place.mentioned.issuperset(want.thing):
            return Promise.MENTIONED
        return Promise.SEARCHED if place.visited and not place.covered else Promise.UNSEARCHED

    def _routes(self) -> dict[str, str]:
        """Return the first move toward each place that can be reached, the nearest first."""
        routes, queue = {self._here: ""}, deque([self._here])
        while queue:
            key = queue.popleft()
            for move, target in self._known[key].exits.items():
                closed = (key, move) in self._shut or (key == self._here and move not in self._choices)
                if target not in routes and not closed:
                    routes[target] = routes[key] or move
                    queue.append(target)
        return routes

    def _walk(self, move: str, after: Observation) -> bool:
        """Follow a move that is not named, and say whether it led anywhere. Two rooms may offer the same actions."""
        origin, target = self._here, name_place(after.text, move)
        if after.choices == self._choices and target not in self._known and split(target)[:2] != split(origin)[:2]:
            return False
        self._here = self._known[origin].exits[move] = target
        self._passed.add((origin, move))
        if (back := self.verbs.back.get(move, "")) in (after.choices or ()):
            self._known[target].exits[back] = origin
            self._passed.add((target, back))
        return True

    def _keys(self, move: str) -> list[str]:
        """Return the untried actions here that speak of a move's way, as opening its door would."""
        return [
            action
            for action in self._choices
            if verb_of(action) not in self.verbs.moves
            and holds(split(action), split(move)[-1:])
            and (self._here, action) not in self._taken
        ]

    def _get_through(self, move: str) -> str:
        if verb_of(move) in self.verbs.named or (self._here, move) in self._passed:
            return move
        keys = self._keys(move)
        known = [key for key in keys if verb_of(key) in self.verbs.unblock]
        return next(iter(known or (keys if self._refused == move else ())), move)

    def _see(self, seen: Observation, *, describes: bool) -> None:
        verbs, place = self.verbs, self._known[self._here]
        self._choices = seen.choices or ()
        moves = [action for action in self._choices if verb_of(action) in verbs.moves]
        for move in moves:
            place.exits.setdefault(move, move if verb_of(move) in verbs.named else f"{self._here}: {move}")
        doors = {key for move in moves if verb_of(move) not in verbs.named for key in self._keys(move)}
        place.covered = [
            action
            for action in self._choices
            if verb_of(action) in verbs.uncover and action not in doors and (self._here, action) not in self._taken
        ]
        place.offered.update(set(self._choices).difference(moves))
        place.visited = True
        if describes:
            place.mentioned.update(split(seen.text))
