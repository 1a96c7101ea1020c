"""Driving a run or a study in view of the user, who is told how to go on if it stops."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any, TypeVar

from evogate import api
from evogate.cli.output import command_for, estimate_line, say, say_json, tell
from evogate.core.errors import Paused

if TYPE_CHECKING:
    from evogate.cli.progress import Display

T = TypeVar("T")


@contextmanager
def show_progress(what: str = "Run") -> Iterator["Display"]:
    """Yield a watcher that writes to stderr, as a user's model or scorer then does: stdout is for the result alone."""
    from evogate.cli.progress import Display

    with Display(what) as display, redirect_stdout(sys.stderr):
        yield display


def say_estimate(estimate: Callable[..., "api.Estimate"], db: str, as_json: bool, /, **given: Any) -> None:
    """Print what a run or a study would cost."""
    with show_progress() as display:
        cost = estimate(db=db, watcher=display, **given)
    return say_json(cost) if as_json else say(estimate_line(cost.calls, cost.tokens, cost.seconds))


def run_in_view(
    what: str, function: Callable[..., T], show: Callable[..., T], db: str, as_json: bool, /, **given: Any
) -> T:
    """Return ``function``'s result, or say how to go on and exit. ``show`` reads a ``what``: a Run or a Study."""
    display = None
    try:
        with show_progress(what) as display:
            result = function(db=db, watcher=display, **given)
    except (KeyboardInterrupt, Paused) as stop:
        if display is None or display.run is None:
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
