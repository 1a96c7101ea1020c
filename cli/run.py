"""The commands that drive a run."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from evogate.cli import compare, options
from evogate.cli.drive import run_in_view
from evogate.cli.options import MODEL_HELP
from evogate.cli.output import estimate_line, say, say_json, say_result
from evogate.core.errors import InputError

if TYPE_CHECKING:
    from evogate.api import Result

TASKS_HELP = (
    "A CSV, TSV, JSON, JSON Lines or xlsx file; or alfworld:DIR, twx:GAME[:PARAMS], textworld:PATH, jericho:FILE, "
    "gym:ID, miniwob:PAGE, workspace:DIR or py:FILE:NAME."
)


@click.command()
@click.option("--model", metavar="MODEL", help="[default: hf:HuggingFaceTB/SmolLM2-360M-Instruct]")
@options.search
@options.new_run
@options.common
def demo(**given: Any) -> None:
    """Evolve a support router on the bundled, model-written example."""
    from evogate import api

    _start(**api.DEMO | options.stated(given))


@click.command()
@click.argument("method")
@click.option("--tasks", required=True, metavar="TASKS", help=TASKS_HELP)
@click.option("--model", required=True, metavar="MODEL", help=MODEL_HELP)
@options.task_file
@options.environment
@options.search
@options.new_run
@options.common
def evolve(**given: Any) -> None:
    """Evolve a context with METHOD, and test it on held-out tasks."""
    _start(**options.stated(given))


@click.command()
@click.argument("run", required=False)
@click.option("--skip", multiple=True, metavar="TASK", help="Leave out a task that always breaks.")
@click.option("--writer", metavar="MODEL", help="Where the same writer is now.")
@options.overrides
@options.spread
@options.table_format
@options.common
def resume(run: str | None, format: compare.Format | None, as_json: bool, db: str, **given: Any) -> None:
    """Go on with RUN or a study, by default the latest unfinished one."""
    from evogate import api

    run, given = run or api.latest(db=db), options.stated(given)
    if run in api.list_studies(db=db):
        return compare.drive(api.resume_study, db, compare.chosen(format, as_json), study=run, **given)
    if format or {"jobs", "cluster"} & set(given):
        raise InputError(f"--jobs, --cluster and --format are for a study, and {run} is none. Leave them out.")
    _drive(api.resume, db, as_json, run=run, **given)


@click.command("eval")
@click.argument("run")
@click.option("--tasks", metavar="TASKS", help="As for evolve.  [default: RUN's test tasks]")
@click.option("--model", metavar="MODEL", help=MODEL_HELP)
@click.option("--limit", type=int, help="The most tasks to play.  [default: 200, or RUN's]")
@click.option("--nominee", is_flag=True, help="The tested context, even if it was not confirmed.")
@options.task_file
@options.environment
@options.new_run
@options.common
def evaluate(**given: Any) -> None:
    """Test RUN's context on other tasks, or under another model or actor. All defaults are RUN's."""
    from evogate import api

    _drive(api.evaluate, **options.stated(given))


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--tasks", required=True, metavar="TASKS", help="As for evolve. All are test tasks.")
@click.option("--model", metavar="MODEL", help=MODEL_HELP)
@click.option("--limit", type=int, help="The most tasks to play.  [default: all]")
@click.option("--check", is_flag=True, help="Exit with 1 unless NEW is confirmed.")
@options.task_file
@options.environment
@options.new_run
@options.common
def gate(check: bool, **given: Any) -> None:
    """Test whether the prompt in the file NEW beats that in OLD."""
    from evogate import api

    if _drive(api.gate, **options.stated(given)).outcome != "confirmed" and check:
        sys.exit(1)


@click.command()
@click.argument("run")
@click.option("--at", type=int, required=True, metavar="SEQ", help="The last transition to keep; 0 for none.")
@click.option("--name", metavar="RUN", help="The new run's name.")
@options.steering
@options.overrides
@options.common
def fork(assignments: Sequence[str], config: str | None, **given: Any) -> None:
    """Start a new run from RUN's transition SEQ, with other settings. RUN stays as it is."""
    from evogate import api

    _drive(api.fork, settings=_settings(config, assignments), **options.stated(given))


def _start(
    db: str, as_json: bool, dry_run: bool, assignments: Sequence[str], config: str | None = None, **given: Any
) -> None:
    from evogate import api
    from evogate.cli.progress import Display

    given["settings"] = _settings(config, assignments)
    if not dry_run:
        _drive(api.evolve, db, as_json, **given)
        return None
    with Display() as display, redirect_stdout(sys.stderr):
        cost = api.estimate(db=db, watcher=display, **given)
    if as_json:
        return say_json(cost)
    say(estimate_line(cost.calls, cost.tokens, cost.seconds))


def _settings(config: str | None, assignments: Sequence[str]) -> dict[str, Any]:
    from evogate import api

    settings = api.read_settings(config) if config else {}
    return settings | options.pairs(assignments, options.SET_USAGE)


def _drive(function: Callable[..., "Result"], /, db: str, as_json: bool, **given: Any) -> "Result":
    from evogate import api

    result = run_in_view("Run", function, api.show, db, as_json, **given)
    say_result(result, db, as_json)
    return result


COMMANDS = (demo, evolve, resume, fork, evaluate, gate)
