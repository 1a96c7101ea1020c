"""Using a run's context on one task. Nothing is stored."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evogate.api.exports.artifact import RunArtifact, check_embedder, read_artifact
from evogate.api.options import DEFAULT_LEDGER
from evogate.api.result import RunOutcome
from evogate.api.run.resume import apply_overrides
from evogate.api.run.setup import open_setup
from evogate.api.trust import check_run, parts_of
from evogate.core.calls import read_tools
from evogate.core.errors import InputError
from evogate.core.messages import Tool
from evogate.core.values import Frozen
from evogate.core.watch import Watcher
from evogate.engine.actors.verifier import verifier
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context
from evogate.engine.episode import Step
from evogate.engine.runtime.alone import Desk
from evogate.engine.runtime.embeddings import embed_unjournaled
from evogate.envs.protocol import Practice, Split, Task
from evogate.machines.builtin.evaluation import NAME, evaluation
from evogate.machines.registry import maker


class Answer(Frozen):
    """What the agent did with one task."""

    run: str
    outcome: RunOutcome
    """That of the context that was used."""
    reply: str
    """The last action."""
    cut_off: bool
    steps: tuple[Step, ...]
    last_observation: str
    score: float | None
    """Only for one of the run's own tasks in an interactive environment."""


def ask(
    run: str,
    text: str | Mapping[str, object] | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    nominee: bool = False,
    type: str = "",
    task: str | None = None,
    tools: Sequence[Mapping[str, Any]] = (),
    trust: bool = False,
    **overrides: Any,
) -> Answer:
    """Have the run's agent answer ``text`` with the context that the run handed out. Nothing is stored.

    An input of several fields is a dict, or that as JSON. A question that is answered by calls has its ``tools``.
    In an interactive environment it plays the run's ``task``, by default its first, with ``text`` as the goal if given.
    ``nominee`` and ``type`` are as in `export`, and the other keywords as in `resume`. Raises `InputError` if the run
    is unfinished, and `EvogateError` when the model keeps failing.

    >>> ask("r1", "Where is my parcel?").reply
    """
    artifact, watcher = read_artifact(run, db, nominee), watcher or Watcher()
    asked = choose_task(artifact, artifact.prompts, text, type, task, read_tools(tools))
    with open_desk(artifact, Path(db), watcher, trust, overrides, unscored=text is not None) as desk:
        future = desk.submit(asked)
        desk.work()
    played = future.result()
    episode = played.episode
    return Answer(
        run=artifact.result.run,
        outcome=artifact.outcome,
        reply=played.reply,
        cut_off=played.cut_off,
        steps=episode.steps,
        last_observation=episode.last_observation,
        score=episode.score if text is None else None,
    )


@contextmanager
def open_desk(
    artifact: RunArtifact, db: Path, watcher: Watcher, trust: bool, overrides: dict[str, Any], *, unscored: bool
) -> Iterator[Desk]:
    """Open the run's agent with the context that the run handed out."""
    stored, context = artifact.result.config, artifact.context or EMPTY
    tested = stored.fingerprints | {"model": stored.fingerprints.get(context.role or "model", "")}
    config = stored.model_copy(update={"model": artifact.model, "fingerprints": tested})
    config = _for_use(apply_overrides(config, overrides), context, unscored)
    check_run(artifact.provenance, parts_of(config, overrides), trust, watcher)
    with open_setup(evaluation(maker(artifact.maker)), config, artifact.splits, watcher, stored.models) as setup:
        if (config.model or config.agent) and setup.config.agent_hash != config.agent_hash:
            watcher.note(f"The {'agent' if config.agent else 'model'} is not the one that the context was tested with.")
        if not overrides.get("embedder"):
            check_embedder(setup.embedder, stored)
        yield Desk(setup, context, embed_unjournaled(setup.embedder, artifact.vectors(db)))


def _for_use(config: RunConfig, context: Context, unscored: bool) -> RunConfig:
    """Nothing is written, and without a score only a verifier can call for another attempt."""
    actor, source = config.actor, config.environment.without_scores()
    roles = {role: spec for role, spec in config.roles.items() if role in (verifier.ROLE, *source.model_calls)}
    return config.model_copy(
        update={
            "method": NAME,
            "model": config.model if context.needs_model and not config.agent else "",
            "writer": None,
            "embedder": config.embedder if context.retrieves else None,
            "start": None,
            "roles": roles,
            "actor": actor.model_copy(update={"attempts": 1}) if unscored and not actor.verify else actor,
            "environment": source,
        }
    )


def choose_task(
    artifact: RunArtifact,
    prompts: Sequence[str],
    given: str | Mapping[str, object] | None,
    type: str,
    id: str | None,
    tools: Sequence[Tool] = (),
) -> Task:
    """Return the task of a user's text or fields, or of one of the ``prompts`` filled in. Raises `InputError`."""
    config, splits = artifact.result.config, artifact.splits
    text, parts = (None, {}) if given is None else config.environment.inputs.read(given, *prompts)
    if not config.environment.interactive:
        if config.environment.calling and not tools:
            raise InputError(
                "This run's questions come with their tools. Give those as 'tools', in Python or to serve."
            )
        if not text or id:
            raise InputError("Give the text to answer. --task is for interactive environments.")
        return Task(id="asked", input=text, parts=parts, type=config.shown_type(type), tools=tuple(tools))
    tasks = {task.id: task for split in Split for task in splits[split]}
    if text == "":
        raise InputError("The text is empty. Give a goal, or leave it out.")
    if id is not None and id not in tasks:
        raise InputError(f"This run has no task '{id}'. Its ids are like {next(iter(tasks))}.")
    base = tasks[id or next(iter(tasks))]
    base = base.model_copy(update={"type": type or base.type})
    if text is None:
        return base
    return base.model_copy(update={"input": text, "answer": "", "practice": Practice(base=base.id, invented=True)})
