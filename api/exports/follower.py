"""An exported context's workflows, followed step by step in the user's own loop."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evogate.core.calls import call_from, looks_failed
from evogate.core.errors import InputError
from evogate.engine.context import Context, Pilot
from evogate.envs.protocol import Observation

Ask = Callable[[str, list[str]], str]
"""Puts a question to a model as one user message, and returns one of the answers."""


class Follower:
    """Keeps one episode's state, with the code that the test ran. `Export.follow` makes it.

    >>> action = follower.next_action(observation, actions) or my_agent(observation, actions)
    >>> follower.took(action)
    """

    def __init__(self, context: Context, goal: str, ask: Ask | None) -> None:
        self._context, self._goal, self._ask = context, goal, ask
        self._pilot: Pilot | None = None
        self._begun = False
        self._taken: str | None = None

    def next_action(self, observation: str, actions: Sequence[str] = ()) -> str | dict[str, Any] | None:
        """Return which of the valid actions to take, or None if no workflow fits or it has stalled.

        With tools, an observation is the user's message or a result, and an action is a message or a call as a dict.
        """
        if isinstance(actions, str):
            raise InputError("Give the valid actions as a list of texts.")
        if not self._begun:
            self._pilot = self._context.pilot(Observation(observation, tuple(actions), goal=self._goal))
        elif self._taken is None:
            raise InputError("Tell took() which action led to this observation, before you ask for the next.")
        elif self._pilot:
            self._pilot.observe(self._taken, Observation(observation, tuple(actions), failed=looks_failed(observation)))
        self._begun, self._taken = True, None
        if not self._pilot or not (options := self._pilot.options()):
            return None
        action = options.first
        if self._ask and len(options.actions) > 1:
            action = options.chosen_by(self._ask(options.question, list(options.actions)))
        return action if isinstance(action, str) else action.model_dump(exclude={"id"})

    def took(self, action: str | Mapping[str, Any]) -> None:
        """Say which action was taken, whoever chose it."""
        self._taken = action if isinstance(action, str) else str(call_from(action))
