"""Attempts that never do again what is known to fail. Left to chance, a small model repeats it nearly every time."""

import dataclasses
from collections.abc import Iterator, Sequence

from evogate.core.jobs import Job
from evogate.core.messages import Reply, Request
from evogate.engine.actors.attempt import Attempt
from evogate.engine.actors.model import ModelActor

REDRAWS = 6
"""In one attempt. They are cheap, since the prompt stays the same."""
REDRAW_TEMPERATURE = 1.2


class ExploringAttempt(Attempt):
    """Draws an action again when it is known to fail."""

    def __init__(
        self, actor: ModelActor, seeds: Iterator[int], notes: Sequence[str], dead_ends: set[tuple[str, ...]]
    ) -> None:
        """``dead_ends`` are the actions of earlier attempts that did not pass."""
        super().__init__(actor, seeds, notes)
        self._dead_ends, self._redraws = dead_ends, REDRAWS

    def _draw_action(self, request: Request) -> Job[Reply]:
        reply: Reply = yield request
        while self._redraws and (reply.cut_off or self._is_spent(reply.text)):
            self._redraws -= 1
            temperature = max(request.temperature, REDRAW_TEMPERATURE)
            reply = yield dataclasses.replace(request, temperature=temperature, seed=next(self._seeds))
        return reply

    def _is_spent(self, action: str) -> bool:
        """It would end as an earlier attempt did, or it has failed since the work last changed."""
        for step in reversed(self._steps):
            if step.changed:
                break
            if step.failed and step.action == action:
                return True
        return (*(step.action for step in self._steps), action) in self._dead_ends
