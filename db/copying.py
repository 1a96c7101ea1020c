"""Copying a run's rows: all of them into another ledger, or its first steps into a fork."""

import itertools
from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from evogate.core.values import canonical
from evogate.db import tables
from evogate.db.history import History
from evogate.db.records import RunRecord
from evogate.db.rows import Rows, next_id, now, rows_of
from evogate.db.seals import Values


class Inheritance(NamedTuple):
    parent: History
    seq: int
    """The last transition that the fork shares."""
    tested: bool
    """Whether that includes the test."""


def inherit(inheritance: Inheritance, run: RunRecord, rows: Rows, connection: Connection) -> None:
    """The steps are chained anew from the fork's own start. Their calls were paid for by the parent."""
    parent, last, tested = inheritance
    hashes, head = {}, run.genesis
    for record in parent.transitions(last=last):
        head = hashes[record.seq] = record.chained(head).hash
    for table in (tables.Call, tables.Episode, tables.Transition, tables.Basis):
        for row in (row for row in rows_of(connection, table, parent.run.id) if row["seq"] <= last):
            changed = {"reused": True, "seconds": 0.0} if table is tables.Call else {}
            chained = {"hash": hashes[row["seq"]]} if table is tables.Transition else {}
            rows.add(table, **{**row, **changed, **chained, "run": run.id})
    events = (row for row in rows_of(connection, tables.Event, parent.run.id) if row["kind"] in ("skipped", "changed"))
    _add(tables.Event, events, run, rows, connection)
    for tried in (tables.Trial, tables.Prior) * tested:
        _add(tried, rows_of(connection, tried, parent.run.id), run, rows, connection)


def whole(source: History, run: RunRecord, tested: bool, connection: Connection) -> Rows:
    """A move must not make worn test tasks new. So the nominees that they have met go along, and a test that is still
    under way claims its try again: each of several copies could draw other scores."""
    rows, texts, prompts = Rows(), set(), set()
    for table in tables.OF_A_RUN:
        own = list(rows_of(source.database.connection, table, source.run.id))
        texts |= {row[column] for column in tables.columns_to(table, tables.Text) for row in own}
        prompts |= {row[column] for column in tables.columns_to(table, tables.Message) for row in own}
        if table is tables.Run:
            rows.add(table, **{**own[0], "id": run.id, "name": run.name})
            continue
        if table in (tables.Trial, tables.Prior) and not tested:
            continue
        if table is tables.Event:
            own.append({"kind": "copied", "detail": canonical(sorted(source.met())), "at": now()})
        _add(table, own, run, rows, connection)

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


def _add(table: type[tables.Row], own: Iterable[Values], run: RunRecord, rows: Rows, connection: Connection) -> None:
    ids = itertools.count(next_id(connection, table)) if table in (tables.Trial, tables.Event) else None
    for row in own:
        rows.add(table, **{**row, "run": run.id, **({"id": next(ids)} if ids else {})})
