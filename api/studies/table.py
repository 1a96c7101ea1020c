"""A study's result, read from the ledger alone."""

from collections import defaultdict
from collections.abc import Sequence, Set
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from pydantic import JsonValue

from evogate.api.notebook import render_html
from evogate.api.options import DEFAULT_LEDGER
from evogate.api.result import Conclusion, Result, RunOutcome, Status, read_run
from evogate.api.studies.members import Member, details, members_of
from evogate.core.errors import InputError
from evogate.core.values import Frozen, derive_seed, exact
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.migrations import gate as old_gate
from evogate.engine.audit.stored import stored_splits
from evogate.engine.ending import BUDGET_SPENT
from evogate.engine.gate.splits import units
from evogate.engine.gate.statistics import ALPHA, compare, holm, level_of_tries
from evogate.engine.gate.trial import Trial
from evogate.engine.runtime.budget import Cost
from evogate.engine.runtime.step import Scores
from evogate.envs.protocol import Split, Task
from evogate.machines.baselines.static import STATIC

Verdict = Literal["baseline", "confirmed", "unproved", "worse", "no nominee", "unfinished"]
SEED = derive_seed("study", "sign flips")


class StudyRun(Frozen):
    """One run of a row, under one seed."""

    run: str
    seed: int
    status: Status
    outcome: RunOutcome | None
    score: float | None
    """The nominee's on test, or without one the starting agent's."""
    budget_spent: bool
    head: str


class StudyRow(Frozen):
    """One method's row. Each figure is a mean over the seeds, and None until all of them have finished."""

    name: str
    method: str
    settings: dict[str, JsonValue]
    verdict: Verdict = "unfinished"
    score: float | None = None
    """Before the gate: every nominee is handed out."""
    gated: float | None = None
    """Of what the runs did hand out."""
    gain: float | None = None
    interval: tuple[float, float] | None = None
    """At the level that Holm's procedure held the row to, so it lies above 0 just when the row is confirmed."""
    p: float | None = None
    p_holm: float | None = None
    calls: float | None = None
    tokens: float | None = None
    """What a run would need by itself: answers that it shared count too."""
    search_tokens: float | None = None
    """Those before the test."""
    seconds: float | None = None
    """Of the calls that it paid for."""
    runs: list[StudyRun]


class Study(Frozen):
    """A comparison of methods on the same tasks. `study_table` prints it."""

    study: str
    status: Status
    tasks: str
    model: str
    seeds: list[int]
    test_tasks: int
    rows: list[StudyRow]
    """The starting agent's comes first."""
    calls: int
    tokens: int
    seconds: float
    """What was paid in all."""
    explanation: str

    def best_run(self) -> str:
        """Return the best confirmed run of the confirmed row with the largest gain. Raises `InputError` if none."""
        if self.status != "finished":
            raise InputError(f"Study {self.study} is {self.status}. Let it finish first, or name one of its runs.")
        rows = [row for row in self.rows if row.verdict == "confirmed"]
        runs = [(row.gain or 0, run.score or 0, run) for row in rows for run in row.runs if run.outcome == "confirmed"]
        if not runs:
            raise InputError(f"Study {self.study} has no confirmed run. To take another, name it and add --nominee.")
        return max(runs, key=lambda found: found[:2])[2].run

    def _repr_html_(self) -> str:
        return render_html("study", study=self)


def show_study(study: str, *, db: str | Path = DEFAULT_LEDGER) -> Study:
    """Return a study's table so far. Raises `InputError` if the ledger ``db`` has no such study."""
    with Ledger(Path(db)) as ledger, ledger.database.snapshot():
        return study_of(members_of(ledger, study))


class _Run(NamedTuple):
    result: Result
    conclusion: Conclusion | None
    cost: Cost
    search: Cost
    budget_spent: bool

    @property
    def trial(self) -> Trial | None:
        return self.conclusion.trial if self.conclusion else None


def _read(history: History) -> _Run:
    result, conclusion = read_run(history)
    spent = any(record.trigger == BUDGET_SPENT for record in history.transitions())
    return _Run(result, conclusion, Cost.of(history.usage()), Cost.of(history.usage(before=result.transitions)), spent)


def study_of(members: Sequence[Member]) -> Study:
    """Return the study's table, with each row tested against the starting agent under Holm's correction."""
    (first, *_), by_row = members, defaultdict(list)
    for member in members:
        by_row[member.membership.row].append(_read(member.history))
    tasks = stored_splits(first.history)[Split.TEST]
    skipped = {task.id for task in tasks} & set(details(members, "skipped"))
    played = [task for task in tasks if task.id not in skipped]
    rows = {name: _row(name, runs, played) for name, runs in by_row.items()}
    tested = {name: found for name, runs in by_row.items() if (found := _differences(tasks, runs, skipped))}
    ps = [compare(differences, ALPHA, SEED).p for differences in tested.values()]
    trials = [run.trial for runs in by_row.values() for run in runs if run.trial]
    tried = max((trial.nominees_tried for trial in trials), default=0)
    others = first.membership.earlier + max(0, tried - first.membership.tries)
    if all(trial.rules == old_gate.RULES for trial in trials):
        levels = holm(ps, first.membership.rivals + others)
    else:
        nominees = max(1, first.membership.nominees)
        levels = holm(ps, first.membership.rivals, nominees * level_of_tries(others, nominees) / ALPHA if others else 1)
    starved = [name for name, runs in by_row.items() if any(run.conclusion and run.conclusion.starved for run in runs)]
    lopsided = [name for name in tested if _loses_labels(by_row[name])]
    for (name, differences), (p, level) in zip(tested.items(), levels, strict=True):
        test = compare(differences, level, SEED)
        harm = compare(_differences(played, by_row[name], set()), level, SEED) if skipped else test
        verdict = "confirmed" if p <= ALPHA and name not in lopsided else "worse" if harm.high < 0 else "unproved"
        figures = {"gain": test.gain, "interval": (test.low, test.high), "p": test.p, "p_holm": p}
        rows[name] = rows[name].model_copy(update={"verdict": verdict, **figures})

    results = [run.result for runs in by_row.values() for run in runs]
    order: list[Status] = ["running", "paused", "interrupted", "finished"]
    return Study(
        study=first.membership.study,
        status=min((result.status for result in results), key=order.index),
        tasks=first.config.tasks,
        model=first.config.model,
        seeds=sorted({member.config.seed for member in members}),
        test_tasks=len(tasks),
        rows=list(rows.values()),
        calls=sum(result.calls for result in results),
        tokens=sum(result.tokens for result in results),
        seconds=round(sum(result.seconds for result in results), 1),
        explanation=_explanation(list(rows.values()), results, members, others, lopsided, starved),
    )


def _row(name: str, runs: Sequence[_Run], played: Sequence[Task]) -> StudyRow:
    def mean(scores: Scores) -> float:
        return fmean(scores[task.id] for task in played)

    config = runs[0].result.config
    listed = [
        StudyRun(
            **run.result.model_dump(include={"run", "status", "outcome", "head"}),
            seed=run.result.config.seed,
            score=mean(run.trial.nominee or run.trial.empty) if run.trial else None,
            budget_spent=run.budget_spent,
        )
        for run in runs
    ]
    row = StudyRow(name=name, method=config.method, settings=config.settings, runs=listed)
    trials = [run.trial for run in runs if run.trial]
    if len(trials) < len(runs):
        return row
    handed_out = [
        trial.empty if run.outcome == "empty" else trial.nominee for run, trial in zip(listed, trials, strict=True)
    ]
    return row.model_copy(
        update={
            "verdict": "baseline" if config.method == STATIC.name else "no nominee",
            "score": fmean(run.score or 0 for run in listed),
            "gated": fmean(mean(scores or {}) for scores in handed_out),
            "gain": 0.0,
            "calls": fmean(run.cost.calls for run in runs),
            "tokens": fmean(run.cost.tokens for run in runs),
            "search_tokens": fmean(run.search.tokens for run in runs),
            "seconds": round(fmean(run.cost.seconds for run in runs), 1),
        }
    )


def _differences(tasks: Sequence[Task], runs: Sequence[_Run], skipped: Set[str]) -> list[list[Fraction]]:
    """By unit, over all seeds. A task played again is no new evidence, and a seed without a nominee gains nothing.

    A task that any run skipped counts against every nominee.
    """
    trials = [run.trial for run in runs if run.trial]
    if len(trials) < len(runs) or not any(trial.nominee for trial in trials):
        return []

    def difference(id: str, trial: Trial) -> Fraction:
        if not trial.nominee:
            return Fraction(0)
        return Fraction(-1) if id in skipped else exact(trial.nominee[id]) - exact(trial.empty[id])

    by_unit = units(tasks)
    places = {task.id: place for place, unit in enumerate(by_unit) for task in unit}
    differences: list[list[Fraction]] = [[] for _ in by_unit]
    for trial in trials:
        # Tasks that gave the very same episodes under this seed are one piece of evidence, in the unit of the first.
        for ids in trial.units or [[task.id for task in unit] for unit in by_unit]:
            if kept := [id for id in ids if id in places]:
                differences[places[kept[0]]] += [difference(id, trial) for id in kept]
    return [unit for unit in differences if unit]


def _loses_labels(runs: Sequence[_Run]) -> bool:
    """Whether the nominees are worse on the mean over labels and seeds, or all abandon one label."""
    balances = [run.trial.labels for run in runs if run.trial and run.trial.labels]
    if not balances:
        return False
    abandoned = set.intersection(*(set(labels.abandoned) for labels in balances))
    return bool(abandoned) or sum(exact(labels.nominee) - exact(labels.empty) for labels in balances) < 0


def _explanation(
    rows: Sequence[StudyRow],
    results: Sequence[Result],
    members: Sequence[Member],
    others: int,
    lopsided: Sequence[str],
    starved: Sequence[str],
) -> str:
    first, membership, sentences = members[0], members[0].membership, []
    if unfinished := [result for result in results if not result.outcome]:
        sentences.append(f"{len(unfinished)} of {len(results)} runs are unfinished.")
        sentences += [result.explanation for result in unfinished if result.status == "paused"][:1]
    if confirmed := [row for row in rows if row.verdict == "confirmed"]:
        best = max(confirmed, key=lambda row: row.gain or 0)
        sentences.append(
            f"{len(confirmed)} of {membership.rivals} rows beat the starting agent. "
            f"The largest gain is that of {best.name}; the rows are not tested against one another."
        )
    elif membership.rivals and not unfinished:
        sentences.append("No row was proved better than the starting agent.")
    if lopsided:
        sentences.append(f"Worse with every label weighed alike, and so not confirmed: {'; '.join(lopsided)}.")
    if others:
        sentences.append(f"The correction also counts {others} nominees that these test tasks had met before.")
    if skipped := details(members, "skipped"):
        sentences.append(
            f"Skipped: {', '.join(skipped)}. On test, those are in no score, and count against every gain."
        )
    if changes := details(members, "changed"):
        sentences += [*changes, "Each later run played its own baseline, so compare gains, and not scores."]
    if stopped := [row.name for row in rows[1:] if any(run.budget_spent for run in row.runs)]:
        sentences.append(f"The budget ended the search of: {'; '.join(stopped)}.")
    if starved:
        sentences.append(f"The writer gave nothing usable in runs of: {'; '.join(starved)}.")
    if first.config.actor.attempts > 1 and not first.config.actor.verify:
        sentences.append(f"Each score is the best of up to {first.config.actor.attempts} attempts.")
    return " ".join(sentences)
