"""Taking a run's context away."""

from pathlib import Path

from evogate.api.exports.artifact import read_artifact
from evogate.api.exports.files import write_folder
from evogate.api.exports.portable import Export, Input, Recipe
from evogate.api.exports.skill import skill_files
from evogate.api.exports.usage import describe_use
from evogate.api.options import DEFAULT_LEDGER
from evogate.api.trust import allow_in_exports, check_run, model_parts
from evogate.core.errors import InputError
from evogate.core.paths import user_path
from evogate.core.specs import Model
from evogate.core.watch import Watcher
from evogate.engine.context import EMPTY

UNCONFIRMED = "UNCONFIRMED: this context was not proved better than the starting agent."


def export(
    run: str,
    *,
    db: str | Path = DEFAULT_LEDGER,
    nominee: bool = False,
    input: Input | None = None,
    type: str = "",
    embedder: Model | None = None,
    folder: str | Path | None = None,
    skill: str | Path | None = None,
    trust: bool = False,
    watcher: Watcher | None = None,
) -> Export:
    """Return the context that the run handed out; with ``nominee``, the one that it tested, even if that failed.

    A study stands for its best confirmed run.
    With an ``input`` and its ``type``, it gives what that task is told. ``embedder`` says where the run's is, if it has
    moved. ``folder`` gets a memory's files, and ``skill`` any context as an Agent Skill; each must be new or empty.
    Raises `InputError` if the run is unfinished, or is from elsewhere and would start code without ``trust``.

    >>> export("r1").render("Where is my parcel?")
    """
    if input is None and (type or embedder):
        raise InputError("--type and --embedder need --input. Add it, or leave them out.")
    if sum(given is not None for given in (input, folder, skill)) > 1:
        raise InputError("Give one of --input, --folder and --skill at a time.")
    artifact = read_artifact(run, db, nominee)
    result, config, context = artifact.result, artifact.result.config, artifact.context or EMPTY
    parts = model_parts([("embedder", config.embedder)]) if context.retrieves and not context.advises else []
    opens = input is not None and embedder is None
    check_run(artifact.provenance, parts if opens else [], trust, watcher or Watcher())
    for part in filter(artifact.provenance.allows, parts):
        allow_in_exports(part.spec)
    system, briefing = artifact.conclusion.nomination.starting_messages[0].content, ""
    briefed, reply_tokens, tools, max_steps = artifact.read_profile(db)
    if artifact.prompts:  # one may stand between the instruction and the briefing
        system, briefing = config.actor.instruction, briefed
    recipe = Recipe(
        method=artifact.maker,
        value=context.model_dump(mode="json") if artifact.context else None,
        system=system,
        actor=None if config.agent else config.actor.actor,
        seed=config.seed,
        hides_types=not config.shown_type("any"),
        embedder=config.embedder,
        embedder_fingerprint=config.fingerprints.get("embedder"),
        briefing=briefing,
        prompt_text=config.prompt,
        inputs=config.environment.inputs,
        vectors=artifact.vectors(db),
        tools=tools,
    )
    template = recipe.builder.template(context.largest()) if not config.environment.interactive else ""
    calling = config.environment.calling
    exported = Export(
        run=result.run,
        outcome=artifact.outcome,
        context=context.as_text(context.guidance().over(config.prompt)),
        template=template or None,
        choices=config.environment.choices,
        schema=config.environment.reply_schema,
        tools=context.guidance().offer(tools),
        calls=calling and (calling.least, calling.most),
        max_steps=max_steps,
        max_tokens=config.actor.reply_tokens or reply_tokens,
        temperature=config.actor.temperature,
        model=artifact.model if context.needs_model and not config.agent else "",
        usage=() if config.environment.interactive else describe_use(recipe, context, template),
        messages=None if context.varies else recipe.preamble(context.guidance()),
        stepwise=context.advises or context.pilots,
        files=context.files(),
        explanation=result.explanation,
        test=result.test,
        evidence=artifact.conclusion.trial,
        head=result.head,
        proved_by=artifact.proved_by,
        recipe=recipe,
    ).with_embedder(embedder)
    if folder is not None:
        if not exported.files:
            raise InputError(f"Run {run} handed out no files. Leave --folder out, or see --nominee.")
        mark = {"UNCONFIRMED.txt": UNCONFIRMED} if exported.outcome == "unconfirmed" else {}
        write_folder(user_path(folder), exported.files | mark)
    if skill is not None:
        write_folder(user_path(skill), skill_files(artifact, user_path(skill).resolve().name, Path(db)))
    if input is None:
        return exported
    guidance, request = exported.guidance(input, type), exported.request(input, type)
    told = {"context": context.as_text(guidance.over(config.prompt)), "messages": request["messages"], "template": None}
    return exported.model_copy(update=told | {"choices": guidance.choices or exported.choices})
