"""A workspace's files, as a value. The sandbox works on a copy, so keeping one is a snapshot."""

import base64
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from evogate.core.errors import InputError
from evogate.core.values import digest_of

MAX_MB = 32
MAX_FILES = 2000


class File(NamedTuple):
    """A file or a folder in a workspace."""

    content: str | None
    """In Base64. A folder has none."""
    mode: int
    changed: float | None = None
    """When, as a Unix time. A fixture is as new as its sandbox."""


Files = Mapping[str, File]
"""By relative path."""


def fingerprint(files: Files) -> str:
    """Return a short hash of the files' names, contents and modes."""
    return digest_of(sorted((os.fsencode(name).hex(), file) for name, file in files.items()))[:16]


def read_files(root: Path, name: str, *, optional: bool = False) -> dict[str, File]:
    """Read the file of that name in the root, or all in the folder of that name. Nothing outside the root is read."""
    start = root / name
    if optional and not os.path.lexists(start):
        return {}
    found = [start]
    if _require_inside(start, root).is_dir():
        found = sorted(Path(folder, entry) for folder, below, names in os.walk(start) for entry in below + names)
    found = [path for path in found if "__pycache__" not in path.parts]
    if len(found) > MAX_FILES or sum(_require_inside(path, root).stat().st_size for path in found) > MAX_MB * 2**20:
        raise InputError(f"{start} is past the limit of {MAX_MB} MB or {MAX_FILES:,} files. Make it smaller.")
    return {path.name if path == start else path.relative_to(start).as_posix(): _read(path) for path in found}


def merge_files(common: Files, extra: Files, place: str) -> Files:
    """Return a task's ``extra`` files, laid over those that every task has."""
    files = {**common, **extra}
    shared = (name for name in extra if name in common)
    if clash := [name for name in shared if (extra[name].content is None) != (common[name].content is None)]:
        raise InputError(f"{place}: {clash[0]} is a file in one place and a folder in the other. Rename one.")
    if len(files) > MAX_FILES or sum(len(file.content or "") for file in files.values()) * 3 // 4 > MAX_MB * 2**20:
        raise InputError(f"{place} starts past the limit of {MAX_MB} MB or {MAX_FILES:,} files. Give it less.")
    return files


def _require_inside(path: Path, root: Path) -> Path:
    """Any link is refused: one that stays in the folder could still show the agent its checkers or answers."""
    plain = Path(os.path.normpath(path))
    if not plain.is_relative_to(root) or plain == root or os.path.realpath(path) != str(plain):
        raise InputError(f"{path} is a link, or is not inside {root}. Put a copy of the file there.")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"There is no file or folder {path}. Check its name.")
    return path


def _read(path: Path) -> File:
    if path.is_dir():
        return File(None, 0o755)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    # Archives and wheels lose the executable bit, so a script's first line decides too.
    runs = content.startswith(b"#!") or os.access(path, os.X_OK)
    if content.startswith(b"#!") and content.partition(b"\n")[0].endswith(b"\r"):  # saved on Windows
        content = content.replace(b"\r\n", b"\n")
    return File(base64.b64encode(content).decode(), 0o755 if runs else 0o644)
