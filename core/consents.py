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


def _folders() -> Iterator[Path]:
    """The second is for a home that cannot be written to."""
    own = platformdirs.user_data_path("evogate") / "trusted"
    yield own
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"evogate-trusted-{digest_of(os.fsencode(own).hex())[:12]}")


def _is_usable(folder: Path) -> bool:
    """Another user may have been first to make a folder among the temporary files. On Windows all owners read as 0."""
    return folder.name == "trusted" or folder.lstat().st_uid == getattr(os, "geteuid", int)()


def remember(fact: str) -> None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_usable(folder):
                (folder / fact).touch()
                return
    unsaved.add(fact)


def is_remembered(fact: str) -> bool:
    return fact in unsaved or any(os.path.exists(folder / fact) and _is_usable(folder) for folder in _folders())
