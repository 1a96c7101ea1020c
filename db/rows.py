"""Whole rows: gathering those of one transaction, and reading those of one run."""

from collections.abc import Iterator
from datetime import UTC, datetime
from sqlite3 import Connection

from evogate.core.values import digest, storable
from evogate.db import tables
from evogate.db.seals import Values, seals


def _columns(table: type[tables.Row]) -> str:
    return ", ".join(f'"{column}"' for column in table.model_fields)


def _insert(table: type[tables.Row]) -> str:
    marks = ", ".join(f":{column}" for column in table.model_fields)
    conflict = " ON CONFLICT DO NOTHING" if table in tables.SHARED else ""
    return f'INSERT INTO "{table.__tablename__}" ({_columns(table)}) VALUES ({marks}){conflict}'


# Plain SQL on the driver's cursor, since ORM objects would cost more than the rest of the engine.
_INSERTS = {table: _insert(table) for table in (*tables.SHARED, *tables.OF_A_RUN, tables.Seal)}


def now(timespec: str = "seconds") -> str:
    """Return the time in UTC, as ISO 8601."""
    return datetime.now(UTC).isoformat(timespec=timespec)


def next_id(connection: Connection, table: type[tables.Row]) -> int:
    """Return the id of a table's next row."""
    id: int = connection.execute(f'SELECT coalesce(max(id), 0) + 1 FROM "{table.__tablename__}"').fetchone()[0]
    return id


def rows_of(connection: Connection, table: type[tables.Row], run: int) -> Iterator[Values]:
    """Yield a run's rows of a table, in the order in which they were added where the table keeps that."""
    clustered = not tables.described(table).dialect_options["sqlite"]["with_rowid"]
    columns, key = list(table.model_fields), tables.run_column(table)
    order = "" if clustered else " ORDER BY rowid"
    sql = f'SELECT {_columns(table)} FROM "{table.__tablename__}" WHERE {key} = ?{order}'
    for row in connection.cursor().execute(sql, (run,)).fetchall():
        yield dict(zip(columns, row, strict=True))


class Rows:
    """Gathers the rows of one transaction."""

    def __init__(self) -> None:
        self._hashes: dict[str, str] = {}
        self._rows: dict[type[tables.Row], list[Values]] = {}

    def text(self, body: str) -> str:
        """Store a text, and give its hash."""
        if body not in self._hashes:
            clean = storable(body)
            self._hashes[body] = digest(clean)
            self.add(tables.Text, hash=self._hashes[body], body=clean)
        return self._hashes[body]

    def add(self, table: type[tables.Row], /, **values: object) -> None:
        """Gather one row, with a value for each column."""
        self._rows.setdefault(table, []).append(values)

    def insert(self, connection: Connection) -> None:
        """Insert each table's rows in one statement, with their seals."""
        cursor = connection.cursor()
        rows = self._rows | {tables.Seal: [*self._rows.get(tables.Seal, ()), *seals(self._rows)]}
        for table, statement in _INSERTS.items():
            if table in rows:
                cursor.executemany(statement, rows[table])
