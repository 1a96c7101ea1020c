"""An episode that a pilot plays with no model."""

from collections.abc import Callable

from evogate.core.jobs import Job
from evogate.engine.context import Pilot
from evogate.engine.episode import Episode, Step, call_world, open_world
from evogate.envs.protocol import Environment, Observation, Task

StartPilot = Callable[[Observation], Pilot | None]
"""Makes an episode's pilot from its first observation."""


def play_unaided(environment: Environment, task: Task, seed: int, start: StartPilot) -> Job[Episode]:
    """Take the pilot's first option at each step, until the episode is over or the pilot has none."""
    steps: list[Step] = []
    with open_world(environment, task, seed) as world:
        first = seen = yield from call_world(world.reset)
        pilot = start(first)
        while pilot and not seen.done and len(steps) < environment.max_steps and (options := pilot.options()):
            after = yield from call_world(world.step, action := options.first)
            pilot.observe(str(action), after)
            steps.append(
                Step(
                    observation=seen.text,
                    action=str(action),
                    call=None if isinstance(action, str) else action,
                    choices=seen.choices or (),
                    score=after.score,
                    failed=after.failed,
                )
            )
            seen = after
    return Episode(
        task=task.id,
        type=task.type,
        steps=tuple(steps),
        score=seen.score,
        start_score=first.score,
        notes=pilot.notes if pilot else None,
        goal=first.goal,
        last_observation=seen.text,
        last_choices=() if seen.done else seen.choices or (),
    )
