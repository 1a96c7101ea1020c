"""The commands that check a run, and send it on."""

import sys
from pathlib import Path

import click

from evogate import api
from evogate.cli import options
from evogate.cli.output import say, say_json, tell, wrapped
from evogate.core.errors import InputError


@options.command()
@click.argument("run", required=False)
@click.option("--replay", is_flag=True, help="Also run every step again from the journal, with no model.")
@click.option("--head", metavar="HASH", help="Where RUN's chain must end, by a result or export that you hold.")
def verify(replay: bool, db: str, as_json: bool, run: str | None = None, head: str | None = None) -> None:
    """Check that RUN, or every run, follows from its evidence. A fault makes it exit with 1."""
    results = api.verify(run, db=db, replay=replay, head=head)
    sound = not any(result.fault for result in results)
    if as_json:
        say_json({"sound": sound, "runs": results})
    for result in results:
        if result.fault or not as_json:
            (tell if as_json else say)(wrapped(_verdict(result)))
    if not sound:
        sys.exit(1)
    if replay and results and not any(result.replayed for result in results):
        raise InputError(f"No fault was found, but nothing was replayed. {results[0].note}")


def _verdict(result: "api.Verification") -> str:
    if fault := result.fault:
        where = f"Run {result.run}" if result.run else "The ledger"
        when = f" at transition {fault.seq}" if fault.seq else ""
        return f"{where}: FAULT{when} ({fault.check}). {fault.message}"
    return (
        f"Run {result.run}: {'sound' if result.finished else 'sound so far, and unfinished'}. "
        f"{result.transitions:,} transitions, {result.episodes:,} episodes and {result.calls:,} calls were checked"
        f"{' and replayed' if result.replayed else ''}. Chain head: {result.head} {result.note}"
    ).strip()


@options.command()
@click.argument("run")
@click.option("-o", "--output", metavar="FILE", help="The page's file.  [default: RUN.html]")
def report(run: str, db: str, as_json: bool, output: str = "") -> None:
    """Write RUN or a study as one HTML page, which needs no network."""
    from evogate.api.exports.files import is_stream

    output = output or f"{run}.html"
    api.report(run, output, db=db)
    if is_stream(Path(output)):  # which may be stdout itself
        return None
    return say_json({"run": run, "file": output}) if as_json else say(f"Wrote {output}.")


COMMANDS = (verify, report)
