"""The scorer ``judge``: a model says whether a reply meets a rubric."""

import json

from evogate.core.jobs import Job
from evogate.core.messages import Reply, Request, as_messages
from evogate.core.placeholders import fill
from evogate.core.prompts import Prompts
from evogate.core.text import MARKUP, MAX_FEEDBACK_CHARS
from evogate.core.values import derive_seed, digest_of
from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import UNREADABLE, Grade
from evogate.envs.scorers.labels import Labels

PROMPTS = Prompts(__file__)
ROLE = "judge"
YES, NO = VERDICTS = ("yes", "no")
VERDICT_TOKENS = 16
_VERDICTS = Labels(VERDICTS)


class Judge:
    """Its request depends on the task and the reply alone, so it is the same whichever agent gave that reply."""

    def __init__(self, rubric: str) -> None:
        self._rubric = rubric
        self.fingerprint = digest_of(ROLE, rubric, PROMPTS.fingerprint)

    def request(self, task: Task, reply: str) -> Request:
        """Return the question on a reply. A verdict that cannot be read is a breakdown."""
        references = [_quote(text) for text in (task.answer_text, *task.alternatives) if text]
        values = {"rubric": self._rubric_for(task), "input": _quote(task.input), "references": references}
        messages = as_messages(PROMPTS.turns("judge", reply=_quote(reply), **values))
        return Request(messages, ROLE, VERDICT_TOKENS, VERDICTS, seed=derive_seed(task.input), accepts=_is_verdict)

    def __call__(self, task: Task, reply: str) -> Grade | Job[Grade]:
        return self._ask(task, reply) if reply.strip() else UNREADABLE

    def _ask(self, task: Task, reply: str) -> Job[Grade]:
        verdict: Reply = yield self.request(task, reply)
        if is_pass(verdict.text):
            return Grade(1.0)
        rubric = self._rubric_for(task)
        return Grade(0.0, f"It does not meet this rubric: {rubric}"[:MAX_FEEDBACK_CHARS] if rubric else "")

    def _rubric_for(self, task: Task) -> str:
        return fill(
            self._rubric,
            {"input": task.input, "answer": task.answer_text} | {k: str(v) for k, v in task.fields.items()},
        )


def is_pass(verdict: str) -> bool:
    """Say whether the judge's reply lets the agent's pass."""
    return _VERDICTS.read(verdict) == YES


def _is_verdict(reply: Reply) -> bool:
    return not reply.cut_off and _VERDICTS.read(reply.text) is not None


def _quote(text: str) -> str:
    """Return the text as one JSON string, which nothing in it can close, with its control tokens escaped."""
    quoted = json.dumps(text, ensure_ascii=False).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    return MARKUP.sub(lambda token: f"\\u{ord(token[0][0]):04x}{token[0][1:]}", quoted)
