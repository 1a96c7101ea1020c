"""Reading one run. It takes no lock that a writer waits for."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

from evogate.core.consents import is_remembered
from evogate.core.values import canonical, storable
from evogate.db import lock
from evogate.db.connection import Database
from evogate.db.ownership import answers_fact
from evogate.db.records import (
    EMBEDDING,
    Answer,
    BasisRecord,
    CallRecord,
    EpisodeRecord,
    EventKind,
    EventRecord,
    Played,
    RunRecord,
    TaskRecord,
    TransitionRecord,
    Usage,
    WholeCall,
)
from evogate.db.views import body as _body

_TRANSITIONS = (
    f'SELECT seq, source, "trigger", target, summary, {_body("evidence")}, memory, journal, hash '
    'FROM "transition" WHERE run = ? AND seq BETWEEN ? AND coalesce(?, seq) ORDER BY seq'
)
_ANSWER = f"{_body('reply')}, {_body('thinking')}, cut_off, prompt_tokens, reply_tokens"
_USAGE = (
    "coalesce(sum(NOT reused), 0), coalesce(sum(iif(reused, 0, prompt_tokens + reply_tokens)), 0), "
    "coalesce(sum(reused), 0), coalesce(sum(iif(reused, prompt_tokens + reply_tokens, 0)), 0), total(seconds) "
    f"FROM call WHERE run = ? AND key NOT GLOB '{EMBEDDING}/*'"
)
_SHARING = (
    "WITH sharing(run) AS (SELECT DISTINCT other.run FROM task AS own JOIN task AS other USING (identity) "
    "WHERE own.run = ?1 AND own.split = 'test' AND other.split = 'test')"
)
NOMINEES = (
    "SELECT nominee FROM trial WHERE run IN sharing "
    "UNION SELECT value FROM event, json_each(detail) WHERE run IN sharing AND kind = 'copied'"
)
_EPISODES = (
    f"SELECT key, request, task, context, attempt, score, {_body('episode.body')} "
    "FROM episode WHERE run = ? AND seq = ?"
)


def _answer(row: Sequence[Any]) -> Answer:
    reply, thinking, cut_off, prompt_tokens, reply_tokens = row
    return Answer(reply, thinking, bool(cut_off), prompt_tokens, reply_tokens)


class History:
    """Reads one run of a ledger."""

    def __init__(self, database: Database, run: RunRecord) -> None:
        self.database = database
        self.run = run

    def is_driven(self) -> bool:
        """Say whether a process is running the run now."""
        return lock.is_held(self.database.path, self.run.id)

    def tasks(self) -> list[TaskRecord]:
        """Return the run's tasks, in their stored order."""
        sql = f"SELECT id, split, identity, {_body('task.body')} FROM task WHERE run = ? ORDER BY position"
        return [TaskRecord(*row) for row in self.database.query(sql, self.run.id)]

    def task_fields(self, *fields: str) -> list[tuple[Any, ...]]:
        """Return each task's id and split with those fields, which spares reading the tasks whole."""
        columns = "".join(", json_extract(text.body, ?)" for _ in fields)
        sql = f"SELECT id, split{columns} FROM task JOIN text ON hash = task.body WHERE run = ? ORDER BY position"
        return self.database.query(sql, *(f"$.{field}" for field in fields), self.run.id)

    def transitions(self, first: int = 0) -> list[TransitionRecord]:
        """Return the transitions from ``first`` on, with their memories left blank, since those can be large."""
        rows = self.database.query(_TRANSITIONS, self.run.id, first, None)
        return [TransitionRecord(*row)._replace(memory="") for row in rows]

    def whole_transitions(self, first: int = 0, last: int | None = None) -> Iterator[TransitionRecord]:
        """Yield transitions with their memories, one at a time."""
        return map(self._whole, self.database.query(_TRANSITIONS, self.run.id, first, last))

    def _whole(self, row: Sequence[Any]) -> TransitionRecord:
        record = TransitionRecord(*row)
        return record._replace(memory=self.text(record.memory))

    def decisions(self) -> set[int]:
        """Return the transitions in which the gate decided."""
        return {seq for (seq,) in self.database.query("SELECT seq FROM decisions WHERE run = ?", self.run.name)}

    def basis(self, seq: int) -> BasisRecord | None:
        """Return what a step knew of its models, or None for a step that was taken in format 1."""
        sql = f"SELECT {_body('profile')}, {_body('counts')} FROM basis WHERE run = ? AND seq = ?"
        return next((BasisRecord(*row) for row in self.database.query(sql, self.run.id, seq)), None)

    def text(self, hash: str) -> str:
        """Return the stored text with that hash."""
        return self.database.texts.read(hash)

    def last_transition(self) -> TransitionRecord | None:
        """Return the latest transition with its memory, if there is one."""
        rows = self.database.query(f"{_TRANSITIONS} DESC LIMIT 1", self.run.id, 0, None)
        return self._whole(rows[0]) if rows else None

    def events(self) -> list[EventRecord]:
        """Return the run's events, the oldest first."""
        sql = "SELECT kind, detail, at FROM event WHERE run = ? ORDER BY id"
        return [EventRecord(*row) for row in self.database.query(sql, self.run.id)]

    def details(self, kind: EventKind) -> set[str]:
        """Return the details of the events of that kind."""
        return {event.detail for event in self.events() if event.kind == kind}

    def calls(self, seq: int) -> list[CallRecord]:
        """Return the calls of the step that ends, or will end, in that transition."""
        sql = f"SELECT key, request, reused, seconds, {_ANSWER} FROM call WHERE run = ? AND seq = ?"
        return [
            CallRecord(key, request, _answer(answer), bool(reused), seconds)
            for key, request, reused, seconds, *answer in self.database.query(sql, self.run.id, seq)
        ]

    def whole_calls(self, seq: int, under: str = "") -> list[WholeCall]:
        """Return a step's calls in the order made, with a key that is ``under`` or begins with it and a slash."""
        sql = (
            f"SELECT key, request, reused, seconds, prompt, {_body('parameters')}, seed, model, {_ANSWER} FROM call "
            "WHERE run = ?1 AND seq = ?2 AND (?3 = '' OR key = ?3 OR key BETWEEN ?3 || '/' AND ?3 || '/~') "
            "ORDER BY rowid"
        )
        return [
            WholeCall(CallRecord(key, request, _answer(rest[4:]), bool(reused), seconds), *rest[:4])
            for key, request, reused, seconds, *rest in self.database.query(sql, self.run.id, seq, storable(under))
        ]

    def call_keys(self, seq: int) -> list[str]:
        """Return the keys of a step's calls, without those to the embedder."""
        sql = f"SELECT key FROM call WHERE run = ? AND seq = ? AND key NOT GLOB '{EMBEDDING}/*'"
        return [key for (key,) in self.database.query(sql, self.run.id, seq)]

    def prompt(self, last: str) -> list[tuple[str, str]]:
        """Return the role and content of each message of the prompt whose last message has that hash."""
        messages, seen, link = [], set(), last
        while link and link not in seen:  # only a forged ledger has a circle
            seen.add(link)
            sql = f"SELECT previous, role, {_body('content')} FROM message WHERE hash = ?"
            link, role, content = self.database.query(sql, link)[0]
            messages.append((role, content))
        return messages[::-1]

    def last_message(self, prompt: str) -> str:
        """Return the content of a prompt's last message."""
        return str(self.database.query(f"SELECT {_body('content')} FROM message WHERE hash = ?", prompt)[0][0])

    def episodes(self, seq: int, key: str | None = None) -> list[EpisodeRecord]:
        """Return a step's episodes, or only the one with that key."""
        sql = f"{_EPISODES}{' AND key = ?' if key else ''} ORDER BY rowid"
        rows = self.database.query(sql, self.run.id, seq, *filter(None, [key]))
        contexts = {hash: self.text(hash) for hash in {row[3] for row in rows}}  # each may be a whole library
        return [EpisodeRecord(*row)._replace(context=contexts[row[3]]) for row in rows]

    def episode_bodies(self, seq: int) -> list[tuple[str, str, str]]:
        """Return the key, task and body of a step's episodes, which spares reading their contexts."""
        return [(key, task, body) for key, _, task, *_, body in self.database.query(_EPISODES, self.run.id, seq)]

    def count_verdicts(self, before: int) -> int:
        """Count the attempts that a verifier judged in the steps before a transition."""
        verdicts = f"json_array_length({_body('episode.body')}, '$.verdicts')"
        sql = f"SELECT total({verdicts}) FROM episode WHERE run = ? AND seq < ?"
        return int(self.database.query(sql, self.run.id, before)[0][0])

    def played(self, first: int, last: int, context: str | None = None) -> list[Played]:
        """Return those steps' episodes in the order played, or only those under the context with that hash."""
        sql = (
            "SELECT seq, key, task, context, score FROM episode "
            "WHERE run = ? AND seq BETWEEN ? AND ? AND context = coalesce(?, context) ORDER BY seq, rowid"
        )
        return [Played(*row) for row in self.database.query(sql, self.run.id, first, last, context)]

    def view(self, name: Literal["transitions", "episodes"]) -> list[dict[str, Any]]:
        """Return the run's rows of a documented view."""
        columns = [row[0] for row in self.database.query("SELECT name FROM pragma_table_info(?)", name)]
        rows = self.database.query(f"SELECT * FROM {name} WHERE run = ? ORDER BY seq", self.run.name)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def trial(self) -> str | None:
        """Return the nominee that the run has claimed a try for."""
        return next(
            (row[0] for row in self.database.query("SELECT nominee FROM trial WHERE run = ?", self.run.id)), None
        )

    def tried(self) -> set[str]:
        """Return the nominees that the run's test counts: its own, and those before it."""
        sql = "SELECT nominee FROM prior WHERE run = ?1 UNION SELECT nominee FROM trial WHERE run = ?1"
        return {row[0] for row in self.database.query(sql, self.run.id)}

    def prior_nominees(self) -> set[str]:
        """Return the nominees that have met any of the run's test tasks, here or where a copied run came from."""
        return {row[0] for row in self.database.query(f"{_SHARING} {NOMINEES}", self.run.id)}

    def prior_nominees_here(self) -> set[str]:
        """Return the nominees of this ledger that met the run's test tasks before its own."""
        sql = (
            f"{_SHARING} SELECT nominee FROM trial WHERE run IN sharing AND id < (SELECT id FROM trial WHERE run = ?1)"
        )
        return {row[0] for row in self.database.query(sql, self.run.id)}

    def embeddings(self, model: str) -> dict[str, str]:
        """Return the vectors that this model gave in any step, by their keys."""
        sql = f"SELECT key, {_body('reply')} FROM call WHERE run = ? AND model = ? AND key GLOB '{EMBEDDING}/*'"
        return {row[0]: row[1] for row in self.database.query(sql, self.run.id, model)}

    def usage(self, before: int | None = None) -> Usage:
        """Return what the run has asked for, in all or in the steps before a transition."""
        return Usage(*self.database.query(f"SELECT {_USAGE} AND seq < coalesce(?, seq + 1)", self.run.id, before)[0])

    def usage_by_step(self) -> dict[int, Usage]:
        """Return what each step has asked for."""
        return {
            seq: Usage(*rest) for seq, *rest in self.database.query(f"SELECT seq, {_USAGE} GROUP BY seq", self.run.id)
        }

    def sibling(self, name: str) -> "History | None":
        """Return another run of the same ledger, if its answers may be reused."""
        return next((other for other in runs_in(self.database) if other.run.name == name and other.lends_answers), None)

    @property
    def lends_answers(self) -> bool:
        """Say whether the user made this run, or has agreed to the reuse of its answers."""
        return is_remembered(answers_fact(self.run.mark))

    @cached_property
    def _lenders(self) -> list["History"]:
        return [other for other in runs_in(self.database) if other.run.id == self.run.id or other.lends_answers]

    def answers_of(self, token: str, seq: int) -> dict[tuple[str, str, str], Answer]:
        """Return another run's answers in that step, by key, request and model. It need not be in this ledger."""
        other = next((other for other in self._lenders if other.run.token == token), None)
        calls = other.whole_calls(seq) if other else []
        return {(call.record.key, call.record.request, call.model): call.record.answer for call in calls}

    def known_answers(self, questions: Sequence[str]) -> dict[str, Answer]:
        """Return the first answer to each question, of this run or of any in the ledger that lends its answers."""
        marks = ", ".join("(?)" for _ in questions)
        sql = (
            f"WITH asked(question) AS (VALUES {marks}) SELECT asked.question, {_ANSWER} FROM asked JOIN call "
            "ON call.rowid = (SELECT min(rowid) FROM call WHERE call.question = asked.question "
            "AND +run IN (SELECT value FROM json_each(?)))"
        )
        lenders = canonical([other.run.id for other in self._lenders])
        return {question: _answer(answer) for question, *answer in self.database.query(sql, *questions, lenders)}


def runs_in(database: Database) -> list[History]:
    """Return a ledger's runs, the oldest first."""
    rows = database.query(
        "SELECT id, name, created, body, genesis FROM run LEFT JOIN text ON hash = config ORDER BY id"
    )
    return [History(database, RunRecord(*row)) for row in rows]
