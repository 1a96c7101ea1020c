"""Writing what the user takes away: whole or not at all, and never over what a run needs."""

import os
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from evogate.api.exports.dependencies import depends_on
from evogate.core.errors import InputError
from evogate.core.paths import user_path
from evogate.core.text import for_stream
from evogate.db.ledger import Ledger
from evogate.engine.config import RunConfig
from evogate.models.agent import SCRIPTS

SQLITE_HEADER = b"SQLite format 3"
GGUF_HEADER = b"GGUF"
HEAD_BYTES = 10**6
"""Enough for any file of settings."""
STAGING = ".evogate-"


def write_file(path: str | Path, text: str, ledger: str | Path) -> None:
    """Write the text to a file, which may replace an earlier export. A device or a pipe is written to as it is."""
    path = user_path(path)
    try:
        if what := _why_needed(path, Path(ledger).resolve()):
            raise InputError(f"{path} {what}. Name another file with -o.")
        if is_stream(path):
            with path.open("a", encoding="utf-8", newline="") as stream:
                stream.write(for_stream(text, stream))
            return
        target = Path(os.path.realpath(path))
        with TemporaryDirectory(prefix=STAGING, dir=target.parent) as staging:
            _write(new := Path(staging, "new"), text)
            if target.exists():
                shutil.copymode(target, new)
            new.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file with -o.") from error


def is_stream(path: Path) -> bool:
    """Return whether the path is a device or a pipe, as /dev/stdout is even where the shell points it at a file."""
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (path.exists() and not path.is_file())


def _write(path: Path, text: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def _why_needed(path: Path, ledger: Path) -> str | None:
    """Why the file must stay, if it must."""
    real = Path(os.path.realpath(path))
    database = real.parent / real.name.removesuffix("-wal").removesuffix("-shm")
    # To open and close this process's own ledger would drop its locks on it.
    if database.is_file() and (database.samefile(ledger) or _head(database).startswith(SQLITE_HEADER)):
        return "is a ledger, or another database"
    if not path.is_file():
        return None
    with Ledger(ledger) as opened:
        for history in opened.runs():
            config = RunConfig.model_validate_json(history.run.config)
            if os.path.isfile(config.tasks) and path.samefile(config.tasks):
                return "holds a run's tasks"
            if depends_on(config, path, ledger):
                return f"is a file that run {history.run.name} depends on"
    # No ledger says which settings were read, or where a model has moved to. evogate writes none of these kinds.
    if real.suffix in (*SCRIPTS, ".toml") or _head(path).startswith(GGUF_HEADER) or _is_settings(_head(path)):
        return "is a model, a script or a file of settings, which a run may depend on"
    return None if os.access(path, os.W_OK) else "is read-only"


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _is_settings(content: bytes) -> bool:
    try:
        return bool(tomllib.loads(content.decode("utf-8-sig")))
    except (ValueError, RecursionError):
        return False


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Write the files to a new or empty folder. Their paths come from a ledger, so none is trusted to stay inside."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder.")
        target = folder.resolve()
        if outside := [path for path in files if target not in (target / path).resolve().parents]:
            raise InputError(
                f"The run has a file {outside[0]!r}, which would lie outside {folder}. Nothing was written."
            )
        nearest = next(path for path in (target, *target.parents) if path.exists())
        with TemporaryDirectory(prefix=STAGING, dir=nearest) as staging:
            for path, text in files.items():
                new = staging / (target / path).resolve().relative_to(nearest)
                new.parent.mkdir(parents=True, exist_ok=True)
                _write(new, f"{text}\n")
            for entry in list(Path(staging).iterdir()):
                entry.rename(nearest / entry.name)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Name another folder.") from error
