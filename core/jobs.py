"""Jobs, which are how an actor, a scorer or an environment asks a model, here or from within a worker."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import cache
from types import GeneratorType
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, NonNegativeInt, TypeAdapter, ValidationError

from evogate.core.errors import Breakdown
from evogate.core.messages import ACT, Reply, Request
from evogate.core.values import derive_seed
from evogate.core.worker import Worker

T = TypeVar("T")
U = TypeVar("U")

Job = Generator[Request | Future[Any], Any, T]
"""Work that can advance side by side with other work.

It yields a request and is sent the reply, or yields a future and is sent nothing once that is done.
"""

DEFAULT_TOKENS = 256


def _refuse_acting(calls: dict[str, int]) -> dict[str, int]:
    if ACT in calls:
        raise ValueError(f"'{ACT}' is the agent's own purpose")
    return calls


ModelCalls = Annotated[dict[str, NonNegativeInt], AfterValidator(_refuse_acting)]
"""The most requests of each purpose that one step or one score makes. Budgets rely on it, and `--role` names these."""


def then(result: T | Job[T], finish: Callable[[T], U]) -> U | Job[U]:
    """Apply ``finish`` to a value now, or to a job's value once it has one."""

    def job(first: Job[T]) -> Job[U]:
        return finish((yield from first))

    return job(result) if isinstance(result, GeneratorType) else finish(result)  # type: ignore[arg-type]


class _Pending(NamedTuple):
    job: int
    request: Request


class HostedJobs:
    """The worker's end: it keeps each job that waits for a reply, with a count of its requests."""

    def __init__(self, allowed: ModelCalls) -> None:
        self._allowed = allowed
        self._waiting: dict[int, tuple[Job[Any], Counter[str]]] = {}
        self._numbers = itertools.count()

    def begin(self, result: object) -> object:
        """Return a plain result as it is, and run a job up to its first request."""
        if not isinstance(result, GeneratorType):
            return result
        self._waiting[number := next(self._numbers)] = (result, Counter())
        return self.resume(number, None)

    def resume(self, number: int, reply: Reply | None) -> object:
        """Hand a job its reply. A user's job may yield a dict of a request's fields."""
        job, made = self._waiting.pop(number)
        try:
            asked = job.send(reply)
        except StopIteration as done:
            return done.value
        try:
            request = _request_reader()({"max_tokens": DEFAULT_TOKENS, **asked} if isinstance(asked, dict) else asked)
        except ValidationError as invalid:
            raise Breakdown(f"yielded {asked!r:.60}, which is no request with messages and a purpose") from invalid
        made[request.purpose] += 1
        if made[request.purpose] > self._allowed.get(request.purpose, 0):
            raise Breakdown(f"made more '{request.purpose}' requests than its model_calls declares")
        self._waiting[number] = (job, made)
        return _Pending(number, request)


@cache
def _request_reader() -> Callable[[object], Request]:
    return TypeAdapter(Request).validate_python


def call_hosted(worker: Worker, seed: int, method: str, *arguments: object, shared: bool = False) -> Job[Any]:
    """Call a method in a worker whose object has `HostedJobs.resume`, and pass on the requests that it makes.

    A ``shared`` worker is waited for, so that its failure falls on the job that caused it.
    """
    for turn in itertools.count():
        future = worker.call(method, *arguments)
        if not shared:
            yield future
        if not isinstance(result := future.result(), _Pending):
            return result
        reply = yield dataclasses.replace(result.request, seed=derive_seed(seed, "asks", turn))
        method, arguments = "resume", (result.job, reply)
