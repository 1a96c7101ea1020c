"""Printing. Results go to stdout, and everything else to stderr."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Sequence

import click

from evogate import api
from evogate.core.paths import command_line
from evogate.core.text import for_stream, harmless

HEAD_ROWS = 3


def say(text: str = "") -> None:
    """Print a line of the result, with its escape codes made harmless."""
    click.echo(harmless(text))


def say_document(text: str) -> None:
    """Print what another program may read, and so must get exactly."""
    sys.stdout.write(for_stream(text, sys.stdout))
    sys.stdout.flush()


def tell(text: str) -> None:
    """Print a line to stderr. A run goes on when nobody reads its progress any more."""
    try:
        click.echo(harmless(text), err=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def wrapped(text: str, first: str = "") -> str:
    """Return the text folded for a terminal, under a hanging first column. A pipe gets one line."""
    if not sys.stdout.isatty():
        return first + text
    width = max(len(first) + 30, min(110, shutil.get_terminal_size().columns - 1))
    return textwrap.fill(text, width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False)


def say_json(value: object) -> None:
    """Print the value as one JSON document."""
    click.echo(as_json_text(value))


def as_json_text(value: object) -> str:
    """Return the value as indented JSON, with the models in it as objects."""
    return json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json"))


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table, whose last column is folded and whose others are padded."""
    table = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for *cells, last in table:
        first = "".join(cell.ljust(width + 2) for cell, width in zip(cells, widths, strict=False))
        for number, line in enumerate(last.splitlines() or [""]):
            say(wrapped(line, " " * len(first) if number else first) or first)


def duration(seconds: float) -> str:
    """Return the time in words, such as ``2 min 5 s``."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def estimate_line(calls: int, tokens: int, seconds: float | None) -> str:
    """Return the sentence that tells what a run will cost."""
    time = f"about {duration(seconds)}" if seconds else "a time that only the first calls can tell"
    return f"Estimate: at most {calls:,} model calls, about {tokens:,} tokens, and {time}."


def command_for(verb: str, run: str, db: str, *more: str) -> str:
    """Return a command that the user can paste."""
    program = sys.argv[0] if sys.argv[0].endswith("evogate") and not shutil.which("evogate") else "evogate"
    return command_line([program, verb, run, *more, *(["--db", db] if db != "evogate.db" else [])])


def say_result(result: "api.Result", db: str, as_json: bool, whole: bool = False) -> None:
    """Print a run's result. Unless ``whole``, only the head of each table is shown."""
    from evogate.api.handed import callable_keywords

    if as_json:
        say_json(result)
        return
    withheld = "" if result.outcome in ("confirmed", "unconfirmed") else ", not handed out"
    for table in result.view:
        say(f"{table.title} ({len(table.rows)}{withheld})")
        rows = table.rows if whole else table.rows[:HEAD_ROWS]
        columns = [column for column in rows[0] if any(row[column] != "" for row in rows)]
        say_table([column.upper() for column in columns], [[row[column] for column in columns] for row in rows])
        say(f"... and more: {command_for('show', result.run, db)}\n" if len(rows) < len(table.rows) else "")
    if result.context and not result.view and result.method not in ("eval", "gate"):
        say(f"The context:\n\n{textwrap.indent(result.context, '    ')}\n")
    say(f"Run {result.run} ({result.method}): {result.status}")
    say(wrapped(result.explanation))
    reused = f", and {result.reused_calls:,} answers reused from the ledger" if result.reused_calls else ""
    say(f"\nCost: {result.calls:,} model calls, {result.tokens:,} tokens, {duration(result.seconds)}{reused}.")
    say(f"Chain head: {result.head}")
    say(f"Every decision: {command_for('log', result.run, db)}")
    say(f"As a page:      {command_for('report', result.run, db)}")
    if result.context and result.method != "gate":
        flags = "--json --input TEXT" if result.per_task else "--json"
        say(f"Take it away:   {command_for('export', result.run, db)} {flags}")
    elif result.status in ("paused", "interrupted") and not callable_keywords(result.config):
        say(f"Go on:          {command_for('resume', result.run, db)}")
