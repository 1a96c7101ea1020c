"""One driver to a run: an OS lock on a file beside the ledger, which dies with its process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from evogate.core.errors import EvogateError

GRACE_SECONDS = 0.5
"""A reader holds the lock for an instant to see whether it is free, so a driver waits that out."""


def _file(ledger: Path, run: int) -> Path:
    real = ledger.resolve()
    return real.with_name(f"{real.name}-locks") / str(run)


@contextmanager
def held(ledger: Path, run: int, name: str) -> Iterator[None]:
    """Hold a run's lock for the block, or raise `EvogateError` if another process has it."""
    lock = filelock.FileLock(_file(ledger, run))
    try:
        lock.acquire(timeout=GRACE_SECONDS)
    except filelock.Timeout as error:
        raise EvogateError(
            f"Run {name} is already running in another process. Wait for that one to end, or stop it first."
        ) from error
    except OSError as error:
        raise EvogateError(f"Cannot lock {lock.lock_file}: {error.strerror}. Make its folder writable.") from error
    try:
        yield
    finally:
        lock.release()


def is_held(ledger: Path, run: int) -> bool:
    """Say whether a process holds a run's lock."""
    file = _file(ledger, run)
    if not file.exists():
        return False
    try:
        with filelock.FileLock(file, timeout=0.05, poll_interval=0.01):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # a read-only copy, which nothing can drive
        return False


def checkpoint_folder(ledger: Path, run: int, token: str) -> Path:
    """Return where a run's driver keeps what its step under way needs only for resuming."""
    return _file(ledger, run).with_name(f"{run}-{token}")
