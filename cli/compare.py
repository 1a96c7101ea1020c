"""The command that compares methods, and how a study is driven and printed."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any, Literal

import click

from evogate.cli import options
from evogate.cli.drive import run_in_view
from evogate.cli.output import command_for, duration, estimate_line, say, say_json, wrapped
from evogate.core.errors import InputError

if TYPE_CHECKING:
    from evogate.api import Study

Format = Literal["text", "markdown", "csv", "json"]


@click.command()
@click.argument("methods", nargs=-1, metavar="METHOD[:KEY=VALUE]... | STUDY.toml")
@click.option("--tasks", metavar="TASKS", help="As for evolve.")
@click.option("--model", metavar="MODEL", help=options.MODEL_HELP)
@click.option("--seeds", type=int, help="Runs of each method, from --seed on.  [default: 3]")
@options.spread
@options.table_format
@options.task_file
@options.environment
@options.search
@options.new_run
@options.common
def compare(
    methods: Sequence[str], assignments: Sequence[str], config: str | None, dry_run: bool, as_json: bool, **given: Any
) -> None:
    """Compare methods on the same tasks, splits, model, actor and budget.

    --set KEY=VALUE reaches every method that has the key, and --set METHOD.KEY=VALUE only that one.
    --config names a study's file, which the options override.
    """
    from evogate import api
    from evogate.cli.progress import Display

    files = [*filter(None, [config]), *(name for name in methods if name.lower().endswith(".toml"))]
    if len(files) > 1:
        raise InputError("A study has one file. Leave the others out.")
    format, db = chosen(given.pop("format"), as_json), given.pop("db")
    study = api.read_study(files[0]) if files else {}
    given, settings = options.stated(given), options.pairs(assignments, options.SET_USAGE)
    if {"jobs", "cluster"} & set(given):
        study = {key: value for key, value in study.items() if key not in ("jobs", "cluster")}
    own = study.get("methods", [])
    kept = {key: value for key, value in study.get("settings", {}).items() if key.rpartition(".")[2] not in settings}
    study |= given | {"methods": [*own, *(m for m in methods if m not in (*files, *own))], "settings": kept | settings}
    if missing := [name for name in ("tasks", "model") if not isinstance(study.get(name), str)]:
        raise InputError(f"Name the {missing[0]} with --{missing[0]}, or in a study's file.")
    if not dry_run:
        return drive(api.compare, db, format, **study)
    with Display("Study") as display, redirect_stdout(sys.stderr):
        cost = api.estimate_study(db=db, watcher=display, **study)
    return say_json(cost) if format == "json" else say(estimate_line(cost.calls, cost.tokens, cost.seconds))


def chosen(format: Format | None, as_json: bool) -> Format:
    if as_json and format not in (None, "json"):
        raise InputError("Give --json or --format, and not both.")
    return "json" if as_json else format or "text"


def drive(function: Callable[..., "Study"], /, db: str, format: Format, **given: Any) -> None:
    from evogate import api

    say_study(run_in_view("Study", function, api.show_study, db, format == "json", **given), db, format)


def say_study(study: "Study", db: str, format: Format) -> None:
    from evogate import api
    from evogate.api.studies.formats import LEGEND

    if format == "json":
        return say_json(study)
    say(api.study_table(study, format))
    if format == "text":
        seeds = f"{len(study.seeds)} seed{'s' * (len(study.seeds) > 1)}"
        say(f"\nStudy {study.study} ({study.test_tasks} test tasks, {seeds}): {study.status}")
        say(wrapped(f"{study.explanation} {LEGEND}".strip()))
        say(f"\nCost in all: {study.calls:,} model calls, {study.tokens:,} tokens, {duration(study.seconds)}.")
        best = max(study.rows, key=lambda row: row.gated or 0)
        say(f"One of its runs: {command_for('show', best.runs[0].run, db)}")
        say(f"As a page:       {command_for('report', study.study, db)}")
        if study.status in ("paused", "interrupted"):
            say(f"Go on:           {command_for('resume', study.study, db)}")


COMMANDS = (compare,)
