"""Starting runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from evogate import examples
from evogate.api.exports.artifact import check_embedder, handed_out
from evogate.api.options import DEFAULT_LEDGER, Options, checked
from evogate.api.result import Result, result_of
from evogate.api.run.setup import new_setup, task_records
from evogate.api.run.sources import Past, open_source
from evogate.api.trust import check_run, model_parts, trust_answers
from evogate.core.watch import Watcher
from evogate.db.creating import create_run
from evogate.db.ledger import Ledger
from evogate.db.recorder import recording
from evogate.engine.machine import Method
from evogate.engine.runtime import estimate as estimates
from evogate.engine.runtime.driver import Driver
from evogate.engine.runtime.setup import Setup
from evogate.envs.taskfiles.tasks import TaskSource
from evogate.machines.registry import method_named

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
    with planned(method, tasks, model, Path(db), watcher, options) as plan:
        return execute_run(*plan, Path(db), watcher)


def execute_run(
    machine: Method[Any, Any], setup: Setup, name: str | None, cost: estimates.Estimate, db: Path, watcher: Watcher
) -> Result:
    """Store a new run, and take it to its end."""
    with Ledger(db, "create") as ledger:
        watcher.estimate(cost.calls, cost.tokens, cost.seconds)
        history = create_run(ledger, name, setup.config.model_dump_json(), task_records(setup.splits))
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
    with planned(method, tasks, model, Path(db), watcher or Watcher(), options) as (_, _, _, cost):
        return cost


@contextmanager
def planned(
    method: str, tasks: TaskSource, model: str | Path, db: Path, watcher: Watcher, options: dict[str, Any]
) -> Iterator[tuple[Method[Any, Any], Setup, str | None, estimates.Estimate]]:
    """The method, setup, name and cost of a new run that has passed every check."""
    machine, given = method_named(method), checked(Options, options, "option")
    Ledger.check_new_run(db, given.name)
    trust_answers(db, given.trust)
    start, past = None, Past()
    if origin := given.start and handed_out(given.start, db):
        start, past = origin.as_start(), origin.past(db)
        proved_with = {"instruction": origin.result.config.actor.instruction}
        retrieves = {"embedder": origin.result.config.embedder} if origin.needed().retrieves else {}
        inherited = model_parts(item for item in retrieves.items() if "embedder" not in options)
        check_run(origin.provenance, inherited, given.trust, watcher)
        given = checked(Options, proved_with | retrieves | options, "option")
    source = partial(open_source, tasks, given, watcher, past)
    with new_setup(machine, source, model, given, watcher, start=start, seen=past.seen) as setup:
        if origin and "embedder" not in options:
            check_embedder(setup.embedder, origin.result.config)
        cost = estimates.estimate(machine, setup)
        if cost.search_afforded < 1:
            watcher.note(f"The budget pays for the test and for about {cost.search_afforded:.0%} of the search.")
        yield machine, setup, given.name, cost


def demo(**options: Any) -> Result:
    """`evolve` with the arguments of `DEMO`, which the options override."""
    return evolve(**DEMO | options)
