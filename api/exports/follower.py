"""An exported context's workflows, followed step by step in the user's own loop."""

from collections.abc import Callable, Sequence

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

    def next_action(self, observation: str, actions: Sequence[str]) -> str | None:
        """Return which of the valid actions to take, or None if no workflow fits or it has stalled."""
        if isinstance(actions, str):
            raise InputError("Give the valid actions as a list of texts.")
        if not self._begun:
            self._pilot = self._context.pilot(Observation(observation, tuple(actions), goal=self._goal))
        elif self._taken is None:
            raise InputError("Tell took() which action led to this observation, before you ask for the next.")
        elif self._pilot:
            self._pilot.observe(self._taken, Observation(observation, tuple(actions)))
        self._begun, self._taken = True, None
        if not self._pilot or not (options := self._pilot.options()):
            return None
        if self._ask is None or len(options.actions) == 1:
            return options.first
        return options.chosen_by(self._ask(options.question, list(options.actions)))

    def took(self, action: str) -> None:
        """Say which action was taken, whoever chose it."""
        self._taken = action
