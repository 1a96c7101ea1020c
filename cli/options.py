"""Options that several commands share. Their defaults are the API's, so an option left out is None here."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from evogate.core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])


MODEL_HELP = "A GGUF file, hf:ORG/NAME[:QUANT], a server's URL, or py:FILE:FUNCTION."
SET_USAGE = "--set takes KEY=VALUE (`evogate methods` lists the keys)"


def stated(given: dict[str, Any]) -> dict[str, Any]:
    given["roles"] = pairs(given["roles"], "--role takes ROLE=MODEL") or None
    return {name: value for name, value in given.items() if value is not None}


def pairs(assignments: Sequence[str], usage: str) -> dict[str, str]:
    if wrong := [assignment for assignment in assignments if "=" not in assignment]:
        raise InputError(f"{usage}, not '{wrong[0]}'.")
    return {key.strip(): value.strip() for key, _, value in (assignment.partition("=") for assignment in assignments)}


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


common = together(
    click.option("--db", default="evogate.db", metavar="FILE", show_default=True, help="The ledger."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON document."),
)

machine = together(
    click.option("--threads", type=int, help="CPU threads.  [default: the physical cores]"),
    click.option("--gpu-layers", type=int, help="Layers on the GPU; 0 for none.  [default: all]"),
    click.option(
        "--timeout", type=float, help="Seconds to wait for a server, an agent or a game's step.  [default: 300]"
    ),
    click.option("--concurrency", type=int, help="The most requests that a server has at once.  [default: 16]"),
    click.option("--workers", type=int, help="Copies of the environment or agent at a time, up to 16."),
)

spread = together(
    click.option("--jobs", type=int, help="Runs of a study at a time, each in its own process.  [default: 1]"),
    click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers drive a study's runs."),
)

table_format = click.option(
    "--format", type=click.Choice(["text", "markdown", "csv", "json"]), help="Of a study's table.  [default: text]"
)

roles = click.option(
    "--role",
    "roles",
    multiple=True,
    metavar="ROLE=MODEL",
    help="A model of its own for the verifier or the curriculum.",
)

trust = click.option(
    "--trust",
    is_flag=True,
    default=None,
    help="Run the code that a run from elsewhere names, contact its servers, and reuse its answers.",
)

agent_again = click.option("--agent", metavar="AGENT", help="The same agent of your own, named again.")

overrides = together(
    click.option("--model", metavar="MODEL", help="Where the same model is now."),
    click.option("--embedder", metavar="MODEL", help="Where the same embedder is now."),
    roles,
    agent_again,
    trust,
    click.option("--accept-change", is_flag=True, help="Go on with a mended model, agent or task, and record that."),
    machine,
)

new_run = together(
    click.option("--name", metavar="RUN", help="The run's name.  [default: r1, r2, ...]"),
    click.option("--instruction", metavar="TEXT", help="What the starting agent is told."),
    click.option("--embedder", metavar="MODEL", help="For methods that retrieve.  [default: all-MiniLM-L6-v2]"),
    click.option("--seed", type=int, help="Seeds everything but the split.  [default: 0]"),
    click.option("--no-reuse", "reuse", flag_value=False, default=None, help="Ask again what the ledger knows."),
    trust,
    click.option(
        "--actor", type=click.Choice(["nothinking", "react", "plan", "reflact"]), help="[default: nothinking]"
    ),
    click.option("--attempts", type=int, help="Tries at each task, with reflections between.  [default: 1]"),
    roles,
    click.option("--agent", metavar="AGENT", help="Your own agent: py:FILE:FUNCTION or cmd:COMMAND."),
    click.option("--temperature", type=float, help="The agent's temperature.  [default: 0]"),
    click.option("--reply-tokens", type=int, help="The agent's longest reply.  [default: by the answers]"),
    click.option("--window", type=int, help="The most tokens in a prompt and its reply."),
    click.option("--date", metavar="YYYY-MM-DD", help="The date that a chat template prints.  [default: today]"),
    click.option("--kv-mb", type=int, help="The most memory for the KV cache.  [default: 1024]"),
    machine,
)

steering = together(
    click.option("--writer", metavar="MODEL", help="A second model, which writes the lessons."),
    click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting of the method."),
    click.option("--config", metavar="FILE.toml", help="The method's settings; --set overrides them."),
    click.option("--gate", type=click.Choice(["confirm", "paper", "none"]), help="[default: confirm]"),
    click.option("--max-calls", type=int, help="A budget in model calls."),
    click.option("--max-tokens", type=int, help="A budget in prompt and reply tokens."),
    click.option("--max-seconds", type=float, help="A budget in time."),
)

search = together(
    steering,
    click.option("--from", "start", metavar="RUN", help="Go on from that run's context, and beat it."),
    click.option("--split", metavar="E,V,T", help="How many tasks evolve, validate and test get."),
    click.option("--split-seed", type=int, help="Seeds the split.  [default: 0]"),
    click.option("--dry-run", is_flag=True, help="Check everything, estimate the cost, and stop."),
)

task_file = together(
    click.option(
        "--scorer", help="label, exact, numeric, decimal-comma, regex or py:FILE:FUNCTION.  [default: by the answers]"
    ),
    click.option("--input-column", metavar="NAME", help="[default: input]"),
    click.option("--answer-column", metavar="NAME", help="[default: answer]"),
    click.option("--encoding", metavar="NAME", help="The task file's encoding.  [default: detected]"),
    click.option(
        "--join-duplicates/--no-join-duplicates", default=None, help="Near-duplicate rows are one group.  [default: on]"
    ),
)

environment = together(
    click.option("--max-steps", type=int, help="The most steps in an episode.  [default: by the environment]"),
    click.option("--show-actions", type=click.Choice(["relevant", "all", "none"]), help="[default: relevant]"),
    click.option("--allow-loops", is_flag=True, default=None, help="Let the agent repeat what led nowhere."),
    click.option("--verify/--no-verify", default=None, help="A verifier, and not the score, judges each attempt."),
    click.option("--probes", type=int, help="The most programs that the verifier runs for a verdict.  [default: 1]"),
)
