"""How many requests a server has at once, and how long to wait when it says that it is busy."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.25, 15.0
"""For a server that names no wait. Each refusal in a row doubles it."""
PATIENCE_SECONDS = 70.0
"""How long a server may refuse everything. It outlasts a limit that is counted by the minute."""
MAX_RETRY_AFTER_SECONDS = 300
ROUNDS_TO_GROW = 4
"""The limit rises by one after it has been served this many times over."""


class Throttle:
    """Limits the requests at a server, for any thread. The limit falls to what a busy one takes, and slowly rises."""

    def __init__(self, most: int) -> None:
        self.limit = self._most = most
        self.has_refused = False
        self._changed = threading.Condition()
        self._active = self._served = 0
        self._not_before = 0.0
        self._wait = FIRST_WAIT_SECONDS
        self._busy_since: float | None = None

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Wait until a request may go, and count it as active during the block."""
        with self._changed:
            while (wait := self._not_before - time.monotonic()) > 0 or self._active >= self.limit:
                self._changed.wait(wait if wait > 0 else None)
            self._active += 1
        try:
            yield
        finally:
            with self._changed:
                self._active -= 1
                self._changed.notify_all()

    def count_success(self) -> None:
        """Take in a request that was served, which may raise the limit."""
        with self._changed:
            self._busy_since, self._wait = None, FIRST_WAIT_SECONDS
            self._served += 1
            if self._served >= ROUNDS_TO_GROW * self.limit:
                self.limit, self._served = min(self._most, self.limit + 1), 0

    def back_off(self, seconds: float | None) -> bool:
        """Take in the refusal of a request that still holds its slot. Returns whether to send it again."""
        with self._changed:
            now, others = time.monotonic(), self._active - 1
            self.limit, self._served, self.has_refused = max(1, min(self.limit, others)), 0, True
            self._busy_since = self._busy_since or now
            if now - self._busy_since > PATIENCE_SECONDS or (seconds or 0) > MAX_RETRY_AFTER_SECONDS:
                return False
            if not seconds and not others:  # with others at the server, the wait is for one of them to end
                seconds, self._wait = self._wait, min(2 * self._wait, LONGEST_WAIT_SECONDS)
            self._not_before = max(self._not_before, now + (seconds or 0))
            return True


def read_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a response asks to wait, which it gives in milliseconds, in seconds or as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(number := float(headers[name])):
                return max(0.0, number * unit)
    with suppress(KeyError, ValueError, OverflowError):
        # The server's own clock counts, since this machine's may differ from it.
        now = _read_date(headers["date"]) if "date" in headers else datetime.now(UTC)
        return max(0.0, (_read_date(headers["retry-after"]) - now).total_seconds())
    return None


def _read_date(text: str) -> datetime:
    moment = parsedate_to_datetime(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC)
