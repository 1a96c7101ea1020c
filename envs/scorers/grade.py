"""What every scorer returns."""

from collections.abc import Callable
from typing import NamedTuple

from evogate.core.jobs import Job
from evogate.envs.protocol import Task


class Grade(NamedTuple):
    """A reply's score from 0 to 1, with feedback that a method may learn from."""

    score: float
    feedback: str = ""
    answer: str | None = ""
    """What a built-in scorer took the reply to say, in its normal form. It is None for an unreadable reply."""


Scorer = Callable[[Task, str], Grade | Job[Grade]]
"""Grades a reply to a task. One that asks a model returns a job, which yields the requests."""
UNREADABLE = Grade(0.0, answer=None)


def compare(given: str | None, wanted: str | None) -> Grade:
    """Grade a reply by its normal form and that of the answer."""
    return UNREADABLE if given is None else Grade(float(given == wanted), answer=given)
