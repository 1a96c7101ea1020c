"""A run's result, read from the ledger alone."""

from typing import Literal, NamedTuple

from evogate.api.handed import resume_call
from evogate.api.notebook import render_html
from evogate.api.verdict import explain_verdict
from evogate.core.values import Frozen
from evogate.db.history import History
from evogate.db.records import EventRecord
from evogate.engine.actors.verifier.agreement import Agreement
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context
from evogate.engine.ending import BUDGET_SPENT, FINAL, Ending, Nomination, PromptTokens
from evogate.engine.gate.diagnostics import Form, LabelBalance, Measure, UsualAnswer, Wordy
from evogate.engine.gate.judging import JudgeCheck
from evogate.engine.gate.splits import units
from evogate.engine.gate.trial import Trial
from evogate.engine.machine import Table
from evogate.engine.runtime.adaptations import summarise_adaptations
from evogate.engine.runtime.budget import Cost
from evogate.engine.selection import mean
from evogate.envs.protocol import Split, Task
from evogate.machines.registry import method_of, start_of

Status = Literal["running", "paused", "interrupted", "finished"]
RunOutcome = Literal["confirmed", "unconfirmed", "empty"]
OUTCOMES: dict[str, RunOutcome] = {
    Ending.CONFIRMED.name: "confirmed",
    Ending.UNCONFIRMED.name: "unconfirmed",
    Ending.EMPTY.name: "empty",
}


class TestResult(Frozen):
    """The test's scores, of the starting agent (``empty``) and the nominee (``evolved``), and their comparison."""

    __test__ = False  # not for pytest to collect

    tasks: int
    """Those played."""
    unplayed: int = 0
    """Those that the test stopped before."""
    empty: float | None = None
    evolved: float | None = None
    p: float | None = None
    alpha: float | None = None
    """What p had to reach: 0.05, or less once these test tasks have met other nominees."""
    gain: float | None = None
    interval: tuple[float, float] | None = None
    verifier: Agreement | None = None
    labels: LabelBalance | None = None
    form: Form | None = None
    """None when no reply was cut off or unreadable."""
    wordy: Wordy | None = None
    usual_answer: UsualAnswer | None = None
    margin: float | None = None
    """The loss that p is about, where the test was for "no worse"."""
    tokens: PromptTokens | None = None
    """Under a margin, what each call takes besides its task."""
    measures: dict[str, Measure] = {}
    judge: JudgeCheck | None = None
    alternatives: dict[str, float] = {}
    """What each cheap alternative scored on the same tasks."""


class Result(Frozen):
    """What a run has decided and cost so far. ``explanation`` says it in words."""

    run: str
    method: str
    status: Status
    outcome: RunOutcome | None
    """None until the run has finished."""
    context: str
    """The text handed out, which under the outcome ``empty`` is the context to beat, or nothing."""
    per_task: bool
    """Whether each task is given its own part of it, which `export` gives for an ``input``."""
    view: list[Table]
    """The method's own tables of what it has learned, such as a library by kind."""
    test: TestResult
    calls: int
    tokens: int
    """Whole prompts and replies of those calls."""
    reused_calls: int
    """Further requests, which the ledger answered."""
    seconds: float
    explanation: str
    transitions: int
    head: str
    """The end of the run's hash chain."""
    created: str
    config: RunConfig

    def _repr_html_(self) -> str:
        return render_html("result", result=self)


class Conclusion(NamedTuple):
    """How a finished run ended."""

    outcome: RunOutcome
    nomination: Nomination
    trial: Trial
    nominee: Context | None
    """The context that was tested, whether or not it was handed out."""
    starved: bool
    """Whether the writer gave nothing usable."""


def is_finished(history: History) -> bool:
    """Return whether the run has reached a final state."""
    last = history.last_transition()
    return last is not None and last.target in FINAL


def read_result(history: History) -> Result:
    """Return a stored run's result."""
    return read_run(history)[0]


def read_run(history: History) -> tuple[Result, Conclusion | None]:
    """Return a stored run's result, and its conclusion if it has finished."""
    driven = history.is_driven()  # asked first, so that a run which ends just now does not look killed
    config = RunConfig.model_validate_json(history.run.config)
    transitions, events, usage = history.transitions(), history.events(), history.usage()
    tasks = history.tasks()
    test_tasks = [Task.model_validate_json(task.body) for task in tasks if task.split == Split.TEST]
    outcome = OUTCOMES.get(transitions[-1].target) if transitions else None
    method, last = method_of(config), next(history.whole_transitions(len(transitions)), None)
    memory = method.memory.model_validate_json(last.memory) if last else method.memory()
    test, context, text, conclusion = TestResult(tasks=len(test_tasks)), EMPTY, "", None
    status: Status
    if outcome:
        nomination = Nomination.model_validate_json(transitions[-2].evidence)
        trial = Trial.model_validate_json(transitions[-1].evidence)
        status, test = "finished", _test_result(trial, nomination)
        test_units = len(units([task for task in test_tasks if task.id in trial.empty]))
        nominee = method.nominee(memory, config.gate)
        needs_model = (nominee or EMPTY).needs_model
        sentences = explain_verdict(
            outcome,
            nomination,
            trial,
            test_units,
            config.at(len(transitions)),
            needs_model,
            len(tasks) - len(test_tasks),
        )
        sentences += [record.summary for record in transitions if record.trigger == BUDGET_SPENT]
        conclusion = Conclusion(outcome, nomination, trial, nominee, method.starved(memory))
        context = start_of(config) if outcome == "empty" else nominee or EMPTY
        told = nomination.nominee if nomination.nominee and outcome != "empty" else context.guidance()
        text = context.as_text(told.over(config.prompt))
    else:
        status, sentences = _describe_unfinished(driven, events)
        if not driven and (call := resume_call(history.run.name, config)):
            sentences.append(f"It was given Python callables, so only Python can resume it: {call}")
    if config.actor.attempts > 1 and not config.actor.verify:
        sentences.append(f"Each score is the best of up to {config.actor.attempts} attempts, in both arms.")
    if overrun := outcome and config.budget.exceeded_by(Cost.of(usage)):
        sentences.append(f"The run went past its budget of {overrun}: it cost more than could be foreseen.")
    if skipped := [event.detail for event in events if event.kind == "skipped"]:
        sentences.append(f"Skipped by the user: {', '.join(skipped)}. On test, those count against the nominee.")
    sentences += [event.detail for event in events if event.kind == "changed"]
    sentences += summarise_adaptations(events)
    sentences += [f"It is a fork of run {parent.run} at transition {parent.seq}." for parent in config.lineage[-1:]]
    result = Result(
        run=history.run.name,
        method=config.method,
        status=status,
        outcome=outcome,
        context=text,
        per_task=context.varies and not (context.advises or context.pilots),
        view=method.view(memory) if method.view else [],
        test=test,
        calls=usage.calls,
        tokens=usage.tokens,
        reused_calls=usage.reused_calls,
        seconds=round(usage.seconds, 1),
        explanation=" ".join(sentences),
        transitions=len(transitions),
        head=transitions[-1].hash if transitions else history.run.genesis,
        created=history.run.created,
        config=config,
    )
    return result, conclusion


def _describe_unfinished(driven: bool, events: list[EventRecord]) -> tuple[Status, list[str]]:
    if driven:
        return "running", ["The run is going on."]
    events = [event for event in events if event.kind != "copied"]
    if events and events[-1].kind == "paused":
        return "paused", [events[-1].detail, "Mend the cause, then resume it."]
    return "interrupted", ["The run was stopped before its end. Nothing is lost: resume it."]


def _test_result(trial: Trial, nomination: Nomination) -> TestResult:
    test = trial.comparison
    found = {
        name: getattr(trial, name)
        for name in ("verifier", "labels", "form", "wordy", "usual_answer", "measures", "judge")
    }
    found |= {
        "tokens": nomination.tokens,
        "alternatives": {name: mean(own) for name, own in trial.alternatives.items()},
    }
    if trial.nominee is not None and test is not None:
        found |= {"evolved": mean(trial.nominee), "interval": (test.low, test.high)}
        found |= {"p": test.p, "alpha": test.alpha, "gain": test.gain, "margin": test.margin or None}
    return TestResult(tasks=len(trial.empty), unplayed=trial.unplayed, empty=mean(trial.empty), **found)
