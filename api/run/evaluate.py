"""Measuring a finished run's context elsewhere: on other tasks, or under another model or actor."""

from pathlib import Path
from typing import Any

from evogate.api.exports.artifact import check_embedder, handed_out
from evogate.api.options import DEFAULT_LEDGER, Options, checked
from evogate.api.result import Result
from evogate.api.run.evolve import execute_run
from evogate.api.run.setup import new_setup
from evogate.api.run.sources import (
    ACTOR_OPTIONS,
    GAME_OPTIONS,
    Source,
    check_limit,
    check_suited,
    only_test,
    refuse,
    unseen_source,
)
from evogate.api.trust import Part, check_run, parts_of
from evogate.core.errors import InputError
from evogate.core.options import ActorSettings, FileOptions
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.actors.verifier import verifier
from evogate.engine.config import RunConfig
from evogate.engine.gate.splits import CAPS, Splits
from evogate.engine.runtime.estimate import estimate
from evogate.envs.games.environment import names_a_game
from evogate.envs.protocol import Split
from evogate.envs.taskfiles.tasks import TaskSource
from evogate.machines.builtin.evaluation import Origin, evaluation
from evogate.machines.registry import maker

SEARCH_OPTIONS = ("writer", "settings", "split", "gate", "start", "max_calls", "max_tokens", "max_seconds")


def evaluate(
    run: str,
    tasks: TaskSource | None = None,
    model: str | Path | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    nominee: bool = False,
    limit: int | None = None,
    **options: Any,
) -> Result:
    """Test a run's context against the empty one, as a new run that resumes like any other.

    What is not given is as in that run, its test tasks too. The keywords are those of `evolve`.
    """
    watcher = watcher or Watcher()
    refuse(checked(Options, options, "option"), SEARCH_OPTIONS, "has no effect on eval, which learns nothing")
    artifact = handed_out(run, db, nominee)
    config, context, seen = artifact.result.config, artifact.needed(), artifact.seen
    origin = Origin(run=run, head=artifact.result.head, method=artifact.maker, context=context.model_dump_json())
    inherited = _inherited(config, tasks, options, same_model=model is None)
    machine = evaluation(maker(artifact.maker))
    if not context.retrieves:
        del inherited["embedder"]
    given = checked(Options, inherited | options | {"settings": origin.model_dump()}, "option")
    if given.agent and model is not None:
        raise InputError("--model has no effect on eval where your own agent acts. Name another with --agent.")
    Ledger.check_new_run(Path(db), given.name)
    check_run(artifact.provenance, _inherited_parts(config, given, options, tasks, model), given.trust, watcher)

    def source() -> Source:
        if tasks is not None:
            return unseen_source(tasks, given, artifact.past(db), limit, watcher, CAPS[Split.TEST])
        return _own_test(config, artifact.splits, given, limit)

    folder = config.agent.folder if config.agent and "agent" not in options else None
    model = config.model if model is None else model
    with new_setup(machine, source, model, given, watcher, folder, seen=seen) as setup:
        if "embedder" not in options:
            check_embedder(setup.embedder, config)
        return execute_run(machine, setup, given.name, estimate(machine, setup), Path(db), watcher)


def _inherited(config: RunConfig, tasks: TaskSource | None, stated: dict[str, Any], same_model: bool) -> dict[str, Any]:
    """The run's own options, where they apply to these tasks and this agent."""
    in_game = config.environment.interactive if tasks is None else names_a_game(tasks)
    options = config.actor.model_dump() | {"seed": config.seed, "embedder": config.embedder}
    options |= {"reuse": config.reuse, "timeout": config.model_options.timeout}
    same_kind = in_game == config.environment.interactive
    roles = [verifier.ROLE, *config.environment.model_calls] if same_kind else []
    if kept := {role: spec for role, spec in config.roles.items() if role in roles}:
        options["roles"] = kept
    if same_model:
        options |= config.model_options.model_dump(include={"window", "kv_mb"})
    if same_kind and (in_game or tasks is not None):
        options |= config.environment.inherited_options()
    if config.agent and not in_game:
        options["agent"] = config.agent.spec
    if in_game or "agent" in options:
        options["workers"] = config.workers
    left_out = [*GAME_OPTIONS * (not in_game), *ACTOR_OPTIONS * bool(stated.get("agent"))]
    if config.actor.verify and not stated.get("verify", in_game):  # or its retries would turn into Reflexion's
        left_out += ["roles", "probes", "attempts"]
    return {name: value for name, value in options.items() if name not in left_out}


def _inherited_parts(
    config: RunConfig, given: Options, stated: dict[str, Any], tasks: TaskSource | None, model: str | Path | None
) -> list[Part]:
    """What the new run starts only because the old one names it."""
    used = {"writer": None, "embedder": given.embedder, "roles": given.roles, "agent": given.agent and config.agent}
    config, named = config.model_copy(update=used), stated | {"model": model}
    if tasks is None:
        return parts_of(config, named | {"scorer": None})
    parts = parts_of(config, named)
    return [part for part in parts if part.role != "environment" and (part.role != "scorer" or given.scorer)]


def _own_test(config: RunConfig, splits: Splits, options: Options, limit: int | None) -> Source:
    refuse(options, FileOptions.model_fields, "needs --tasks")
    check_suited(options, game=config.environment.interactive)
    environment = config.environment.renew([task for tasks in splits.values() for task in tasks], options.max_steps)
    check_limit(limit)
    tested = only_test(splits[Split.TEST][:limit], "--limit")
    return Source(config.tasks, len(splits[Split.TEST]), tested, environment, options.part(ActorSettings))
