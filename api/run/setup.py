"""Opening what a run works with: for a new run from its options, and for a stored one from the ledger."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from typing import Any

from evogate.api.handed import require_callables
from evogate.api.options import budget_of, refuse, validate
from evogate.api.run.sources import Source
from evogate.core.errors import InputError
from evogate.core.options import ActorSettings, ModelOptions, Options
from evogate.core.redaction import redacted
from evogate.core.specs import Model, conceal, conceal_url, reveal_url, to_spec
from evogate.core.values import digest_of
from evogate.core.watch import Watcher
from evogate.db.records import TaskRecord
from evogate.engine.actors.verifier import verifier
from evogate.engine.config import RunConfig, Seen, Start
from evogate.engine.context import Context
from evogate.engine.gate.looks import LEAST_UNITS
from evogate.engine.gate.margin import units_for_margin
from evogate.engine.gate.splits import Splits, identity, units
from evogate.engine.gate.statistics import detectable_gain
from evogate.engine.machine import Method
from evogate.engine.runtime.setup import Setup, actor_for, prompts_fingerprint
from evogate.envs.protocol import Ability, Environment, Split
from evogate.envs.scorers import folded
from evogate.envs.taskfiles.environment import JUDGE
from evogate.machines.registry import context_of, maker, only_tests, start_of
from evogate.models.agent import AgentBackbone, AgentConfig
from evogate.models.embedding import DEFAULT_EMBEDDER, LABELS_EMBEDDER, Embedder
from evogate.models.protocol import Backbone, NoModel
from evogate.models.registry import open_backbone, open_embedder


@contextmanager
def new_setup(
    method: Method[Any, Any],
    open_source: Callable[[], Source],
    model: Model,
    options: Options,
    watcher: Watcher,
    agent_folder: str | None = None,
    start: Start | None = None,
    seen: Seen | None = None,
    earlier: Collection[str] = (),
) -> Iterator[Setup]:
    """Open what a new run works with. What is cheap to check is checked before a model is fetched."""
    if not isinstance(spec := to_spec(model), str):
        raise InputError("The model is a GGUF path, hf:ORG/NAME, a server's URL, py:FILE:FUNCTION or a callable.")
    settings = validate(method.settings, options.settings, f"{method.name} setting")
    embeds = method.embeds(settings) or context_of(start).retrieves
    if options.embedder and not embeds:
        raise InputError(f"--embedder has no effect on {method.name}, which retrieves nothing. Leave it out.")
    if options.traces and method.replays(settings):
        raise InputError(f"With these settings {method.name} plays its evolve tasks, and --traces gives none to play.")
    source = open_source()
    acting = _actor_settings(method, source, options)
    embedder = LABELS_EMBEDDER if method.classifies and source.environment.choices else DEFAULT_EMBEDDER
    config = RunConfig(
        version=version("evogate"),
        method=method.name,
        settings=settings.model_dump(mode="json"),
        gate=options.gate,
        seed=options.seed,
        split_seed=options.split_seed,
        tasks=source.name,
        environment=source.environment,
        actor=acting,
        agent=AgentConfig(spec=conceal(options.agent), folder=agent_folder or os.getcwd()) if options.agent else None,
        workers=options.workers,
        model=spec,
        writer=options.writer,
        embedder=(options.embedder or embedder) if embeds else None,
        roles=dict(options.roles),
        model_options=options.part(ModelOptions),
        budget=budget_of(options),
        reuse=options.reuse,
        full_test=options.full_test or bool(options.margin),  # whose doubt falls too slowly for an early look
        prompt=source.prompt,
        least_units=LEAST_UNITS,
        names_alternatives=True,
        margin=(options.margin or 0) / 100,
        fingerprints={},
        start=start,
        seen=seen or Seen(),
    )
    with open_setup(method, config, source.splits, watcher, earlier) as setup:
        _check_fits(setup)
        watcher.note(_describe_tasks(source.size, setup, method.learns_from_all))
        yield setup


def _actor_settings(method: Method[Any, Any], source: Source, options: Options) -> ActorSettings:
    defaults = {name: value for name, value in method.actor.items() if name not in options.model_fields_set}
    settings = source.actor.model_copy(update=defaults)
    if method.actor.get("verify") and not settings.verify:
        raise InputError(f"{method.name} learns from a verifier's verdicts. Leave verify on.")
    if not settings.verify:
        refuse(options, ["probes"], "is for a verifier, which --verify adds")
    roles = [*method.roles, *source.environment.model_calls]
    if settings.verify:
        roles.append(verifier.ROLE)
    if unknown := set(options.roles) - set(roles):
        hint = f"Choose from: {', '.join(roles)}." if roles else "Leave --role out."
        raise InputError(f"This run has no role '{min(unknown)}'. {hint}")
    return settings


@contextmanager
def open_setup(
    method: Method[Any, Any], config: RunConfig, splits: Splits, watcher: Watcher, earlier: Collection[str]
) -> Iterator[Setup]:
    """Open a config's environment and models. The setup's config names and fingerprints what was really opened.

    ``earlier`` has the models of the run that this one goes on with, which keep their formats.
    """
    require_callables(config)
    options = config.model_options
    with ExitStack() as stack:

        def open_model(spec: str) -> Backbone:
            return stack.enter_context(closing(open_backbone(reveal_url(spec), options, watcher, earlier)))

        def record(role: str, model: Backbone | Embedder) -> None:
            watcher.note(redacted(f"{role.title()}: {model.description}."))
            fingerprints[role] = model.fingerprint

        environment = stack.enter_context(closing(config.environment.open(config.workers, options.timeout)))
        _check_abilities(method, config, environment)
        fingerprints = {
            config.environment.role: environment.fingerprint,
            "prompts": prompts_fingerprint(method.prompts, config),
        }
        agent = None
        if config.agent:
            agent = stack.enter_context(closing(AgentBackbone(config.agent, options, config.workers)))
            record("agent", agent)
        model: Backbone
        writer: Backbone
        if agent and not config.model and only_tests(config):  # nothing is written, so the agent is all there is
            if unanswered := set(config.environment.model_calls) - set(config.roles):
                raise InputError(f"The scorer asks a model, and there is none. Add --role {min(unanswered)}=MODEL.")
            model = writer = agent
            fingerprints["model"] = agent.fingerprint
        elif not config.model and only_tests(config):  # its context settles every task
            model = writer = NoModel()
        else:
            model = writer = open_model(config.model)
            record("model", model)
        if config.writer:
            writer = open_model(config.writer)
            record("writer", writer)
        roles, known = {}, {config.model: model, config.writer or config.model: writer}
        for role, spec in config.roles.items():
            if spec not in known:
                known[spec] = open_model(spec)
            roles[role] = known[spec]
            record(role, roles[role])
        embedder = None
        if config.embedder:
            embedder = stack.enter_context(closing(open_embedder(reveal_url(config.embedder), options, watcher)))
            record("embedder", embedder)
        found = {
            "model": config.model and conceal_url(model.spec),
            "writer": config.writer and conceal_url(writer.spec),
            "embedder": embedder and conceal_url(embedder.spec),
        }
        specs = {role: conceal_url(backbone.spec) for role, backbone in roles.items()}
        config = config.model_copy(update={**found, "roles": specs, "fingerprints": fingerprints})
        if date := next((backbone.date for backbone in (model, writer, *roles.values()) if backbone.date), None):
            config = config.model_copy(update={"model_options": options.model_copy(update={"date": date})})
        acting = actor_for(config, environment, agent or model, roles)
        yield Setup(
            config, splits, environment, acting, agent or model, writer, embedder, roles, start=start_of(config)
        )


def _check_abilities(method: Method[Any, Any], config: RunConfig, environment: Environment) -> None:
    if missing := method.needs - environment.abilities:
        advice = "Use workspace:DIR, or" if Ability.SNAPSHOT in missing else "Use"
        raise InputError(
            f"{method.name} needs tasks that can {' and '.join(sorted(missing))}. {advice} another method."
        )
    if method.for_questions and config.environment.interactive:
        raise InputError(f"{method.name} shows a task file's answers, and an environment has none. Use another method.")
    if config.actor.verify and Ability.SNAPSHOT not in environment.abilities:
        raise InputError(f"--verify needs tasks that can {Ability.SNAPSHOT}, as a workspace's can. Use --no-verify.")
    if config.start and Ability.STEPS in maker(config.start.method).needs - environment.abilities:
        raise InputError(f"The context of {config.start.name} needs tasks that can {Ability.STEPS}.")


def _check_fits(setup: Setup) -> None:
    for task in (task for tasks in setup.playable.values() for task in tasks if not task.trace):
        setup.actor.check_fits(task)
        if (needed := setup.verdict_tokens(task)) > setup.model_for(JUDGE).window:
            raise InputError(
                f"Task {task.id} is past the judge's window: with the rubric and a reply it takes {needed} tokens. "
                "Shorten them, lower --reply-tokens, or raise --window."
            )
    if setup.actor.schema:
        setup.model.check_schema(setup.actor.schema)
    check_budget(setup, setup.start)


def check_budget(setup: Setup, nominee: Context) -> None:
    """Raise `InputError` if the budget cannot pay for that nominee's test."""
    ending = setup.ending_cost(nominee)
    if limit := setup.config.budget.exceeded_by(ending):
        tokens = f" and at least {ending.tokens:,.0f} tokens" if ending.tokens else ""
        raise InputError(
            f"A budget of {limit} cannot pay for the test alone, which takes {ending.calls:,.0f} calls{tokens}. "
            f"Raise the budget, or lower {'--limit' if only_tests(setup.config) else '--split'}."
        )


def _describe_tasks(tasks: int, setup: Setup, learns_from_all: bool) -> str:
    sizes = setup.sizes.tasks
    if only_tests(setup.config):
        sizes = {Split.TEST: sizes[Split.TEST]}
    rows = [task for split in sizes for task in setup.splits[split] if not task.trace]
    unused, option = tasks - len(rows), "--split" if len(sizes) > 1 else "--limit"
    spare = sum(task.spare for task in setup.splits[Split.EVOLVE]) if learns_from_all else 0
    kind = setup.config.environment.describe(setup.environment.max_steps)
    independent = len(units(setup.splits[Split.TEST]))
    power = f"This test can detect a gain of about {detectable_gain(independent) * 100:.0f} points or more."
    if margin := setup.config.margin:
        needed = units_for_margin(margin)
        power = f"To rule out a loss of {margin * 100:g} points takes {needed} independent test tasks if none changes."
        if independent < needed:
            power += f" There are {independent}, so nothing can be confirmed: add tasks, or widen --margin."
    return (
        f"Tasks: {', '.join(f'{size} {split}' for split, size in sizes.items())}"
        f"{f', {spare} more as examples' if spare else ''}{f', {unused} unused (see {option})' if unused else ''}; "
        f"{kind}. {power}"
    )


def task_records(splits: Splits) -> list[TaskRecord]:
    """Return the tasks as the ledger stores them."""
    return [
        TaskRecord(task.id, split, digest_of(identity(task), folded(task.answer_text)), task.model_dump_json())
        for split in Split
        for task in splits[split]
    ]
