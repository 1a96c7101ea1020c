"""Checksums over every column of a run's rows.

The hash chain leaves out what differs between two equal runs, such as times, and cannot tell a dropped end from an
interrupted run. Seals cover both. They are sums, so that a step may be written in any number of transactions.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

from evogate.core.values import digest_of
from evogate.db import tables

MODULUS = 1 << 128

Values = Mapping[str, Any]
"""A row, by column."""
Place = tuple[int, int]
"""A run and a step."""


def sums(rows: Mapping[type[tables.Row], Iterable[Values]]) -> dict[Place, int]:
    """Return the checksum of those rows, for each run and step."""
    totals: Counter[Place] = Counter()
    for table in tables.OF_A_RUN:
        name, run, read = table.__tablename__, tables.run_column(table), itemgetter(*table.model_fields)
        for row in rows.get(table, ()):
            values = [value if type(value) is str else _as_stored(value) for value in read(row)]
            totals[row[run], row.get("seq", 0)] += int(digest_of(name, *values), 16)
    return {place: total % MODULUS for place, total in totals.items()}


def _as_stored(value: object) -> object:
    """Normalise values as SQLite does: it has no booleans, and hands 1.0 back for 1 where a column is real."""
    return int(value) if isinstance(value, int) or (isinstance(value, float) and value.is_integer()) else value


def seals(rows: Mapping[type[tables.Row], Iterable[Values]]) -> list[Values]:
    """Return the rows of ``seal`` that cover those rows."""
    return [{"run": run, "seq": seq, "checksum": f"{total:032x}"} for (run, seq), total in sums(rows).items()]
