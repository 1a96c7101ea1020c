"""Write docs/reference/options.md from the options' declarations and the commands: python docs/make_options.py"""

import re
from pathlib import Path

import click

from evogate.cli.main import main
from evogate.cli.options import make_flag
from evogate.core import options
from evogate.core.declarations import Option, Trait

PAGE = Path(__file__).parent / "reference" / "options.md"
GROUPS = {
    "The run": options.RunOptions,
    "Task files": options.FileOptions,
    "The actor": options.ActorSettings,
    "Models": options.ModelOptions,
    "Studies": options.StudyOptions,
}
NOTES = {
    Trait.FILES: "Only for task files.",
    Trait.GAMES: "Only for environments.",
    Trait.MODEL_ACTS: "Not for your own agent.",
}
INTRODUCTION = """\
# Options

<!-- Do not edit. `python docs/make_options.py` writes this page from core/options.py and cli/. -->

This page lists the options that commands share, and then [each command](#commands) with its own.
The [glossary](../glossary.md) explains the terms. `TASKS` is a [task file](./task-files.md) or an
[interactive environment](./environments.md), and `MODEL` is a [model](./models.md) or a [server](./servers.md).

An option's Python keyword, which is also its key in a study's file, is its name with underscores, unless its row gives
another: `--split 60,40,100` is `split=(60, 40, 100)`. An option that would have no effect is refused.

Every command takes these two after its name:

| Option | Default | Meaning |
|---|---|---|
| `--db FILE` | evogate.db | The ledger. |
| `--json` | | Print one JSON document, unless `export -o` writes it to a file. Progress always goes to stderr. |
"""
RESUMING = """\
Without `--accept-change`, `resume` and `fork` name a change in the model, agent, scorer, environment or evogate's
prompts, and refuse to go on. With it, the interrupted step starts afresh. On test, a task that `--skip` leaves out
counts as a win for the starting agent.
"""


def render() -> str:
    """Return the page."""
    sections = [INTRODUCTION]
    for title, group in GROUPS.items():
        rows = [_declared_row(options.OPTIONS[name]) for name in group.model_fields]
        table = _table(["Option", "Default", "Meaning", "Commands"], rows)
        sections.append(f"## {title}\n\n{group.__doc__}\n\n{table}")
    sections += [_stored_runs(), "## Commands\n", *map(_command, main.commands.values())]
    return "\n".join(sections).replace("``", "`")


def _declared_row(option: Option) -> list[str]:
    name, default, meaning = _row(make_flag(option))
    if not option.flag.startswith(f"--{option.name.replace('_', '-')}"):
        name += f" (`{option.name}={False if option.negates else ''}`)"
    sentences = [meaning, *(note for trait, note in NOTES.items() if trait in option.traits)]
    if option.again:
        sentences.append(f"For a stored run: {option.again[0].lower()}{option.again[1:]}")
    if option.see:
        sentences.append(f"See [{option.see.replace('-', ' ')}](./{option.see}.md).")
    return [name, default, " ".join(sentences), ", ".join(option.commands)]


def _stored_runs() -> str:
    def flags(traits: Trait) -> str:
        return ", ".join(f"`{options.OPTIONS[name].flag.partition('/')[0]}`" for name in options.options_with(traits))

    paths = ", ".join(f"`{name}`" for name in ("tasks", "model", *options.options_with(Trait.PATH)))
    return (
        "## Options and stored runs\n\n"
        f"- `resume`, `fork` and `ask` let you suit the machine that you are on now with {flags(Trait.LOCAL)}.\n"
        f"- `eval` takes these from the run that it tests, where they apply: {flags(Trait.INHERITED)}. "
        f"With the same model it also takes {flags(Trait.WITH_MODEL)}.\n"
        f"- A study is known as the same one whatever its {flags(Trait.LOCAL | Trait.UNHASHED)}.\n"
        f"- A study's file may name files beside itself in {paths}.\n\n{RESUMING}"
    )


def _command(command: click.Command) -> str:
    usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
    parts = [f"### {command.name}\n", f"`{f'evogate {command.name} {usage}'.strip()}`\n"]
    parts.append(re.sub(r"(?m)^ +", "", command.help).strip() + "\n")
    if rows := [_row(flag) for flag in command.own_params if isinstance(flag, click.Option)]:
        parts.append(_table(["Option", "Default", "Meaning"], rows))
    if shared := [option.flag for option in options.OPTIONS.values() if command.name in option.commands]:
        parts.append(f"It also takes {', '.join(f'`{flag}`' for flag in shared)}.\n")
    return "\n".join(parts)


def _row(flag: click.Option) -> list[str]:
    name, _ = flag.get_help_record(click.Context(main))
    meaning, _, default = flag.help.partition("  [default: ")
    return [f"`{name}`", "required" if flag.required else default.removesuffix("]"), meaning]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in [header, ["---"] * len(header), *rows]]
    return "".join(f"| {line} |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
