"""Making a ledger's tables, and bringing those of an older format up to date."""

from sqlalchemy import Connection

from evogate.db import tables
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
    tables.Row.metadata.create_all(connection)
    for name, table in tables.Row.metadata.tables.items():
        for index in table.indexes:
            index.create(connection, checkfirst=True)
        for change in ("UPDATE", "DELETE"):
            connection.exec_driver_sql(
                f'CREATE TRIGGER IF NOT EXISTS no_{change.lower()}_{name} BEFORE {change} ON "{name}" '
                "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            )
    for name, view in VIEWS.items():
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
        connection.exec_driver_sql(view)
    if version == 1:
        connection.exec_driver_sql(_PRIORS)
        _seal_all(connection)
    connection.exec_driver_sql(f"PRAGMA application_id={tables.APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version={tables.FORMAT_VERSION}")


def _seal_all(connection: Connection) -> None:
    rows = Rows()
    for run in connection.exec_driver_sql("SELECT id FROM run").scalars().all():
        for seal in seals({table: rows_of(connection, table, run) for table in tables.OF_A_RUN}):
            rows.add(tables.Seal, **seal)
    rows.insert(connection)
