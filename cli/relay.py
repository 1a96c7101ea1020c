"""What models, agents and environments print passes through here, so that no key or escape of theirs is shown."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TextIO

MAX_LINE_CHARS = 100_000
LAST_WORDS_SECONDS = 1
"""How long to wait for the end of the output, which a program that was left running may hold open."""


def has_own_stderr() -> bool:
    """Return whether stderr is the process's own. Another program may have put something else in its place."""
    return sys.stderr is not None and sys.stderr is sys.__stderr__


def copy_of_stderr() -> TextIO:
    """Return a stream that still leads to the user while the output is relayed."""
    return open(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")


@contextmanager
def relayed(show: Callable[[str], None]) -> Iterator[None]:
    """Hand over each line that this process, its libraries or its children write to stdout or stderr."""
    reading, writing = os.pipe()

    def relay() -> None:
        with open(reading, encoding="utf-8", errors="replace") as pipe:
            for line in iter(partial(pipe.readline, MAX_LINE_CHARS), ""):
                show(line.removesuffix("\n"))

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    _flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in originals:
            os.dup2(writing, descriptor)
        yield
    finally:
        _flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)
        os.close(writing)
        thread.join(LAST_WORDS_SECONDS)


def _flush() -> None:
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        with suppress(OSError, ValueError):
            stream.flush()
