"""What this user has made or agreed to. Each fact is an empty file, named by its hash, in the user's data folder.

Nothing of it is kept in a ledger or an export, so whoever edits one of those cannot add to it.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from evogate.core.values import digest_of

unsaved: set[str] = set()
"""Facts that hold for this process alone: no folder could take them, or its parent vouches for them."""


def _data_folder() -> Path:
    return platformdirs.user_data_path("evogate") / "trusted"


def _folders() -> Iterator[Path]:
    """Yield the folders that may hold facts. The second is for a home that cannot be written to."""
    yield _data_folder()
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"evogate-trusted-{digest_of(os.fsencode(_data_folder()).hex())[:12]}")


def _is_usable(folder: Path) -> bool:
    """Another user may have been first to make a folder among the temporary files. Windows tells no owners apart."""
    return folder == _data_folder() or not hasattr(os, "geteuid") or folder.lstat().st_uid == os.geteuid()


def remember(fact: str) -> None:
    """Store a fact's hash in the first folder that takes it, or else for this process alone."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_usable(folder):
                (folder / fact).touch()
                return
    unsaved.add(fact)


def is_remembered(fact: str) -> bool:
    """Return whether `remember` has stored this hash for this user."""
    return fact in unsaved or any(os.path.exists(folder / fact) and _is_usable(folder) for folder in _folders())
