"""Paths as users give them."""

import os
from pathlib import Path


def user_path(path: str | Path) -> Path:
    """With ``~`` expanded. `Path.expanduser` would raise for a name that is no user's, such as ``~notes.csv``."""
    return Path(os.path.expanduser(path))
