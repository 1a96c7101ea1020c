"""The ``evogate`` command. Only click is imported until a command runs, so that ``--help`` is instant."""

import errno
import gc
import io
import signal
import sys
import traceback
from functools import partial
from typing import Any

import click

from evogate.cli import compare, export, inspect, run, verify, why
from evogate.cli.output import tell
from evogate.core.errors import EvogateError, InputError
from evogate.core.redaction import redacted


class Commands(click.Group):
    """The group of all commands, which turns expected errors into a message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EvogateError as error:
            tell(f"Error: {error}")
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except click.ClickException as error:  # which may repeat an argument
            error.show(usage := io.StringIO())
            tell(redacted(usage.getvalue().rstrip()))
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            tell("Interrupted.")
            ctx.exit(130)
        except OSError as error:
            if error.errno != errno.ENOSPC:  # click ends quietly on a closed pipe
                raise
            tell("Error: The disk is full. A run keeps what it had committed: free some space, then try again.")
            ctx.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="evogate")
def main() -> None:
    """Evolve an LLM agent's context, and keep only what held-out tasks confirm."""
    gc.set_threshold(50_000)  # imports and ledgers make many objects and few cycles
    sys.excepthook = lambda *raised: tell(redacted("".join(traceback.format_exception(*raised))))
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C
    click.get_current_context().call_on_close(partial(signal.signal, signal.SIGTERM, before))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # a model's words must survive a pipe on any system


for module in (run, compare, inspect, why, verify, export):
    for command in module.COMMANDS:
        main.add_command(command)
