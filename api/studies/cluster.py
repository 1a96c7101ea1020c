"""Driving runs on a Dask cluster. Each goes out in a ledger of its own, and what it adds is copied home."""

import shutil
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, closing, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from filelock import FileLock

from evogate.api.result import is_finished
from evogate.api.studies.pools import Pool, start_resumer, stop_of
from evogate.core.cache import cache_folder
from evogate.core.errors import EvogateError, InputError, Paused, describe
from evogate.core.values import digest_of
from evogate.core.watch import Watcher
from evogate.db.creating import copy_run
from evogate.db.integrity import check_whole
from evogate.db.ledger import Ledger
from evogate.db.recorder import Recorder, recording

CONNECT_SECONDS = 10
FILE = "run.db"

Returned = tuple[bytes, EvogateError | None]
"""A ledger, and what stopped its run, if anything did."""


def drive(key: str, run: str, ledger: bytes, keywords: dict[str, Any], wanted: str) -> Returned:
    """Drive a run on a worker. Its ledger stays until the run is home, so that another try here loses nothing."""
    if version("evogate") != wanted:
        return ledger, InputError(f"A worker has evogate {version('evogate')}. Install {wanted} on all of them.")
    folder = cache_folder() / "cluster" / key
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"), closing(start_resumer()) as worker:
        if not (folder / FILE).exists():
            (folder / "arriving").write_bytes(ledger)
            (folder / "arriving").rename(folder / FILE)
        stop = stop_of(run, worker.call("resume", run, folder / FILE, keywords))
        with Ledger(folder / FILE) as parcel:
            return parcel.database.whole(), stop


def forget(key: str) -> None:
    """Delete a worker's ledger, once its run is home."""
    shutil.rmtree(cache_folder() / "cluster" / key, ignore_errors=True)


def connect(address: str) -> Any:
    """Return a Dask client for the scheduler at that address."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--cluster needs Dask. Install it with: pip install 'evogate[cluster]'") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({describe(error)}). Check --cluster.") from error


class Cluster(Pool):
    """Drives runs on Dask. This process holds each run's lock while the run is away, so that nothing else drives it."""

    def __init__(self, client: Any, db: Path, keywords: dict[str, Any], watcher: Watcher) -> None:
        self._client, self._keywords = client, keywords
        self._executor = client.get_executor(pure=False)
        self._ledger = Ledger(db, "write")
        self._away: dict[str, tuple[str, Recorder, ExitStack]] = {}
        if not client.nthreads():
            watcher.note("The cluster has no workers yet. The study waits for one.")

    def slots(self) -> int:
        with suppress(OSError):  # a scheduler that is gone shows in the futures
            return max(1, sum(self._client.nthreads().values()))
        return 1

    def start(self, run: str, needs: str | None) -> Future[Any]:
        history, held = self._ledger.run(run), ExitStack()
        recorder = held.enter_context(recording(history))
        key = digest_of(history.run.token, history.usage(), history.events(), len(history.transitions()))
        self._away[run] = (key, recorder, held)
        with TemporaryDirectory() as folder, Ledger(Path(folder, FILE), "create") as parcel:
            for sent in map(self._ledger.run, filter(None, [needs, run])):
                copy_run(parcel, sent, None, tested=is_finished(sent))
            content = parcel.database.whole()
        try:
            future: Future[Any] = self._executor.submit(drive, key, run, content, self._keywords, version("evogate"))
        except Exception as error:
            raise _lost(run, error) from error
        return future

    def finish(self, run: str, future: Future[Any]) -> EvogateError | None:
        key, recorder, held = self._away.pop(run)
        with held, TemporaryDirectory() as folder:
            try:
                content, stop = cast(Returned, future.result())
            except (Exception, CancelledError) as error:
                return _lost(run, error)
            Path(folder, FILE).write_bytes(content)
            with Ledger(Path(folder, FILE)) as parcel:
                check_whole([parcel.run(run)])
                recorder.catch_up(parcel.run(run))
        with suppress(OSError):
            self._client.run(forget, key, on_error="ignore")
        return stop

    def close(self) -> None:
        for _, _, held in self._away.values():
            held.close()
        self._ledger.database.close()


def _lost(run: str, error: BaseException) -> Paused:
    return Paused(f"The cluster failed on run {run} ({describe(error)}). Mend the cause, then resume.")
