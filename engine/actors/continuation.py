"""The next step of an episode that is played elsewhere, from its conversation so far."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from evogate.core.calls import looks_failed
from evogate.core.jobs import Job
from evogate.core.messages import Action, Reply
from evogate.core.values import derive_seed
from evogate.engine.actors.attempt import Attempt
from evogate.engine.actors.model import ModelActor
from evogate.engine.context import Opener, Options
from evogate.engine.episode import Episode
from evogate.envs.protocol import Observation, Task


class Exchange(NamedTuple):
    """An action that was taken, and the tool's result or the user's message that followed."""

    action: Action
    text: str


class _Transcript:
    """A `World` that shows what has happened, and ends with the action after that."""

    def __init__(self, first: str, earlier: Sequence[Exchange]) -> None:
        self._first, self._earlier = first, iter(earlier)

    def reset(self) -> Observation:
        return Observation(self._first)

    def step(self, action: Action) -> Observation:
        if (exchange := next(self._earlier, None)) is None:
            return Observation(done=True)
        return Observation(exchange.text, failed=not isinstance(action, str) and looks_failed(exchange.text))

    def close(self) -> None:
        pass


class _Continuation(Attempt):
    """Takes the earlier actions again, so that the dialogue and the pilot stand as they would in a test."""

    def __init__(self, actor: ModelActor, seed: int, earlier: Sequence[Exchange]) -> None:
        super().__init__(actor, (derive_seed(seed, number) for number in itertools.count(len(earlier))), ())
        self._earlier, self.most_steps = earlier, len(earlier) + 1

    def _decide(self, seen: Observation, options: Options | None) -> Job[tuple[str, Reply]]:
        if len(self._steps) < len(self._earlier):
            return "", self._as_reply(self._earlier[len(self._steps)].action)
        return (yield from super()._decide(seen, options))


def continue_episode(
    actor: ModelActor, opener: Opener, task: Task, seed: int, earlier: Sequence[Exchange]
) -> Job[Episode]:
    """Return the episode with one more step, whose action is not carried out."""
    return _Continuation(actor, seed, earlier).play(_Transcript(task.input, earlier), opener, task, seed)
