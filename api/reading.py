"""Looking into a ledger. None of this needs a model, or disturbs a live run."""

import json
from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER
from evogate.api.result import Outcome, Result, nomination_in, result_of
from evogate.core.errors import InputError
from evogate.core.values import Frozen
from evogate.db.ledger import Ledger


class LogEntry(Frozen):
    seq: int
    source: str
    trigger: str
    target: str
    summary: str
    evidence: dict[str, Any]
    hash: str


class Export(Frozen):
    run: str
    outcome: Outcome
    """That of this text: a nominee that failed its test is unconfirmed."""
    context: str
    messages: list[dict[str, str]]
    """Exactly what the agent was sent before each task's input."""
    head: str


def runs(*, db: str | Path = DEFAULT_LEDGER) -> list[Result]:
    """Every run, oldest first."""
    with Ledger(Path(db)) as ledger:
        return [result_of(history) for history in ledger.runs()]


def show(run: str, *, db: str | Path = DEFAULT_LEDGER) -> Result:
    with Ledger(Path(db)) as ledger:
        return result_of(ledger.run(run))


def log(run: str, *, db: str | Path = DEFAULT_LEDGER) -> list[LogEntry]:
    with Ledger(Path(db)) as ledger:
        records = ledger.run(run).transitions()
    return [
        LogEntry.model_validate(record._asdict() | {"evidence": json.loads(record.evidence)}, extra="ignore")
        for record in records
    ]


def export(run: str, *, db: str | Path = DEFAULT_LEDGER, nominee: bool = False) -> Export:
    """The context that the run handed out. With ``nominee``, the one it tested, even if that failed."""
    with Ledger(Path(db)) as ledger:
        history = ledger.run(run)
        result, nomination = result_of(history), nomination_in(history.transitions())
    if result.outcome is None or nomination is None:
        raise InputError(f"Run {run} is {result.status}, and has handed out nothing yet. Let it finish first.")
    if nominee and nomination.nominee is None:
        raise InputError(f"Run {run} has no nominee: no candidate beat the starting agent.")
    outcome, context, messages = result.outcome, result.context, nomination.messages
    if outcome == "empty" and nominee and nomination.nominee:
        outcome, context = "unconfirmed", nomination.nominee.as_text()
    elif outcome == "empty":
        messages = nomination.starting_messages
    return Export(run=run, outcome=outcome, context=context, messages=[m._asdict() for m in messages], head=result.head)
