"""Looking into a ledger. None of this needs a model, or disturbs a live run."""

import json
from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER
from evogate.api.result import Result, result_of
from evogate.core.errors import InputError
from evogate.core.values import Frozen
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.records import TransitionRecord
from evogate.engine.config import RunConfig
from evogate.engine.ending import BUDGET_SPENT
from evogate.engine.episode import Episode
from evogate.machines.registry import method_of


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


def log(run: str, *, db: str | Path = DEFAULT_LEDGER, about: str | None = None) -> list[LogEntry]:
    """With ``about``, only the steps that touched that entry of the context, each summary saying how."""
    with Ledger(Path(db)) as ledger:
        history = ledger.run(run)
        records = history.transitions()
        if about is not None:
            records = [
                told for record in records if (told := record._replace(summary=_about(about, record, history))).summary
            ]
            if not records:
                raise InputError(
                    f"Run {run} has no entry '{about}'. `evogate show {run}` lists them, if its method has any."
                )
    return [
        LogEntry.model_validate(record._asdict() | {"evidence": json.loads(record.evidence)}, extra="ignore")
        for record in records
    ]


def _about(entry: str, record: TransitionRecord, history: History) -> str:
    episodes = [Episode.model_validate_json(stored.body) for stored in history.episodes(record.seq)]
    tasks = [episode.task for episode in episodes if entry in episode.entries]
    sentences = [f"It was given to {', '.join(tasks)}."] if tasks else []
    kind = method_of(RunConfig.model_validate_json(history.run.config)).evidence_of(record.source)
    if kind and record.trigger != BUDGET_SPENT:
        sentences += kind.model_validate_json(record.evidence).about(entry)
    return " ".join(sentences)
