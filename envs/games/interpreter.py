"""A user's class under another Python, for an environment whose libraries cannot stand beside evogate's."""

import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from evogate.core import usercode
from evogate.core.errors import Breakdown, InputError
from evogate.core.paths import user_path

GUEST = Path(__file__).with_name("guest.py")
OWN_VARIABLES = ("PYTHONPATH", "PYTHONHOME")
"""They are about evogate's Python, and would break another."""


class Interpreter:
    """Runs ``FILE:NAME`` in `GUEST`. It ends with the worker that started it, whose timeout also covers it."""

    def __init__(self, python: str, argument: str) -> None:
        file, _, name = argument.rpartition(":")
        if not (program := shutil.which(user_path(python))):
            raise InputError(f"There is no Python at '{python}'. Name the program, as in python=env/bin/python.")
        if not (path := user_path(file).resolve()).is_file():
            raise InputError(f"There is no file {path}. Write the tasks as py:FILE:NAME,python=PROGRAM.")
        self.fingerprint = usercode.fingerprint_of(usercode.sources_of(path).values(), name)
        self._process = subprocess.Popen(
            # As text, since a script's folder would come first on its path, with our gym.py in it.
            [program, "-c", GUEST.read_text(encoding="utf-8"), str(path), name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={key: value for key, value in os.environ.items() if key not in OWN_VARIABLES},
        )
        self._stdin, self._stdout = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def call(self) -> object:
        """Make a new instance over there, and return what stands for it here."""
        values, methods = self._ask("")
        return type("Instance", (), values | {name: staticmethod(partial(self._ask, name)) for name in methods})()

    def _ask(self, method: str, *arguments: object) -> Any:
        try:
            self._stdin.write(json.dumps([method, arguments]).encode() + b"\n")
            self._stdin.flush()
            fault, value = json.loads(self._stdout.readline())
        except (OSError, ValueError) as error:
            raise Breakdown(f"ended with status {self._process.wait()} under its own Python") from error
        if fault:
            raise Breakdown(f"raised {fault}")
        return value

    def close(self) -> None:
        """Let the process end."""
        self._process.communicate()
