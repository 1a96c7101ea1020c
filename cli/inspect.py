"""The commands that look things up."""

from pathlib import Path
from typing import Any

import click

from evogate.cli import compare, options
from evogate.cli.output import as_json_text, say, say_json, say_result, say_table, tell, wrapped
from evogate.core.errors import InputError


@click.command()
@options.common
def runs(db: str, as_json: bool) -> None:
    """List the ledger's runs."""
    from evogate import api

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


@click.command()
@click.argument("run")
@click.option("--mermaid", is_flag=True, help="Only the method's map, as a Mermaid graph.")
@options.table_format
@options.common
def show(run: str, mermaid: bool, format: compare.Format | None, db: str, as_json: bool) -> None:
    """Say what RUN decided, and why; or print a study's table."""
    from evogate import api

    if not mermaid and (format or run in api.list_studies(db=db)):
        return compare.say_study(api.show_study(run, db=db), db, compare.chosen(format, as_json))
    result = api.show(run, db=db)
    if as_json or not mermaid:
        return say_result(result, db, as_json, whole=True)
    if not (graphs := [table.mermaid for table in result.view if table.mermaid]):
        raise InputError(f"Run {run} has no map to draw. For its machine, use: evogate diagram {result.method}")
    say("\n\n".join(graphs))


@click.command()
@click.argument("run")
@click.option("--decisions", is_flag=True, help="Only the gate's decisions.")
@click.option("--trigger", "triggers", multiple=True, metavar="NAME", help="Only that edge, such as reject.")
@click.option("--state", "states", multiple=True, metavar="NAME", help="Only steps from that state.")
@click.option("--since", default=0, metavar="SEQ", help="From that transition on.")
@click.option("--about", metavar="ID", help="Only what happened to one entry, such as the unit u12.")
@click.option("-f", "--follow", is_flag=True, help="Wait for more, until the run ends or stops.")
@options.common
def log(run: str, follow: bool, db: str, as_json: bool, **filters: Any) -> None:
    """List RUN's transitions; --json adds their evidence."""
    from evogate import api

    entries = [] if follow else api.log(run, db=db, **filters)
    for entry in api.follow(run, db=db, **filters) if follow else ():
        entries.append(entry)
        (tell if as_json else say)(wrapped(entry.summary, f"{entry.seq:>3}  {entry.trigger:<16} "))
    if as_json:
        say_json(entries)
    elif not follow:
        rows = [(entry.seq, entry.source, entry.trigger, entry.target, entry.summary) for entry in entries]
        say_table(("SEQ", "FROM", "TRIGGER", "TO", "EVIDENCE"), rows)


@click.command()
@options.common
def methods(db: str, as_json: bool) -> None:
    """List the methods and their settings."""
    from evogate import api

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


@click.command()
@click.argument("method")
@options.common
def diagram(method: str, db: str, as_json: bool) -> None:
    """Draw METHOD's machine in Mermaid."""
    from evogate import api

    mermaid = api.diagram(method)
    say(as_json_text({"method": method, "mermaid": mermaid}) if as_json else mermaid)


@click.command()
@click.argument("fetch", nargs=-1, metavar="[hf:ORG/NAME[:QUANT]]...")
@options.common
def models(fetch: tuple[str, ...], db: str, as_json: bool) -> None:
    """Fetch the models named, or list those in the cache."""
    from evogate import api
    from evogate.cli.progress import Display

    with Display() as display:
        cached = [api.fetch_model(model, watcher=display) for model in fetch] or api.models()
    if as_json:
        say_json(cached)
    elif cached:
        say_table(("MODEL", "MB", "FILE"), [(model.spec, model.bytes // 10**6, model.path) for model in cached])
    else:
        say("The cache is empty. Fetch a model with: evogate models hf:HuggingFaceTB/SmolLM2-360M-Instruct")


COMMANDS = (runs, show, log, methods, diagram, models)
