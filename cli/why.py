"""The command that says why a transition fell as it did."""

import operator
import shlex
import textwrap
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, TypeVar

import click

from evogate import api
from evogate.cli import options
from evogate.cli.output import command_for, say, say_json, say_table, wrapped
from evogate.core.errors import InputError
from evogate.core.text import harmless

if TYPE_CHECKING:
    from evogate.engine.audit.explanation import Contest

T = TypeVar("T")

SHOWN = 10
DIFF_LINES = 40
INPUT_CHARS = 90


@options.command()
@click.argument("run")
@click.argument("seq", type=int)
@click.option("--task", metavar="ID", help="That task's episodes, with their exact prompts and replies.")
@click.option("--call", metavar="KEY", help="One call's exact prompt and reply, or a batch's.")
@click.option("--all", "whole", is_flag=True, help="Cut no list short.")
def why(
    run: str, seq: int, whole: bool, db: str, as_json: bool, task: str | None = None, call: str | None = None
) -> None:
    """Say why RUN's transition SEQ fell as it did."""
    if task is not None and call is not None:
        raise InputError("Give --task or --call, and not both.")
    if task is not None:
        transcripts = api.transcripts(run, seq, task, db=db)
        return say_json(transcripts) if as_json else _say_transcripts(transcripts)
    if call is not None:
        calls = api.calls(run, seq, call, db=db)
        return say_json(calls) if as_json else _say_calls(calls, whole=True)
    found = api.why(run, seq, db=db)
    return say_json(found) if as_json else _say_why(found, whole, command_for("why", run, db, str(seq)))


def _say_why(found: "api.Why", whole: bool, command: str) -> None:
    say(f"Run {found.run}, transition {found.seq}: {found.source} -> {found.target} by {found.trigger}")
    for text in (found.summary, *found.details):
        say(f"{wrapped(text)}\n")
    say_table(("EDGE", "HOLDS", "RULE"), [(r.trigger, "yes" if r.holds else "no", r.statement) for r in found.rules])
    if found.looks:
        say()
        looks = [
            (
                own.tasks,
                f"{own.gain * 100:+.1f}",
                f"{own.share:.0%}",
                f"{own.p:.2g}",
                _percent(own.chance),
                own.decision,
            )
            for own in found.looks
        ]
        say_table(("LOOK AT TASK", "GAIN", "SHARE OF LEVEL", "P", "CHANCE TO CONFIRM", "DECISION"), looks)
    contest = found.contest
    if found.diff:
        say(f"\nThe context{f', from the {contest.rival} to the {contest.challenger}' if contest else ''}:")
        for line in _head(found.diff, whole, DIFF_LINES):
            click.secho(
                harmless("  ..." if line[0] == "@" else f"{line[0]} {line[1:]}"),
                fg={"+": "green", "-": "red"}.get(line[0]),
            )
        _say_rest(found.diff, whole, DIFF_LINES)
    if contest:
        _say_contest(contest, whole)
    if found.episodes:
        say()
        rows = [(episode["task"], f"{episode['score']:.2g}", episode["key"]) for episode in found.episodes]
        say_table(("TASK", "SCORE", "EPISODE"), _head(rows, whole))
        _say_rest(rows, whole)
    if first := contest.tasks[0].task if contest else found.episodes[0]["task"] if found.episodes else None:
        say(f"\nA task's prompts and replies: {command} --task {shlex.quote(first)}")
    if found.calls:
        say(f"\n{wrapped(', '.join(sorted(found.calls, key=lambda key: (len(key), key))), 'Calls: ')}")
        say(f"A call's prompt and reply: {command} --call {shlex.quote(min(found.calls))}")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _say_contest(contest: "Contest", whole: bool) -> None:
    say(f"\nThe {contest.challenger} against the {contest.rival}, on the {contest.split} tasks that both played:")
    worse = sum(tally.worse for tally in contest.types)
    types = _head(contest.types, whole, max(worse, 2 * SHOWN))
    rows = [
        (
            t.type[:40] or "-",
            t.tasks,
            f"{t.before:.0%}",
            f"{t.after:.0%}",
            t.won,
            f"{t.lost}  worse" if t.worse else t.lost,
        )
        for t in (contest.total, *types)
    ]
    say_table(("TYPE", "TASKS", "BEFORE", "AFTER", "WON", "LOST"), rows)
    _say_rest(contest.types, whole, len(types))
    groups = {"LOST": -1, "WON": 1, "TIED OR UNPLAYED": 0} if whole else {"LOST": -1, "WON": 1}
    for title, change in groups.items():
        if pairs := [pair for pair in contest.tasks if pair.change == change]:
            say()
            tasks = []
            for pair in _head(pairs, whole):
                after = "-" if pair.after is None else f"{pair.after:.2g}"
                tasks.append((pair.task, f"{pair.before:.2g} -> {after}", " ".join(pair.input.split())[:INPUT_CHARS]))
            say_table((title, "SCORE", "INPUT"), tasks)
            _say_rest(pairs, whole)


def _head(items: Sequence[T], whole: bool, count: int = SHOWN) -> Sequence[T]:
    return items if whole else items[:count]


def _say_rest(items: Sequence[object], whole: bool, count: int = SHOWN) -> None:
    if not whole and len(items) > count:
        say(f"... and {len(items) - count} more, which --all shows")


def _say_transcripts(transcripts: Sequence["api.Transcript"]) -> None:
    for transcript in transcripts:
        episode, side = transcript.episode, f", by the {transcript.side}" if transcript.side else ""
        say(f"=== Episode {transcript.key} of step {transcript.seq}{side}: score {episode.score:g}")
        _say_calls(transcript.calls, whole=False)
        steps = [] if transcript.calls else [f"{step.observation}\n> {step.action}" for step in episode.steps]
        verdicts = [f"{verdict.outcome} {verdict.findings}" for verdict in episode.verdicts]
        ending = {"steps": "\n".join(steps), "last observation": episode.last_observation, "expected": episode.expected}
        for name, text in (ending | {"feedback": episode.feedback, "verdicts": "\n".join(verdicts)}).items():
            if text:
                _say_part(name, text)
        say()


def _say_calls(calls: Sequence["api.Call"], whole: bool) -> None:
    """Print the calls. Unless ``whole``, the messages that one shares with the one before are left out."""
    earlier: list[dict[str, str]] = []
    for call in calls:
        same = len(list(takewhile(bool, map(operator.eq, earlier, call.messages))))
        facts = [call.parameters["purpose"]]
        if call.reused:
            facts.append("reused")
        if same:
            facts.append(f"its first {same} messages as above")
        say(f"--- Call {call.key} ({', '.join(facts)})")
        for message in call.messages[same:]:
            _say_part(message["role"], message["content"])
        if call.thinking:
            _say_part("thinking", call.thinking)
        _say_part("REPLY, cut off" if call.cut_off else "REPLY", call.reply)
        if not whole:
            earlier = [*call.messages, {"role": "assistant", "content": call.reply}]


def _say_part(name: str, text: str) -> None:
    """Print a text under its name, indented so that it cannot pass for a heading."""
    say(f"[{name}]\n{textwrap.indent(text, '    ')}")


COMMANDS = (why,)
