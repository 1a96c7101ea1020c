"""Taking a run's context away."""

from contextlib import closing
from pathlib import Path

from evogate.api.options import DEFAULT_LEDGER
from evogate.api.result import Outcome, Result, nomination_in, result_of
from evogate.core.errors import InputError
from evogate.core.values import Frozen, storable
from evogate.core.watch import Watcher
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.engine.acting import framed
from evogate.engine.actor import PROMPTS
from evogate.engine.config import RunConfig
from evogate.engine.context import Context, Guidance, Opening
from evogate.engine.embeddings import unjournaled
from evogate.engine.ending import Nomination
from evogate.machines.registry import method_of
from evogate.models.embedding import Embedder
from evogate.models.opening import open_embedder
from evogate.models.protocol import Message


class Export(Frozen):
    run: str
    outcome: Outcome
    """That of this text: a nominee that failed its test is unconfirmed."""
    context: str
    messages: list[dict[str, str]] | None
    """Exactly what the agent was sent before each task's input, or the whole prompt for the input that was given.

    Without an input, it is None for a context that tells each task something else.
    """
    files: dict[str, str]
    """By path, for a context that is a folder."""
    head: str


def export(
    run: str,
    *,
    db: str | Path = DEFAULT_LEDGER,
    nominee: bool = False,
    input: str | None = None,
    type: str = "",
    embedder: str | Path | None = None,
    folder: str | Path | None = None,
    watcher: Watcher | None = None,
) -> Export:
    """The context that the run handed out. With ``nominee``, the one it tested, even if that failed.

    With an ``input`` and its ``type``, what that task is told. ``embedder`` says where the run's is, if it has moved.
    A context that is a folder is written to ``folder``, which must be new or empty.
    """
    if input is None and (type or embedder):
        raise InputError("--type and --embedder need --input. Add it, or leave them out.")
    with Ledger(Path(db)) as ledger:
        result, nomination, context = handed_out(ledger.run(run), nominee)
    assert result.outcome is not None
    outcome = "unconfirmed" if context and result.outcome == "empty" else result.outcome
    guidance = nomination.nominee if context and nomination.nominee else Guidance()
    messages: tuple[Message, ...] | None = nomination.messages if context else nomination.starting_messages
    if context and context.advises and input is not None:
        raise InputError(f"Run {run}'s context depends on what the agent does, so no one prompt holds it. Use eval.")
    if context and context.varies:
        messages = None
        if input is not None:
            opening = Opening("", storable(input).strip(), result.config.shown_type(type), result.config.seed, len)
            guidance = _retrieved(context, opening, result.config, embedder, watcher or Watcher())
            messages = _preamble(guidance, nomination, result.config)
    if messages and input is not None:
        messages = (*messages, _last_message(input, guidance, result.config))
    as_dicts = None if messages is None else [message._asdict() for message in messages]
    files = context.files() if context else {}
    if folder is not None:
        _write_folder(Path(folder), files, run)
    return Export(
        run=run, outcome=outcome, context=guidance.as_text(), messages=as_dicts, files=files, head=result.head
    )


def _write_folder(folder: Path, files: dict[str, str], run: str) -> None:
    if not files:
        raise InputError(f"Run {run} handed out no files. Leave --folder out, or see --nominee.")
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder.")
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Name another folder.") from error


def handed_out(history: History, nominee: bool) -> tuple[Result, Nomination, Context | None]:
    """A finished run's context, which is None when empty. With ``nominee``, even one that failed its test."""
    result, transitions = result_of(history), history.transitions()
    nomination, run = nomination_in(transitions), history.run.name
    if result.outcome is None or nomination is None:
        raise InputError(f"Run {run} is {result.status}, and has handed out nothing yet. Let it finish first.")
    if nominee and nomination.nominee is None:
        raise InputError(f"Run {run} has no nominee: no candidate beat the starting agent.")
    if result.outcome == "empty" and not nominee:
        return result, nomination, None
    method = method_of(result.config)
    memory = method.memory.model_validate_json(transitions[-1].memory)
    return result, nomination, method.nominee(memory, result.config.gate)


def _retrieved(
    context: Context, opening: Opening, config: RunConfig, spec: str | Path | None, watcher: Watcher
) -> Guidance:
    assert config.embedder is not None
    with closing(open_embedder(str(spec or config.embedder), config.model_options, watcher)) as embedder:
        if spec is None:
            check_embedder(embedder, config)
        return context.opener(unjournaled(embedder))(opening).guidance(None)


def _preamble(guidance: Guidance, nomination: Nomination, config: RunConfig) -> tuple[Message, ...]:
    if config.agent:
        return (Message("system", guidance.as_text()),)
    start = nomination.starting_messages[0].content
    system = PROMPTS.render("system", instruction=start, briefing="", guidance=guidance.text)
    return (Message("system", system), *guidance.turns())


def check_embedder(embedder: Embedder, config: RunConfig) -> None:
    if embedder.fingerprint != config.fingerprints["embedder"]:
        raise InputError(
            f"The embedder {embedder.spec} has changed since the run, and may retrieve what was never tested. "
            "Put the original back, or name it with --embedder to use it anyway."
        )


def _last_message(input: str, guidance: Guidance, config: RunConfig) -> Message:
    """As the run's actor opened a question."""
    if config.agent:
        return Message("user", input)
    cue = PROMPTS.render("cues", cue=config.actor.actor, interactive=False)
    return Message("user", guidance.before(framed(input, "", cue=cue)))
