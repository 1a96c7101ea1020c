"""The scorers that may never return: the user's function, and an answer that is a regular expression.

Each runs in a worker, since only a process can be stopped. A callable has to stay in this one.
"""

import math
import os
import re
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, SupportsFloat

from pydantic import TypeAdapter

from evogate.core import usercode
from evogate.core.callables import is_callable_spec
from evogate.core.errors import Breakdown
from evogate.core.jobs import HostedJobs, Job, ModelCalls, call_hosted, then
from evogate.core.redaction import known_keys, without_keys
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.core.values import derive_seed, storable
from evogate.core.worker import LocalWorker, Worker, Workers
from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import Grade

MAX_NAME_CHARS = 60


class ScorerIdentity(NamedTuple):
    spec: str
    """It has an absolute path."""
    fingerprint: str
    model_calls: ModelCalls


class _Function:
    """The user's function, as the worker holds it."""

    def __init__(self, spec: str) -> None:
        self._function = usercode.load_function(spec)
        self._keys = known_keys()
        self._calls = TypeAdapter(ModelCalls).validate_python(getattr(self._function.call, "model_calls", {}))
        self._jobs = HostedJobs(self._calls)
        self.resume = self._jobs.resume

    def describe(self) -> ScorerIdentity:
        return ScorerIdentity(self._function.spec, self._function.fingerprint, self._calls)

    def score(self, item: dict[str, str], fingerprint: str) -> object:
        if self._function.fingerprint != fingerprint:  # a worker that replaces a failed one loads the file anew
            raise Breakdown("was edited while the run went on")
        return self._jobs.begin(then(self._function.call(item), self._grade))

    def _grade(self, result: Any) -> Grade:
        value, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        further: Mapping[Any, Any] = {}
        if isinstance(result, Mapping):
            if "score" not in result:
                raise Breakdown(f"returned {result!r:.80}, which lacks 'score'")
            value, feedback, further = result["score"], result.get("feedback"), result
        if not _is_number(value) or not 0 <= float(value) <= 1:
            raise Breakdown(f"returned {value!r:.80}, and must return 0 to 1")
        measures = {
            storable(str(name))[:MAX_NAME_CHARS]: float(own)
            for name, own in further.items()
            if name not in ("score", "feedback") and _is_number(own)
        }
        feedback = storable(without_keys(str(feedback or ""), self._keys))[:MAX_FEEDBACK_CHARS]
        return Grade(float(value), feedback, measures=measures)

    def close(self) -> None:
        pass


def _is_number(value: object) -> bool:
    with suppress(TypeError, ValueError, OverflowError):  # as from an array
        return isinstance(value, SupportsFloat) and math.isfinite(value)
    return False


class _Matcher:
    def search(self, pattern: str, reply: str) -> bool:
        return re.search(pattern, reply) is not None

    def close(self) -> None:
        pass


class HostedScorer:
    """Keeps one worker, which starts at the first call and is replaced after a failure."""

    def __init__(self, name: str, make: Callable[[], object], timeout: float, *, local: bool = False) -> None:
        start = partial(Worker, name, make, folder=os.getcwd(), timeout=timeout)
        self._workers = Workers(partial(LocalWorker, name, make) if local else start)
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
        super().__init__(f"the scorer {spec}", partial(_Function, spec), timeout, local=is_callable_spec(spec))

    @cached_property
    def identity(self) -> ScorerIdentity:
        """What the function is. Asking for it loads the user's file."""
        identity: ScorerIdentity = self._ask("describe")
        return identity

    @property
    def fingerprint(self) -> str:
        return self.identity.fingerprint

    def __call__(self, task: Task, reply: str) -> Grade | Job[Grade]:
        item = task.fields | {"input": task.input, "answer": task.answer, "type": task.type, "reply": reply}
        _, fingerprint, calls = self.identity
        if not calls:
            grade: Grade = self._ask("score", item, fingerprint)
            return grade
        self._workers.give_back(worker := self._workers.take())  # it holds the waiting jobs of all episodes
        return call_hosted(worker, derive_seed(task.id), "score", item, fingerprint, shared=True)


class RegexScorer(HostedScorer):
    def __init__(self, timeout: float) -> None:
        super().__init__("the search for the answer's regular expression", _Matcher, timeout)

    def __call__(self, task: Task, reply: str) -> Grade:
        found = self._ask("search", task.answer_text, reply)
        return Grade(float(found), answer="" if found or reply.strip() else None)
