"""Paths and commands as users give them."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path


def user_path(path: str | Path) -> Path:
    """With ``~`` expanded. `Path.expanduser` would raise for a name that is no user's, such as ``~notes.csv``."""
    return Path(os.path.expanduser(path))


def command_words(command: str) -> list[str]:
    """As a shell splits it, but on Windows a backslash belongs to a path. Raises `ValueError` for an open quote."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if os.sep == "\\" else "\\"
    return list(lexer)


def command_line(words: Sequence[str]) -> str:
    """For the user to paste into this system's shell."""
    return subprocess.list2cmdline(words) if os.sep == "\\" else shlex.join(words)
