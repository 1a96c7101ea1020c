"""Writing what the user takes away."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from evogate.core.errors import InputError
from evogate.core.paths import user_path
from evogate.db.ledger import Ledger

SQLITE_HEADER = b"SQLite format 3"


def write_file(path: str | Path, parts: Iterable[str], ledger: str | Path) -> None:
    """It may replace an earlier export, but never a database, or the tasks of one of the ledger's runs."""
    path, own = user_path(path), Path(ledger).resolve()
    own_files = [own.with_name(own.name + end) for end in ("", "-wal", "-shm")]
    try:
        if path.resolve() in own_files or _is_database(path, own):
            raise InputError(f"{path} is a ledger, or another database. Name another file with -o.")
        if path.exists() and _holds_tasks(path, own):
            raise InputError(f"{path} holds a run's tasks. Name another file with -o.")
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(parts)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file with -o.") from error


def _holds_tasks(path: Path, ledger: Path) -> bool:
    with Ledger(ledger) as opened:
        return any(map(path.samefile, filter(os.path.isfile, opened.task_sources())))


def _is_database(path: Path, ledger: Path) -> bool:
    if not path.is_file():
        return False
    if os.path.samefile(path, ledger):  # to open and close it would drop this process's locks on it
        return True
    with path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """The folder must be new or empty. The paths come from a ledger, so none is trusted to stay inside it."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder.")
        if outside := [path for path in files if folder.resolve() not in (folder / path).resolve().parents]:
            raise InputError(
                f"The run has a file {outside[0]!r}, which would lie outside {folder}. Nothing was written."
            )
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Name another folder.") from error
