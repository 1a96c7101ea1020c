"""The expected errors. Each message names the cause and the next step."""


class EvogateError(Exception):
    """Something went wrong that is not a bug in evogate."""


class InputError(EvogateError):
    """The user's arguments or files cannot be used."""


class Breakdown(EvogateError):
    """A model, server or environment failed. It is retried, then pauses the run, and is never a score."""

    def __init__(self, message: str, task: str | None = None) -> None:
        super().__init__(message)
        self.task = task
        """The id of the task that was being played, where that is known."""


class Paused(EvogateError):
    """A breakdown outlasted its retries. The run can be resumed."""


def describe(error: BaseException) -> str:
    """Name an exception from code that is not ours, in one short line."""
    return f"{type(error).__name__}: {error}"[:500].removesuffix(": ")
