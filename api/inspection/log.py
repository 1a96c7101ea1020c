"""Looking into a ledger. None of this needs a model, or disturbs a live run."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER
from evogate.api.result import Result, is_finished, result_of
from evogate.core.errors import InputError
from evogate.core.values import Frozen
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.records import TransitionRecord
from evogate.engine.audit.stored import StoredRun
from evogate.engine.config import RunConfig
from evogate.engine.ending import BUDGET_SPENT, all_edges
from evogate.engine.episode import Episode
from evogate.machines.registry import method_of, start_of

FOLLOW_SECONDS = 0.5


class LogEntry(Frozen):
    seq: int
    source: str
    trigger: str
    target: str
    summary: str
    evidence: dict[str, Any]
    hash: str


def runs(*, db: str | Path = DEFAULT_LEDGER) -> list[Result]:
    """Every run, oldest first."""
    with Ledger(Path(db)) as ledger:
        return [result_of(history) for history in ledger.runs()]


def show(run: str, *, db: str | Path = DEFAULT_LEDGER) -> Result:
    with Ledger(Path(db)) as ledger:
        return result_of(ledger.run(run))


def log(
    run: str,
    *,
    db: str | Path = DEFAULT_LEDGER,
    about: str | None = None,
    triggers: Sequence[str] = (),
    states: Sequence[str] = (),
    decisions: bool = False,
    since: int = 0,
) -> list[LogEntry]:
    """The transitions from ``since`` on that have one of the triggers, leave one of the states, and so on.

    With ``about``, only the steps that touched that entry of the context, each summary saying how.
    """
    with Ledger(Path(db)) as ledger:
        entries = _entries(ledger.run(run), about, triggers, states, decisions, since)
    if about is not None and not (entries or triggers or states or decisions or since):
        raise InputError(f"Run {run} has no entry '{about}'. `evogate show {run}` lists them, if its method has any.")
    return entries


def follow(
    run: str,
    *,
    db: str | Path = DEFAULT_LEDGER,
    about: str | None = None,
    triggers: Sequence[str] = (),
    states: Sequence[str] = (),
    decisions: bool = False,
    since: int = 0,
) -> Iterator[LogEntry]:
    """As `log`, and then each new transition, until the run ends or stops."""
    idle = 0
    while True:
        with Ledger(Path(db)) as ledger:
            history = ledger.run(run)
            idle = 0 if history.is_driven() else idle + 1  # a new run is stored an instant before it is locked
            over = idle > 1 or is_finished(history)
            entries = _entries(history, about, triggers, states, decisions, since)
        yield from entries
        if over:
            return
        since = entries[-1].seq + 1 if entries else since
        time.sleep(FOLLOW_SECONDS)


def stored_run(history: History) -> StoredRun:
    config = RunConfig.model_validate_json(history.run.config)
    return StoredRun(history, config, method_of(config), start_of(config))


def _entries(
    history: History, about: str | None, triggers: Sequence[str], states: Sequence[str], decisions: bool, since: int
) -> list[LogEntry]:
    records = history.transitions(min(max(since, 0), sys.maxsize))
    if triggers or states:
        edges = all_edges(stored_run(history).method)
        triggers = _known("trigger", [trigger.lower() for trigger in triggers], [edge.trigger for edge in edges])
        states = _known("state", [state.upper() for state in states], [edge.source.name for edge in edges])
        records = [record for record in records if record.trigger in triggers and record.source in states]
    if decisions:
        decided = history.decisions()
        records = [record for record in records if record.seq in decided]
    if about is not None:
        records = [
            told for record in records if (told := record._replace(summary=_about(about, record, history))).summary
        ]
    return [
        LogEntry.model_validate(record._asdict() | {"evidence": json.loads(record.evidence)}, extra="ignore")
        for record in records
    ]


def _known(what: str, wanted: list[str], known: list[str]) -> list[str]:
    """A misspelt filter must not look like an empty log."""
    if unknown := set(wanted) - set(known):
        raise InputError(f"This run has no {what} '{min(unknown)}'. Choose from: {', '.join(dict.fromkeys(known))}.")
    return wanted or known


def _about(entry: str, record: TransitionRecord, history: History) -> str:
    episodes = [Episode.model_validate_json(body) for *_, body in history.episode_bodies(record.seq)]
    tasks = [episode.task for episode in episodes if entry in episode.entries]
    sentences = [f"It was given to {', '.join(tasks)}."] if tasks else []
    kind = method_of(RunConfig.model_validate_json(history.run.config)).evidence_of(record.source)
    if kind and record.trigger != BUDGET_SPENT:
        sentences += kind.model_validate_json(record.evidence).about(entry)
    return " ".join(sentences)
