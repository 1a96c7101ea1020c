"""Seeing why a decision fell, down to the prompts."""

import json
import sys
from pathlib import Path
from typing import Any

from evogate.api.inspection.log import stored_run
from evogate.api.options import DEFAULT_LEDGER
from evogate.core.errors import InputError
from evogate.core.messages import Message
from evogate.core.values import Frozen
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.engine.audit.explanation import Explainer, Place, Why
from evogate.engine.audit.stored import RecordedStep
from evogate.engine.episode import Episode


class Call(Frozen):
    """One model call, with its exact prompt and reply."""

    key: str
    messages: list[dict[str, Any]]
    parameters: dict[str, Any]
    seed: int
    reply: str
    thinking: str
    cut_off: bool
    reused: bool


class Transcript(Frozen):
    """One episode, with all of its model calls."""

    side: str
    """Who played it, in a contest."""
    seq: int
    key: str
    episode: Episode
    calls: list[Call]


def why(run: str, seq: int, *, db: str | Path = DEFAULT_LEDGER) -> Why:
    """Return why transition ``seq`` fell as it did: each edge's rule, the change to the context, and the scores.

    Raises `InputError` if the run has no such transition.
    """
    with Ledger(Path(db)) as ledger:
        explainer, step = _read_step(ledger.run(run), seq)
        return explainer.why(step)


def _read_step(history: History, seq: int) -> tuple[Explainer, RecordedStep]:
    records = list(history.whole_transitions(seq - 1, seq)) if 0 < seq < sys.maxsize else []
    if not records or records[-1].seq != seq:
        last = history.last_transition()
        known = f"Choose from 1 to {last.seq}." if last else "It has none yet."
        raise InputError(f"Run {history.run.name} has no transition {seq}. {known}")
    stored = stored_run(history)
    return Explainer(stored), stored.taken(records[-1], stored.memory(records[0] if seq > 1 else None))


def transcripts(run: str, seq: int, task: str, *, db: str | Path = DEFAULT_LEDGER) -> list[Transcript]:
    """Return the task's episodes behind transition ``seq``, with every prompt and reply.

    A contest has one for each side. Raises `InputError` if the task played no part in it.
    """
    with Ledger(Path(db)) as ledger:
        history = ledger.run(run)
        explainer, step = _read_step(history, seq)
        sides = explainer.places(step)
        places = [(side, played[task]) for side, played in sides.items() if task in played]
        if not sides:
            places = [("", Place(seq, played.key)) for played in history.played(seq, seq) if played.task == task]
        if not places:
            raise InputError(
                f"Task '{task}' played no part in transition {seq}. `evogate why {run} {seq}` lists those that did."
            )
        return [
            Transcript(
                side=side,
                seq=place.seq,
                key=place.key,
                episode=Episode.model_validate_json(record.body),
                calls=_read_calls(history, place.seq, f"{place.key}/{record.attempt}"),
            )
            for side, place in places
            for record in history.episodes(place.seq, place.key)
        ]


def calls(run: str, seq: int, key: str, *, db: str | Path = DEFAULT_LEDGER) -> list[Call]:
    """Return step ``seq``'s call with that key, or all whose keys begin with those parts, such as the batch ``1``.

    Raises `InputError` if there is none. `why` lists a step's keys.
    """
    with Ledger(Path(db)) as ledger:
        found = _read_calls(ledger.run(run), seq, key) if 0 < seq < sys.maxsize else []
    if not found:
        raise InputError(f"Step {seq} of run {run} has no call '{key}'. `evogate why {run} {seq}` lists its calls.")
    return found


def _read_calls(history: History, seq: int, key: str) -> list[Call]:
    return [
        Call(
            key=call.record.key,
            messages=[Message.from_row(*row).as_dict() for row in history.prompt(call.prompt)],
            parameters=json.loads(call.parameters),
            seed=call.seed,
            reply=call.record.answer.reply,
            thinking=call.record.answer.thinking,
            cut_off=call.record.answer.cut_off,
            reused=call.record.reused,
        )
        for call in history.whole_calls(seq, key)
    ]
