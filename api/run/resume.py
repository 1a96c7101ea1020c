"""Going on with a stored run."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER, validate
from evogate.api.result import Result, is_finished, read_result
from evogate.api.run.setup import open_setup
from evogate.api.studies.members import members_by_study
from evogate.api.trust import Provenance, check_run, parts_of
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import ModelOptions, Options, options_with
from evogate.core.redaction import redacted
from evogate.core.specs import conceal, to_spec
from evogate.core.usercode import is_function
from evogate.core.values import digest_of
from evogate.core.watch import Watcher
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.recorder import recording
from evogate.engine.audit.stored import stored_splits
from evogate.engine.config import RunConfig
from evogate.engine.runtime.driver import Driver
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Split
from evogate.machines.registry import method_of
from evogate.models.agent import AgentConfig


def resume(
    run: str | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    skip: Sequence[str] = (),
    accept_change: bool = False,
    trust: bool = False,
    **overrides: Any,
) -> Result:
    """Take a run to its end, by default the latest unfinished one, and return its result.

    ``skip`` leaves out tasks that always break. ``accept_change`` goes on although a model, agent, scorer or
    environment has changed. ``trust`` consents to what a run from elsewhere would start. ``model``, ``writer``,
    ``embedder``, ``roles``, ``agent`` and ``scorer`` say where those are now, or hand a callable over again. Options
    such as ``threads`` suit this machine.

    Raises `InputError` for a change that is not accepted, and `Paused` when something keeps failing.
    """
    watcher = watcher or Watcher()
    with Ledger(Path(db)) as ledger:
        history = ledger.run(run) if run else _latest(ledger)
        if trust:
            Provenance.of(history).trust()
        if is_finished(history):
            return read_result(history)
    with Ledger(Path(db), "write") as ledger:
        history = ledger.run(history.run.name)
        stored = RunConfig.model_validate_json(history.run.config)
        machine, config = method_of(stored), apply_overrides(stored, overrides)
        check_run(Provenance.of(history), parts_of(config, overrides), trust, watcher)
        with recording(history) as recorder:
            watcher.started(history.run.name)
            with open_setup(machine, config, stored_splits(history), watcher, stored.models) as fresh:
                setup, changes = continue_setup(fresh, stored, history, skip, accept_change)
                for change in changes:
                    recorder.event("changed", change)
                for task in sorted(set(skip) - history.details("skipped")):
                    recorder.event("skipped", task)
                recorder.event("resumed")
                Driver(machine, setup, recorder, watcher).run()
        return read_result(history)


def latest(*, db: str | Path = DEFAULT_LEDGER) -> str:
    """Return the name of what `evogate resume` goes on with: a run, or its study. Raises `InputError` if none."""
    with Ledger(Path(db)) as ledger:
        history = _latest(ledger)
        studies = {run.history.run.id: name for name, runs in members_by_study(ledger).items() for run in runs}
        return studies.get(history.run.id, history.run.name)


def _latest(ledger: Ledger) -> History:
    runs = ledger.runs()
    if not runs:
        raise InputError(f"{ledger.path} holds no runs yet. Start one with evolve.")
    unfinished = [history for history in runs if not is_finished(history)]
    return ([history for history in unfinished if not history.is_driven()] or unfinished or runs)[-1]


def apply_overrides(stored: RunConfig, overrides: Mapping[str, Any]) -> RunConfig:
    """Return the config with its models where they are now, and with the options that suit this machine."""
    if unknown := set(overrides) - {"model", *options_with(Trait.MOVABLE | Trait.LOCAL)}:
        raise InputError(f"The option '{min(unknown)}' is the run's own, and cannot be given here.")
    roles = {role: to_spec(spec) for role, spec in (overrides.get("roles") or {}).items()}
    if unknown := set(roles) - set(stored.roles):
        raise InputError(f"This run has no model of its own for '{min(unknown)}'. Leave that out.")
    local = {name: overrides[name] for name in options_with(Trait.LOCAL) if overrides.get(name) is not None}
    here = validate(Options, stored.model_options.model_dump() | {"workers": stored.workers} | local)
    model, writer, embedder, agent, scorer = (
        to_spec(overrides.get(name)) for name in ("model", "writer", "embedder", "agent", "scorer")
    )
    if agent and not stored.agent:
        raise InputError("This run has no agent of your own. Leave --agent out.")
    if scorer and (stored.environment.interactive or not all(map(is_function, (scorer, stored.environment.spec)))):
        raise InputError("--scorer only says where a run's own Python scorer is now. Leave it out.")
    return stored.model_copy(
        update={
            "model": model or stored.model,
            "writer": writer or stored.writer,
            "embedder": embedder if embedder and stored.embedder else stored.embedder,
            "environment": stored.environment.with_spec(scorer) if scorer else stored.environment,
            "agent": AgentConfig(spec=conceal(agent), folder=os.getcwd()) if agent else stored.agent,
            "roles": stored.roles | roles,
            "model_options": here.part(ModelOptions),
            "workers": here.workers,
        }
    )


def continue_setup(
    setup: Setup, stored: RunConfig, history: History, skip: Sequence[str], accept: bool
) -> tuple[Setup, list[str]]:
    """Return the setup with the run's skipped tasks, and the changes since its start that are yet to be recorded."""
    setup, now = _with_skipped(setup, [*history.details("skipped"), *skip]), setup.config
    if now.fingerprints == stored.fingerprints:
        return setup, []
    source = now.environment.spec
    names = {"model": now.model, "writer": now.writer, "embedder": now.embedder, "agent": now.agent and now.agent.spec}
    names |= {"scorer": source, "environment": source, "prompts": "evogate's own", **now.roles}
    changes = [
        f"The {what} ({names[what]}) changed after the run began, from {before[:12]} to {fingerprint[:12]}."
        for what, fingerprint in now.fingerprints.items()
        if (before := stored.fingerprints.get(what, "none")) != fingerprint
    ]
    changes = [change for change in map(redacted, changes) if change not in history.details("changed")]
    if changes and not accept:
        raise InputError(
            f"{changes[0]} Scores from before and after would not be comparable. Put the original back, or start "
            "a new run. If the change only mends a fault, add --accept-change, which the result will record."
        )
    return dataclasses.replace(setup, change=f"-{digest_of(now.fingerprints)[:8]}"), changes


def _with_skipped(setup: Setup, skipped: Sequence[str]) -> Setup:
    known = {task.id for tasks in setup.splits.values() for task in tasks}
    if unknown := set(skipped) - known:
        raise InputError(f"This run has no task '{min(unknown)}'. Use the id that the pause named, such as t12.")
    setup = dataclasses.replace(setup, skipped=frozenset(skipped))
    for split in Split:
        if setup.splits[split] and not setup.tasks(split):
            raise InputError(f"That would skip every {split} task. Mend the cause instead.")
    return setup
