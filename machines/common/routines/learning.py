"""Playing evolve tasks with no model until routines win them."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from evogate.core.messages import Action, ToolCall
from evogate.engine.episode import Episode
from evogate.engine.runtime.unaided import StartPilot
from evogate.engine.tools import Rollout, Tools
from evogate.machines.common.learned import Way
from evogate.machines.common.routines.induction import Win, induce
from evogate.machines.common.routines.routine import DONE, Program, Routines, Running, take
from evogate.machines.common.routines.searching import Record, Searcher, list_unexplained, look_up

SEARCHED_TASKS, TRIES, PATIENCE = 24, 8, 4
"""In one round, so many tasks get so many tries each. So many rounds in a row without a win end the search."""
MOST_WINS = 300
SEARCHING, LEARNING = 0.6, 0.8
"""The shares of the budget at which the search ends, and all else but trying the routines out."""
RELIABLE = 0.75
"""A routine that scores less leaves its requests to the model."""


class Learner:
    """Finds wins, by the tasks' reference calls or by search, and induces routines from them."""

    def __init__(self, tools: Tools[Any], budget: int) -> None:
        self._tools, self._budget, self._draw = tools, budget, tools.random("exploration")
        self._requests = {id: task.input for id, task in list(tools.evolve_tasks.items())[:MOST_WINS]}
        self._wins: dict[str, Win] = {}
        self._record = Record()
        self.steps = 0
        self.rollouts: list[Rollout] = []
        self.played: list[tuple[Way, Episode]] = []

    def learn(self) -> Routines | None:
        """Return the routines that then win most of the evolve tasks on which they act."""
        given = {id: calls for id in self._requests if (calls := self._tools.reference_calls(id))}
        self._keep(self._replay(Way.REFERENCE, {id: [*calls, DONE] for id, calls in given.items()}))
        routines, idle = self._induce(), 0
        while idle < PATIENCE and (unsolved := [id for id in self._requests if id not in self._wins]):
            before = len(self._wins)
            if routines:
                self._keep(self._play(Way.FOLLOW, dict.fromkeys(unsolved, routines.pilot)))
            self._keep(self._search([id for id in unsolved if id not in self._wins]))
            idle = 0 if len(self._wins) > before else idle + 1
            routines = routines if idle else self._induce()
        return routines and self._try_out(routines)

    def _induce(self) -> Routines | None:
        return induce(list(self._wins.values()), [text for id, text in self._requests.items() if id not in self._wins])

    def _play(self, way: Way, pilots: Mapping[str, StartPilot], share: float = LEARNING) -> list[Episode]:
        """Play as many of the tasks as that share of the budget is sure to pay for."""
        played: list[Episode] = []
        while room := max(0, int(share * self._budget) - self.steps) // self._tools.max_steps:
            if not (ids := list(pilots)[len(played) : len(played) + room]):
                break
            self.rollouts.append(self._tools.explore({id: pilots[id] for id in ids}))
            played += (episodes := self._tools.episodes(self.rollouts[-1]))
            self.steps += sum(len(episode.steps) for episode in episodes)
        self.played += [(way, episode) for episode in played]
        return played

    def _run(self, way: Way, programs: Mapping[str, Callable[[], Program]], share: float = LEARNING) -> list[Episode]:
        def start(program: Callable[[], Program]) -> StartPilot:
            return lambda first: Running(program(), {"way": way.value})

        return self._play(way, {id: start(program) for id, program in programs.items()}, share)

    def _replay(self, way: Way, actions: Mapping[str, Sequence[Action]]) -> list[Episode]:
        return self._run(way, {id: partial(take, own) for id, own in actions.items()})

    def _search(self, unsolved: Sequence[str]) -> list[Episode]:
        """Reference calls that did not win may only lack an answer, so tries begin with them."""
        ids, wins = self._draw.sample(unsolved, min(SEARCHED_TASKS, len(unsolved))), list[Episode]()

        def search(id: str, seed: int) -> Program:
            return Searcher(self._tools.offered, self._requests[id], self._record, random.Random(seed)).search(
                self._tools.reference_calls(id)
            )

        for _ in range(TRIES):
            played = self._run(Way.ROAM, {id: partial(search, id, self._draw.getrandbits(64)) for id in ids}, SEARCHING)
            for step in (step for episode in played for step in episode.steps):
                if step.call:
                    self._record.add(step.call, step.failed)
            wins += [episode for episode in played if episode.score == 1]
            ids = [episode.task for episode in played if episode.score < 1]
        return wins

    def _keep(self, played: Sequence[Episode]) -> None:
        """Cut each win to the calls that it needs, and look for where their arguments come from."""
        won = {episode.task: episode for episode in played if episode.score == 1 and not episode.steps[-1].call}
        needed = self._cut({id: [step.taken for step in episode.steps] for id, episode in won.items()})
        calls = {id: tuple(own for own in actions if isinstance(own, ToolCall)) for id, actions in needed.items()}
        seen = {id: _list_results(episode) for id, episode in won.items()}
        acting = {call.name for own in (*calls.values(), *(win.needed for win in self._wins.values())) for call in own}
        lookups = [tool for tool in self._tools.offered if tool.name not in acting]
        programs = {
            id: partial(look_up, lookups, self._requests[id], own)
            for id, own in calls.items()
            if list_unexplained(own, self._requests[id], [text for call, text in seen[id] if call not in own])
        }
        for episode in self._run(Way.LOOK_UP, programs):
            seen[episode.task] = (*_list_results(episode), *seen[episode.task])
        for id, actions in needed.items():
            self._wins[id] = Win(id, self._requests[id], calls[id], str(actions[-1]), seen[id])
            for call in calls[id]:
                self._record.add_win(call)

    def _cut(self, wins: dict[str, list[Action]]) -> dict[str, list[Action]]:
        """Try each win with no answer, and then without each of its calls, the last first."""

        def attempt(shorter: Mapping[str, list[Action]]) -> None:
            wins.update({own.task: shorter[own.task] for own in self._replay(Way.CUT, shorter) if own.score == 1})

        attempt({id: [*actions[:-1], DONE] for id, actions in wins.items() if actions[-1] != DONE})
        for place in reversed(range(max(map(len, wins.values()), default=1) - 1)):
            attempt({id: [*own[:place], *own[place + 1 :]] for id, own in wins.items() if place < len(own) - 1})
        return wins

    def _try_out(self, routines: Routines) -> Routines | None:
        scores = defaultdict(list)
        deeds = {call.tool for routine in routines.workflows for call in routine.calls}
        for episode in self._play(Way.FOLLOW, dict.fromkeys(self._requests, routines.pilot), share=1):
            if any(not step.call or step.call.name in deeds for step in episode.steps):  # else it has only looked
                for id in episode.entries:
                    scores[id].append(episode.score)
        kept = tuple(
            own.model_copy(update={"tries": len(scores[own.id]), "credit": sum(scores[own.id])})
            for own in routines.workflows
            if sum(scores[own.id]) >= RELIABLE * max(1, len(scores[own.id]))
        )
        return routines.model_copy(update={"workflows": kept}) if kept else None


def _list_results(episode: Episode) -> tuple[tuple[ToolCall, str], ...]:
    steps = zip(episode.steps, episode.observations()[1:], strict=True)
    return tuple((step.call, after.text) for step, after in steps if step.call and not step.failed)
