"""Making a ledger's tables, and bringing those of an older format up to date."""

from sqlite3 import Connection

from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateIndex, CreateTable, ExecutableDDLElement

from evogate.db import tables
from evogate.db.records import APPLICATION_ID, FORMAT_VERSION
from evogate.db.rows import Rows, rows_of
from evogate.db.seals import seals
from evogate.db.views import VIEWS

_PRIORS = """
    INSERT INTO prior SELECT DISTINCT own.run, other.nominee FROM trial AS own JOIN trial AS other ON other.id < own.id
    WHERE other.nominee != own.nominee AND EXISTS (
        SELECT 1 FROM task AS a JOIN task AS b USING (identity)
        WHERE a.run = own.run AND b.run = other.run AND a.split = 'test' AND b.split = 'test')"""


def bring_up_to_date(connection: Connection, version: int) -> None:
    """Within one transaction. A blank file has version 0."""
    for name, table in tables.Row.metadata.tables.items():
        indexes = [
            CreateIndex(index, if_not_exists=True) for index in sorted(table.indexes, key=lambda own: str(own.name))
        ]
        statements: list[ExecutableDDLElement] = [CreateTable(table, if_not_exists=True), *indexes]
        for statement in statements:
            connection.execute(str(statement.compile(dialect=sqlite.dialect())))
        for change in ("UPDATE", "DELETE"):
            connection.execute(
                f'CREATE TRIGGER IF NOT EXISTS no_{change.lower()}_{name} BEFORE {change} ON "{name}" '
                "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            )
    for name, view in VIEWS.items():
        connection.execute(f"DROP VIEW IF EXISTS {name}")
        connection.execute(view)
    if version == 1:
        connection.execute(_PRIORS)
        _seal_all(connection)
    connection.execute(f"PRAGMA application_id={APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version={FORMAT_VERSION}")


def _seal_all(connection: Connection) -> None:
    rows = Rows()
    for (run,) in connection.execute("SELECT id FROM run").fetchall():
        for seal in seals({table: rows_of(connection, table, run) for table in tables.OF_A_RUN}):
            rows.add(tables.Seal, **seal)
    rows.insert(connection)
