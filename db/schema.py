"""Making a ledger's tables."""

from sqlite3 import Connection

from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateIndex, CreateTable, ExecutableDDLElement

from evogate.db import tables
from evogate.db.records import APPLICATION_ID, FORMAT_VERSION
from evogate.db.views import VIEWS


def create_schema(connection: Connection) -> None:
    """Add the tables, indexes and triggers that the file lacks, and renew its views. Call it in a transaction."""
    for name, table in tables.Row.metadata.tables.items():
        indexes = sorted(table.indexes, key=lambda index: str(index.name))
        creates: list[ExecutableDDLElement] = [CreateIndex(index, if_not_exists=True) for index in indexes]
        for statement in (CreateTable(table, if_not_exists=True), *creates):
            connection.execute(str(statement.compile(dialect=sqlite.dialect())))
        for change in ("UPDATE", "DELETE"):
            connection.execute(
                f'CREATE TRIGGER IF NOT EXISTS no_{change.lower()}_{name} BEFORE {change} ON "{name}" '
                "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            )
    for name, view in VIEWS.items():
        connection.execute(f"DROP VIEW IF EXISTS {name}")
        connection.execute(view)
    connection.execute(f"PRAGMA application_id={APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version={FORMAT_VERSION}")
