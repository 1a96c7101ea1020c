"""Copying a run's rows: into another ledger and back, into a fork, or to another run of a study."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from evogate.core.values import canonical
from evogate.db import tables
from evogate.db.connection import Database
from evogate.db.history import History
from evogate.db.patches import Series
from evogate.db.records import RunRecord
from evogate.db.rows import Rows, next_id, now, rows_of
from evogate.db.seals import Values


class Inheritance(NamedTuple):
    """The part of a parent run that a fork starts from."""

    parent: History
    seq: int
    """The last transition that the fork shares."""
    tested: bool
    """Whether that includes the test."""


def inherit(inheritance: Inheritance, run: RunRecord, rows: Rows, connection: Connection) -> None:
    """Add a parent's steps to a fork, chained anew from its own start. The parent has paid for their calls."""
    parent, last, tested = inheritance
    hashes, head = {}, run.genesis
    for record in parent.whole_transitions(last=last):
        head = hashes[record.seq] = record.chained(head).hash
    for table in (tables.Call, tables.Episode, tables.Transition, tables.Basis):
        for row in (row for row in rows_of(connection, table, parent.run.id) if row["seq"] <= last):
            changed = {"reused": True, "seconds": 0.0} if table is tables.Call else {}
            chained = {"hash": hashes[row["seq"]]} if table is tables.Transition else {}
            rows.add(table, **{**row, **changed, **chained, "run": run.id})
    kept = ("skipped", "changed", "adapted")
    events = (row for row in rows_of(connection, tables.Event, parent.run.id) if row["kind"] in kept)
    _add(tables.Event, events, run, rows, connection)
    for tried in (tables.Trial, tables.Prior) if tested else ():
        _add(tried, rows_of(connection, tried, parent.run.id), run, rows, connection)


def copy_whole(source: History, run: RunRecord, tested: bool, target: Database) -> Rows:
    """Return all of a run's rows, for another ledger.

    A move must not make worn test tasks new. So the nominees that they have met go along, and a test that is still
    under way claims its try again: each of several copies could draw other scores.
    """
    found: dict[type[tables.Row], list[Values]] = {
        table: list(rows_of(source.database.connection, table, source.run.id)) for table in tables.OF_A_RUN
    }
    found[tables.Event].append({"kind": "copied", "detail": canonical(sorted(source.prior_nominees())), "at": now()})
    if not tested:
        del found[tables.Trial], found[tables.Prior]
    rows = _shared(source, found, target)
    rows.add(tables.Run, **{**found.pop(tables.Run)[0], "id": run.id, "name": run.name})
    for table, values in found.items():
        _add(table, values, run, rows, target.connection)
    return rows


def copy_new_rows(away: History, home: History) -> Rows:
    """Return what a copy of the run has added to it since `copy_whole` made that copy."""
    connection = home.database.connection
    new: dict[type[tables.Row], list[Values]] = {}
    for table in (tables.Call, tables.Episode, tables.Transition, tables.Basis, tables.Trial, tables.Prior):
        known = {_place(table, row) for row in rows_of(connection, table, home.run.id)}
        theirs = rows_of(away.database.connection, table, away.run.id)
        new[table] = [row for row in theirs if _place(table, row) not in known]
    new[tables.Event] = list(rows_of(away.database.connection, tables.Event, away.run.id))[len(home.events()) + 1 :]
    rows = _shared(away, new, home.database)
    for kind, values in new.items():
        _add(kind, values, home.run, rows, connection)
    return rows


def _place(table: type[tables.Row], row: Values) -> object:
    """Return what identifies a row within its run, which has one trial at most."""
    return row["nominee"] if table is tables.Prior else (row.get("seq"), row.get("key"))


def borrow(lender: History, keys: Collection[str], run: RunRecord, seq: int) -> Rows:
    """Return those episodes of the lender's last step with their calls, for a step of a run in the same ledger."""
    connection, last, rows = lender.database.connection, lender.last_transition(), Rows()
    assert last is not None
    attempts = set()
    for row in rows_of(connection, tables.Episode, lender.run.id):
        if row["seq"] == last.seq and row["key"] in keys:
            attempts.add(f"{row['key']}/{row['attempt']}")
            rows.add(tables.Episode, **{**row, "run": run.id, "seq": seq})
    for row in rows_of(connection, tables.Call, lender.run.id):
        if row["seq"] == last.seq and row["key"].rpartition("/")[0] in attempts:
            rows.add(tables.Call, **{**row, "run": run.id, "seq": seq, "reused": True, "seconds": 0.0})
    return rows


def _shared(source: History, found: Mapping[type[tables.Row], Sequence[Values]], target: Database) -> Rows:
    """Gather the texts and prompts that those rows refer to.

    Memories and contexts go straight into the target, patched anew, since a patch's base may be another run's.
    """
    rows, texts, prompts = Rows(), set(), set()
    for table, values in found.items():
        texts |= {row[column] for column in tables.columns_to(table, tables.Text) for row in values}
        prompts |= {row[column] for column in tables.columns_to(table, tables.Message) for row in values}
    for hashes in (
        [row["memory"] for row in found[tables.Transition]],
        [row["context"] for row in found[tables.Episode]],
    ):
        series = Series(target.query)
        for hash in dict.fromkeys(hashes):
            texts.discard(series.store(source.text(hash)))
    copied: set[str | None] = {None}
    for last in sorted(prompts):
        links = []
        while last not in copied:
            copied.add(last)
            (link,) = source.database.query("SELECT previous, role, content FROM message WHERE hash = ?", last)
            links.append((last, *link))
            last = link[0]
        for hash, previous, role, content in reversed(links):
            rows.add(tables.Message, hash=hash, previous=previous, role=role, content=content)
            texts.add(content)
    for hash in sorted(texts):
        rows.text(source.text(hash))
    return rows


def _add(table: type[tables.Row], found: Iterable[Values], run: RunRecord, rows: Rows, connection: Connection) -> None:
    ids = itertools.count(next_id(connection, table)) if table in (tables.Trial, tables.Event) else None
    for row in found:
        rows.add(table, **{**row, "run": run.id, **({"id": next(ids)} if ids else {})})
