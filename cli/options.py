"""The commands' flags, which are made from the declarations in `evogate.core.options`."""

from collections.abc import Mapping, Sequence
from enum import Enum
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import click

from evogate.core.errors import InputError

if TYPE_CHECKING:
    from evogate.core.declarations import Option

MODEL_HELP = "A GGUF file, hf:ORG/NAME[:QUANT], a server's URL, or py:FILE:FUNCTION."
TableFormat = Literal["text", "markdown", "csv", "json"]

table_format = click.option(
    "--format", type=click.Choice(get_args(TableFormat)), help="The format of a study's table.  [default: text]"
)
nominee = click.option("--nominee", is_flag=True, help="Take the tested context, even if it was not confirmed.")
dry_run = click.option("--dry-run", is_flag=True, help="Check everything, estimate the cost, and stop.")


class Command(click.Command):
    """A command that also takes --db, --json and the options that are declared for it.

    Its function gets only the values that are not None, so that every default is the API's.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.own_params: list[click.Parameter] = vars(self).pop("params")

    @cached_property
    def params(self) -> list[click.Parameter]:  # type: ignore[override]
        """Its flags are made on first use, since the declarations load pydantic and `evogate --help` must not."""
        from evogate.core.options import OPTIONS

        return [
            *self.own_params,
            *(make_flag(option, self.name) for option in OPTIONS.values() if self.name in option.commands),
            click.Option(["--db"], default="evogate.db", metavar="FILE", help="The ledger.  [default: evogate.db]"),
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."),
        ]

    def invoke(self, ctx: click.Context) -> Any:
        ctx.params = {name: value for name, value in ctx.params.items() if value is not None}
        return super().invoke(ctx)


command = partial(click.command, cls=Command)


def make_flag(option: "Option", command: str | None = None) -> click.Option:
    """Return the option's flag, with the help that suits the command. Its value is None unless it is given."""
    help, default = option.help, option.shown
    if not default and option.type is bool and "/" in option.flag:
        default = "on" if option.default else "off"
    elif not default and option.type is not bool and option.default not in (None, {}, ()):
        default = str(option.default)
    if command in ("resume", "fork", "ask", "serve") and option.again:
        help = option.again
    elif default:
        help += f"  [default: {default}]"
    flag = partial(click.Option, [option.flag, option.name], metavar=option.metavar, help=help)
    if option.type is bool:
        return flag(is_flag=True, flag_value=not option.negates, default=None)
    if get_origin(option.type) is Mapping:
        return flag(multiple=True, callback=lambda _context, _flag, values: _parse_pairs(values, option))
    if ... in get_args(option.type):
        return flag(multiple=True, callback=lambda _context, _flag, values: values or None)
    if get_origin(option.type) is Literal:
        return flag(type=click.Choice(get_args(option.type)))
    if isinstance(option.type, type) and issubclass(option.type, Enum):
        return flag(type=click.Choice([member.value for member in option.type]))
    return flag(type=option.type if option.type in (int, float) else str)


def _parse_pairs(assignments: Sequence[str], option: "Option") -> dict[str, str] | None:
    if wrong := [assignment for assignment in assignments if "=" not in assignment]:
        raise InputError(f"{option.flag} takes {option.metavar}{option.hint}, not '{wrong[0]}'.")
    pairs = [assignment.split("=", 1) for assignment in assignments]
    return {key.strip(): value.strip() for key, value in pairs} or None
