"""A run's result, read from the ledger alone."""

from typing import Literal

from evogate.core.values import Frozen
from evogate.db.history import History
from evogate.db.records import EventRecord, TransitionRecord
from evogate.engine.budget import Cost
from evogate.engine.config import RunConfig
from evogate.engine.ending import BUDGET_SPENT, FINAL, PHRASE_WORDS, Ending, Nomination, Trial
from evogate.engine.machine import Table
from evogate.engine.selection import mean
from evogate.engine.splits import units
from evogate.engine.statistics import ALPHA, detectable_gain
from evogate.engine.verifying.agreement import Agreement
from evogate.envs.protocol import Split, Task
from evogate.machines.registry import method_of, start_of

Status = Literal["running", "paused", "interrupted", "finished"]
Outcome = Literal["confirmed", "unconfirmed", "empty"]
OUTCOMES: dict[str, Outcome] = {
    Ending.CONFIRMED.name: "confirmed",
    Ending.UNCONFIRMED.name: "unconfirmed",
    Ending.EMPTY.name: "empty",
}


class TestResult(Frozen):
    __test__ = False  # not for pytest to collect

    tasks: int
    empty: float | None = None
    evolved: float | None = None
    p: float | None = None
    alpha: float | None = None
    """What p had to reach: 0.05 over the number of nominees that these test tasks have met."""
    gain: float | None = None
    interval: tuple[float, float] | None = None
    verifier: Agreement | None = None


class Result(Frozen):
    run: str
    method: str
    status: Status
    outcome: Outcome | None
    """None until the run has finished."""
    context: str
    """The text handed out, which under the outcome ``empty`` is the context to beat, or nothing."""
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


def is_finished(history: History) -> bool:
    last = history.last_transition()
    return last is not None and last.target in FINAL


def nomination_in(transitions: list[TransitionRecord]) -> Nomination | None:
    found = (record for record in transitions if record.source == Ending.NOMINATE.name)
    return next((Nomination.model_validate_json(record.evidence) for record in found), None)


def result_of(history: History) -> Result:
    driven = history.is_driven()  # asked first, so that a run which ends just now does not look killed
    config = RunConfig.model_validate_json(history.run.config)
    transitions, events, usage = history.transitions(), history.events(), history.usage()
    test_tasks = [Task.model_validate_json(task.body) for task in history.tasks() if task.split == Split.TEST]
    outcome = OUTCOMES.get(transitions[-1].target) if transitions else None
    test, context = TestResult(tasks=len(test_tasks)), ""
    status: Status
    if outcome:
        nomination, trial = nomination_in(transitions), Trial.model_validate_json(transitions[-1].evidence)
        assert nomination is not None
        status, test = "finished", _test_result(trial)
        if nomination.nominee and outcome != "empty":
            context = nomination.nominee.as_text()
        elif config.start:
            context = start_of(config).guidance().as_text()
        sentences = [
            *_verdict(outcome, trial, len(units(test_tasks)), config.at(len(transitions))),
            nomination.report,
            *_overlaps(nomination),
            *([trial.verifier.summary()] if trial.verifier else []),
            *(record.summary for record in transitions if record.trigger == BUDGET_SPENT),
        ]
    else:
        status, sentences = _unfinished(driven, events)
    if config.actor.attempts > 1 and not config.actor.verify:
        sentences.append(f"Each score is the best of up to {config.actor.attempts} attempts, in both arms.")
    if overrun := outcome and config.budget.exceeded_by(Cost.of(usage)):
        sentences.append(f"The run went past its budget of {overrun}: it cost more than could be foreseen.")
    if skipped := [event.detail for event in events if event.kind == "skipped"]:
        sentences.append(f"Skipped by the user: {', '.join(skipped)}. On test, those count against the nominee.")
    sentences += [event.detail for event in events if event.kind == "changed"]
    sentences += [f"It is a fork of run {parent.run} at transition {parent.seq}." for parent in config.lineage[-1:]]
    method, last = method_of(config), next(history.whole_transitions(len(transitions)), None)
    memory = method.memory.model_validate_json(last.memory) if last else method.memory()
    return Result(
        run=history.run.name,
        method=config.method,
        status=status,
        outcome=outcome,
        context=context,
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


def _overlaps(nomination: Nomination) -> list[str]:
    tasks = {id for ids in nomination.overlaps.values() for id in ids}
    sentence = f"The instructions of {len(tasks)} test tasks share {PHRASE_WORDS} words in a row with"
    return [f"{sentence} {', '.join(nomination.overlaps)}."] if tasks else []


def _unfinished(driven: bool, events: list[EventRecord]) -> tuple[Status, list[str]]:
    if driven:
        return "running", ["The run is going on."]
    events = [event for event in events if event.kind != "copied"]
    if events and events[-1].kind == "paused":
        return "paused", [events[-1].detail, "Mend the cause, then resume it."]
    return "interrupted", ["The run was stopped before its end. Nothing is lost: resume it."]


def _test_result(trial: Trial) -> TestResult:
    test = trial.comparison
    if trial.nominee is None or test is None:
        return TestResult(tasks=len(trial.empty), empty=mean(trial.empty), verifier=trial.verifier)
    return TestResult(
        tasks=len(trial.empty),
        empty=mean(trial.empty),
        evolved=mean(trial.nominee),
        p=test.p,
        alpha=test.alpha,
        gain=test.gain,
        interval=(test.low, test.high),
        verifier=trial.verifier,
    )


def _verdict(outcome: Outcome, trial: Trial, test_units: int, config: RunConfig) -> list[str]:
    test, start, seat = trial.comparison, config.start, config.study
    kept = f"The context of {start.name} stays" if start else "No context is handed out"
    against = [f"The starting agent has the context of {start.name}."] if start and outcome != "empty" else []
    if test is None:
        return [f"{kept}: no candidate beat the starting agent.", trial.summary()]
    sentences = {
        "confirmed": f"Confirmed: the {'new' if start else 'evolved'} context beats the starting agent on tasks that "
        "played no part in choosing it.",
        "unconfirmed": f"Unconfirmed: --gate {trial.gate} hands out the nominee whatever the test says.",
        "empty": f"{kept}: the nominee was not proved better than the starting agent.",
    }
    verdict = [sentences[outcome], *against, trial.summary()]
    if start and start.head and not start.confirmed:
        verdict.append("That context was itself unconfirmed, so this shows no gain over having none: eval tests that.")
    if len(trial.units) < test_units:
        verdict.append(
            f"Some test tasks gave the very same episodes and count once, which leaves {len(trial.units)} "
            f"independent of {test_units}."
        )
    if (tried := trial.nominees_tried) > 1:
        met = f"have now met {tried} different nominees in this ledger"
        met = f"meet up to {tried} nominees in study {seat.study} and before it" if seat else met
        verdict.append(f"These test tasks {met}, so p has to reach {ALPHA} / {tried} = {test.alpha:.2g}.")
    if outcome == "empty" and test.gain > 0:
        verdict.append(
            f"Chance could explain that gain (p is above {test.alpha:.2g}). This test detects gains of about "
            f"{detectable_gain(len(trial.units)) * 100:.0f} points; a smaller one needs more test tasks."
        )
    return verdict
