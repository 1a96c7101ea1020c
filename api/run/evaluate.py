"""Measuring a finished run's context elsewhere: on other tasks, or under another model or actor."""

from pathlib import Path
from typing import Any

from evogate.api.exports.artifact import check_embedder, read_artifact
from evogate.api.options import DEFAULT_LEDGER, refuse, validate
from evogate.api.result import Result
from evogate.api.run.evolve import execute_run, plan_test
from evogate.api.run.setup import new_setup
from evogate.api.run.sources import Source, check_limit, check_suited, only_test, unseen_source
from evogate.api.trust import Part, check_run, parts_of
from evogate.core.callables import is_callable_spec
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import ActorSettings, FileOptions, Options, options_with
from evogate.core.specs import Model
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.actors.verifier import verifier
from evogate.engine.config import RunConfig
from evogate.engine.gate.splits import CAPS, Splits
from evogate.envs.games.environment import names_a_game
from evogate.envs.protocol import Split
from evogate.envs.taskfiles.columns import TaskSource
from evogate.envs.taskfiles.environment import JUDGE
from evogate.machines.builtin.evaluation import Origin, evaluation
from evogate.machines.registry import maker


def evaluate(
    run: str,
    tasks: TaskSource | None = None,
    model: Model | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    nominee: bool = False,
    limit: int | None = None,
    **options: Any,
) -> Result:
    """Test a finished run's context against the empty one, as a new run, and return that run's result.

    What is not given is as in that run, its test tasks too. ``nominee`` takes the context that was tested, even if it
    failed, and ``limit`` is the most tasks to play. The other keywords and the errors are those of `evolve`.

    >>> evaluate("r1", "new.csv", "larger.gguf").test.gain
    """
    watcher = watcher or Watcher()
    refuse(validate(Options, options), options_with(Trait.SEARCH), "has no effect on eval, which learns nothing")
    artifact = read_artifact(run, db, nominee)
    config, context, seen = artifact.result.config, artifact.require_context(), artifact.seen
    origin = Origin(run=run, head=artifact.result.head, method=artifact.maker, context=context.model_dump_json())
    inherited = _inherited_options(config, tasks, options, same_model=model is None)
    machine = evaluation(maker(artifact.maker))
    if not context.retrieves:
        del inherited["embedder"]
    given = validate(Options, inherited | options | {"settings": origin.model_dump()})
    given = given.model_copy(update={"roles": {**inherited.get("roles", {}), **given.roles}})
    if given.agent and model is not None:
        raise InputError("--model has no effect on eval where your own agent acts. Name another with --agent.")
    Ledger.check_new_run(Path(db), given.name)
    check_run(
        artifact.provenance,
        _inherited_parts(config, artifact.model, given, options, tasks, model),
        given.trust,
        watcher,
    )

    if tasks is None:
        source = _stored_test(config, artifact.splits, given, limit)
    else:
        source = unseen_source(tasks, given, artifact.past(db), limit, watcher, CAPS[Split.TEST])
    usable = {verifier.ROLE, *source.environment.model_calls, *(options.get("roles") or ())}
    given = given.model_copy(update={"roles": {role: spec for role, spec in given.roles.items() if role in usable}})

    folder = config.agent.folder if config.agent and "agent" not in options else None
    model = artifact.model if model is None else model
    with new_setup(machine, lambda: source, model, given, watcher, folder, seen=seen, earlier=config.models) as setup:
        if "embedder" not in options:
            check_embedder(setup.embedder, config)
        return execute_run(plan_test(machine, setup, given.name, context), Path(db), watcher)


def _inherited_options(
    config: RunConfig, tasks: TaskSource | None, stated: dict[str, Any], same_model: bool
) -> dict[str, Any]:
    """Return the run's options, where they apply to these tasks and this agent."""
    in_game = config.environment.interactive if tasks is None else names_a_game(tasks)
    same_kind = in_game == config.environment.interactive
    roles = [verifier.ROLE, *config.environment.model_calls] if same_kind else []
    stored = dict(config) | dict(config.actor) | dict(config.model_options)
    stored["margin"] = round(config.margin * 100, 9) or None
    stored["agent"] = config.agent and config.agent.spec
    stored["roles"] = {role: spec for role, spec in config.roles.items() if role in roles}
    if same_kind and not same_model and config.environment.is_judged:  # or the new model would judge itself
        stored["roles"] = {JUDGE: config.model} | stored["roles"]
    if same_kind and (in_game or tasks is not None):
        stored |= config.environment.inherited_options()
    left_out = ["agent"] if in_game else options_with(Trait.GAMES)
    if stated.get("scorer") not in (None, JUDGE):
        left_out.append("rubric")
    if stated.get("input_column") or stated.get("input_template"):
        left_out += ["input_column", "input_template"]
    if not in_game and not config.agent:
        left_out.append("workers")
    if stated.get("agent"):
        left_out += options_with(Trait.MODEL_ACTS)
    if config.actor.verify and not stated.get("verify", in_game):  # or its retries would turn into Reflexion's
        left_out += ["roles", "probes", "attempts"]
    names = options_with(Trait.INHERITED | Trait.WITH_MODEL if same_model else Trait.INHERITED)
    return {name: stored[name] for name in names if name in stored and name not in left_out}


def _inherited_parts(
    config: RunConfig,
    acting: str,
    given: Options,
    stated: dict[str, Any],
    tasks: TaskSource | None,
    model: Model | None,
) -> list[Part]:
    """What the new run starts only because the old one names it."""
    used = {
        "writer": None,
        "model": acting,
        "embedder": given.embedder,
        "roles": given.roles,
        "agent": given.agent and config.agent,
    }
    config, named = config.model_copy(update=used), stated | {"model": model}
    if tasks is None:
        return parts_of(config, named | {"scorer": None})
    parts = parts_of(config, named)
    return [part for part in parts if part.role != "environment" and (part.role != "scorer" or given.scorer)]


def _stored_test(config: RunConfig, splits: Splits, options: Options, limit: int | None) -> Source:
    is_handed = is_callable_spec(options.scorer) and is_callable_spec(config.environment.spec)
    refuse(options, [name for name in FileOptions.model_fields if name != "scorer" or not is_handed], "needs --tasks")
    check_suited(options, game=config.environment.interactive)
    environment = config.environment.renew([task for tasks in splits.values() for task in tasks], options.max_steps)
    environment = environment.with_spec(options.scorer) if options.scorer else environment
    check_limit(limit)
    tested = only_test(splits[Split.TEST][:limit], "--limit")
    return Source(
        config.tasks, len(splits[Split.TEST]), tested, environment, options.part(ActorSettings), config.prompt
    )
