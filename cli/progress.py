"""A run's progress on stderr: a live bar in a terminal, and a line now and then in a log."""

import os
import sys
import time
from contextlib import ExitStack, suppress
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

from evogate.cli.output import duration, estimate_line
from evogate.cli.relay import copy_of_stderr, has_own_stderr, relayed
from evogate.core.redaction import redacted
from evogate.core.text import harmless
from evogate.core.watch import Watcher

LOG_EVERY_SECONDS = 15
STYLES = {
    "best_update": "bold green",
    "confirm": "bold green",
    "lateral_accept": "cyan",
    "reject": "yellow",
    "discard": "yellow",
    "budget_spent": "yellow",
    "revert_to_empty": "bold yellow",
}


class Display(Watcher):
    """A watcher that shows a run on stderr. ``what`` is Run or Study."""

    def __init__(self, what: str = "Run") -> None:
        self._what = what
        self.run: str | None = None
        self._stack = ExitStack()
        self._stream = copy_of_stderr() if has_own_stderr() else sys.stderr
        width = os.get_terminal_size(2).columns if has_own_stderr() and os.isatty(2) else None
        self._console = Console(file=self._stream, width=width or None, highlight=False)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            MofNCompleteColumn(),
            TextColumn("{task.fields[left]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", visible=False, left="")
        self._live = self._console.is_interactive
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if has_own_stderr():
            self._stack.callback(self._close_stream)
        if self._live:
            self._stack.enter_context(self._bar)
        if has_own_stderr():
            self._stack.enter_context(relayed(lambda line: self.note(redacted(line))))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _close_stream(self) -> None:
        with suppress(OSError):
            self._stream.close()

    def confirm(self, question: str) -> bool:
        if not (sys.stdin and sys.stdin.isatty() and self._stream.isatty()):
            return False
        if self._live:
            self._bar.stop()
        print(f"{harmless(question)} [y/N] ", end="", file=self._stream, flush=True)
        answer = sys.stdin.readline()
        if self._live:
            self._bar.start()
        return answer.strip().lower() in ("y", "yes")

    def note(self, text: str) -> None:
        self._line(text, Text(harmless(text)))

    def estimate(self, calls: int, tokens: int, seconds: float | None) -> None:
        self.note(estimate_line(calls, tokens, seconds))

    def started(self, run: str) -> None:
        self.run = run
        self.note(f"{self._what} {run}. Ctrl-C stops it, and nothing is lost.")

    def progress(self, doing: str, done: int, total: int, seconds_left: float | None = None) -> None:
        left = "" if seconds_left is None else f"about {duration(max(5, 5 * round(seconds_left / 5)))} left"
        if self._live:
            doing = harmless(doing)
            self._bar.update(self._task, description=doing, completed=done, total=total, left=left, visible=True)
        elif time.monotonic() - self._logged > LOG_EVERY_SECONDS:
            self.note(f"     {doing} {done}/{total}" + (f", {left}" if left else ""))

    def transition(self, seq: int, trigger: str, summary: str) -> None:
        start = f"{seq:>3}  {trigger:<16} "
        row = Table.grid()
        row.add_column(no_wrap=True, min_width=len(start))
        row.add_row(Text(start, STYLES.get(trigger, "dim")), Text(harmless(summary)))
        self._line(start + summary, row)

    def _line(self, plain: str, styled: Text | Table) -> None:
        self._logged = time.monotonic()
        with suppress(OSError, ValueError):  # a run goes on when nobody reads its progress any more
            if self._live:
                self._console.print(styled)
            else:
                self._stream.write(f"{harmless(plain)}\n")
                self._stream.flush()
