"""Noticing that an episode goes round in circles, from nothing but what the agent saw and did."""

from collections import Counter, defaultdict

from evogate.envs.protocol import Observation

REST_STEPS = 5


class Loops:
    """Tracks the actions that lead nowhere. Two kinds are spent, until the score changes.

    One was taken in this very situation, and the episode has come back to it. The other has given a result
    that it gave before, wherever that was. It only rests, longer each time, since it may be needed again.
    """

    def __init__(self, *, heed_score: bool = True) -> None:
        self._heed_score = heed_score
        self._steps = 0
        self._taken: dict[object, set[str]] = defaultdict(set)
        self._results: Counter[tuple[str, str]] = Counter()
        self._resting: dict[str, int] = {}

    def record(self, before: Observation, action: str, after: Observation) -> None:
        """Note what an action led to."""
        self._steps += 1
        self._taken[self._situation(before)].add(action)
        self._resting[action] = self._steps + REST_STEPS * self._results[action, after.text]
        self._results[action, after.text] += 1
        if self._heed_score and after.score != before.score:
            self._results.clear()
            self._resting.clear()

    def spent(self, now: Observation) -> set[str]:
        """Return the actions that are not worth taking now."""
        resting = {action for action, until in self._resting.items() if until > self._steps}
        return self._taken[self._situation(now)] | resting

    def _situation(self, seen: Observation) -> object:
        return seen.text, seen.choices, self._heed_score and seen.score

    def choices(self, now: Observation, advised: str | None = None) -> tuple[str, ...] | None:
        """Return the valid actions that are not spent, or all of them when all are."""
        spent = self.spent(now) - {advised}
        return now.choices and (tuple(choice for choice in now.choices if choice not in spent) or now.choices)
