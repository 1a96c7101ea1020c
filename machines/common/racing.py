"""Playing a challenger against known scores, and stopping once it is clearly behind."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from evogate.core.values import exact
from evogate.engine.context import Context
from evogate.engine.runtime.step import Scores
from evogate.engine.tools import Tools
from evogate.envs.protocol import Split

ROUND = 16
DOUBT = 1.5
"""A challenger is dropped when it trails by this many standard errors."""


def lead(challenger: Scores, rival: Scores) -> tuple[float, float]:
    """Return the points by which a challenger leads on the tasks that both have played, and their standard error."""
    differences = [exact(score) - exact(rival[id]) for id, score in challenger.items() if id in rival]
    return float(sum(differences)), math.sqrt(sum(own * own for own in differences))


def race(
    tools: Tools[Any],
    challenger: Context,
    rival: Scores,
    tasks: Mapping[Split, Sequence[str]],
    slack: float = 0,
    doubt: float = DOUBT,
) -> Scores:
    """Score the challenger round by round, until it is ``doubt`` errors more than ``slack`` a task behind the rival."""
    scores: Scores = {}
    for split, ids in tasks.items():
        for start in range(0, len(ids), ROUND):
            scores |= tools.score(challenger, split, ids[start : start + ROUND])
            points, error = lead(scores, rival)
            if points + slack * len(scores) < -doubt * error:
                return scores
    return scores
