"""Which tasks an exploration tries next, and in which way."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean

from pydantic import JsonValue

from evogate.core.values import digest_of, in_turn
from evogate.engine.context import Pilot
from evogate.engine.runtime.unaided import StartPilot
from evogate.envs.protocol import Observation
from evogate.machines.common.learned import Way
from evogate.machines.common.workflows.experience import Experience, Try
from evogate.machines.common.workflows.explorers import Roamer, Surveyor
from evogate.machines.common.workflows.induction import Draft
from evogate.machines.common.workflows.places import Places
from evogate.machines.common.workflows.tracker import Tracker
from evogate.machines.common.workflows.variations import vary
from evogate.machines.common.workflows.wordings import Values, slot
from evogate.machines.common.workflows.words import Words, runs
from evogate.machines.common.workflows.workflow import Plan

SURVEYS = 16
TRIES = 12
"""The most on one task, besides following."""
RELIABLE, RELIABLE_TRIES = 0.75, 4
"""A wording is solved once its plan has this mean score on that many further tasks."""
CURIOSITIES = (0.0, 0.0, 0.1, 0.5)


class Scheduler:
    """Plans one batch. ``inputs`` are the evolve tasks' texts, which may or may not be their goals."""

    def __init__(
        self, experience: Experience, inputs: Mapping[str, str], replayable: bool, draw: random.Random
    ) -> None:
        self._experience, self._replayable, self._draw = experience, replayable, draw
        read = {task: experience.verbs.read_goal(text) for task, text in inputs.items()}
        self._goals = {task: experience.goal(task) or words for task, words in read.items()}
        self._inputs_are_goals = self._goals == read
        self._tries = {task: [Try.of(episode) for episode in experience.by_task[task]] for task in inputs}
        self._tried = Counter(own.plan for tries in self._tries.values() for own in tries)
        self._variations: dict[Words, list[Plan]] = {}

    def batch(self, size: int) -> dict[str, StartPilot]:
        """Return up to ``size`` tasks with their pilots. Half of them try new plans again, if that many wait."""
        tasks = self._draw.sample(list(self._goals), len(self._goals))
        surveyed = sum(own.way is Way.SURVEY for tries in self._tries.values() for own in tries)
        if surveyed < SURVEYS:
            return {task: self._survey(self._seed()) for task in tasks[: min(size, SURVEYS - surveyed)]}
        waiting: dict[object, list[str]] = defaultdict(list)
        unsolved: dict[object, list[str]] = defaultdict(list)
        for task in sorted(tasks, key=lambda task: len(self._tries[task])):
            found = self._experience.draft_for(self._goals[task])
            if found and task not in found[0].sources and task not in found[0].scores:
                waiting[found[0].key].append(task)
            elif self._is_unsolved(task, found[0] if found else None):
                unsolved[self._wording(task)[0]].append(task)
        turns = in_turn([in_turn(list(waiting.values())), in_turn(list(unsolved.values()))])
        followed = set(itertools.chain(*waiting.values()))
        return {task: self._follow(task) if task in followed else self._explore(task) for task in turns[:size]}

    def _is_unsolved(self, task: str, draft: Draft | None) -> bool:
        if self._experience.score(task) == 1 or sum(own.way is not Way.FOLLOW for own in self._tries[task]) >= TRIES:
            return False
        return not (draft and len(draft.scores) >= RELIABLE_TRIES and fmean(draft.scores.values()) >= RELIABLE)

    def _wording(self, task: str) -> tuple[Words, Values]:
        """Return a goal without the names of things, and those names as the values of slots."""
        goal, names = self._goals[task], self._experience.names
        values = {slot(n): name for n, name in enumerate(dict.fromkeys(runs(goal, names.__contains__)))}
        return tuple("*" if word in names or word.isdigit() else word for word in goal), values

    def _seed(self) -> int:
        return self._draw.getrandbits(64)

    def _survey(self, seed: int) -> StartPilot:
        return lambda first: Surveyor(first, random.Random(seed), _notes(Way.SURVEY))

    def _follow(self, task: str) -> StartPilot:
        """It starts with no map of the task, so that its score says how the plan will do on a new one."""
        roam, experience = self._roam(task), self._experience

        def start(first: Observation) -> Pilot | None:
            if not (found := experience.draft_for(experience.verbs.read_goal(first.goal or first.text))):
                return roam(first)
            (draft, values), places = found, Places(experience.verbs)
            return Tracker(draft.plan, values, places, experience.whereabouts, first, _notes(Way.FOLLOW, draft.key))

        return start

    def _explore(self, task: str) -> StartPilot:
        """Two tries in three vary a known plan, for as long as the goal's wording has an untried one."""
        if not self._tries[task] and not self._inputs_are_goals:  # only its first observation tells the goal
            return self._follow(task)
        wording, values = self._wording(task)
        if wording not in self._variations:
            known, experience = {draft.plan.shape: draft.plan for draft in self._experience.best}, self._experience
            own = vary(list(known.values()), self._goals[task], values, experience.verbs, experience.offered)
            self._variations[wording] = own
        keyed = {digest_of(wording, plan.shape)[:12]: plan for plan in self._variations[wording]}
        usable = [key for key, plan in keyed.items() if all(set(step.slots) <= set(values) for step in plan.steps)]
        if not usable or self._draw.random() < 1 / 3:
            return self._roam(task)
        # A good plan may run out of steps, so one that has failed only moves down the list.
        key = min(usable, key=lambda key: usable.index(key) + 6 * self._tried[key] ** 2)
        self._tried[key] += 1
        whereabouts, notes = self._experience.whereabouts, _notes(Way.VARY, key)
        return lambda first: Tracker(keyed[key], values, self._recall(task), whereabouts, first, notes)

    def _roam(self, task: str) -> StartPilot:
        experience, seed, curiosity = self._experience, self._seed(), 0.0
        if any(own.way is Way.ROAM for own in self._tries[task]):
            curiosity = self._draw.choice(CURIOSITIES)
        best = max((win for win in experience.wins if win.task == task), key=lambda win: win.scores[-1], default=None)
        replayed = best.actions if best and self._draw.random() < 0.75 else ()
        known = experience.whereabouts, experience.names, replayed, curiosity
        return lambda first: Roamer(first, self._recall(task), *known, random.Random(seed), _notes(Way.ROAM))

    def _recall(self, task: str) -> Places:
        return self._experience.recall(task) if self._replayable else Places(self._experience.verbs)


def _notes(way: Way, plan: str = "") -> JsonValue:
    return Try(way=way, plan=plan).model_dump(mode="json")
