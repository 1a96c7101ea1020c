"""The commands that look things up."""

from pathlib import Path
from typing import Any

import click

from evogate.cli import options
from evogate.cli.output import as_json_text, command_for, say, say_json, say_result, say_table, tell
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
@options.common
def show(run: str, mermaid: bool, db: str, as_json: bool) -> None:
    """Say what RUN decided, and why."""
    from evogate import api

    result = api.show(run, db=db)
    if as_json or not mermaid:
        return say_result(result, db, as_json, whole=True)
    if not (graphs := [table.mermaid for table in result.view if table.mermaid]):
        raise InputError(f"Run {run} has no map to draw. For its machine, use: evogate diagram {result.method}")
    say("\n\n".join(graphs))


@click.command()
@click.argument("run")
@click.option("--about", metavar="ID", help="Only what happened to one entry, such as the unit u12.")
@options.common
def log(run: str, about: str | None, db: str, as_json: bool) -> None:
    """List RUN's transitions; --json adds their evidence."""
    from evogate import api

    entries = api.log(run, db=db, about=about)
    if as_json:
        return say_json(entries)
    rows = [(entry.seq, entry.source, entry.trigger, entry.target, entry.summary) for entry in entries]
    say_table(("SEQ", "FROM", "TRIGGER", "TO", "EVIDENCE"), rows)


@click.command()
@click.argument("run")
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help="Write to a file.")
@click.option("--folder", metavar="DIR", help="Write a memory's files to a new folder.")
@click.option("--nominee", is_flag=True, help="The tested context, even if it was not confirmed.")
@click.option("--input", metavar="TEXT", help="What this one task is told; --json gives its whole prompt.")
@click.option("--type", default="", metavar="TYPE", help="That task's type.")
@click.option("--embedder", metavar="MODEL", help="Where the run's embedder is now.")
@options.common
def export(run: str, output: Path | None, db: str, as_json: bool, **given: Any) -> None:
    """Print RUN's context as text; --json adds the exact messages."""
    from evogate import api

    exported = api.export(run, db=db, **given)
    if exported.outcome == "empty":
        tell(f"Run {run} handed out no context: keep the starting agent. See {command_for('show', run, db)}")
    elif exported.outcome == "unconfirmed":
        tell("UNCONFIRMED: this context was not proved better than the starting agent.")
    if exported.messages is None:
        tell("This is the whole context, and the test gave each task only part of it.")
    elif any(message["role"] == "assistant" for message in exported.messages) and not as_json:
        tell("The test gave the user/assistant pairs as chat turns: send them so. --json has the exact messages.")
    text = as_json_text(exported) if as_json else exported.context
    if given["folder"] and not (output or as_json):
        tell(f"Wrote {len(exported.files)} files to {given['folder']}.")
    elif output is None:
        click.echo(text, nl=bool(text))
    elif text:
        _write(output, text, Path(db))
        if as_json:
            click.echo(text)


def _write(output: Path, text: str, ledger: Path) -> None:
    try:
        if output.exists() and output.samefile(ledger):
            raise InputError(f"{output} is the ledger itself. Name another file with -o.")
        output.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Name another file with -o.") from error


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


COMMANDS = (runs, show, log, export, methods, diagram, models)
