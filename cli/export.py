"""The commands that take a result away, or use it."""

import sys
from pathlib import Path
from typing import Any

import click

from evogate import api
from evogate.cli import options
from evogate.cli.drive import show_progress
from evogate.cli.output import as_json_text, command_for, say, say_document, say_json, tell, wrapped
from evogate.core.errors import InputError


@options.command()
@click.argument("run")
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help="Write to a file.")
@click.option("--skill", metavar="DIR", help="Write an Agent Skill to a new folder.")
@click.option("--folder", metavar="DIR", help="Write a memory's files to a new folder.")
@options.nominee
@click.option("--input", metavar="TEXT", help="What this one task is told; --json gives its whole prompt.")
@click.option("--type", default="", metavar="TYPE", help="That task's type.")
@click.option("--embedder", metavar="MODEL", help="Where the run's embedder is now.")
@click.option(
    "--records", type=click.Choice(["transitions", "episodes"]), help="Give those records, and not the context."
)
@click.option(
    "--format", type=click.Choice(["jsonl", "csv", "json"]), help="The records' format.  [default: by -o, or jsonl]"
)
def export(run: str, db: str, as_json: bool, output: Path | None = None, **given: Any) -> None:
    """Print the context of RUN, or of a study's best confirmed run; --json adds the exact messages and the evidence."""
    from evogate.api.exports.export import UNCONFIRMED
    from evogate.api.exports.files import write_file

    records, format = given.pop("records", None), given.pop("format", None)
    suffix = output.suffix.lower() if output else ""
    if records:
        if any(given.values()):
            raise InputError("--records takes only -o and --format. Leave the rest out.")
        by_suffix = {".csv": "csv", ".json": "json", ".jsonl": "jsonl"}.get(suffix, "json" if as_json else "jsonl")
        return _records(run, records, format or by_suffix, output, db, as_json)
    if format:
        raise InputError("--format is for --records. For the context as JSON, use --json.")
    with show_progress() as display:
        exported = api.export(run, db=db, watcher=display, **given)
    folder = given.get("folder") or given.get("skill")
    if exported.run != run:
        tell(f"The best confirmed run of study {run} is {exported.run}.")
    if exported.outcome == "empty":
        tell(f"Run {run} handed out no context: keep the starting agent. See {command_for('show', run, db)}")
    elif exported.outcome == "unconfirmed":
        tell(UNCONFIRMED)
    if exported.stepwise:
        tell("The test gave this context piece by piece as the agent acted. As one text it is untested.")
    elif exported.messages is None and not as_json:
        tell("This is the whole context, and the test gave each task only part of it.")
    elif not as_json and not folder and any(message["role"] == "assistant" for message in exported.messages or ()):
        tell("The test gave the user/assistant pairs as chat turns: send them so. --json has the exact messages.")
    text = as_json_text(exported) if as_json else exported.context
    if folder:
        tell(f"Wrote {folder}.")
    if output and text:
        write_file(output, f"{text}\n", db)
    elif output:
        tell(f"Nothing was written to {output}.")
    elif text and (as_json or not folder):
        say_document(f"{text}\n")


def _records(run: str, kind: Any, format: Any, output: Path | None, db: str, as_json: bool) -> None:
    from evogate.api.exports.files import write_file
    from evogate.api.inspection.records import format_records

    rows = api.records(run, kind, db=db)
    if output:
        write_file(output, format_records(rows, format), db)
    elif as_json:
        say_json(rows)
    else:
        say_document(format_records(rows, format))


@options.command()
@click.argument("run")
@click.argument("text", required=False)
@options.nominee
@click.option("--type", default="", metavar="TYPE", help="The task's type.")
@click.option("--task", metavar="ID", help="In an environment, the task to start from.  [default: the first]")
@click.option("--model", metavar="MODEL", help="The model that answers.  [default: RUN's]")
def ask(run: str, db: str, as_json: bool, text: str | None = None, **given: Any) -> None:
    """Have RUN's agent answer TEXT with its context. A TEXT of - is read from stdin."""
    from evogate.api.exports.export import UNCONFIRMED

    with show_progress() as display:
        answer = api.ask(run, sys.stdin.read() if text == "-" else text, db=db, watcher=display, **given)
    if answer.outcome != "confirmed":
        tell(
            UNCONFIRMED if answer.outcome == "unconfirmed" else f"Run {run} has no context: the starting agent answers."
        )
    if answer.cut_off:
        tell("The reply was cut off at the run's --reply-tokens.")
    if as_json:
        return say_json(answer)
    if len(answer.steps) == 1 and not answer.last_observation and answer.score is None:
        return say(answer.reply)
    for step in answer.steps:
        say(f"{step.observation}\n{wrapped(step.action, '> ')}")
    say(answer.last_observation + ("" if answer.score is None else f"\nScore: {answer.score:.0%}"))


@options.command()
@click.argument("run")
@click.option("--port", type=click.IntRange(0, 65535), help="The port, or 0 for any that is free.  [default: 8000]")
@click.option("--host", metavar="HOST", help="Any other needs a key in EVOGATE_SERVE_KEY.  [default: 127.0.0.1]")
@click.option("--max-bytes", type=click.IntRange(1), help="The largest request.  [default: 1048576]")
@options.nominee
@click.option("--model", metavar="MODEL", help="The model that answers.  [default: RUN's]")
def serve(run: str, db: str, as_json: bool, **given: Any) -> None:
    """Answer OpenAI-compatible chat requests with RUN's agent and context, until Ctrl-C."""
    if as_json:
        raise InputError("--json has no effect on serve, which prints no result. Leave it out.")
    with show_progress() as display:
        api.serve(run, db=db, watcher=display, **given)


@options.command()
@click.argument("run")
@click.argument("ledger")
@click.option("--name", metavar="RUN", help="Its name there.  [default: the same]")
def copy(run: str, ledger: str, db: str, as_json: bool, name: str | None = None) -> None:
    """Copy RUN whole into another LEDGER, to share it or to resume it elsewhere."""
    result = api.copy(run, ledger, db=db, name=name)
    if as_json:
        return say_json(result)
    say(f"Copied {result.transitions} transitions to run {result.run} of {ledger}. Chain head: {result.head}")


COMMANDS = (export, ask, serve, copy)
