"""Advancing many jobs side by side, so that the backbone always has a list of requests."""

import itertools
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from evogate.core.errors import Breakdown
from evogate.core.jobs import Job
from evogate.core.messages import Reply, Request
from evogate.core.options import WIDTH
from evogate.db.records import Answer
from evogate.engine.runtime.journal import Asked, CallLog, to_answer, to_reply
from evogate.models.protocol import Backbone, LastingBreakdown, Queue, Unanswerable

T = TypeVar("T")

RETRY_SECONDS = (0.1, 0.5, 2.0)
"""The waits before each new try. After the last, a breakdown pauses the run."""
STRAGGLER_SECONDS = 1.0
"""How long the model waits for an environment, so that episodes stay in step. Slower ones join a later batch."""
COMMIT_EVERY = 256
"""Reused answers cost nothing to lose, so they wait for this many, or for the next commit."""


@dataclass(eq=False)
class Work(Generic[T]):
    start: Callable[[], tuple[str, Job[T]]]
    """Gives a new job, and the key that its calls go under. It is called again after a breakdown."""
    finish: Callable[[T], None]
    task: str | None = None


@dataclass(eq=False)
class _Live(Generic[T]):
    work: Work[T]
    key: str = ""
    job: Job[T] | None = None
    turn: int = 0
    failures: int = 0
    """Breakdowns since it last got further than before."""
    furthest: int = 0
    with_tools: bool = False


@dataclass
class _Flight(Generic[T]):
    """A request at a backbone, and every job that waits for its answer."""

    waiting: list[tuple[_Live[T], Asked]] = field(default_factory=list)
    failures: int = 0

    @property
    def request(self) -> Request:
        return self.waiting[0][1].request

    def accepts(self, reply: Reply) -> bool:
        return self.request.accepts is None or self.request.accepts(reply)


class Batch(Generic[T]):
    """The scheduler. Results never depend on the order in which jobs finish, since each sees only its own replies."""

    def __init__(
        self, journal: CallLog, answerer: Callable[[Request], Backbone], works: Sequence[Work[T]], width: int = WIDTH
    ) -> None:
        self._width = width
        self._journal = journal
        self._answerer = answerer
        self._todo = deque(works)
        self._live: set[_Live[T]] = set()
        self._ready: deque[tuple[_Live[T], Answer | None]] = deque()
        self._awaiting: dict[Future[Any], tuple[_Live[T], float]] = {}
        """Jobs whose environment is at work, and until when the others wait for each."""
        self._queues: dict[Backbone, Queue] = defaultdict(deque)
        """They are drained one at a time, so that a kill loses no more with several models than with one."""
        self._flights: dict[int, _Flight[T]] = {}
        self._by_question: dict[str, _Flight[T]] = {}
        self._tickets = itertools.count()

    def add(self, work: Work[T]) -> None:
        """Add a job, from any thread. It starts at the model's next pause, or else at the next `run`."""
        self._todo.append(work)

    def run(self) -> None:
        """Take every job to its end, or raise the breakdown that outlasted its retries."""
        try:
            self._advance()
            while any(self._queues.values()) or self._awaiting:
                if backbone := next((backbone for backbone, queue in self._queues.items() if queue), None):
                    self._drain(backbone)
                else:
                    self._journal.commit()
                    wait(self._awaiting, return_when=FIRST_COMPLETED)
                    self._advance()
        finally:
            self._journal.commit()
            for live in self._live:
                if live.job:
                    live.job.close()

    def _drain(self, backbone: Backbone) -> None:
        with closing(backbone.complete(self._queues[backbone])) as stream:
            while True:
                try:
                    replies = next(stream, None)
                except Breakdown as breakdown:
                    self._requeue(self._queues[backbone], breakdown)
                    return
                if replies is None:
                    return
                refused = [(ticket, reply) for ticket, reply in replies if not self._flights[ticket].accepts(reply)]
                for ticket, reply in replies:
                    if (ticket, reply) not in refused:
                        self._land(self._flights.pop(ticket), reply)
                self._journal.commit()
                if refused:
                    purpose, said = self._flights[refused[0][0]].request.purpose, refused[0][1].text
                    unreadable = Breakdown(f"the {purpose} replied {said!r:.60}, which is none of its choices")
                    self._try_again(self._queues[backbone], [ticket for ticket, _ in refused], unreadable)
                self._advance()

    def _land(self, flight: _Flight[T], reply: Reply) -> None:
        answer = to_answer(reply, bool(flight.request.tools))
        for index, (live, call) in enumerate(flight.waiting):
            self._by_question.pop(call.question or "", None)
            self._journal.add_call(call, answer, reused=index > 0)
            self._ready.append((live, answer))

    def _requeue(self, into: Queue, breakdown: Breakdown) -> None:
        if isinstance(breakdown, Unanswerable) and breakdown.ticket in self._flights:
            breakdown.task = self._flights[breakdown.ticket].waiting[0][0].work.task
        queued = {ticket for queue in self._queues.values() for ticket, _ in queue}
        lost = [ticket for ticket in self._flights if ticket not in queued]
        if not lost:
            raise breakdown
        self._try_again(into, lost, breakdown)

    def _try_again(self, into: Queue, tickets: Sequence[int], breakdown: Breakdown) -> None:
        for ticket in reversed(tickets):
            self._flights[ticket].failures += 1
            into.appendleft((ticket, self._flights[ticket].request))
        worst = max((self._flights[ticket] for ticket in tickets), key=lambda flight: flight.failures)
        _wait_or_give_up(breakdown, worst.failures, worst.waiting[0][0].work.task)

    def _advance(self) -> None:
        """Move every job on until each one waits for the model, or for a slow environment."""
        while self._ready or (self._todo and len(self._live) < self._width) or self._collect():
            while self._todo and len(self._live) < self._width:
                live = _Live(self._todo.popleft())
                self._live.add(live)
                self._ready.append((live, None))
            new = []
            while self._ready:
                live, answer = self._ready.popleft()
                if call := self._resume(live, answer):
                    new.append((live, call))
            known = self._journal.known_answers([call for _, call in new])
            for live, call in new:
                if call.question in known:
                    self._journal.add_call(call, known[call.question], reused=True)
                    self._ready.append((live, known[call.question]))
                else:
                    self._send(live, call)
            if self._journal.uncommitted >= COMMIT_EVERY:
                self._journal.commit()

    def _collect(self) -> bool:
        """Make ready the jobs whose environment has answered, in the order that they asked. Says if any did."""
        if self._awaiting:
            wait(self._awaiting, max(0, max(until for _, until in self._awaiting.values()) - time.monotonic()))
        for future in [future for future in self._awaiting if future.done()]:
            self._ready.append((self._awaiting.pop(future)[0], None))
        return bool(self._ready)

    def _resume(self, live: _Live[T], answer: Answer | None) -> Asked | None:
        """Run a job up to its next call that the journal lacks, its next wait for the environment, or its end."""
        while True:
            try:
                if live.job is None:
                    (live.key, live.job), live.turn = live.work.start(), 0
                    request = next(live.job)
                else:
                    request = live.job.send(answer and to_reply(answer, live.with_tools))
            except StopIteration as done:
                self._live.remove(live)
                live.work.finish(done.value)
                return None
            except Breakdown as breakdown:
                live.failures = 1 if live.turn > live.furthest else live.failures + 1
                live.job, live.furthest = None, max(live.turn, live.furthest)
                _wait_or_give_up(breakdown, live.failures, live.work.task)
                continue
            if isinstance(request, Future):
                self._awaiting[request] = (live, time.monotonic() + STRAGGLER_SECONDS)
                return None
            live.turn, live.with_tools, backbone = live.turn + 1, bool(request.tools), self._answerer(request)
            call = self._journal.place(f"{live.key}/{live.turn}", request, backbone)
            answer = self._journal.answer(call)
            if answer is None:
                return call

    def _send(self, live: _Live[T], call: Asked) -> None:
        flight = self._by_question.get(call.question or "")
        if flight is None:
            ticket = next(self._tickets)
            flight = self._flights[ticket] = _Flight()
            self._queues[self._answerer(call.request)].append((ticket, call.request))
            if call.question and self._journal.reuse:
                self._by_question[call.question] = flight
        flight.waiting.append((live, call))


def retry(call: Callable[[], T]) -> T:
    """Call a function outside a batch, with the same retries after a breakdown."""
    failures = 0
    while True:
        try:
            return call()
        except Breakdown as breakdown:
            failures += 1
            _wait_or_give_up(breakdown, failures, None)


def _wait_or_give_up(breakdown: Breakdown, failures: int, task: str | None) -> None:
    if isinstance(breakdown, LastingBreakdown):
        raise breakdown
    if failures > len(RETRY_SECONDS):
        breakdown.task = task
        raise breakdown
    time.sleep(RETRY_SECONDS[failures - 1])
