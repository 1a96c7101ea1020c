"""Finding Chromium, and keeping it from the network."""

import os
import shutil
from collections.abc import Iterable

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ("--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update")


def find() -> str:
    """Return the browser's path, or nothing."""
    return os.environ.get("MINIWOB_CHROME_BINARY") or next(filter(None, map(shutil.which, NAMES)), "")


def needs_no_sandbox() -> bool:
    """Say whether this is root, whom Chromium's sandbox refuses."""
    return hasattr(os, "geteuid") and os.geteuid() == 0


def list_flags(hosts: Iterable[str]) -> list[str]:
    """Return the flags under which it reaches only those hosts. A proxy would resolve the others for it."""
    rules = ", ".join(["MAP * ~NOTFOUND", *(f"EXCLUDE {host}" for host in hosts)])
    as_root = ["--no-sandbox"] if needs_no_sandbox() else []
    return [*QUIET, "--disable-sync", "--no-proxy-server", f"--host-resolver-rules={rules}", *as_root]
