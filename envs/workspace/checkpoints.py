"""What an episode's programs did, kept on disk so that an interrupted episode goes on without running them again."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from evogate.core.values import Frozen, digest_of
from evogate.envs.workspace.files import File, Files
from evogate.envs.workspace.sandbox import ProgramResult

MOST_CHARS = 1_000_000
"""A program that changes more of its files gets no checkpoint."""


class _Checkpoint(Frozen):
    output: str
    status: int | None
    files: dict[str, File]
    unchanged: tuple[str, ...]
    """The files whose content is left out, since it is as before."""


class Checkpoints:
    """Those of one episode. Each is named by all that led to it, so only the very same course finds it."""

    def __init__(self, folder: Path | None, *origin: object) -> None:
        self._folder, self._name = folder, digest_of(*origin)

    def run(self, program: object, before: Files, run: Callable[[], ProgramResult]) -> ProgramResult:
        """Return what the program did at this point, and run it only if that is not known."""
        self._name = digest_of(self._name, ascii(program))
        if self._folder is None:
            return run()
        path = self._folder / self._name
        if known := _read(path, before):
            return known
        result = run()
        with suppress(OSError):  # without its checkpoint, a program only runs again
            _write(path, result, before)
        # Another episode on the same course may have been first, and both must go on from what is kept.
        return _read(path, before) or result


def _read(path: Path, before: Files) -> ProgramResult | None:
    try:
        kept = _Checkpoint.model_validate(json.loads(path.read_bytes()))
        whole = {name: kept.files[name]._replace(content=before[name].content) for name in kept.unchanged}
    except (OSError, ValueError, KeyError):
        return None
    return ProgramResult(kept.output, kept.status, kept.files | whole)


def _write(path: Path, result: ProgramResult, before: Files) -> None:
    same = {name for name, file in result.files.items() if name in before and before[name].content == file.content}
    files = {name: file._replace(content=None) if name in same else file for name, file in result.files.items()}
    if sum(len(file.content or "") for file in files.values()) > MOST_CHARS:
        return
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent) as new:
        json.dump({"output": result.output, "status": result.status, "files": files, "unchanged": sorted(same)}, new)
        new.flush()
        os.link(new.name, path)
