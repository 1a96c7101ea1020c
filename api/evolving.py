"""Starting and resuming runs."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evogate import examples
from evogate.api.options import DEFAULT_LEDGER, Options, checked
from evogate.api.preparing import new_setup, opened, stored_splits, task_records, with_skipped
from evogate.api.result import Result, is_finished, result_of
from evogate.api.sources import open_source
from evogate.core.errors import InputError
from evogate.core.values import digest_of
from evogate.core.watch import Watcher
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.recorder import Recorder, recording
from evogate.engine import estimate as estimates
from evogate.engine.config import RunConfig
from evogate.engine.driver import Driver
from evogate.engine.machine import Method
from evogate.engine.setup import Setup
from evogate.envs.questions import QuestionsConfig
from evogate.envs.taskfile import TaskSource
from evogate.machines.registry import method_named, method_of
from evogate.models.protocol import ModelOptions

DEMO: dict[str, Any] = {
    "method": "rsea",
    "tasks": examples.SUPPORT,
    "model": "hf:HuggingFaceTB/SmolLM2-360M-Instruct",
    "instruction": examples.SUPPORT_INSTRUCTION,
}


def evolve(
    method: str,
    tasks: TaskSource,
    model: str | Path,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Run a method to its end. The keywords are the fields of `Options`.

    Raises `InputError` before anything is stored, and `Paused` when a model, agent or environment keeps failing.
    """
    watcher = watcher or Watcher()
    with _planned(method, tasks, model, Path(db), watcher, options) as planned:
        return driven(*planned, Path(db), watcher)


def driven(
    machine: Method[Any, Any], setup: Setup, name: str | None, cost: estimates.Estimate, db: Path, watcher: Watcher
) -> Result:
    """Store a new run, and take it to its end."""
    with Ledger(db, create=True) as ledger:
        watcher.estimate(cost.calls, cost.tokens, cost.seconds)
        history = ledger.create_run(name, setup.config.model_dump_json(), task_records(setup.splits))
        watcher.started(history.run.name)
        with recording(history) as recorder:
            Driver(machine, setup, recorder, watcher).run()
        return result_of(history)


def estimate(
    method: str,
    tasks: TaskSource,
    model: str | Path,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> estimates.Estimate:
    """What `evolve` would cost. It makes the same checks, asks the model nothing, and stores nothing."""
    with _planned(method, tasks, model, Path(db), watcher or Watcher(), options) as (_, _, _, cost):
        return cost


@contextmanager
def _planned(
    method: str, tasks: TaskSource, model: str | Path, db: Path, watcher: Watcher, options: dict[str, Any]
) -> Iterator[tuple[Method[Any, Any], Setup, str | None, estimates.Estimate]]:
    """The method, setup, name and cost of a new run that has passed every check."""
    machine, given = method_named(method), checked(Options, options, "option")
    Ledger.check_new_run(db, given.name)
    with new_setup(machine, lambda: open_source(tasks, given, watcher), model, given, watcher) as setup:
        cost = estimates.estimate(machine, setup)
        if cost.search_afforded < 1:
            watcher.note(f"The budget pays for the test and for about {cost.search_afforded:.0%} of the search.")
        yield machine, setup, given.name, cost


def demo(**options: Any) -> Result:
    """`evolve` with the arguments of `DEMO`, which the options override."""
    return evolve(**DEMO | options)


def resume(
    run: str | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    skip: Sequence[str] = (),
    model: str | Path | None = None,
    writer: str | Path | None = None,
    embedder: str | Path | None = None,
    roles: Mapping[str, str | Path] | None = None,
    accept_change: bool = False,
    threads: int | None = None,
    gpu_layers: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
) -> Result:
    """Take a run to its end, by default the latest unfinished one. A finished run just gives its result.

    ``model``, ``writer``, ``embedder`` and ``roles`` say where the same models are now, if they have moved.
    """
    watcher = watcher or Watcher()
    with Ledger(Path(db)) as ledger:
        history = ledger.run(run) if run else _latest(ledger)
        if is_finished(history):
            return result_of(history)
        stored = RunConfig.model_validate_json(history.run.config)
        machine = method_of(stored)
        if unknown := set(roles or ()) - set(stored.roles):
            raise InputError(f"Run {history.run.name} has no model of its own for '{min(unknown)}'. Leave that out.")
        local = {"threads": threads, "gpu_layers": gpu_layers, "timeout": timeout}
        options = stored.model_options.model_dump() | {k: v for k, v in local.items() if v is not None}
        config = stored.model_copy(
            update={
                "model": os.fspath(model or stored.model),
                "writer": os.fspath(writer) if writer else stored.writer,
                "embedder": os.fspath(embedder) if embedder and stored.embedder else stored.embedder,
                "roles": stored.roles | {role: os.fspath(spec) for role, spec in (roles or {}).items()},
                "model_options": checked(ModelOptions, options, "option"),
                "workers": checked(Options, {"workers": workers}, "option").workers or stored.workers,
            }
        )
        with recording(history) as recorder:
            watcher.started(history.run.name)
            with opened(machine, config, stored_splits(history), watcher) as setup:
                earlier = [event.detail for event in history.events() if event.kind == "skipped"]
                setup = with_skipped(setup, [*earlier, *skip])
                if setup.config.fingerprints != stored.fingerprints:
                    _accept_or_refuse(stored, setup.config, recorder, accept_change)
                    setup = dataclasses.replace(setup, change=f"-{digest_of(setup.config.fingerprints)[:8]}")
                for task in sorted(set(skip) - set(earlier)):
                    recorder.event("skipped", task)
                recorder.event("resumed")
                Driver(machine, setup, recorder, watcher).run()
        return result_of(history)


def _latest(ledger: Ledger) -> History:
    runs = ledger.runs()
    if not runs:
        raise InputError(f"{ledger.path} holds no runs yet. Start one with evolve.")
    unfinished = [history for history in runs if not is_finished(history)]
    return ([history for history in unfinished if not history.is_driven()] or unfinished or runs)[-1]


def _accept_or_refuse(stored: RunConfig, now: RunConfig, recorder: Recorder, accept: bool) -> None:
    accepted = {event.detail for event in recorder.history.events() if event.kind == "changed"}
    source = now.environment.scorer if isinstance(now.environment, QuestionsConfig) else now.environment.spec
    names = {"model": now.model, "writer": now.writer, "embedder": now.embedder, "agent": now.agent and now.agent.spec}
    names |= {"scorer": source, "environment": source, "prompts": "evogate's own", **now.roles}
    for what, fingerprint in now.fingerprints.items():
        before = stored.fingerprints.get(what, "none")
        change = f"The {what} ({names[what]}) changed after the run began, from {before[:12]} to {fingerprint[:12]}."
        if before == fingerprint or change in accepted:
            continue
        if not accept:
            raise InputError(
                f"{change} Scores from before and after would not be comparable. Put the original back, or start "
                "a new run. If the change only mends a fault, add --accept-change, which the result will record."
            )
        recorder.event("changed", change)
