"""Cutting the detours out of an episode, by trying it again without them. The agent is not asked."""

import itertools
import math
from collections.abc import Sequence
from typing import cast

from evogate.core.jobs import Job
from evogate.core.text import words
from evogate.engine.episode import Episode, Step, call_world, open_world
from evogate.envs.protocol import Ability, Environment, Skimmable, Task

MOST_REPLAYS = 60
"""For one episode, so that its cost grows only as its length does. One of 30 steps needs fewer."""
LONG_STEPS = 30
CUTS = (8, 4, 2, 1)
"""How many neighbouring steps are left out at a try. Long cuts first save replays."""


def shorten(environment: Environment, task: Task, seed: int, episode: Episode, most_steps: float) -> Job[Episode]:
    """Return the episode up to its last gain, with every step gone that the same score can do without.

    A step stays if it showed a word that was new and that a later action uses, as reading a note does. What is left was
    really played, so the environment need not be deterministic. The replays take ``most_steps`` at most.
    """
    steps: Sequence[Step] = episode.steps_to_score()
    whole, replays, replayed = steps, MOST_REPLAYS, 0
    skims = Ability.SKIM in environment.abilities

    def replay(planned: Sequence[Step], skim: bool = skims) -> Job[list[Step]]:
        nonlocal replays, replayed
        if replayed + len(planned) > most_steps:
            return []
        played = yield from _replay(environment, task, seed, planned, episode.score, skim)
        replays, replayed = replays - 1, replayed + len(played)
        return played if played and played[-1].score >= episode.score else []

    if len(steps) > LONG_STEPS and len(direct := _without_circles(steps, episode.goal)) < len(steps):
        steps = (yield from replay(direct)) or steps
    informing, scale = _informing(steps, episode.goal), math.ceil(len(steps) / LONG_STEPS)
    for cut in dict.fromkeys([*(cut * scale for cut in CUTS), *(cut for cut in CUTS if cut < scale)]):
        start = 0
        while replays and start + cut < len(steps):
            shorter = None
            if not any(informing[start : start + cut]):
                shorter = yield from replay((*steps[:start], *steps[start + cut :]))
            if shorter:
                steps, informing = shorter, _informing(shorter, episode.goal)
            else:
                start += cut
    if skims and steps is not whole:  # only now is each action checked against the valid ones
        steps = (yield from replay(steps, skim=False)) or whole
    update = {"steps": tuple(steps), "last_observation": "", "last_choices": (), "replayed": replayed}
    return episode.model_copy(update=update)


def _without_circles(steps: Sequence[Step], goal: str) -> list[Step]:
    """From each situation it goes on as the episode did when it was last there, unless it learned something between."""
    scores = [None, *(step.score for step in steps)]
    learned = itertools.accumulate(_informing(steps, goal), initial=0)
    situations = list(
        zip((step.observation for step in steps), (step.choices for step in steps), scores, learned, strict=False)
    )
    last = {situation: place for place, situation in enumerate(situations)}
    kept, place = [], 0
    while place < len(steps):
        kept.append(steps[place := last[situations[place]]])
        place += 1
    return kept


def _informing(steps: Sequence[Step], goal: str) -> list[bool]:
    """For each step but the last, whether it showed a new word that a later action uses."""
    last_use = {word: index for index, step in enumerate(steps) for word in words(step.action)}
    known, found = words(goal), []
    for index, (step, after) in enumerate(itertools.pairwise(steps)):
        known |= words(f"{step.observation} {step.action} {' '.join(step.choices)}")
        found.append(any(last_use.get(word, -1) > index for word in words(after.observation) - known))
    return found


def _replay(
    environment: Environment, task: Task, seed: int, planned: Sequence[Step], score: float, skim: bool
) -> Job[list[Step]]:
    """Take the planned steps until the score is reached. An action that is no longer valid is passed over."""
    steps: list[Step] = []
    with open_world(environment, task, seed) as world:
        seen = yield from call_world(world.reset)
        take = cast(Skimmable, world).skim if skim else world.step
        for step in planned:
            if seen.done or seen.score >= score:
                break
            if step.call or seen.choices is None or step.action in seen.choices:
                after = yield from call_world(take, step.taken)
                steps.append(
                    Step(
                        observation=seen.text,
                        action=step.action,
                        call=step.call,
                        choices=step.choices if skim else seen.choices or (),
                        score=after.score,
                    )
                )
                seen = after
    return steps
