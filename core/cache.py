"""Where evogate keeps what it can fetch or generate again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return the folder that ``EVOGATE_CACHE`` names, or else the user's cache folder."""
    return Path(os.environ.get("EVOGATE_CACHE") or platformdirs.user_cache_dir("evogate"))
