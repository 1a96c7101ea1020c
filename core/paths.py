"""Paths and commands as users give them."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path


def user_path(path: str | Path) -> Path:
    """Return the path with ``~`` expanded. `Path.expanduser` would raise for a name such as ``~notes.csv``."""
    return Path(os.path.expanduser(path))


def command_words(command: str) -> list[str]:
    """Split a command as a shell does, keeping backslashes on Windows. An open quote raises `ValueError`."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if os.sep == "\\" else "\\"
    return list(lexer)


def command_line(words: Sequence[str]) -> str:
    """Join words into a command that the user can paste into this system's shell."""
    return subprocess.list2cmdline(words) if os.sep == "\\" else shlex.join(words)
