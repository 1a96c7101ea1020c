"""The environment of a task file: one question, one reply, one score."""

from dataclasses import dataclass

from pydantic import Field

from evogate.core import usercode
from evogate.core.errors import Breakdown
from evogate.core.values import Frozen
from evogate.envs import scorers
from evogate.envs.protocol import Ability, Observation, Task

BUILT_IN = {
    "exact": scorers.exact,
    "numeric": scorers.numeric,
    "decimal-comma": scorers.decimal_comma,
    "regex": scorers.regex,
}
NUMERIC = ("numeric", "decimal-comma")
BRIEFINGS = {"exact": "Reply with the answer alone."} | dict.fromkeys(
    NUMERIC, "End your reply with the answer as a number."
)
WORKING_TOKENS = 384
"""Room for a reply that may show its working."""


class QuestionsConfig(Frozen):
    """All that a resumed run needs to score as it did, with the task file gone."""

    scorer: str
    choices: tuple[str, ...] | None
    reply_tokens: int
    hides_types: bool = False
    """Set where a task's type gives its answer away."""
    hides_answers: bool = False
    """Set where an answer is only data for the user's scorer, and no reply to imitate."""
    exact_text: bool = False
    """Whether ``exact`` is `scorers.exact_text`. `verify` must score a stored run as it was scored."""
    unscored: bool = Field(default=False, exclude=True)
    """For a question without a known answer, outside any run."""


SCORED_BY_AGENT = QuestionsConfig(scorer="the agent's own", choices=None, reply_tokens=WORKING_TOKENS)


def _no_score(task: Task, reply: str) -> scorers.Grade:
    raise Breakdown("the agent gave no score, and the task file has no answers (see --answer-column)")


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
        elif config.exact_text:
            self.score = scorers.exact_text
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
        expected = "" if self.environment.config.hides_answers else expected
        return Observation(score=score, done=True, feedback=feedback, expected=expected)

    def close(self) -> None:
        pass
