"""Starting runs."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evogate import examples
from evogate.api.exports.artifact import check_embedder, read_artifact
from evogate.api.options import DEFAULT_LEDGER, refuse, validate
from evogate.api.result import Result, read_result
from evogate.api.run.setup import check_budget, new_setup, task_records
from evogate.api.run.sources import open_source
from evogate.api.trust import check_run, model_parts, trust_answers
from evogate.core.errors import InputError
from evogate.core.options import Options
from evogate.core.specs import Model
from evogate.core.watch import Watcher
from evogate.db.creating import create_run
from evogate.db.ledger import Ledger
from evogate.db.recorder import recording
from evogate.engine.context import Context
from evogate.engine.gate.splits import Past
from evogate.engine.machine import Method
from evogate.engine.runtime import estimate as estimates
from evogate.engine.runtime.budget import Budget, Cost
from evogate.engine.runtime.driver import Driver
from evogate.engine.runtime.setup import Setup
from evogate.envs.taskfiles.columns import TaskSource
from evogate.machines.registry import DEFAULT_METHOD, method_named
from evogate.machines.shorten.machine import SHORTEN

DEMO: dict[str, Any] = {
    "method": DEFAULT_METHOD,
    "tasks": examples.SUPPORT,
    "model": "hf:HuggingFaceTB/SmolLM2-360M-Instruct",
    "instruction": examples.SUPPORT_INSTRUCTION,
}


class PlannedRun(NamedTuple):
    """A new run that has passed every check, with its models open."""

    method: Method[Any, Any]
    setup: Setup
    name: str | None
    cost: estimates.Estimate


def evolve(
    method: str,
    tasks: TaskSource,
    model: Model,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Evolve a context with a method, test it on held-out tasks, and return the result.

    ``method`` is ``auto``, or another name from `methods`. ``tasks`` is a task file, a data frame, an iterable of dicts
    or an environment. ``model`` is a GGUF file, ``hf:ORG/NAME``, a server's URL, ``py:FILE:FUNCTION`` or a callable.
    The run is stored in the ledger ``db``, and ``watcher`` hears its progress. The other keywords are the fields of
    `Options`.

    Raises `InputError` before anything is stored, and `Paused` when a model, agent or environment keeps failing.

    >>> evolve("rsea", "tasks.csv", "model.gguf", settings={"generations": 2}).explanation
    """
    watcher = watcher or Watcher()
    with plan_run(method, tasks, model, Path(db), watcher, options) as plan:
        return execute_run(plan, Path(db), watcher)


def execute_run(plan: PlannedRun, db: Path, watcher: Watcher) -> Result:
    """Store a new run, and take it to its end."""
    machine, setup, name, cost = plan
    with Ledger(db, "create") as ledger:
        watcher.estimate(cost.calls, cost.tokens, cost.seconds)
        history = create_run(ledger, name, setup.config.model_dump_json(), task_records(setup.splits))
        watcher.started(history.run.name)
        with recording(history) as recorder:
            Driver(machine, setup, recorder, watcher).run()
        return read_result(history)


def estimate(
    method: str,
    tasks: TaskSource,
    model: Model,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> estimates.Estimate:
    """Return what `evolve` would cost. It makes the same checks, asks the model nothing, and stores nothing."""
    with plan_run(method, tasks, model, Path(db), watcher or Watcher(), options) as plan:
        return plan.cost


@contextmanager
def plan_run(
    method: str,
    tasks: TaskSource,
    model: Model,
    db: Path,
    watcher: Watcher,
    options: dict[str, Any],
    row: str = "",
    earlier: Sequence[str] = (),
    spares: bool = False,
) -> Iterator[PlannedRun]:
    """Check a new run, and open what it needs. In a study, ``row`` names it in a note on its budget.

    ``spares`` keeps the rows past the caps for a method that does not use them, so that a study's runs have one split.
    """
    machine, given = _choose_machine(method, options, watcher)
    Ledger.check_new_run(db, given.name)
    trust_answers(db, given.trust)
    if given.start:
        refuse(
            given, ["prompt"], "has no effect with --from, whose run brings the prompt that its context was proved with"
        )
    start, past = None, Past()
    if origin := given.start and read_artifact(given.start, db):
        start, past = origin.as_start(), origin.past(db)
        earlier = [*earlier, *origin.result.config.models]
        proved_with = {"instruction": origin.result.config.actor.instruction}
        retrieves = {"embedder": origin.result.config.embedder} if origin.require_context().retrieves else {}
        inherited = model_parts(item for item in retrieves.items() if "embedder" not in options)
        check_run(origin.provenance, inherited, given.trust, watcher)
        given = validate(Options, proved_with | retrieves | options | {"settings": given.settings})
        if given.margin and origin.require_context().varies:
            raise InputError(
                f"The context of run {given.start} differs from task to task, so --margin cannot shorten it."
            )
    source = partial(open_source, tasks, given, watcher, past, spares or machine.learns_from_all)
    with new_setup(machine, source, model, given, watcher, start=start, seen=past.seen, earlier=earlier) as setup:
        if origin and "embedder" not in options:
            check_embedder(setup.embedder, origin.result.config)
        cost = estimates.estimate(machine, setup)
        if cost.search_afforded < 1:
            note = f"The budget pays for the test and for about {cost.search_afforded:.0%} of the search."
            watcher.note(f"{row}: {note}" if row else note)
        yield PlannedRun(machine, setup, given.name, cost)


def plan_test(machine: Method[Any, Any], setup: Setup, name: str | None, nominee: Context) -> PlannedRun:
    """Check a run that only tests. It has no search for a budget to end, so one that cannot pay is refused."""
    check_budget(setup, nominee)
    unbounded = dataclasses.replace(setup, config=setup.config.model_copy(update={"budget": Budget()}))
    cost = estimates.estimate(machine, unbounded, nominee)
    if cost.seconds and (limit := setup.config.budget.exceeded_by(Cost(seconds=cost.seconds))):
        raise InputError(
            f"A budget of {limit} cannot pay for the test's {cost.seconds:,.0f}. Raise it, or lower --limit."
        )
    return PlannedRun(machine, setup, name, cost)


def _choose_machine(method: str, options: dict[str, Any], watcher: Watcher) -> tuple[Method[Any, Any], Options]:
    """A margin asks for the shortest context, which is one search whatever method is named."""
    given = validate(Options, options)
    if not given.margin:
        if method == SHORTEN.name:
            raise InputError(f"{method} needs --margin, the points that a shorter context may lose.")
        return method_named(method), given
    if method in (SHORTEN.name, DEFAULT_METHOD):
        return SHORTEN, given
    named = method_named(method)
    own = {key: value for key, value in given.settings.items() if key in SHORTEN.settings.model_fields}
    validate(named.settings, {key: given.settings[key] for key in given.settings.keys() - own}, f"{method} setting")
    watcher.note(f"With --margin the search is for the shortest context, so {SHORTEN.name} runs in place of {method}.")
    return SHORTEN, given.model_copy(update={"settings": own})


def demo(**options: Any) -> Result:
    """Run `evolve` on the bundled example, with the arguments in `DEMO`, which the keywords override."""
    return evolve(**DEMO | options)
