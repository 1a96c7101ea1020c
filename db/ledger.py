"""The ledger as a whole: its runs."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from evogate.core.errors import InputError
from evogate.db import copying, tables
from evogate.db.connection import Database, Mode
from evogate.db.copying import Inheritance
from evogate.db.history import History
from evogate.db.integrity import check_whole
from evogate.db.records import RunRecord, TaskRecord, genesis_hash
from evogate.db.rows import Rows, next_id, now


class Ledger:
    def __init__(self, path: Path, mode: Mode = "read") -> None:
        self.path = path
        self.database = Database(path, mode)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """A record that makes no sense is no bug of evogate's, if the ledger is damaged."""
        try:
            if isinstance(error, AssertionError | AttributeError | LookupError | TypeError | ValueError):
                check_whole(self.runs())
        finally:
            self.database.close()

    def runs(self) -> list[History]:
        """Oldest first."""
        rows = self.database.query(
            "SELECT id, name, created, body, genesis FROM run LEFT JOIN text ON hash = config ORDER BY id"
        )
        return [History(self.database, RunRecord(*row)) for row in rows]

    def run(self, name: str) -> History:
        runs = self.runs()
        for history in runs:
            if history.run.name == name:
                return history
        known = ", ".join(history.run.name for history in runs[-10:]) or "none"
        raise InputError(f"{self.path} has no run named '{name}'. Its latest runs: {known}.")

    @classmethod
    def check_new_run(cls, path: Path, name: str | None) -> None:
        """Raise now what `create_run` would raise after a model has been fetched and loaded."""
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} for the ledger. Create it, or name another file.")
        if path.exists():
            with cls(path, "check") as ledger:
                if ledger.database.version():
                    ledger.check_free(name)

    def check_free(self, name: str | None) -> set[str]:
        """Gives the names that are taken."""
        taken = {name for (name,) in self.database.query("SELECT name FROM run")}
        if name in taken:
            raise InputError(
                f"{self.path} already has a run named '{name}'. Resume or show it, or choose another --name."
            )
        return taken

    def create_run(
        self, name: str | None, config: str, tasks: Sequence[TaskRecord], inherited: Inheritance | None = None
    ) -> History:
        """Store a run with its tasks. Without a name, it gets the next of r1, r2 and so on."""
        with self.database.writing() as connection:
            id, name = self._place(connection, name)
            run = RunRecord(id, name, now(), config, genesis_hash(config, tasks))
            rows = Rows()
            rows.add(tables.Run, **run._asdict() | {"config": rows.text(config)})
            for position, task in enumerate(tasks):
                rows.add(tables.Task, run=id, position=position, **task._asdict() | {"body": rows.text(task.body)})
            if inherited:
                copying.inherit(inherited, run, rows, connection)
            rows.insert(connection)
        return History(self.database, run)

    def copy_run(self, source: History, name: str | None, *, tested: bool) -> History:
        """Take in a run of another ledger, whole or not at all."""
        with self.database.writing() as connection:
            id, name = self._place(connection, name or source.run.name)
            run = source.run._replace(id=id, name=name)
            copying.whole(source, run, tested, connection).insert(connection)
        return History(self.database, run)

    def _place(self, connection: Connection, name: str | None) -> tuple[int, str]:
        id, taken = next_id(connection, tables.Run), self.check_free(name)
        return id, name or next(f"r{number}" for number in itertools.count(id) if f"r{number}" not in taken)
