"""The other end of `interpreter.py`. It runs under the user's Python, from 3.7 on, and imports nothing of evogate."""

import json
import os
import runpy
import sys
import traceback
from typing import Any

STATED = ("max_steps", "replayable", "workers", "one_game", "briefing", "tasks")
METHODS = ("tasks", "reset", "step", "probe", "close")


def plain(value: Any) -> Any:
    """Return what JSON lacks, such as numpy's numbers and ranges, as what it has."""
    return value.tolist() if hasattr(value, "tolist") else list(value)


def describe(instance: Any) -> Any:
    """Return an instance's values, and the names of its methods."""
    members = {name: getattr(instance, name) for name in STATED + METHODS if hasattr(instance, name)}
    values = {name: value for name, value in members.items() if not callable(value)}
    return values, [name for name in members if name not in values]


def main(file: str, name: str) -> None:
    """Answer each line of a method and its arguments. No method stands for a new instance."""
    incoming, outgoing = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path.insert(0, os.path.dirname(file))
    make = instance = None
    for line in incoming:
        method, arguments = json.loads(line)
        try:
            make = make or runpy.run_path(file)[name]
            instance = instance if method else make()
            value = getattr(instance, method)(*arguments) if method else describe(instance)
            answer = json.dumps(["", value], default=plain)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            answer = json.dumps([f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})", None])
        print(answer, file=outgoing, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
