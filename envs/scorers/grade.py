"""What every scorer returns."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from evogate.core.jobs import Job
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.envs.protocol import Task


class Grade(NamedTuple):
    """A reply's score from 0 to 1, with feedback that a method may learn from."""

    score: float
    feedback: str = ""
    answer: str | None = ""
    """What a built-in scorer took the reply to say, in its normal form. It is None for an unreadable reply."""
    measures: Mapping[str, float] = {}
    """Further figures, which the verdict shows and no decision uses."""


class Form(NamedTuple):
    """What the user has said of the replies and their scoring."""

    scorer: str | None = None
    rubric: str = ""
    schema: dict[str, Any] | None = None


Scorer = Callable[[Task, str], Grade | Job[Grade]]
"""Grades a reply to a task. One that asks a model returns a job, which yields the requests."""
UNREADABLE = Grade(0.0, answer=None)


def compare(given: str | None, wanted: str | None) -> Grade:
    """Grade a reply by its normal form and that of the answer."""
    return UNREADABLE if given is None else Grade(float(given == wanted), answer=given)


def grade_in_part(score: float, feedback: str, answer: str) -> Grade:
    """Return a grade with partial credit. Its measure tells how many replies are right in full."""
    return Grade(score, feedback[:MAX_FEEDBACK_CHARS], answer, {"fully right": float(score == 1)})


NOTHING_READ = UNREADABLE._replace(measures={"fully right": 0.0})
