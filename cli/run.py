"""The commands that drive a run."""

import sys
from collections.abc import Callable
from typing import Any

import click

from evogate import api
from evogate.cli import compare, options
from evogate.cli.drive import run_in_view, say_estimate
from evogate.cli.options import MODEL_HELP
from evogate.cli.output import say_result
from evogate.core.errors import InputError

TASKS_HELP = (
    "A CSV, TSV, JSON, JSON Lines or xlsx file; or alfworld:DIR, twx:GAME[:PARAMS], textworld:PATH, jericho:FILE, "
    "gym:ID, miniwob:PAGE, workspace:DIR or py:FILE:NAME; or, with tool calls, tools:FILE:NAME, tau:DIR, bfcl:FILE or "
    "browsergym:ID."
)
settings_file = click.option(
    "--config", metavar="FILE.toml", help="The method's settings, in any encoding and up to 1 MB. --set overrides them."
)
accept_change = click.option(
    "--accept-change", is_flag=True, help="Go on with a mended model, agent or task, and record that."
)


@options.command()
@click.option("--model", metavar="MODEL", help="As for evolve.  [default: hf:HuggingFaceTB/SmolLM2-360M-Instruct]")
@options.dry_run
@settings_file
def demo(**given: Any) -> None:
    """Evolve a support router on the bundled, model-written example."""
    _start(**api.DEMO | given)


@options.command()
@click.argument("method", default="auto")
@click.option("--tasks", required=True, metavar="TASKS", help=TASKS_HELP)
@click.option("--model", required=True, metavar="MODEL", help=MODEL_HELP)
@options.dry_run
@settings_file
def evolve(**given: Any) -> None:
    """Evolve a context with METHOD, by default auto, and test it on held-out tasks."""
    _start(**given)


@options.command()
@click.argument("run", required=False)
@click.option("--skip", multiple=True, metavar="TASK", help="Leave out a task that always breaks.")
@click.option("--model", metavar="MODEL", help="Where the same model is now.")
@accept_change
@options.table_format
def resume(db: str, as_json: bool, run: str = "", format: options.TableFormat | None = None, **given: Any) -> None:
    """Go on with RUN or a study, by default the latest unfinished one."""
    run = run or api.latest(db=db)
    if run in api.list_studies(db=db):
        return compare.drive(api.resume_study, db, compare.choose_format(format, as_json), study=run, **given)
    if format or {"jobs", "cluster"} & set(given):
        raise InputError(f"--jobs, --cluster and --format are for a study, and {run} is none. Leave them out.")
    _drive(api.resume, db, as_json, run=run, **given)


@options.command("eval")
@click.argument("run")
@click.option("--tasks", metavar="TASKS", help="As for evolve.  [default: RUN's test tasks]")
@click.option("--model", metavar="MODEL", help=MODEL_HELP)
@click.option("--limit", type=int, help="The most tasks to play.  [default: 200, or RUN's]")
@options.nominee
def evaluate(**given: Any) -> None:
    """Test RUN's context on other tasks, or under another model or actor. All defaults are RUN's."""
    _drive(api.evaluate, **given)


@options.command()
@click.argument("old")
@click.argument("new", required=False)
@click.option("--tasks", required=True, metavar="TASKS", help="As for evolve. All are test tasks.")
@click.option("--model", metavar="MODEL", help=MODEL_HELP)
@click.option("--new-model", metavar="MODEL", help="The model to test against --model. NEW is then optional.")
@click.option("--limit", type=int, help="The most tasks to play.  [default: all]")
@click.option("--check", is_flag=True, help="Exit with 1 unless NEW is confirmed.")
@options.dry_run
def gate(check: bool, dry_run: bool, db: str, as_json: bool, new: str | None = None, **given: Any) -> None:
    """Test whether the prompt in the file NEW beats that in OLD, or a new model the old one."""
    if dry_run:
        say_estimate(api.estimate_gate, db, as_json, new=new, **given)
    elif _drive(api.gate, db, as_json, new=new, **given).outcome != "confirmed" and check:
        sys.exit(1)


@options.command()
@click.argument("run")
@click.option("--at", type=int, required=True, metavar="SEQ", help="The last transition to keep; 0 for none.")
@click.option("--model", metavar="MODEL", help="Where the same model is now.")
@settings_file
@accept_change
def fork(**given: Any) -> None:
    """Start a new run from RUN's transition SEQ, with other settings. RUN stays as it is."""
    _drive(api.fork, **_merge_settings(**given))


def _start(db: str, as_json: bool, dry_run: bool, **given: Any) -> None:
    if dry_run:
        say_estimate(api.estimate, db, as_json, **_merge_settings(**given))
    else:
        _drive(api.evolve, db, as_json, **_merge_settings(**given))


def _merge_settings(config: str = "", **given: Any) -> dict[str, Any]:
    settings = api.read_settings(config) if config else {}
    return given | {"settings": settings | given.get("settings", {})}


def _drive(function: Callable[..., "api.Result"], /, db: str, as_json: bool, **given: Any) -> "api.Result":
    result = run_in_view("Run", function, api.show, db, as_json, **given)
    say_result(result, db, as_json)
    return result


COMMANDS = (demo, evolve, resume, fork, evaluate, gate)
