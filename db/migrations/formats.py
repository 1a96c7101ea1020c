"""Bringing a ledger of an older format up to date.

Format 2 added the tables ``prior``, ``basis`` and ``seal``, and format 3 added ``patch``.
"""

from sqlite3 import Connection

from evogate.core.errors import EvogateError
from evogate.db import lock, tables
from evogate.db.connection import Database, Mode
from evogate.db.records import FORMAT_VERSION
from evogate.db.rows import Rows, rows_of
from evogate.db.schema import create_schema
from evogate.db.seals import seals

_PRIORS = """
    INSERT INTO prior SELECT DISTINCT own.run, other.nominee FROM trial AS own JOIN trial AS other ON other.id < own.id
    WHERE other.nominee != own.nominee AND EXISTS (
        SELECT 1 FROM task AS a JOIN task AS b USING (identity)
        WHERE a.run = own.run AND b.run = other.run AND a.split = 'test' AND b.split = 'test')"""


def migrate(database: Database, mode: Mode, version: int) -> None:
    """Take a ledger to the present format in one transaction. A blank file has version 0."""
    if mode == "read":  # a reader changes no file
        database.move_to_a_copy()
    elif version and any(lock.is_held(database.path, run) for (run,) in database.query("SELECT id FROM run")):
        raise EvogateError(f"An older evogate is running in {database.path}. Wait for it, or name another --db.")
    with database.writing() as connection:
        version = database.version()  # another process may have been first
        if version != FORMAT_VERSION:
            create_schema(connection)
        if version == 1:
            connection.execute(_PRIORS)
            _seal_all(connection)


def _seal_all(connection: Connection) -> None:
    rows = Rows()
    for (run,) in connection.execute("SELECT id FROM run").fetchall():
        for seal in seals({table: rows_of(connection, table, run) for table in tables.OF_A_RUN}):
            rows.add(tables.Seal, **seal)
    rows.insert(connection)
