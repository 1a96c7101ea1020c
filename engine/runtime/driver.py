"""The run loop: handle a state, let the guards choose an edge, and commit the transition."""

import shutil
from enum import Enum
from typing import Any, cast

from evogate.core.errors import Breakdown, Paused
from evogate.core.values import canonical
from evogate.core.watch import Watcher
from evogate.db.lock import checkpoint_folder
from evogate.db.recorder import Recorder
from evogate.db.records import BasisRecord, TransitionRecord
from evogate.engine import ending
from evogate.engine.ending import FINAL, BudgetSpent, Ending
from evogate.engine.machine import Evidence, Method
from evogate.engine.meter import Meter, Workload
from evogate.engine.runtime.adaptations import record_adaptations
from evogate.engine.runtime.baseline import borrow_baseline
from evogate.engine.runtime.budget import OutOfBudget
from evogate.engine.runtime.chart import Chart
from evogate.engine.runtime.embeddings import Embeddings
from evogate.engine.runtime.profile import profile_of
from evogate.engine.runtime.setup import Setup
from evogate.engine.runtime.step import StepRunner
from evogate.engine.tools import Tools
from evogate.envs.protocol import Ability, Checkpointing, Split
from evogate.models.protocol import LastingBreakdown


class Driver:
    """Takes a run from wherever the ledger says it is to its end. Starting and resuming are the same."""

    def __init__(self, method: Method[Any, Any], setup: Setup, recorder: Recorder, watcher: Watcher) -> None:
        self._method = method
        self._setup = setup
        self._recorder = recorder
        self._watcher = watcher
        self._chart = Chart(method)
        self._profile = profile_of(setup).model_dump_json()
        self._settings = method.settings_of(setup.config)
        self._embeddings = Embeddings(setup.embedder, recorder.history)
        self._last = recorder.history.last_transition()
        history, seq = recorder.history, self._last.seq + 1 if self._last else 1
        self._meter = Meter(
            history.usage(before=seq), watcher, history.count_verdicts(seq) if setup.config.actor.verify else 0
        )
        self._checkpoints = None
        if Ability.PROGRAMS in setup.environment.abilities:
            self._checkpoints = checkpoint_folder(history.database.path, history.run.id, history.run.token)
            cast(Checkpointing, setup.environment).checkpoints = self._checkpoints

    def run(self) -> None:
        """Take steps until a final state. Raises `Paused` when a breakdown outlasts its retries."""
        record_adaptations(self._setup, self._recorder, self._watcher)
        try:
            while self._last is None or self._last.target not in FINAL:
                self._last = self._step()
                self._watcher.transition(self._last.seq, self._last.trigger, self._last.summary)
        except Breakdown as breakdown:
            raise self._pause(breakdown) from breakdown
        except KeyboardInterrupt:
            self._recorder.event("interrupted")
            raise

    def _step(self) -> TransitionRecord:
        # Always from what was stored, so that a resumed run sees exactly what an undisturbed one does.
        last, method, setup = self._last, self._method, self._setup
        seq = last.seq + 1 if last else 1
        state = self._chart.states[last.target] if last else method.initial
        memory = method.memory.model_validate_json(last.memory) if last else method.first_memory(setup.start)

        self._meter.begin_step(state.name.lower(), workload(method, self._settings, state, memory, setup))
        nominee = method.nominated(memory, setup.config.gate, setup.start) or setup.start
        reserved = None if isinstance(state, Ending) else nominee
        if state in (Ending.TEST, Ending.TEST_EMPTY):
            borrow_baseline(setup, self._recorder, seq)
        runner = StepRunner(setup, self._recorder, self._meter, self._embeddings, seq, reserved)
        evidence: Evidence
        try:
            after, evidence = run_handler(method, self._settings, state, memory, runner)
            if (new := method.nominated(after, setup.config.gate, setup.start)) and new != nominee:
                runner.keep_back(new)
            memory = after
        except OutOfBudget as limit:
            spent = self._meter.spent
            evidence = BudgetSpent(limit=str(limit), calls=int(spent.calls), tokens=int(spent.tokens))

        edge = self._chart.follow(state, evidence)
        if edge.effect:
            memory = edge.effect(memory, evidence)
        record = TransitionRecord(
            seq=seq,
            source=state.name,
            trigger=edge.trigger,
            target=edge.target.name,
            summary=evidence.summary(),
            evidence=evidence.model_dump_json(),
            memory=memory.model_dump_json(),
            journal=runner.journal.hash(),
        ).chained(last.hash if last else self._recorder.history.run.genesis)
        self._recorder.transition(record, BasisRecord(self._profile, canonical(list(runner.counts.values()))))
        if self._checkpoints:
            shutil.rmtree(self._checkpoints, ignore_errors=True)
        return record

    def _pause(self, breakdown: Breakdown) -> Paused:
        name = self._recorder.history.run.name
        where = f" on task {breakdown.task}" if breakdown.task else ""
        tries = "" if isinstance(breakdown, LastingBreakdown) else ", after several tries"
        reason = f"Run {name} paused{where}{tries}: {breakdown}."
        self._recorder.event("paused", reason)
        skip = f" If only this task breaks, add --skip {breakdown.task}." if breakdown.task else ""
        return Paused(f"{reason} Nothing was scored for it, and nothing is lost. Mend the cause, then resume.{skip}")


def run_handler(
    method: Method[Any, Any], settings: Any, state: Enum, memory: Any, runner: StepRunner
) -> tuple[Any, Evidence]:
    """Run a state's handler."""
    if not isinstance(state, Ending):
        return method.handlers[state](Tools(runner, settings), memory)
    nominee = method.nominated(memory, runner.setup.config.gate, runner.setup.start)
    alternatives = method.alternatives_under(memory, runner.setup.config)
    return memory, ending.handle(state, runner, nominee, method.report(memory), alternatives)


def workload(method: Method[Any, Any], settings: Any, state: Enum, memory: Any, setup: Setup) -> Workload:
    """Return what is left of the run at most, with its ending."""
    sizes = setup.sizes
    search = Workload() if isinstance(state, Ending) else method.workload(settings, state, memory, sizes)
    arms = 1 if state is Ending.TEST_EMPTY else 2
    return search._replace(episodes=search.episodes + arms * sizes.tasks[Split.TEST])
