"""The expected errors. Each message names the cause and the next step."""

import os
import traceback

from evogate.core.redaction import redacted

USER_MODULE = "_evogate_user_"
"""Begins the module name of each file that is loaded as ``py:FILE:NAME``."""


class EvogateError(Exception):
    """Something went wrong that is not a bug in evogate. Its message holds no key."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class InputError(EvogateError):
    """The user's arguments or files cannot be used."""


class Breakdown(EvogateError):
    """A model, server or environment failed. It is retry, then pauses the run, and is never a score."""

    def __init__(self, message: str, task: str | None = None) -> None:
        super().__init__(message)
        self.task = task
        """The id of the task that was being played, where that is known."""


class Paused(EvogateError):
    """A breakdown outlasted its retries. The run can be resumed."""


def describe(error: BaseException) -> str:
    """Name an exception from code that is not ours, in one short line, with its place if that is in a user's file."""
    places = [
        f" ({os.path.basename(frame.f_code.co_filename)}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(USER_MODULE)
    ]
    return f"{type(error).__name__}: {redacted(str(error))}"[:500].removesuffix(": ") + "".join(places[-1:])
