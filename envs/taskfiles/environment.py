"""The environment of a task file: one question, one reply, one score."""

from dataclasses import dataclass
from functools import partial

from pydantic import Field

from evogate.core import usercode
from evogate.core.errors import Breakdown
from evogate.core.values import Frozen
from evogate.envs.protocol import Ability, Observation, Task
from evogate.envs.scorers import legacy
from evogate.envs.scorers.grade import Grade, Scorer
from evogate.envs.scorers.hosted import DEFAULT_TIMEOUT, HostedScorer, PythonScorer, RegexScorer
from evogate.envs.scorers.numbers import score_number
from evogate.envs.scorers.text import LabelScorer, score_exact

BUILT_IN = ("exact", "numeric", "decimal-comma", "regex")
NUMERIC = ("numeric", "decimal-comma")
BRIEFINGS = {"exact": "Reply with the answer alone."} | dict.fromkeys(
    NUMERIC, "End your reply with the answer as a number."
)
WORKING_TOKENS = 384
"""Room for a reply that may show its working."""
MAX_READ_CHARS = 200
"""Of what a reply was read as, no more is kept with its step."""
REVISION = 2
"""The revision of the built-in scorers that new runs use."""


class QuestionsConfig(Frozen):
    """All that a resumed run needs to score as it did, with the task file gone."""

    scorer: str
    choices: tuple[str, ...] | None
    reply_tokens: int
    hides_types: bool = False
    """Set where a task's type gives its answer away."""
    hides_answers: bool = False
    """Set where an answer is only data for the user's scorer, and no reply to imitate."""
    revision: int = 1
    """Which built-in scorers apply: 1 is `legacy`. A stored run must be verified and resumed as it was scored."""
    exact_text: bool = False
    """Whether ``exact`` is `legacy.exact_text`, in revision 1."""
    cased: tuple[str, ...] = ()
    """The keys of the answers that the file tells apart by their case."""
    unscored: bool = Field(default=False, exclude=True)
    """For a question without a known answer, outside any run."""


SCORED_BY_AGENT = QuestionsConfig(scorer="the agent's own", choices=None, reply_tokens=WORKING_TOKENS)


def _no_score(task: Task, reply: str) -> Grade:
    raise Breakdown("the agent gave no score, and the task file has no answers (see --answer-column)")


class Questions:
    max_steps = 1
    at_once = None

    def __init__(self, config: QuestionsConfig, timeout: float = DEFAULT_TIMEOUT) -> None:
        """No code of the user's runs until a score or the fingerprint is asked for."""
        self.config = config
        self.reply_tokens = config.reply_tokens
        self._labels = LabelScorer(config.choices, config.cased) if config.choices else None
        self._reader: Scorer = self._labels or partial(score_exact, cased=config.cased)
        if config.scorer in NUMERIC:
            self._reader = partial(score_number, comma=config.scorer == "decimal-comma")
        self._scorer = self._choose_scorer(timeout)
        self.abilities = frozenset([Ability.REPLAY, *([Ability.CHOICES] if config.choices else [])])
        self.background, self.reply_pattern = "", None
        self.briefing = (
            f"Reply with exactly one of these labels: {', '.join(config.choices)}"
            if config.choices
            else BRIEFINGS.get(config.scorer, "")
        )

    def _choose_scorer(self, timeout: float) -> Scorer:
        config = self.config
        if config.unscored:
            return lambda task, reply: Grade(0.0)
        if config.scorer.startswith(usercode.PREFIX):
            return PythonScorer(config.scorer, timeout)
        if config.scorer == "regex":
            return RegexScorer(timeout)
        if config.scorer == SCORED_BY_AGENT.scorer:
            return _no_score
        if config.revision < REVISION:
            return legacy.choose_scorer(config.scorer, config.choices, config.exact_text)
        return self._reader

    @property
    def fingerprint(self) -> str:
        if isinstance(self._scorer, PythonScorer):
            return self._scorer.identity[1]
        revised = self._scorer is self._reader
        return f"{self.config.scorer} {self.config.revision}" if revised else self.config.scorer

    def score(self, task: Task, reply: str) -> Grade:
        """Grade a reply against the task's answer and its alternatives, and return the best grade."""
        others = [task.model_copy(update={"answer": other}) for other in task.alternatives]
        grades = [self._scorer(own, reply) for own in (task, *others)]
        return max(grades, key=lambda grade: (grade.score, grade.answer is not None))

    def spell(self, answer: str) -> str:
        """Return an answer as it is taught, which for a label is the spelling on offer."""
        if self._labels and self.config.revision < REVISION:
            return legacy.spell(answer, self.config.choices or ())
        return self._labels.spell(answer) if self._labels else answer

    def world(self, task: Task, seed: int) -> "Question":
        return Question(self, task)

    def close(self) -> None:
        if isinstance(self._scorer, HostedScorer):
            self._scorer.close()


@dataclass(frozen=True)
class Question:
    environment: Questions
    task: Task

    def reset(self) -> Observation:
        return Observation(self.task.input, self.environment.config.choices)

    def step(self, action: str) -> Observation:
        answer = self.task.answer
        score, feedback, given = self.environment.score(self.task, action)
        expected = self.environment.spell(answer)
        if self.environment.config.scorer == "regex":  # a pattern is no reply to imitate
            expected, feedback = "", f"The reply must match the regular expression {answer}"
        expected = "" if self.environment.config.hides_answers else expected
        read = given if given and given != action and len(given) <= MAX_READ_CHARS else ""
        return Observation(
            score=score, done=True, feedback=feedback, expected=expected, answer=read, unreadable=given is None
        )

    def close(self) -> None:
        pass
