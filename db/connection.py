"""Opening a ledger file safely, and real transactions on it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
        blank = self._is_blank()
        if blank and not create:
            raise InputError(f"{self.path} holds no runs yet. Name another ledger with --db, or start a run.")
        self.query("PRAGMA synchronous=FULL")
        self.query("PRAGMA foreign_keys=ON")
        self.query("PRAGMA recursive_triggers=ON")  # or REPLACE gets past the triggers
        if blank:
            self.query("PRAGMA journal_mode=WAL")
            with self.writing() as connection:
                if self._is_blank():
                    _create_tables(connection)

    def _is_blank(self) -> bool:
        ((application, version, tables),) = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if application == 0 and not tables:
            # SQLite takes a file of one byte for an empty database, too.
            if self.path.stat().st_size == 1:
                raise self._not_a_ledger()
            return True
        if application != APPLICATION_ID:
            raise self._not_a_ledger()
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has ledger format {version}, and this evogate reads format {FORMAT_VERSION}. "
                "Upgrade evogate."
            )
        return False

    def _not_a_ledger(self) -> InputError:
        return InputError(f"{self.path} is not an evogate ledger, and was left as it is. Name another with --db.")

    def query(self, sql: str, *values: object) -> list[Any]:
        """One statement's rows. It waits for as long as another writer holds the lock that it needs."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                return self._driver.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) not in BUSY or time.monotonic() > deadline:
                    raise self._explained(error) from error
                time.sleep(0.01)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        try:
            with self._connection.begin():
                self.query("BEGIN IMMEDIATE")
                yield self._connection
        except DBAPIError as error:
            raise self._explained(error.orig) from error
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: BaseException | None) -> EvogateError:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            return self._not_a_ledger()
        return EvogateError(
            f"The ledger {self.path} failed ({error}). What it had committed is kept: "
            "check the disk, and other programs that have the file open, then resume."
        )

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
