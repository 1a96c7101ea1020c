"""Checking the judge on replies that are known to be right or wrong."""

from collections.abc import Sequence

from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.envs.protocol import Task
from evogate.envs.scorers import label_key

CHECKED_TASKS = 20
KNOWN_RIGHT, KNOWN_WRONG = '{"kind":"known right"}', '{"kind":"known wrong"}'
"""Each stands for the context of an episode whose reply came from the task file."""


class JudgeCheck(Frozen):
    """How the judge graded the tasks' own answers, and those of other tasks."""

    right: int
    passed_right: int
    wrong: int
    failed_wrong: int
    agreement: float

    @classmethod
    def of(cls, right: Sequence[Episode], wrong: Sequence[Episode]) -> "JudgeCheck | None":
        """Count the verdicts, or return None if there are none."""
        passed, failed = sum(own.score == 1 for own in right), sum(own.score < 1 for own in wrong)
        if not right:
            return None
        share = (passed + failed) / (len(right) + len(wrong))
        return cls(right=len(right), passed_right=passed, wrong=len(wrong), failed_wrong=failed, agreement=share)

    def summary(self) -> str:
        return (
            f"The judge agreed with the known answers in {self.agreement:.0%} of {self.right + self.wrong} checks: it "
            f"passed {self.passed_right} of {self.right} right answers, and failed {self.failed_wrong} of {self.wrong} "
            "answers to other tasks."
        )


def known_replies(tasks: Sequence[Task]) -> dict[str, dict[str, str]]:
    """Return a right and a wrong reply for the first tasks with an answer, by their mark and their task's id.

    The right one is a further accepted answer, if there is one. The wrong one is the next task's that differs.
    """
    answered = [task for task in tasks if task.answer_text]
    right, wrong = {}, {}
    for place, task in enumerate(answered[:CHECKED_TASKS]):
        *_, right[task.id] = accepted = (task.answer_text, *task.alternatives)
        others = (other.answer_text for other in (*answered[place + 1 :], *answered[:place]))
        if other := next((text for text in others if label_key(text) not in map(label_key, accepted)), None):
            wrong[task.id] = other
    return {KNOWN_RIGHT: right, KNOWN_WRONG: wrong}
