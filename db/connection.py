"""Opening a ledger file safely, and real transactions on it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from evogate.core.errors import EvogateError, InputError
from evogate.db.tables import APPLICATION_ID, FORMAT_VERSION, Row

BUSY_SECONDS = 30
PATIENCE_SECONDS = 0.25
"""SQLite waits for a lock without hearing Ctrl-C, so the wait is taken in slices."""
BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_BUSY_RECOVERY)


class Database:
    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        if not create and not path.exists():
            raise InputError(f"There is no ledger at {path}. Name one with --db, or start a run first.")
        try:
            # With no isolation level, the driver leaves BEGIN to us.
            self._driver = sqlite3.connect(path, timeout=PATIENCE_SECONDS, isolation_level=None)
        except sqlite3.Error as error:
            raise InputError(f"Cannot open {path} as a ledger ({error}). Name another with --db.") from error
        self._connection = create_engine("sqlite://", creator=lambda: self._driver, poolclass=NullPool).connect()
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def _prepare(self, create: bool) -> None:
        """Nothing is written until the file is known to be a ledger, or blank."""
        with self.reading() as connection:
            blank = self._is_blank(connection)
        if blank and not create:
            raise InputError(f"{self.path} holds no runs yet. Name another ledger with --db, or start a run.")
        with self._transaction("PRAGMA synchronous=FULL") as connection:
            connection.exec_driver_sql("PRAGMA foreign_keys=ON")
            connection.exec_driver_sql("PRAGMA recursive_triggers=ON")  # or REPLACE gets past the triggers
        if blank:
            with self._transaction("PRAGMA journal_mode=WAL"):
                pass
            with self.writing() as connection:
                if self._is_blank(connection):
                    _create_tables(connection)

    def _is_blank(self, connection: Connection) -> bool:
        application = connection.exec_driver_sql("PRAGMA application_id").scalar_one()
        if application == 0 and not connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first():
            # SQLite takes a file of one byte for an empty database, too.
            if self.path.stat().st_size == 1:
                raise self._not_a_ledger()
            return True
        if application != APPLICATION_ID:
            raise self._not_a_ledger()
        version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has ledger format {version}, and this evogate reads format {FORMAT_VERSION}. "
                "Upgrade evogate."
            )
        return False

    def _not_a_ledger(self) -> InputError:
        return InputError(f"{self.path} is not an evogate ledger, and was left as it is. Name another with --db.")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN", "PRAGMA schema_version") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Connection]:
        """Run the opening statements, which take the lock, waiting for as long as another writer holds it."""
        try:
            with self._connection.begin():
                for statement in opening:
                    self._patiently(statement)
                yield self._connection
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise self._not_a_ledger() from error
            raise EvogateError(
                f"The ledger {self.path} failed ({cause}). What it had committed is kept: "
                "check the disk, and other programs that have the file open, then resume."
            ) from error

    def _patiently(self, statement: str) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._driver.execute(statement).close()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode not in BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def close(self) -> None:
        self._connection.close()


def _create_tables(connection: Connection) -> None:
    Row.metadata.create_all(connection)
    for table in Row.metadata.tables:
        for change in ("UPDATE", "DELETE"):
            connection.exec_driver_sql(
                f'CREATE TRIGGER no_{change.lower()}_{table} BEFORE {change} ON "{table}" '
                "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            )
    connection.exec_driver_sql(f"PRAGMA application_id={APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version={FORMAT_VERSION}")
