"""Whether rows are as they were written. What they mean is for the engine's audit to check."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evogate.core.errors import EvogateError
from evogate.core.values import digest
from evogate.db import tables
from evogate.db.connection import Database
from evogate.db.history import History
from evogate.db.patches import HEAD_CHARS
from evogate.db.records import message_hash
from evogate.db.rows import rows_of
from evogate.db.seals import MODULUS, sums
from evogate.db.views import VIEWS


class Damage(NamedTuple):
    seq: int
    """The step, or 0 for the run as a whole."""
    what: str


def _is_restored(database: Database, hash: str, head: bytes) -> bool:
    try:
        text = database.texts.read(hash)
    except (LookupError, TypeError, ValueError):
        return False
    return digest(text) == hash and text[:HEAD_CHARS].encode() == head


class Inspection:
    """Finds damage. Texts and messages are shared by a ledger's runs, so each is hashed once."""

    def __init__(self, database: Database) -> None:
        self._database = database
        cursor = database.connection.cursor()
        texts = {
            hash
            for hash, body in iter(cursor.execute("SELECT hash, CAST(body AS BLOB) FROM text").fetchone, None)
            if hashlib.sha256(body or b"").hexdigest()[:32] == hash
        }
        patched = database.query(
            "SELECT hash, CAST(body AS BLOB) FROM patch JOIN text USING (hash) ORDER BY patch.rowid"
        )
        texts -= {hash for hash, _ in patched}
        texts |= {hash for hash, head in patched if _is_restored(database, hash, head)}
        sql = (
            "SELECT message.hash, previous, role, content, CAST(body AS BLOB) "
            "FROM message JOIN text ON text.hash = content"
        )
        following = defaultdict(list)
        for hash, previous, role, content, body in iter(cursor.execute(sql).fetchone, None):
            if content in texts and message_hash(previous, role, body.decode(errors="replace")) == hash:
                following[previous].append(hash)
        messages = list(following[None])
        for hash in messages:  # a prompt is sound when all of its messages are
            messages += following.get(hash, ())
        self._sound: dict[type[tables.Row], set[str]] = {tables.Text: texts, tables.Message: set(messages)}

    def lost_text(self, history: History) -> Damage | None:
        """Return the first row that refers to a text or prompt which is gone, or does not match its hash."""
        found = []
        for table in tables.OF_A_RUN:
            columns = [(c, sound) for target, sound in self._sound.items() for c in tables.columns_to(table, target)]
            if all(sound.issuperset(self._column(table, column, history)) for column, sound in columns):
                continue
            for row in rows_of(self._database.connection, table, history.run.id):
                for column in (column for column, sound in columns if row[column] not in sound):
                    key = row.get("key") or row.get("seq") or row.get("name") or row.get("id")
                    name = f"{table.__tablename__} {key}"
                    seq = row["seq"] if isinstance(row.get("seq"), int) else 0
                    found.append(Damage(seq, f"The stored text of the {column} of {name} was changed or dropped."))
        return min(found, default=None)

    def _column(self, table: type[tables.Row], column: str, history: History) -> Iterator[str]:
        sql = f'SELECT "{column}" FROM "{table.__tablename__}" WHERE {tables.run_column(table)} = ?'
        return (value for (value,) in self._database.query(sql, history.run.id))

    def stray_rows(self) -> str | None:
        """Describe rows of no run, or a view that is not evogate's, if there are any."""
        for table in (*tables.OF_A_RUN[1:], tables.Seal):
            sql = f'SELECT run FROM "{table.__tablename__}" WHERE run NOT IN (SELECT id FROM run) LIMIT 1'
            for (run,) in self._database.query(sql):
                return f"The table {table.__tablename__} has rows of run number {run}, which is gone."
        views = dict(self._database.query("SELECT name, sql FROM sqlite_master WHERE type = 'view'"))
        return next((f"The view {name} is not evogate's." for name in VIEWS if views.get(name) != VIEWS[name]), None)


def check_whole(histories: Sequence[History]) -> None:
    """Raise if any of these runs of one ledger is damaged."""
    if not histories:
        return
    with histories[0].database.snapshot():
        inspection = Inspection(histories[0].database)
        for history in histories:
            if damage := inspection.lost_text(history) or broken_seal(history):
                where = f" at step {damage.seq}" if damage.seq > 0 else ""
                raise EvogateError(f"Run {history.run.name} is damaged{where}. {damage.what} See: evogate verify")


def broken_seal(history: History) -> Damage | None:
    """Return the first step whose rows do not add up to its seals."""
    connection, run = history.database.connection, history.run.id
    written: Counter[int] = Counter()
    try:
        for seal in rows_of(connection, tables.Seal, run):
            written[seal["seq"]] += int(seal["checksum"], 16) if len(seal["checksum"]) == 32 else 1
        found = sums({table: rows_of(connection, table, run) for table in tables.OF_A_RUN})
        steps = sorted({*written, *(seq for _, seq in found)})
    except (TypeError, ValueError):
        return Damage(0, "A record or a seal holds a value of the wrong kind.")
    for seq in steps:
        if written[seq] % MODULUS != found.get((run, seq), 0):
            what = "a call, episode or transition of this step" if seq else "the run's own row, a task, trial or event"
            return Damage(seq, f"The seal is broken: {what} was changed, added or dropped.")
    return None
