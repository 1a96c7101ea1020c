"""Making a run from another: a fork in the same ledger, or a copy in another one."""

from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER, budget_of, validate
from evogate.api.result import Result, is_finished, read_result
from evogate.api.run.resume import apply_overrides, continue_setup
from evogate.api.run.setup import open_setup
from evogate.api.trust import Provenance, check_run, parts_of
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import Options, options_with
from evogate.core.watch import Watcher
from evogate.db.copying import Inheritance
from evogate.db.creating import copy_run, create_run
from evogate.db.history import History
from evogate.db.integrity import check_whole
from evogate.db.ledger import Ledger
from evogate.db.recorder import recording
from evogate.db.records import TransitionRecord
from evogate.engine.audit.stored import stored_splits
from evogate.engine.config import Parent, RunConfig
from evogate.engine.ending import FINAL, Ending
from evogate.engine.runtime.budget import Cost
from evogate.engine.runtime.driver import Driver
from evogate.engine.runtime.setup import Setup
from evogate.machines.registry import method_of, only_tests


def fork(
    run: str,
    at: int,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    accept_change: bool = False,
    trust: bool = False,
    **options: Any,
) -> Result:
    """Start a new run that shares ``run``'s transitions up to ``at``, and return its result.

    It may have another ``name``, ``settings``, ``gate``, budget or ``writer``; what is not given is as in that run.
    The other keywords and the errors are those of `resume`.

    >>> fork("r1", 7, settings={"generations": 6})
    """
    watcher = watcher or Watcher()
    changeable = options_with(Trait.FORK)
    given = validate(Options, {name: options[name] for name in changeable if options.get(name) is not None})
    overrides = {name: value for name, value in options.items() if name not in changeable}
    with Ledger(Path(db), "write") as ledger:
        parent = ledger.run(run)
        ledger.check_free(given.name)
        records = parent.transitions()
        if not 0 <= at <= len(records):
            raise InputError(f"Run {run} has no transition {at}. Choose from 1 to {len(records)}, or 0 for its start.")
        check_whole([parent])  # the new rows get new seals, which must not hide damage
        config = _fork_config(parent, records[:at], given, new_writer=bool(overrides.get("writer")))
        machine, source, moved = method_of(config), Provenance.of(parent), apply_overrides(config, overrides)
        check_run(source, parts_of(moved, overrides), trust, watcher)
        with open_setup(machine, moved, stored_splits(parent), watcher, config.models) as fresh:
            writer = {"writer": fresh.writer.fingerprint} if overrides.get("writer") else {}
            config = fresh.config.model_copy(update={"fingerprints": config.fingerprints | writer})
            setup, changes = continue_setup(fresh, config, parent, (), accept_change)
            if config.budget != config.lineage[-1].budget:
                _check_budget(setup, Cost.of(parent.usage(before=at + 1)._replace(seconds=0)))
            inherited = Inheritance(parent, at, tested=at > 0 and records[at - 1].target in FINAL)
            history = create_run(
                ledger, given.name, config.model_dump_json(), parent.tasks(), inherited, own=source.is_trusted
            )
            if not source.is_trusted:  # it may go on, but the answers that it inherits are still a stranger's
                Provenance.of(history).allow(parts_of(config))
            watcher.started(history.run.name)
            with recording(history) as recorder:
                for change in changes:
                    recorder.event("changed", change)
                Driver(machine, setup, recorder, watcher).run()
        return read_result(history)


def _fork_config(parent: History, shared: list[TransitionRecord], given: Options, new_writer: bool) -> RunConfig:
    old = RunConfig.model_validate_json(parent.run.config)
    method, before = method_of(old), old.at(len(shared))
    if only_tests(old) and (given.settings or new_writer):
        raise InputError(f"Run {parent.run.name} learns nothing, so it has no settings or writer to change.")
    inherited = method.settings_of(old).model_dump(mode="json")
    changed = validate(method.settings, inherited | dict(given.settings), f"{method.name} setting")
    settings = changed.model_dump(mode="json")
    gate = given.gate if "gate" in given.model_fields_set else old.gate
    budget = old.budget.model_copy(update=budget_of(given).model_dump(exclude_none=True))
    fixed = [name for name in method.fixed if settings[name] != before.settings.get(name, settings[name])]
    if shared and fixed:
        raise InputError(f"What the run has learned so far depends on '{fixed[0]}'. To change it, fork --at 0.")
    searching = sum(record.target not in Ending.__members__ for record in shared)
    steers_search = given.settings or new_writer or budget != old.budget
    nominated = len(shared) > searching + 1
    if (len(shared) > searching and steers_search) or (nominated and gate != before.gate):
        raise InputError(
            f"After transition {len(shared)} the search is over, so that would change nothing. "
            f"To go on from the search's last step, fork --at {searching}."
        )
    link = Parent(
        run=parent.run.name,
        token=parent.run.token,
        genesis=parent.run.genesis,
        seq=len(shared),
        hash=shared[-1].hash if shared else parent.run.genesis,
        settings=old.settings,
        gate=old.gate,
        budget=old.budget,
        study=old.study,
    )
    if method.embeds(changed) and not old.embedder:
        raise InputError(f"Those settings need an embedder, and run {parent.run.name} has none. Start a new run.")
    update = {"settings": settings, "gate": gate, "budget": budget, "study": None, "lineage": (*old.lineage, link)}
    return old.model_copy(update=update)


def _check_budget(setup: Setup, shared: Cost) -> None:
    least = shared.plus(setup.ending_cost(setup.start))
    if limit := setup.config.budget.exceeded_by(least):
        raise InputError(
            f"A budget of {limit} cannot pay for the shared steps and the test, which take {least.calls:,.0f} calls "
            f"and at least {least.tokens:,.0f} tokens. Raise it, or fork earlier."
        )


def copy(run: str, to: str | Path, *, db: str | Path = DEFAULT_LEDGER, name: str | None = None) -> Result:
    """Copy a run whole into the ledger ``to``, which is made if need be, and return its result there.

    Nothing of any other run goes with it. Raises `InputError` if its name, or the new ``name``, is taken there.
    """
    name, target = validate(Options, {"name": name}).name, Path(to)
    with Ledger(Path(db)) as source, source.database.snapshot():
        history = source.run(run)
        if target.exists() and target.samefile(db):
            raise InputError(f"{to} is the ledger that the run is in. Name another, or use fork.")
        Ledger.check_new_run(target, name or run)
        check_whole([history])
        with Ledger(target, "create") as ledger:
            return read_result(copy_run(ledger, history, name, tested=is_finished(history)))
