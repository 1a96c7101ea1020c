"""How often the verifier was right, by the environment's own checker."""

from collections import Counter
from collections.abc import Iterable

from evogate.core.values import Frozen
from evogate.engine.episode import Episode, VerifierResult


class Agreement(Frozen):
    """Counts of verdicts, one for each attempt. Only a full score makes a PASS true."""

    true_pass: int = 0
    false_pass: int = 0
    true_fail: int = 0
    false_fail: int = 0
    unverified: int = 0

    def summary(self) -> str:
        """Say how often the verifier agreed with the score."""
        right, all = self.true_pass + self.true_fail, sum(dict(self).values())
        return (
            f"On test the verifier agreed with the true checker in {right} of {all} attempts ({right / all:.0%}): "
            f"{self.false_pass} of its {self.true_pass + self.false_pass} PASS and {self.false_fail} of its "
            f"{self.true_fail + self.false_fail} FAIL verdicts were false"
        ) + (f", and {self.unverified} attempts stayed UNVERIFIED." if self.unverified else ".")


def agreement(episodes: Iterable[Episode]) -> Agreement | None:
    """Count the episodes' verdicts against their scores, or return None if there are none."""
    counts = Counter(
        _kind(verdict.outcome, score)
        for episode in episodes
        for verdict, score in zip(episode.verdicts, episode.attempt_scores or [episode.score], strict=False)
    )
    return Agreement(**counts) if counts else None


def _kind(outcome: VerifierResult, score: float) -> str:
    if outcome is VerifierResult.UNVERIFIED:
        return "unverified"
    return f"{(outcome is VerifierResult.PASS) == (score == 1)}_{outcome}".lower()
