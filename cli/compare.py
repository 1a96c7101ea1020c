"""The command that compares methods, and how a study is driven and printed."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from evogate import api
from evogate.cli import options
from evogate.cli.drive import run_in_view, say_estimate
from evogate.cli.options import TableFormat
from evogate.cli.output import command_for, duration, say, say_json, wrapped
from evogate.core.errors import InputError


@options.command()
@click.argument("methods", nargs=-1, metavar="METHOD[:KEY=VALUE]... | STUDY.toml")
@click.option("--tasks", metavar="TASKS", help="As for evolve.")
@click.option("--model", metavar="MODEL", help=options.MODEL_HELP)
@click.option("--config", metavar="FILE.toml", help="A study's file, which the options override.")
@options.table_format
@options.dry_run
def compare(methods: Sequence[str], dry_run: bool, db: str, as_json: bool, config: str = "", **given: Any) -> None:
    """Compare methods on the same tasks, splits, model, actor and budget.

    --set KEY=VALUE reaches every method that has the key, and --set METHOD.KEY=VALUE only that one.
    """
    files = [*filter(None, [config]), *(name for name in methods if name.lower().endswith(".toml"))]
    if len(files) > 1:
        raise InputError("A study has one file. Leave the others out.")
    format, settings = choose_format(given.pop("format", None), as_json), given.get("settings", {})
    study = api.read_study(files[0]) if files else {}
    if {"jobs", "cluster"} & set(given):
        study = {key: value for key, value in study.items() if key not in ("jobs", "cluster")}
    in_file = study.get("methods", [])
    kept = {key: value for key, value in study.get("settings", {}).items() if key.rpartition(".")[2] not in settings}
    study |= given | {
        "methods": [*in_file, *(m for m in methods if m not in (*files, *in_file))],
        "settings": kept | settings,
    }
    if missing := [name for name in ("tasks", "model") if not isinstance(study.get(name), str)]:
        raise InputError(f"Name the {missing[0]} with --{missing[0]}, or in a study's file.")
    if dry_run:
        return say_estimate(api.estimate_study, db, format == "json", **study)
    drive(api.compare, db, format, **study)


def choose_format(format: TableFormat | None, as_json: bool) -> TableFormat:
    """Return the format that --format or --json asks for."""
    if as_json and format not in (None, "json"):
        raise InputError("Give --json or --format, and not both.")
    return "json" if as_json else format or "text"


def drive(function: Callable[..., "api.Study"], /, db: str, format: TableFormat, **given: Any) -> None:
    """Take a study to its end in view of the user, and print its table."""
    say_study(run_in_view("Study", function, api.show_study, db, format == "json", **given), db, format)


def say_study(study: "api.Study", db: str, format: TableFormat) -> None:
    """Print a study's table, and as text also its verdict and the commands to go on with."""
    from evogate.api.studies.formats import LEGEND

    if format == "json":
        return say_json(study)
    say(api.study_table(study, format))
    if format == "text":
        seeds = f"{len(study.seeds)} seeds" if len(study.seeds) > 1 else "1 seed"
        say(f"\nStudy {study.study} ({study.test_tasks} test tasks, {seeds}): {study.status}")
        say(wrapped(f"{study.explanation} {LEGEND}".strip()))
        say(f"\nCost in all: {study.calls:,} model calls, {study.tokens:,} tokens, {duration(study.seconds)}.")
        best = max(study.rows, key=lambda row: row.gated or 0)
        say(f"One of its runs: {command_for('show', best.runs[0].run, db)}")
        say(f"As a page:       {command_for('report', study.study, db)}")
        if study.status in ("paused", "interrupted"):
            say(f"Go on:           {command_for('resume', study.study, db)}")


COMMANDS = (compare,)
