"""Finding another way to put a request that a server refuses, and keeping to it."""

import re
import threading
from collections.abc import Callable
from typing import Any

from evogate.core.messages import Request
from evogate.models.protocol import Unanswerable
from evogate.models.server.client import Refusal
from evogate.models.server.dialects import Body, Change, Dialect

BAD_REQUEST = (400, 422)
MAY_NAME_A_FAULT = (*BAD_REQUEST, 200, 404, 500, 501)
"""A chat template's complaint comes as 500, and some gateways pass an error on under 200 or 404."""
TOO_LONG = re.compile(r"(?i)context.(length|size|window)|(prompt|input) is too long")
_ECHO = re.compile(r"""["'](?:input|body|request)["']: ?[{\[].*""")
"""Some servers quote the whole request after their complaint, and so name every parameter."""


class Negotiator:
    """A change lasts only once the server has accepted a request with it."""

    def __init__(self, dialect: Dialect, post: Callable[[Body], Any], adopted: Callable[[Change], None]) -> None:
        self.dialect = dialect
        self._post, self._adopted = post, adopted
        self._negotiating = threading.RLock()
        self._has_answered = False

    def ask(self, request: Request, *extra: Change) -> tuple[Dialect, Any]:
        """Return the response, and the dialect that got it. The extra changes are for this request alone."""
        dialect = self.dialect.adding(*extra)
        try:
            return dialect, self._send(dialect, request)
        except Refusal as refusal:
            if dialect == self.dialect.adding(*extra) and not self._remedies(dialect, request, refusal):
                raise
        with self._negotiating:  # one request finds the way, and the others then take it
            dialect, response = self._negotiate(self.dialect.adding(*extra), request)
            self.adopt(*(change for change in Change if change in dialect.changes and change not in extra))
        return dialect, response

    def adopt(self, *changes: Change) -> None:
        with self._negotiating:
            for change in changes:
                if change not in self.dialect.changes:
                    self._adopted(change)
            self.dialect = self.dialect.adding(*changes)

    def _negotiate(self, known: Dialect, request: Request) -> tuple[Dialect, Any]:
        """The request goes once more as it was, so that a passing fault changes nothing."""
        dialect, guesses = known, set[Change]()
        while True:
            try:
                return _drop_idle_changes(dialect, known, request), self._send(dialect, request)
            except Refusal as refusal:
                named = _is_named(refusal)
                for guess in () if named else guesses:
                    dialect = dialect.without(guess)
                remedies = [change for change in self._remedies(dialect, request, refusal) if change not in guesses]
                if not remedies:
                    raise
                dialect = dialect.adding(remedies[0])
                if not named:
                    guesses.add(remedies[0])

    def _remedies(self, dialect: Dialect, request: Request, refusal: Refusal) -> list[Change]:
        """Where the very first requests are refused with no reason given, each change is worth one try."""
        if _is_named(refusal):
            changes = _named_changes(refusal)
        elif refusal.status in BAD_REQUEST and not self._has_answered:
            changes = [change for change in Change if change is not Change.SKIP_THOUGHTS]
        else:
            return []
        body = dialect.write(request)
        return [change for change in changes if dialect.adding(change).write(request) != body]

    def _send(self, dialect: Dialect, request: Request) -> Any:
        try:
            response = self._post(dialect.write(request))
        except Refusal as refusal:
            if refusal.status in (*BAD_REQUEST, 413) and TOO_LONG.search(_ECHO.sub("", refusal.said)):
                raise Unanswerable(
                    f"{refusal}; give the server a larger window, or start a run with a lower --window"
                ) from None
            raise
        self._has_answered = True
        return response


def _is_named(refusal: Refusal) -> bool:
    return refusal.status in MAY_NAME_A_FAULT and bool(_named_changes(refusal))


def _named_changes(refusal: Refusal) -> list[Change]:
    complaint = _ECHO.sub("", refusal.said)
    return [change for change in Change if change.words.search(complaint)]


def _drop_idle_changes(dialect: Dialect, known: Dialect, request: Request) -> Dialect:
    """Leave out each new change that a later one has made pointless."""
    for change in Change:
        if change not in known.changes and dialect.without(change).write(request) == dialect.write(request):
            dialect = dialect.without(change)
    return dialect
