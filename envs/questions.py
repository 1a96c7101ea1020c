"""The environment of a task file: one question, one reply, one score."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from evogate.core import usercode
from evogate.core.errors import Breakdown, InputError
from evogate.core.values import Frozen
from evogate.envs import scorers
from evogate.envs.protocol import Ability, Observation, Task

BUILT_IN = {"exact": scorers.exact, "numeric": scorers.numeric, "regex": scorers.regex}
BRIEFINGS = {"exact": "Reply with the answer alone.", "numeric": "End your reply with the answer as a number."}
WORKING_TOKENS = 384
"""Room for a reply that may show its working."""


class QuestionsConfig(Frozen):
    """All that a resumed run needs to score as it did, with the task file gone."""

    scorer: str
    choices: tuple[str, ...] | None
    reply_tokens: int
    hides_types: bool = False
    """Set where a task's type gives its answer away."""
    unscored: bool = Field(default=False, exclude=True)
    """For a question without a known answer, outside any run."""


SCORED_BY_AGENT = QuestionsConfig(scorer="the agent's own", choices=None, reply_tokens=WORKING_TOKENS)


def _no_score(task: Task, reply: str) -> scorers.Grade:
    raise Breakdown("the agent gave no score, and the task file has no answers (see --answer-column)")


def configure(tasks: Sequence[Task], places: Sequence[str], scorer: str | None) -> QuestionsConfig:
    """Choose the scorer, unless the user did, and check that every answer suits it."""
    answers = [task.answer for task in tasks]
    scorer = scorer or scorers.default_scorer(answers)
    custom = scorer.startswith(usercode.PREFIX)
    if custom:
        scorer = usercode.load_function(scorer).spec
    elif scorer not in ("label", *BUILT_IN):
        raise InputError(f"There is no scorer '{scorer}'. Use label, exact, numeric, regex or py:FILE:FUNCTION.")
    for answer, place in zip(answers, places, strict=True):
        _check(scorer, answer, place)

    # No tokenizer needs more than a token for each byte.
    longest = max(len(answer.encode()) for answer in answers) + 16
    if scorer == "label" or (custom and scorers.default_scorer(answers) == "label"):
        return QuestionsConfig(scorer=scorer, choices=_labels(answers), reply_tokens=longest)
    room = min(longest, WORKING_TOKENS + longest // 3) if scorer == "exact" else WORKING_TOKENS
    return QuestionsConfig(scorer=scorer, choices=None, reply_tokens=room)


def _check(scorer: str, answer: str, place: str) -> None:
    if scorer == "numeric" and scorers.number_in(answer) is None:
        raise InputError(
            f"{place}: the answer {answer!r:.60} is not a number like 1234.5. Mend it, or change --scorer."
        )
    if scorer == "regex":
        try:
            re.compile(answer)
        except re.error as error:
            raise InputError(f"{place}: the answer is not a regular expression ({error}). Mend it.") from error


def _labels(answers: Sequence[str]) -> tuple[str, ...]:
    """Each label once, in its commonest spelling."""
    spellings: dict[str, str] = {}
    for answer, _ in Counter(answers).most_common():
        spellings.setdefault(scorers.label_key(answer), answer)
    if not 2 <= len(spellings) <= scorers.MAX_LABELS:
        raise InputError(
            f"The label scorer needs 2 to {scorers.MAX_LABELS} different answers, and the tasks have "
            f"{len(spellings)}. Use --scorer exact."
        )
    return tuple(spellings[key] for key in sorted(spellings))


class Questions:
    max_steps = 1
    at_once = None

    def __init__(self, config: QuestionsConfig) -> None:
        self.config = config
        self.reply_tokens = config.reply_tokens
        self.fingerprint = config.scorer
        self.spellings = {scorers.label_key(choice): choice for choice in config.choices or ()}
        if config.unscored:
            self.score: scorers.Scorer = lambda task, reply: scorers.Grade(0.0, "")
        elif config.scorer.startswith(usercode.PREFIX):
            function = usercode.load_function(config.scorer)
            self.score, self.fingerprint = scorers.python(function), function.fingerprint
        elif config.scorer == SCORED_BY_AGENT.scorer:
            self.score = _no_score
        else:
            self.score = scorers.label(config.choices) if config.choices else BUILT_IN[config.scorer]
        self.abilities = frozenset([Ability.REPLAY, *([Ability.CHOICES] if config.choices else [])])
        self.background, self.reply_pattern = "", None
        self.briefing = (
            f"Reply with exactly one of these labels: {', '.join(config.choices)}"
            if config.choices
            else BRIEFINGS.get(config.scorer, "")
        )

    def world(self, task: Task, seed: int) -> "Question":
        return Question(self, task)

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Question:
    environment: Questions
    task: Task

    def reset(self) -> Observation:
        return Observation(self.task.input, self.environment.config.choices)

    def step(self, action: str) -> Observation:
        answer = self.task.answer
        score, feedback = self.environment.score(self.task, action)
        expected = self.environment.spellings.get(scorers.label_key(answer), answer)
        if self.environment.config.scorer == "regex":  # a pattern is no reply to imitate
            expected, feedback = "", f"The reply must match the regular expression {answer}"
        return Observation(score=score, done=True, feedback=feedback, expected=expected)

    def close(self) -> None:
        pass
