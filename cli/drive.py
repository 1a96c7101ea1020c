"""Driving a run or a study in view of the user, who is told how to go on if it stops."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, TypeVar

from evogate.cli.output import command_for, say_json, tell
from evogate.core.errors import Paused

T = TypeVar("T")


def run_in_view(
    what: str, function: Callable[..., T], show: Callable[..., T], db: str, as_json: bool, /, **given: Any
) -> T:
    """``what`` is Run or Study, and ``show`` reads one from the ledger."""
    from evogate.cli.progress import Display

    display = Display(what)
    try:
        # A user's model or scorer may print, and stdout is for the result alone.
        with display, redirect_stdout(sys.stderr):
            result = function(db=db, watcher=display, **given)
    except (KeyboardInterrupt, Paused) as stop:
        if display.run is None:
            raise
        paused = isinstance(stop, Paused)
        spread = [word for name in ("jobs", "cluster") if name in given for word in (f"--{name}", str(given[name]))]
        tell(f"Error: {stop}" if paused else f"\nStopped. {what} {display.run} has lost nothing.")
        tell(f"To go on: {command_for('resume', display.run, db, *spread)}")
        if as_json:
            say_json(show(display.run, db=db))
        sys.exit(1 if paused else 130)
    tell("")
    return result
