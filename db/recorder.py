"""Appending to one run. Each method is one transaction."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from evogate.core.redaction import redacted
from evogate.core.values import storable
from evogate.db import copying, lock, tables
from evogate.db.history import History
from evogate.db.patches import Series
from evogate.db.records import BasisRecord, EpisodeRecord, EventKind, NewCall, TransitionRecord
from evogate.db.rows import Rows, next_id, now


@contextmanager
def recording(history: History) -> Iterator["Recorder"]:
    """Become the run's only driver."""
    with lock.held(history.database.path, history.run.id, history.run.name):
        yield Recorder(history)


class Recorder:
    """Writes one run's rows. Get one from `recording`."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._run = history.run.id
        self._memories, self._contexts = Series(history.database.query), Series(history.database.query)
        self._stored_messages: set[str] = set()
        """Of this step, so that an episode's prompt is not offered again at each of its turns."""

    def results(self, seq: int, calls: Sequence[NewCall], episodes: Sequence[EpisodeRecord]) -> None:
        """Store calls and episodes of the step that is under way."""
        rows = Rows()
        links = {link.hash: link for call in calls for link in call.prompt if link.hash not in self._stored_messages}
        for link in links.values():
            rows.add(tables.Message, **link._asdict() | {"content": rows.text(link.content)})
        for call in calls:
            record, answer = call.record, call.record.answer
            rows.add(
                tables.Call,
                run=self._run,
                seq=seq,
                key=record.key,
                request=record.request,
                question=call.question,
                model=call.model,
                prompt=call.prompt[-1].hash,
                parameters=rows.text(call.parameters),
                seed=call.seed,
                reused=record.reused,
                seconds=record.seconds,
                **answer._asdict() | {"reply": rows.text(answer.reply), "thinking": rows.text(answer.thinking)},
            )
        with self.history.database.writing() as connection:
            for episode in episodes:
                texts = {"context": self._contexts.store(episode.context), "body": rows.text(episode.body)}
                rows.add(tables.Episode, run=self._run, seq=seq, **episode._asdict() | texts)
            rows.insert(connection)
        self._stored_messages.update(links)

    def transition(self, record: TransitionRecord, basis: BasisRecord) -> None:
        """Store the edge, its evidence and the new memory: all of them, or none."""
        rows = Rows()
        rows.add(
            tables.Basis,
            run=self._run,
            seq=record.seq,
            profile=rows.text(basis.profile),
            counts=rows.text(basis.counts),
        )
        with self.history.database.writing() as connection:
            texts = {"evidence": rows.text(record.evidence), "memory": self._memories.store(record.memory)}
            rows.add(tables.Transition, run=self._run, at=now(), **record._asdict() | texts)
            rows.insert(connection)
        self._stored_messages.clear()

    def event(self, kind: EventKind, detail: str = "") -> None:
        """Store something that happened to the run, with any secret in its detail left out."""
        if kind != "skipped":  # whose detail is a task's id
            detail = redacted(detail)
        with self.history.database.writing() as connection:
            rows, id = Rows(), next_id(connection, tables.Event)
            rows.add(tables.Event, id=id, run=self._run, kind=kind, detail=storable(detail), at=now())
            rows.insert(connection)

    def borrow(self, lender: History, keys: Collection[str], seq: int) -> None:
        """Begin a step with episodes that another run has played."""
        with self.history.database.writing() as connection:
            copying.borrow(lender, keys, self.history.run, seq).insert(connection)

    def catch_up(self, away: History) -> None:
        """Take in what a copy of this run did in another ledger."""
        with self.history.database.writing() as connection:
            copying.copy_new_rows(away, self.history).insert(connection)

    def claim_trial(self, nominee: str) -> int:
        """Count this nominee against the run's test tasks, and say how many different ones they have met.

        Later trials are not counted, so the answer is the same when a resumed run asks again.
        """
        history = self.history
        with history.database.writing() as connection:
            if history.trial() is None:
                rows = Rows()
                for other in sorted(history.prior_nominees() - {nominee}):
                    rows.add(tables.Prior, run=self._run, nominee=other)
                rows.add(tables.Trial, id=next_id(connection, tables.Trial), run=self._run, nominee=nominee)
                rows.insert(connection)
            return len(history.tried())
