"""Checking that runs follow from their evidence."""

import re
from pathlib import Path

from evogate.api.inspection.log import stored_run
from evogate.api.options import DEFAULT_LEDGER
from evogate.core.errors import InputError
from evogate.db.integrity import Inspection
from evogate.db.ledger import Ledger
from evogate.engine.audit.verification import Auditor, Finding, Verification


def verify(
    run: str | None = None, *, db: str | Path = DEFAULT_LEDGER, replay: bool = False, head: str | None = None
) -> list[Verification]:
    """Check that a run, or every run, follows from its evidence. A result's ``fault`` is None if its run is sound.

    ``replay`` also runs each step again from the journal, with no model. ``head`` is where the chain must end.
    A fault is returned, and never raised; `InputError` is for an unknown run or a malformed ``head``.
    """
    if head is not None and run is None:
        raise InputError("--head is one run's. Name the run.")
    head = head if head is None else head.strip().lower()
    if head is not None and not re.fullmatch("[0-9a-f]{32}", head):
        raise InputError("A chain head has 32 hex digits. Copy it whole from the result or the export.")
    with Ledger(Path(db)) as ledger, ledger.database.snapshot():
        inspection = Inspection(ledger.database)
        stray = inspection.stray_rows()
        histories = [history for history in ledger.runs() if run in (None, history.run.name)]
        if run is not None and not histories and not stray:
            ledger.run(run)  # says which there are
        results = [Auditor(history, inspection, stored_run).verify(replay, head) for history in histories]
    if stray:
        results.append(Verification(run="", fault=Finding(seq=0, check="records", message=stray)))
    return results
