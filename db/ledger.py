"""The ledger as a whole: its runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from evogate.core.errors import InputError
from evogate.core.values import canonical
from evogate.db.connection import Database, Mode
from evogate.db.history import NOMINEES, History, runs_in


class Ledger:
    """An open ledger, as a context manager. Opening raises `InputError` for a file that is no ledger."""

    def __init__(self, path: Path, mode: Mode = "read") -> None:
        self.path = path
        self.database = Database(path, mode)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Close the ledger. An error that came from a damaged record is reported as damage, and not as a bug."""
        try:
            if isinstance(error, AssertionError | AttributeError | LookupError | TypeError | ValueError):
                from evogate.db.integrity import check_whole

                check_whole(self.runs())
        finally:
            self.database.close()

    def runs(self) -> list[History]:
        """Return every run, the oldest first."""
        return runs_in(self.database)

    def run(self, name: str) -> History:
        """Return the run of that name, or raise `InputError`."""
        runs = self.runs()
        for history in runs:
            if history.run.name == name:
                return history
        known = ", ".join(history.run.name for history in runs[-10:]) or "none"
        raise InputError(f"{self.path} has no run named '{name}'. Its latest runs: {known}.")

    def prior_nominees(self, identities: Sequence[str]) -> set[str]:
        """Return the nominees that have met any of those tasks on test."""
        sharing = "SELECT run FROM task WHERE split = 'test' AND identity IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self.database.query(f"WITH sharing AS ({sharing}) {NOMINEES}", canonical(identities))}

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
        """Raise `InputError` if a run or study has that name. Return the names that are taken."""
        sql = "SELECT name, json_extract(body, '$.study.study') FROM run LEFT JOIN text ON hash = config"
        taken = {name for names in self.database.query(sql) for name in names if name}
        if name in taken:
            raise InputError(
                f"{self.path} already has a run named '{name}'. Resume or show it, or choose another --name."
            )
        return taken
