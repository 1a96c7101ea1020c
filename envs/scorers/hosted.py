"""The scorers that may never return: the user's function, and an answer that is a regular expression.

Each runs in a worker, since only a process can be stopped.
"""

import os
import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, SupportsFloat

from evogate.core import usercode
from evogate.core.errors import Breakdown
from evogate.core.redaction import known_keys, without_keys
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.core.values import storable
from evogate.core.worker import Worker, Workers
from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import Grade

DEFAULT_TIMEOUT = 300.0


class _Function:
    """The user's function, as the worker holds it."""

    def __init__(self, spec: str) -> None:
        self._function = usercode.load_function(spec)
        self._keys = known_keys()

    def describe(self) -> tuple[str, str]:
        return self._function.spec, self._function.fingerprint

    def score(self, item: dict[str, str], fingerprint: str) -> tuple[float, str]:
        if self._function.fingerprint != fingerprint:  # a worker that replaces a failed one loads the file anew
            raise Breakdown("was edited while the run went on")
        result = self._function.call(item)
        value, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not _is_score(value):
            raise Breakdown(f"returned {value!r:.80}, and must return 0 to 1")
        return float(value), storable(without_keys(str(feedback or ""), self._keys))[:MAX_FEEDBACK_CHARS]

    def close(self) -> None:
        pass


def _is_score(value: object) -> bool:
    with suppress(TypeError, ValueError):  # as from an array
        return isinstance(value, SupportsFloat) and 0 <= float(value) <= 1
    return False


class _Matcher:
    def search(self, pattern: str, reply: str) -> bool:
        return re.search(pattern, reply) is not None

    def close(self) -> None:
        pass


class HostedScorer:
    """Keeps one worker, which starts at the first call and is replaced after a failure."""

    def __init__(self, name: str, make: Callable[[], object], timeout: float) -> None:
        self._workers = Workers(partial(Worker, name, make, folder=os.getcwd(), timeout=timeout))
        weakref.finalize(self, self._workers.close)

    def _ask(self, method: str, *arguments: object) -> Any:
        worker = self._workers.take()
        try:
            return worker.call(method, *arguments).result()
        finally:
            self._workers.give_back(worker)

    def close(self) -> None:
        self._workers.close()


class PythonScorer(HostedScorer):
    def __init__(self, spec: str, timeout: float) -> None:
        super().__init__(f"the scorer {spec}", partial(_Function, spec), timeout)

    @cached_property
    def identity(self) -> tuple[str, str]:
        """The function's spec with an absolute path, and its fingerprint. Asking for them loads the user's file."""
        spec, fingerprint = self._ask("describe")
        return spec, fingerprint

    def __call__(self, task: Task, reply: str) -> Grade:
        own = {"input": task.input, "answer": task.answer, "type": task.type, "reply": reply}
        return Grade(*self._ask("score", task.columns | own, self.identity[1]))


class RegexScorer(HostedScorer):
    def __init__(self, timeout: float) -> None:
        super().__init__("the search for the answer's regular expression", _Matcher, timeout)

    def __call__(self, task: Task, reply: str) -> Grade:
        found = self._ask("search", task.answer, reply)
        return Grade(float(found), answer="" if found or reply.strip() else None)
