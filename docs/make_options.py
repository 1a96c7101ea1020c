"""Write docs/reference/options.md from the options' declarations and the commands: python docs/make_options.py"""

import re
from collections import defaultdict
from pathlib import Path

import click

from evogate.cli.main import main
from evogate.cli.options import make_flag
from evogate.core.declarations import Option, Trait
from evogate.core.options import OPTIONS, options_with

PAGE = Path(__file__).parent / "reference" / "options.md"
LIMITS = {
    Trait.FILES: " (only for task files)",
    Trait.GAMES: " (only for environments)",
    Trait.MODEL_ACTS: " (not with --agent)",
}
INTRODUCTION = """\
# Options

<!-- Written by docs/make_options.py. Do not edit. -->

Shared options are grouped by the commands that take them, and [each command](#commands) lists the rest. Defaults are in
brackets. An option that would have no effect is refused. `TASKS` is a [task file](task-files.md) or an
[environment](environments.md), and `MODEL` a [model](models.md) or a [server](servers.md).

Python keywords and a study's keys are the names with underscores, unless another is shown: `--split 60,40,100` is
`split=(60, 40, 100)`.

## Shared options

### Every command

- `--db FILE` [evogate.db]: The ledger.
- `--json`: Print one JSON document, unless `export -o` writes it to a file. Progress always goes to stderr.
"""


def render() -> str:
    """Return the page."""
    takers = defaultdict(list)
    for command in main.commands.values():
        for flag in command.own_params:
            if isinstance(flag, click.Option):
                takers[_entry(flag), ""].append(command.name)
    for option in OPTIONS.values():
        limit = "".join(words for trait, words in LIMITS.items() if trait in option.traits)
        takers[_declared_entry(option), limit] = [name for name in main.commands if name in option.commands]

    groups = defaultdict(str)
    for (entry, limit), names in takers.items():
        groups[tuple(names), limit] += entry
    commands = [_command(command, groups.pop(((name,), ""), "")) for name, command in main.commands.items()]
    shared = [
        f"### {', '.join(names)}{limit}\n\n{groups[names, limit]}"
        for names, limit in sorted(groups, key=lambda group: (-len(group[0]), group))
    ]
    return "\n".join([INTRODUCTION, *shared, _stored_runs(), "## Commands\n", *commands]).replace("``", "`")


def _entry(flag: click.Option, keyword: str = "", page: str = "") -> str:
    name = f"`{flag.get_help_record(click.Context(main))[0]}`"
    if page:
        name = f"[{name}]({page}.md)"
    if keyword:
        name += f" or `{keyword}`"
    meaning, _, default = flag.help.partition("  [default: ")
    if default := "required" if flag.required else default.removesuffix("]"):
        name += f" [{default}]"
    return f"- {name}: {meaning}\n"


def _declared_entry(option: Option) -> str:
    flag, keyword = make_flag(option), ""
    if not option.flag.startswith(f"--{option.name.replace('_', '-')}"):
        keyword = f"{option.name}={False if option.negates else ''}"
    entry = _entry(flag, keyword, option.see)
    if option.again:
        return f"{entry.rstrip()} For a stored run: {option.again[0].lower()}{option.again[1:]}\n"
    return entry


def _stored_runs() -> str:
    def flags(traits: Trait) -> str:
        return ", ".join(f"`{OPTIONS[name].flag.partition('/')[0]}`" for name in options_with(traits))

    paths = ", ".join(f"`{name}`" for name in ("tasks", "model", *options_with(Trait.PATH)))
    return (
        "## Options and stored runs\n\n"
        f"- Where they apply, `eval` inherits {flags(Trait.INHERITED)}, "
        f"and with the same model {flags(Trait.WITH_MODEL)}.\n"
        f"- A study stays the same one whatever its {flags(Trait.LOCAL | Trait.UNHASHED)}.\n"
        f"- A study's file may name files beside itself in {paths}.\n"
    )


def _command(command: click.Command, entries: str) -> str:
    usage = " ".join([command.name, *command.collect_usage_pieces(click.Context(command))[1:]])
    help = re.sub(r"(?m)^ +", "", command.help).strip()
    return f"### `{usage}`\n\n{help}\n\n{entries}".rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
