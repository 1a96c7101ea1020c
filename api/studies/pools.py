"""Where a study's runs are driven: in this process, or in others of this machine."""

import os
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from evogate.api.run.resume import resume
from evogate.core import consents
from evogate.core.errors import Breakdown, EvogateError, Paused
from evogate.core.redaction import given_keys
from evogate.core.watch import Watcher
from evogate.core.worker import CLOSING_SECONDS, Worker, Workers
from evogate.db.ledger import Ledger
from evogate.engine.config import RunConfig

FOR_EVER = 10**6 * 4
"""Seconds, and about the most that a timer takes on every system."""


class Handover(NamedTuple):
    """What a worker cannot learn from the ledger, and keeps only in memory."""

    consents: list[str]
    keys: dict[str, str]


class Resumer:
    """Resumes a study's runs, in this process or as a worker's object."""

    def resume(
        self, run: str, db: Path, keywords: dict[str, Any], watcher: Watcher | None = None
    ) -> EvogateError | None:
        """Take the run to its end, and return the error that stopped it, if one did."""
        keywords = dict(keywords)
        if handover := keywords.pop("handover", None):
            consents.unsaved.update(handover.consents)
            given_keys.update(handover.keys)
        # The process of a killed study may outlive it by a moment.
        deadline = time.monotonic() + CLOSING_SECONDS + 1
        with Ledger(db) as ledger:
            while ledger.run(run).is_driven() and time.monotonic() < deadline:
                time.sleep(0.1)
            known = RunConfig.model_validate_json(ledger.run(run).run.config).roles
        roles = {role: spec for role, spec in (keywords.get("roles") or {}).items() if role in known}
        try:
            resume(run, db=db, watcher=watcher, **{**keywords, "roles": roles})
        except EvogateError as error:
            return error
        return None

    def close(self) -> None:
        pass


def start_resumer() -> Worker:
    """Return a worker process that holds a `Resumer`."""
    return Worker("its process", Resumer, folder=os.getcwd(), timeout=FOR_EVER)


def stop_of(run: str, future: Future[Any]) -> EvogateError | None:
    """Return what stopped the run whose future is done, if anything did. A dead worker is a pause."""
    try:
        stop: EvogateError | None = future.result()
    except Breakdown as breakdown:
        return Paused(f"Run {run} stopped, since {breakdown}. Nothing is lost. Mend the cause, then resume.")
    return stop


class _Within(Watcher):
    def __init__(self, watcher: Watcher, run: str) -> None:
        self._watcher, self._run = watcher, run

    def progress(self, doing: str, done: int, total: int, seconds_left: float | None = None) -> None:
        self._watcher.progress(f"{self._run} {doing}", done, total)


class Pool:
    """Drives runs one at a time in this process, and its subclasses elsewhere. All get the same `resume` keywords."""

    def __init__(self, db: Path, keywords: dict[str, Any], watcher: Watcher) -> None:
        self._db, self._keywords, self._watcher = db, keywords, watcher

    def slots(self) -> int:
        """Return how many runs it can drive at once."""
        return 1

    def start(self, run: str, needs: str | None) -> Future[Any]:
        """Start the run. ``needs`` is a finished run whose answers this one shares."""
        future = Future[Any]()
        future.set_result(Resumer().resume(run, self._db, self._keywords, _Within(self._watcher, run)))
        return future

    def finish(self, run: str, future: Future[Any]) -> EvogateError | None:
        """Return what stopped the run, if anything did, once its future is done."""
        return stop_of(run, future)

    def close(self) -> None:
        """Release what it holds."""


class Processes(Pool):
    """Drives runs in worker processes, which write to the one ledger and end when this process does."""

    def __init__(self, db: Path, keywords: dict[str, Any], jobs: int) -> None:
        self._db, self._keywords, self._jobs = db.absolute(), keywords, jobs
        self._workers, self._busy = Workers(start_resumer), dict[str, Worker]()

    def slots(self) -> int:
        return self._jobs

    def start(self, run: str, needs: str | None) -> Future[Any]:
        self._busy[run] = self._workers.take()
        return self._busy[run].call("resume", run, self._db, self._keywords)

    def finish(self, run: str, future: Future[Any]) -> EvogateError | None:
        self._workers.give_back(self._busy.pop(run))
        return stop_of(run, future)

    def close(self) -> None:
        self._workers.close()
