"""Reading one run. It takes no lock that a writer waits for."""

from collections.abc import Sequence
from typing import Any

from evogate.db import lock
from evogate.db.connection import Database
from evogate.db.records import (
    EMBEDDING,
    Answer,
    CallRecord,
    EpisodeRecord,
    EventRecord,
    RunRecord,
    TaskRecord,
    TransitionRecord,
    Usage,
)


def _body(column: str) -> str:
    return f"(SELECT text.body FROM text WHERE text.hash = {column})"


_TRANSITIONS = (
    f'SELECT seq, source, "trigger", target, summary, {_body("evidence")}, {_body("memory")}, journal, hash '
    'FROM "transition" WHERE run = ? ORDER BY seq'
)
_ANSWER = f"{_body('reply')}, {_body('thinking')}, cut_off, prompt_tokens, reply_tokens"
_EPISODES = (
    f"SELECT key, request, task, {_body('context')}, attempt, score, {_body('episode.body')} "
    "FROM episode WHERE run = ? AND seq = ?"
)


def _answer(row: Sequence[Any]) -> Answer:
    reply, thinking, cut_off, prompt_tokens, reply_tokens = row
    return Answer(reply, thinking, bool(cut_off), prompt_tokens, reply_tokens)


class History:
    def __init__(self, database: Database, run: RunRecord) -> None:
        self.database = database
        self.run = run

    def is_driven(self) -> bool:
        return lock.is_held(self.database.path, self.run.id)

    def tasks(self) -> list[TaskRecord]:
        sql = f"SELECT id, split, identity, {_body('task.body')} FROM task WHERE run = ? ORDER BY position"
        return [TaskRecord(*row) for row in self.database.query(sql, self.run.id)]

    def transitions(self) -> list[TransitionRecord]:
        return [TransitionRecord(*row) for row in self.database.query(_TRANSITIONS, self.run.id)]

    def last_transition(self) -> TransitionRecord | None:
        rows = self.database.query(f"{_TRANSITIONS} DESC LIMIT 1", self.run.id)
        return TransitionRecord(*rows[0]) if rows else None

    def events(self) -> list[EventRecord]:
        sql = "SELECT kind, detail, at FROM event WHERE run = ? ORDER BY id"
        return [EventRecord(*row) for row in self.database.query(sql, self.run.id)]

    def calls(self, seq: int) -> list[CallRecord]:
        """The calls of the step that ends, or will end, in that transition."""
        sql = f"SELECT key, request, reused, seconds, {_ANSWER} FROM call WHERE run = ? AND seq = ?"
        return [
            CallRecord(key, request, _answer(answer), bool(reused), seconds)
            for key, request, reused, seconds, *answer in self.database.query(sql, self.run.id, seq)
        ]

    def episodes(self, seq: int) -> list[EpisodeRecord]:
        return [EpisodeRecord(*row) for row in self.database.query(_EPISODES, self.run.id, seq)]

    def embeddings(self, model: str) -> dict[str, str]:
        """The vectors that this model gave in any step, by their keys."""
        sql = f"SELECT key, {_body('reply')} FROM call WHERE run = ? AND model = ? AND key GLOB '{EMBEDDING}/*'"
        return {row[0]: row[1] for row in self.database.query(sql, self.run.id, model)}

    def usage(self, before: int | None = None) -> Usage:
        """What the run has asked for, in all or in the steps before a transition."""
        sql = (
            "SELECT total(NOT reused), total(iif(reused, 0, prompt_tokens + reply_tokens)), total(reused), "
            "total(iif(reused, prompt_tokens + reply_tokens, 0)), total(seconds) "
            f"FROM call WHERE run = ? AND seq < coalesce(?, seq + 1) AND key NOT GLOB '{EMBEDDING}/*'"
        )
        calls, tokens, reused_calls, reused_tokens, seconds = self.database.query(sql, self.run.id, before)[0]
        return Usage(int(calls), int(tokens), int(reused_calls), int(reused_tokens), seconds)

    def known_answers(self, questions: Sequence[str]) -> dict[str, Answer]:
        """The first answer that any run of the ledger got to each question."""
        marks = ", ".join("(?)" for _ in questions)
        sql = (
            f"WITH asked(question) AS (VALUES {marks}) SELECT asked.question, {_ANSWER} FROM asked JOIN call "
            "ON call.rowid = (SELECT min(rowid) FROM call WHERE call.question = asked.question)"
        )
        return {question: _answer(answer) for question, *answer in self.database.query(sql, *questions)}
