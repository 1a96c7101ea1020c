"""The environment of a task file: one question, one reply, one score. A new scorer is a line in `SCORERS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self, cast

from pydantic import Field

from evogate.core import usercode
from evogate.core.calls import with_own_tools
from evogate.core.errors import Breakdown
from evogate.core.jobs import Job, ModelCalls, then
from evogate.core.messages import ONE_CALL_OR_TEXT, Action, Calling, Request
from evogate.core.options import DEFAULT_TIMEOUT
from evogate.core.values import Frozen, digest_of
from evogate.db.migrations import scoring as old_scoring
from evogate.envs.inputs import Inputs
from evogate.envs.protocol import Ability, Awaited, Observation, Task
from evogate.envs.scorers import calls, judge
from evogate.envs.scorers.fields import score_fields
from evogate.envs.scorers.grade import Form, Grade, Scorer
from evogate.envs.scorers.hosted import PythonScorer, RegexScorer
from evogate.envs.scorers.judge import Judge
from evogate.envs.scorers.numbers import score_number
from evogate.envs.scorers.schemas import Schema, arrange, describe_schema
from evogate.envs.scorers.spans import score_overlap
from evogate.envs.scorers.tags import Tags, score_tags
from evogate.envs.scorers.text import LabelScorer, score_exact

JUDGE = judge.ROLE
SCORERS: dict[str, Callable[["QuestionsConfig", float], Scorer]] = {
    "label": lambda config, _: LabelScorer(config.choices or (), config.cased),
    "exact": lambda config, _: partial(score_exact, cased=config.cased),
    "numeric": lambda *_: partial(score_number, comma=False),
    "decimal-comma": lambda *_: partial(score_number, comma=True),
    "regex": lambda _, timeout: RegexScorer(timeout),
    "json": lambda *_: score_fields,
    "set": lambda config, _: partial(score_tags, tags=config.tags or Tags()),
    "f1": lambda *_: score_overlap,
    calls.NAME: lambda *_: calls.score_calls,
    JUDGE: lambda config, _: Judge(config.rubric),
}
"""Each built-in scorer, made from a run's config and its timeout."""
NUMERIC = ("numeric", "decimal-comma")
BRIEFINGS = {
    "exact": "Reply with the answer alone.",
    "f1": "Reply with the answer alone, in as few words as it takes.",
    "json": "Reply with JSON alone.",
    **dict.fromkeys(NUMERIC, "End your reply with the answer as a number."),
}
WORKING_TOKENS = 384
"""Room for a reply that may show its working."""
MAX_READ_CHARS = 200
"""Of what a reply was read as, no more is kept with its step."""
REVISION = 2
"""The revision of the built-in scorers that new runs use."""


class QuestionsConfig(Frozen):
    """The `EnvironmentConfig` of a task file: all that a resumed run needs to score as it did, with the file gone."""

    scorer: str
    choices: tuple[str, ...] | None
    reply_tokens: int
    hides_types: bool = False
    hides_answers: bool = False
    """Set where an answer is only data for the user's scorer, and no reply to imitate."""
    revision: int = 1
    """A stored run is verified and resumed as it was scored. Revision 1 is in `db.migrations.scoring`."""
    exact_text: bool = False
    """Which of revision 1's two ``exact`` scorers applies."""
    cased: tuple[str, ...] = ()
    """The keys of the answers that the file tells apart by their case."""
    model_calls: ModelCalls = Field(default={}, exclude_if=lambda calls: not calls)
    inputs: Inputs = Field(default=Inputs(), exclude_if=lambda inputs: inputs == Inputs())
    reply_schema: Schema | None = Field(default=None, exclude_if=lambda schema: schema is None)
    schema_is_given: bool = Field(default=False, exclude_if=lambda given: not given)
    """False for one that was inferred from the answers."""
    tags: Tags | None = Field(default=None, exclude_if=lambda tags: tags is None)
    rubric: str = Field(default="", exclude_if=lambda rubric: not rubric)
    calling: Calling | None = Field(default=None, exclude_if=lambda calling: calling is None)
    unscored: bool = Field(default=False, exclude=True)

    interactive: ClassVar = False
    one_game: ClassVar = False
    role: ClassVar = "scorer"
    folder: ClassVar = ""
    caveat: ClassVar = ""

    @property
    def spec(self) -> str:
        return "" if self.unscored else self.scorer

    @property
    def lists_actions(self) -> bool:
        return False

    @property
    def is_judged(self) -> bool:
        return self.scorer == JUDGE and not self.unscored

    @property
    def runs_code(self) -> bool:
        return self.scorer.startswith(usercode.PREFIX) and not self.unscored

    @property
    def is_outdated(self) -> bool:
        """Whether its scorer is one that only stored runs use."""
        return self.revision < REVISION and self.scorer in old_scoring.NAMES

    def open(self, workers: int | None, timeout: float) -> "Questions":
        return Questions(self, timeout)

    def describe(self, max_steps: int) -> str:
        if self.reply_schema:
            return (
                f"scorer: {self.scorer}, under {'your schema' if self.schema_is_given else 'a schema from the answers'}"
            )
        return f"scorer: {self.scorer} ({len(self.choices)} labels)" if self.choices else f"scorer: {self.scorer}"

    def count_input(self, task: Task, count: Callable[[str], int]) -> int:
        return count(with_own_tools(task.input, task.tools))

    def scoring_request(self, task: Task) -> Request | None:
        return Judge(self.rubric).request(task, "") if self.is_judged else None

    def teacher(self) -> Callable[[Task], str]:
        if self.hides_answers or self.scorer == "regex":  # a pattern is no reply to imitate
            return lambda task: ""
        if self.calling:
            return calls.teach_calls
        spell: Callable[[str], str] = str
        if self.choices and self.revision < REVISION:
            spell = partial(old_scoring.spell, labels=self.choices)
        elif self.choices:
            spell = LabelScorer(self.choices, self.cased).spell
        elif self.reply_schema:
            spell = partial(arrange, schema=self.reply_schema)
        return lambda task: spell(task.answer_text)

    def inherited_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"rubric": self.rubric or None}
        options["schema"] = self.reply_schema if self.schema_is_given else None
        if not self.inputs.is_plain:
            options |= {"input_column": self.inputs.columns, "input_template": self.inputs.template or None}
        if self.calling:
            return {}
        return options if self.scorer == SCORED_BY_AGENT.scorer else options | {"scorer": self.scorer}

    def renew(self, tasks: Sequence[Task], max_steps: int | None) -> Self:
        if not self.is_outdated:
            return self
        from evogate.envs.scorers.choice import configure  # which makes configs, and so imports this module

        places = [f"Task {task.id}" for task in tasks]
        fresh = configure(tasks, places, Form(self.scorer), self.choices or (), semicolons=False)
        return self.model_copy(update=dict(fresh) | {"hides_types": self.hides_types})

    def with_spec(self, spec: str) -> Self:
        return self.model_copy(update={"scorer": spec})

    def without_scores(self) -> Self:
        return self.model_copy(update={"unscored": True, "model_calls": {}})

    def rescorer(self) -> Callable[[Task, str], float] | None:
        if self.scorer not in SCORERS or self.model_calls:
            return None
        score = Questions(self).score
        return lambda task, reply: cast(Grade, score(task, reply)).score


SCORED_BY_AGENT = QuestionsConfig(scorer="the agent's own", choices=None, reply_tokens=WORKING_TOKENS)


def _refuse_to_score(task: Task, reply: str) -> Grade:
    raise Breakdown("the agent gave no score, and the task file has no answers (see --answer-column)")


def _make_scorer(config: QuestionsConfig, timeout: float) -> Scorer:
    if config.unscored:
        return lambda task, reply: Grade(0.0)
    if usercode.is_function(config.scorer):
        return PythonScorer(config.scorer, timeout)
    if config.is_outdated:
        is_right = old_scoring.choose_scorer(config.scorer, config.choices, config.exact_text)
        return lambda task, reply: Grade(float(is_right(task.answer_text, reply)))
    return SCORERS[config.scorer](config, timeout) if config.scorer in SCORERS else _refuse_to_score


class Questions:
    """Scores one reply to each task. A scorer may have a ``fingerprint`` and a ``close`` of its own."""

    max_steps = 1
    at_once = reply_pattern = None
    background = ""
    tools = ()

    def __init__(self, config: QuestionsConfig, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.config, self.reply_tokens = config, config.reply_tokens
        self._scorer = _make_scorer(config, timeout)
        self.close = getattr(self._scorer, "close", lambda: None)
        self.abilities, self.briefing = frozenset([Ability.REPLAY]), BRIEFINGS.get(config.scorer, "")
        self._teach = config.teacher()
        if labels := config.choices:
            self.abilities |= {Ability.CHOICES}
            self.briefing = f"Reply with exactly one of these labels: {', '.join(labels)}"
        elif config.tags and not config.schema_is_given:
            self.briefing = config.tags.briefing
        elif config.reply_schema:
            self.briefing = describe_schema(config.reply_schema)

    @property
    def fingerprint(self) -> str:
        config = self.config
        revised = config.revision == REVISION and config.scorer in old_scoring.NAMES
        own = getattr(self._scorer, "fingerprint", f"{config.scorer} {REVISION}" if revised else config.scorer)
        return digest_of(own, config.reply_schema) if config.reply_schema else own

    def score(self, task: Task, reply: str) -> Grade | Job[Grade]:
        """Return a reply's best grade against the task's answer and its alternatives. A model is asked only once."""
        first = self._scorer(task, reply)
        if not task.alternatives or not isinstance(first, Grade) or self.config.is_judged:
            return first
        others = (self._scorer(task.model_copy(update={"answer": other}), reply) for other in task.alternatives)
        grades = [first, *(grade for grade in others if isinstance(grade, Grade))]
        return max(grades, key=lambda grade: (grade.score, grade.answer is not None))

    def conclude(self, task: Task, reply: str, grade: Grade) -> Observation:
        """Return the end of an episode, with the answer as it is taught."""
        feedback = grade.feedback
        if self.config.scorer == "regex":
            feedback = f"The reply must match the regular expression {task.answer_text}"
        read = grade.answer or ""
        return Observation(
            score=grade.score,
            done=True,
            feedback=feedback,
            expected=self._teach(task),
            answer=read if read != reply and len(read) <= MAX_READ_CHARS else "",
            unreadable=grade.answer is None,
            measures=grade.measures,
        )

    def world(self, task: Task, seed: int) -> "Question":
        return Question(self, task)


@dataclass(frozen=True)
class Question:
    """The `World` of one task."""

    environment: Questions
    task: Task

    def reset(self) -> Observation:
        config = self.environment.config
        calling = config.calling or ONE_CALL_OR_TEXT
        return Observation(self.task.input, config.choices, tools=self.task.tools, calling=calling)

    def step(self, action: Action) -> Awaited:
        reply = str(action)
        return then(self.environment.score(self.task, reply), partial(self.environment.conclude, self.task, reply))

    def close(self) -> None:
        pass
