"""Which milestones an episode has achieved, told from its actions and rewards alone."""

from collections import Counter
from collections.abc import Sequence

from evogate.envs.scorers import folded
from evogate.machines.apex.milestones import Milestone, StrategyMap


def same(action: str, other: str) -> bool:
    """Say whether two actions differ only in case, spacing or a full stop."""
    return folded(action).rstrip(".") == folded(other).rstrip(".")


class Tracker:
    """A milestone with a reward is achieved when its last key action scores, however the agent got there.

    Any other is achieved when its key actions have been taken in order, since it became eligible.
    """

    def __init__(self, map: StrategyMap) -> None:
        self._milestones = map.milestones
        self.achieved: list[str] = []
        self._done: set[str] = set()
        self._taken: Counter[str] = Counter()

    def eligible(self) -> list[Milestone]:
        """Return the milestones that are still to achieve, and whose prerequisites are achieved."""
        done = set(self.achieved)
        return [m for m in self._milestones if m.id not in done and done.issuperset(m.prerequisites)]

    def step(self, action: str, reward: float, pursued: str | None = None) -> list[Milestone]:
        """Take a step, and return the milestones that it would achieve. The one that earned its reward is first."""
        eligible, reached = self.eligible(), []
        self._done.add(action)
        for milestone in eligible:
            if same(action, self.next_action(milestone)):
                if self._taken[milestone.id] < len(milestone.actions) - 1:
                    self._taken[milestone.id] += 1
                elif not milestone.reward:
                    reached.append(milestone)
        open = [m for m in self._milestones if m.reward and m.id not in self.achieved]
        scoring = [m for m in open if reward > 0 and same(action, m.actions[-1])]
        return sorted(scoring, key=lambda m: (m.id != pursued, m not in eligible))[:1] + reached

    def see(self, valid: Sequence[str] | None) -> None:
        """Pass over key actions that this episode has taken already, and that cannot be taken again."""
        for milestone in self.eligible() if valid else ():
            for action in milestone.actions[self._taken[milestone.id] : -1]:
                if action not in self._done or action in (valid or ()):
                    break
                self._taken[milestone.id] += 1

    def next_action(self, milestone: Milestone) -> str:
        """Return the milestone's first key action that is still to take."""
        return milestone.actions[self._taken[milestone.id]]

    def hint(self, milestone: Milestone, valid: Sequence[str] | None) -> str | None:
        """Return the next key action. If the agent has strayed, the nearest that it can take, earlier ones first."""
        taken = self._taken[milestone.id]
        order = [*milestone.actions[taken::-1], *milestone.actions[taken + 1 :]]
        return next((action for action in order if valid is None or action in valid), None)
