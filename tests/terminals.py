"""Running the command on a pseudo-terminal."""

import os
import subprocess
from contextlib import suppress

import pytest
from support import command


def on_terminal(*arguments, typed="", program=None):
    """Gives the exit status, and all that the terminal received."""
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pseudo-terminal")
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    words = [*program, *arguments] if program else command(*arguments)
    with subprocess.Popen(words, env=os.environ | {"TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):
            while part := os.read(ours, 65536):
                shown += part
    os.close(ours)
    return process.returncode, shown.decode()
