"""Changing a ledger behind evogate's back."""

import json
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import connect

from evogate.core.values import canonical, digest
from evogate.db import tables
from evogate.db.ledger import Ledger
from evogate.db.records import genesis_hash, journal_hash
from evogate.db.rows import rows_of
from evogate.db.seals import seals


@contextmanager
def unguarded(db="evogate.db"):
    with closing(connect(db, isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous=OFF")
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        yield connection


def rewrite(table, column, where, change):
    """Change the JSON that a column refers to, in place or by what ``change`` returns."""
    with unguarded() as connection:
        query = f'SELECT hash, body FROM text WHERE hash IN (SELECT {column} FROM "{table}" WHERE {where})'
        found = connection.execute(query).fetchall()
        assert found
        for old, body in found:
            change(value := json.loads(body))
            connection.execute("INSERT OR IGNORE INTO text VALUES (?, ?)", (digest(canonical(value)), canonical(value)))
            update = f'UPDATE "{table}" AS own SET {column} = ? WHERE {column} = ? AND {where}'
            connection.execute(update, (digest(canonical(value)), old))


def execute(statement, *values):
    with unguarded() as connection:
        assert connection.execute(statement, values).rowcount


def cover_up():
    """Recompute every hash and seal, as a forger who has read the code would."""
    with unguarded() as connection, Ledger(Path("evogate.db")) as ledger:
        connection.execute("DELETE FROM seal")
        for history in ledger.runs():
            run, head = history.run.id, genesis_hash(history.run.config, history.tasks())
            connection.execute("UPDATE run SET genesis = ? WHERE id = ?", (head, run))
            for record in history.whole_transitions():
                journal = journal_hash(history.calls(record.seq), history.episodes(record.seq))
                head = record._replace(journal=journal).chained(head).hash
                update = 'UPDATE "transition" SET journal = ?, hash = ? WHERE run = ? AND seq = ?'
                connection.execute(update, (journal, head, run, record.seq))
            own = {table: rows_of(ledger.database.connection, table, run) for table in tables.OF_A_RUN}
            connection.executemany("INSERT INTO seal VALUES (:run, :seq, :checksum)", seals(own))
