"""The ledger as a whole: its runs."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from evogate.core.errors import InputError
from evogate.db import tables
from evogate.db.connection import Database
from evogate.db.history import History
from evogate.db.records import RunRecord, TaskRecord, genesis_hash
from evogate.db.rows import Rows, now


class Ledger:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self._database = Database(path, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def runs(self) -> list[History]:
        """Oldest first."""
        rows = self._database.query(
            "SELECT id, name, created, body, genesis FROM run JOIN text ON hash = config ORDER BY id"
        )
        return [History(self._database, RunRecord(*row)) for row in rows]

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
            raise InputError(f"There is no folder {path.parent} for the ledger. Create it, or change --db.")
        if path.exists():
            with cls(path, create=True) as ledger:
                ledger._check_free(name, {history.run.name for history in ledger.runs()})

    def _check_free(self, name: str | None, taken: set[str]) -> None:
        if name in taken:
            raise InputError(
                f"{self.path} already has a run named '{name}'. Resume or show it, or choose another --name."
            )

    def create_run(self, name: str | None, config: str, tasks: Sequence[TaskRecord]) -> History:
        """Store a run with its tasks. Without a name, it gets the next of r1, r2 and so on."""
        with self._database.writing() as connection:
            taken = set(connection.exec_driver_sql("SELECT name FROM run").scalars())
            self._check_free(name, taken)
            id = len(taken) + 1
            name = name or next(f"r{number}" for number in itertools.count(id) if f"r{number}" not in taken)
            run = RunRecord(id, name, now(), config, genesis_hash(config, tasks))
            rows = Rows()
            rows.add(tables.Run, **run._asdict() | {"config": rows.text(config)})
            for position, task in enumerate(tasks):
                rows.add(tables.Task, run=id, position=position, **task._asdict() | {"body": rows.text(task.body)})
            rows.insert(connection)
        return History(self._database, run)
