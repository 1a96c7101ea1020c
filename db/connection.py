"""Opening a ledger file safely, and real transactions on it."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import filelock

from evogate.core.errors import EvogateError, InputError
from evogate.db.folders import is_on_network
from evogate.db.patches import Texts
from evogate.db.records import APPLICATION_ID, FORMAT_VERSION

BUSY_SECONDS = 30
PATIENCE_SECONDS = 0.25
"""SQLite waits for a lock without hearing Ctrl-C, so the wait is taken in slices."""
CHECKPOINT_SECONDS = 0.5
BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_BUSY_RECOVERY)


Mode = Literal["read", "write", "create", "check"]
"""``check`` refuses what ``create`` would, and changes nothing."""


class Database:
    """An open ledger file, which is checked and brought up to date as it opens."""

    def __init__(self, path: Path, mode: Mode) -> None:
        self.path, self._checkpointed = path, -CHECKPOINT_SECONDS
        if mode != "create" and not path.exists():
            raise InputError(f"There is no ledger at {path}. Name one with --db, or start a run first.")
        read_only = path.is_file() and not all(os.access(p, os.W_OK) for p in (path, path.resolve().parent))
        self.texts = Texts(self.query)
        self._scratch = ExitStack()
        real = path.resolve()
        self._turn = None if mode == "read" else filelock.FileLock(real.with_name(f"{real.name}-locks") / "writer")
        try:
            self.connection = _connect(self._read_only_uri() if read_only else path.absolute().as_uri())
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"Cannot open {path} as a ledger ({error}). Name another with --db.") from error
        try:
            self._prepare(mode, read_only)
        except BaseException:
            self.close()
            raise

    def _read_only_uri(self) -> str:
        """Return a URI that makes no files beside the ledger. If there are none, nobody has it open."""
        real = self.path.resolve()
        log, index = (real.with_name(f"{real.name}-{end}") for end in ("wal", "shm"))
        if not log.exists():
            return f"{real.as_uri()}?immutable=1"
        if index.exists():
            return f"{real.as_uri()}?mode=ro"
        folder = Path(self._scratch.enter_context(TemporaryDirectory()))
        for file in (real, log):
            shutil.copyfile(file, folder / file.name)
        return (folder / real.name).as_uri()

    def _prepare(self, mode: Mode, read_only: bool) -> None:
        """Check and migrate the file. Nothing is written until it is known to be a ledger, or blank."""
        version = self.version()
        if not version and mode in ("read", "write"):
            raise InputError(f"{self.path} holds no runs yet. Name another ledger with --db, or start a run.")
        if read_only and mode != "read":
            raise InputError(f"{self.path} or its folder is read-only. Take a run out of it with: evogate copy")
        self.query("PRAGMA synchronous=FULL")
        self.query("PRAGMA foreign_keys=ON")
        self.query("PRAGMA recursive_triggers=ON")  # or REPLACE gets past the triggers
        if mode in ("write", "create") and is_on_network(self.path):
            self.query("PRAGMA journal_mode=DELETE")  # a write-ahead log needs memory that all its users share
        elif mode == "create" and not version:
            self.query("PRAGMA journal_mode=WAL")
        if version != FORMAT_VERSION and mode != "check":
            from evogate.db.migrations.formats import migrate

            migrate(self, mode, version)

    def move_to_a_copy(self) -> None:
        """Go on with a temporary copy, so that no write reaches the file."""
        copy = _connect("")
        try:
            self.connection.backup(copy)
        except sqlite3.Error as error:
            raise self._explain(error) from error
        self.close()
        self.connection = copy

    def version(self) -> int:
        """Return the file's format, or 0 for a blank file."""
        ((application, version, tables),) = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if application == 0 and not tables:
            # SQLite takes a file of one byte for an empty database, too.
            if self.path.stat().st_size == 1:
                raise self._not_a_ledger()
            return 0
        if application != APPLICATION_ID or version < 1:
            raise self._not_a_ledger()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has ledger format {version}, and this evogate reads up to format {FORMAT_VERSION}. "
                "Upgrade evogate."
            )
        return int(version)

    def _not_a_ledger(self) -> InputError:
        return InputError(f"{self.path} is not an evogate ledger, and was left as it is. Name another with --db.")

    def query(self, sql: str, *values: object) -> list[Any]:
        """Run one statement and return its rows. It waits while another writer holds the lock that it needs."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                return self.connection.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) not in BUSY or time.monotonic() > deadline:
                    raise self._explain(error) from error
                time.sleep(0.01)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Commit all that the block writes, or none of it."""
        with self._taking_turns():
            try:
                self.query("BEGIN IMMEDIATE")
                yield self.connection
                self.query("COMMIT")
                self._checkpoint()
            except sqlite3.Error as error:
                raise self._explain(error) from error
            finally:
                self.connection.rollback()  # which does nothing after a commit

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        """Lock out other writers. Before 3.51.3, SQLite can lose a commit during another connection's checkpoint."""
        with ExitStack() as stack:
            if self._turn:
                try:
                    stack.enter_context(self._turn.acquire(timeout=BUSY_SECONDS, poll_interval=0.005))
                except OSError as error:  # of which a timeout is one
                    raise self._explain(error) from error
            yield

    def _checkpoint(self) -> None:
        """Checkpoint now and then, so that a killed run's file can move without its log. It waits for no reader."""
        if time.monotonic() - self._checkpointed > CHECKPOINT_SECONDS:
            self.query("PRAGMA wal_checkpoint(PASSIVE)")
            self._checkpointed = time.monotonic()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let every query in the block see one moment of the ledger, while its runs go on."""
        if self.connection.in_transaction:
            yield
            return
        self.query("BEGIN")
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from error
        finally:
            self.connection.rollback()

    def _explain(self, error: sqlite3.Error | OSError) -> EvogateError:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            return self._not_a_ledger()
        return EvogateError(
            f"The ledger {self.path} failed ({error}). What it had committed is kept: "
            "check the disk, and other programs that have the file open, then resume."
        )

    def whole(self) -> bytes:
        """Return the ledger as the bytes of a file of its own."""
        return self.connection.serialize()

    def close(self) -> None:
        """Close the connection, and delete any temporary copy."""
        self.connection.close()
        self._scratch.close()


def _connect(uri: str) -> sqlite3.Connection:
    """Connect with no isolation level, so that the driver leaves BEGIN to us."""
    return sqlite3.connect(uri, timeout=PATIENCE_SECONDS, isolation_level=None, uri=True)
