"""Looking into a ledger. None of this needs a model, or disturbs a live run."""

import json
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER
from evogate.api.result import Result, is_finished, read_result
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
    """One transition of a run: the edge that was taken, and the evidence that chose it."""

    seq: int
    source: str
    trigger: str
    target: str
    summary: str
    evidence: dict[str, Any]
    hash: str


def runs(*, db: str | Path = DEFAULT_LEDGER) -> list[Result]:
    """Return the result of every run in the ledger ``db``, oldest first."""
    with Ledger(Path(db)) as ledger:
        return [read_result(history) for history in ledger.runs()]


def show(run: str, *, db: str | Path = DEFAULT_LEDGER) -> Result:
    """Return a run's result so far. Raises `InputError` if the ledger ``db`` has no such run."""
    with Ledger(Path(db)) as ledger:
        return read_result(ledger.run(run))


def log(
    run: str,
    *,
    db: str | Path = DEFAULT_LEDGER,
    about: str | None = None,
    triggers: Collection[str] = (),
    states: Collection[str] = (),
    decisions: bool = False,
    since: int = 0,
) -> list[LogEntry]:
    """Return the run's transitions from ``since`` on that have one of the ``triggers`` and leave one of the ``states``.

    ``decisions`` keeps only the gate's. ``about`` keeps the steps that touched that entry of the context, and each
    summary then says how. Raises `InputError` for a run, trigger, state or entry that does not exist.

    >>> log("r1", triggers=["reject"])
    """
    with Ledger(Path(db)) as ledger:
        history = ledger.run(run)
        records = history.transitions(min(max(since, 0), sys.maxsize))
        if triggers or states:
            edges = all_edges(stored_run(history).method)
            triggers = _check_filter("trigger", map(str.lower, triggers), [edge.trigger for edge in edges])
            states = _check_filter("state", map(str.upper, states), [edge.source.name for edge in edges])
            records = [record for record in records if record.trigger in triggers and record.source in states]
        if decisions:
            decided = history.decisions()
            records = [record for record in records if record.seq in decided]
        if about is not None:
            retold = [record._replace(summary=_about(about, record, history)) for record in records]
            records = [record for record in retold if record.summary]
        entries = [
            LogEntry.model_validate(record._asdict() | {"evidence": json.loads(record.evidence)}, extra="ignore")
            for record in records
        ]
    if about is not None and not (entries or triggers or states or decisions or since):
        raise InputError(f"Run {run} has no entry '{about}'. `evogate show {run}` lists them, if its method has any.")
    return entries


def follow(run: str, *, db: str | Path = DEFAULT_LEDGER, since: int = 0, **filters: Any) -> Iterator[LogEntry]:
    """Yield what `log` returns for the same keywords, and then each new transition, until the run ends or stops."""
    idle, since = 0, max(since, 1)  # with a `since`, log does not refuse an entry that is yet to come
    while True:
        with Ledger(Path(db)) as ledger:
            history = ledger.run(run)
            idle = 0 if history.is_driven() else idle + 1  # a new run is stored an instant before it is locked
            over = idle > 1 or is_finished(history)
        for entry in log(run, db=db, since=since, **filters):
            yield entry
            since = entry.seq + 1
        if over:
            return
        time.sleep(FOLLOW_SECONDS)


def stored_run(history: History) -> StoredRun:
    """Return the run with its config, method and starting context, as the audit reads it."""
    config = RunConfig.model_validate_json(history.run.config)
    return StoredRun(history, config, method_of(config), start_of(config))


def _check_filter(what: str, given: Iterable[str], known: list[str]) -> set[str]:
    """A misspelt filter must not look like an empty log."""
    wanted = set(given)
    if unknown := wanted - set(known):
        raise InputError(f"This run has no {what} '{min(unknown)}'. Choose from: {', '.join(dict.fromkeys(known))}.")
    return wanted or set(known)


def _about(entry: str, record: TransitionRecord, history: History) -> str:
    episodes = [Episode.model_validate_json(body) for *_, body in history.episode_bodies(record.seq)]
    tasks = [episode.task for episode in episodes if entry in episode.entries]
    sentences = [f"It was given to {', '.join(tasks)}."] if tasks else []
    kind = method_of(RunConfig.model_validate_json(history.run.config)).evidence_of(record.source)
    if kind and record.trigger != BUDGET_SPENT:
        sentences += kind.model_validate_json(record.evidence).about(entry)
    return " ".join(sentences)
