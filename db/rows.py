"""Gathers the rows of one transaction, and inserts each table's in one statement."""

from datetime import UTC, datetime

from sqlalchemy import Connection

from evogate.core.values import digest, storable
from evogate.db import tables

_SHARED = (tables.Text, tables.Message)
"""Keyed by content, so a row that is there already is the same row."""


def _insert(table: type[tables.Row]) -> str:
    columns = ", ".join(f'"{column}"' for column in table.model_fields)
    marks = ", ".join(f":{column}" for column in table.model_fields)
    conflict = " ON CONFLICT DO NOTHING" if table in _SHARED else ""
    return f'INSERT INTO "{table.__tablename__}" ({columns}) VALUES ({marks}){conflict}'


# Plain SQL on the driver's cursor, since ORM objects would cost more than the rest of the engine.
# Parents come first.
_INSERTS = {
    table: _insert(table)
    for table in (*_SHARED, tables.Run, tables.Task, tables.Call, tables.Episode, tables.Transition, tables.Event)
}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Rows:
    def __init__(self) -> None:
        self._hashes: dict[str, str] = {}
        self._rows: dict[type[tables.Row], list[dict[str, object]]] = {}

    def text(self, body: str) -> str:
        """Store a text, and give its hash."""
        if body not in self._hashes:
            clean = storable(body)
            self._hashes[body] = digest(clean)
            self.add(tables.Text, hash=self._hashes[body], body=clean)
        return self._hashes[body]

    def add(self, table: type[tables.Row], /, **values: object) -> None:
        self._rows.setdefault(table, []).append(values)

    def insert(self, connection: Connection) -> None:
        cursor = connection.connection.cursor()
        for table, statement in _INSERTS.items():
            if table in self._rows:
                cursor.executemany(statement, self._rows[table])
