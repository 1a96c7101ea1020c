"""The commands that look things up."""

from pathlib import Path
from typing import Any

import click

from evogate import api
from evogate.cli import compare, options
from evogate.cli.drive import show_progress
from evogate.cli.output import as_json_text, say, say_json, say_result, say_table, tell, wrapped
from evogate.core.errors import InputError


@options.command()
def runs(db: str, as_json: bool) -> None:
    """List the ledger's runs."""
    results = api.runs(db=db)
    if as_json:
        return say_json(results)
    rows = [
        (
            result.run,
            result.method,
            result.status,
            result.outcome or "-",
            *("-" if score is None else f"{score:.0%}" for score in (result.test.empty, result.test.evolved)),
            result.calls,
            Path(result.config.tasks).name,
        )
        for result in results
    ]
    say_table(("RUN", "METHOD", "STATUS", "OUTCOME", "EMPTY", "EVOLVED", "CALLS", "TASKS"), rows)


@options.command()
@click.argument("run")
@click.option("--mermaid", is_flag=True, help="Only the method's map, as a Mermaid graph.")
@options.table_format
def show(run: str, mermaid: bool, db: str, as_json: bool, format: options.TableFormat | None = None) -> None:
    """Say what RUN decided, and why; or print a study's table."""
    if not mermaid and (format or run in api.list_studies(db=db)):
        return compare.say_study(api.show_study(run, db=db), db, compare.choose_format(format, as_json))
    result = api.show(run, db=db)
    if as_json or not mermaid:
        return say_result(result, db, as_json, whole=True)
    if not (graphs := [table.mermaid for table in result.view if table.mermaid]):
        raise InputError(f"Run {run} has no map to draw. For its machine, use: evogate diagram {result.method}")
    say("\n\n".join(graphs))


@options.command()
@click.argument("run")
@click.option("--decisions", is_flag=True, help="Only the gate's decisions.")
@click.option("--trigger", "triggers", multiple=True, metavar="NAME", help="Only that edge, such as reject.")
@click.option("--state", "states", multiple=True, metavar="NAME", help="Only steps from that state.")
@click.option("--since", default=0, metavar="SEQ", help="From that transition on.")
@click.option("--about", metavar="ID", help="Only what happened to one entry, such as the unit u12.")
@click.option("-f", "--follow", is_flag=True, help="Wait for more, until the run ends or stops.")
def log(run: str, follow: bool, db: str, as_json: bool, **filters: Any) -> None:
    """List RUN's transitions; --json adds their evidence."""
    if follow:
        entries = []
        for entry in api.follow(run, db=db, **filters):
            entries.append(entry)
            (tell if as_json else say)(wrapped(entry.summary, f"{entry.seq:>3}  {entry.trigger:<16} "))
    else:
        entries = api.log(run, db=db, **filters)
    if as_json:
        say_json(entries)
    elif not follow:
        rows = [(entry.seq, entry.source, entry.trigger, entry.target, entry.summary) for entry in entries]
        say_table(("SEQ", "FROM", "TRIGGER", "TO", "EVIDENCE"), rows)


@options.command()
def methods(db: str, as_json: bool) -> None:
    """List the methods and their settings."""
    if as_json:
        return say_json(api.methods())
    for method in api.methods():
        say(f"{method.name}: {method.summary}\n")
        rows = [
            (s.name, ",".join(map(str, s.default)) if isinstance(s.default, list) else s.default, s.description)
            for s in method.settings
        ]
        if rows:
            say_table(("SETTING", "DEFAULT", "MEANING"), rows)
            say()


@options.command()
@click.argument("method")
def diagram(method: str, db: str, as_json: bool) -> None:
    """Draw METHOD's machine in Mermaid."""
    mermaid = api.diagram(method)
    say(as_json_text({"method": method, "mermaid": mermaid}) if as_json else mermaid)


@options.command()
@click.argument("fetch", nargs=-1, metavar="[hf:ORG/NAME[:QUANT]]...")
def models(fetch: tuple[str, ...], db: str, as_json: bool) -> None:
    """Fetch the models named, or list those in the cache."""
    with show_progress() as display:
        cached = [api.fetch_model(model, watcher=display) for model in fetch] or api.models()
    if as_json:
        say_json(cached)
    elif cached:
        say_table(("MODEL", "MB", "FILE"), [(model.spec, model.bytes // 10**6, model.path) for model in cached])
    else:
        say("The cache is empty. Fetch a model with: evogate models hf:HuggingFaceTB/SmolLM2-360M-Instruct")


COMMANDS = (runs, show, log, methods, diagram, models)
