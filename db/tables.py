"""The ledger's tables. Rows are only ever added: triggers refuse every update and delete.

A column that refers to ``text`` holds a hash, so each text is stored once however often it is used.
"""

from typing import Any

from sqlalchemy import Index, Table
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

CLUSTERED = {"sqlite_with_rowid": False}


class Row(SQLModel, registry=registry()):
    """Has a registry of its own, so that a user's SQLModel tables never mix with these."""


def _text() -> Any:
    return Field(foreign_key="text.hash")


def _run(primary_key: bool = True) -> Any:
    return Field(foreign_key="run.id", primary_key=primary_key, index=not primary_key)


class Text(Row, table=True):
    hash: str = Field(primary_key=True)
    body: str


class Patch(Row, table=True):
    """Makes a long text from an earlier one. The text's own row then holds only its start."""

    hash: str = Field(primary_key=True, foreign_key="text.hash")
    base: str = _text()
    data: bytes


class Message(Row, table=True):
    """A prompt is its last message. One that extends another adds only its new messages."""

    __table_args__ = CLUSTERED
    hash: str = Field(primary_key=True)
    previous: str | None = Field(foreign_key="message.hash")
    role: str
    content: str = _text()


class Run(Row, table=True):
    id: int = Field(primary_key=True)
    name: str = Field(unique=True)
    created: str
    config: str = _text()
    genesis: str


class Task(Row, table=True):
    __table_args__ = (Index("ix_task_id", "run", "id"), CLUSTERED)
    run: int = _run()
    position: int = Field(primary_key=True)
    id: str
    split: str
    identity: str = Field(index=True)
    body: str = _text()


class Transition(Row, table=True):
    run: int = _run()
    seq: int = Field(primary_key=True)
    source: str
    trigger: str
    target: str
    summary: str
    evidence: str = _text()
    memory: str = _text()
    journal: str
    hash: str
    at: str


class Call(Row, table=True):
    __table_args__ = (Index("ix_call_question", "question"),)
    run: int = _run()
    seq: int = Field(primary_key=True)
    key: str = Field(primary_key=True)
    request: str
    question: str | None
    model: str
    prompt: str = Field(foreign_key="message.hash")
    parameters: str = _text()
    seed: int
    reply: str = _text()
    thinking: str = _text()
    cut_off: bool
    prompt_tokens: int
    reply_tokens: int
    reused: bool
    seconds: float


class Episode(Row, table=True):
    run: int = _run()
    seq: int = Field(primary_key=True)
    key: str = Field(primary_key=True)
    request: str
    task: str
    context: str = _text()
    attempt: int
    score: float
    body: str = _text()


class Trial(Row, table=True):
    """A nominee was tried on a run's test tasks."""

    id: int = Field(primary_key=True)
    run: int = Field(foreign_key="run.id", unique=True)
    nominee: str


class Prior(Row, table=True):
    """Another nominee that had met a run's test tasks before its own. It stays with the run when that is copied."""

    __table_args__ = CLUSTERED
    run: int = _run()
    nominee: str = Field(primary_key=True)


class Basis(Row, table=True):
    """What a step knew of its models and environment apart from calls and episodes, for a replay without them."""

    __table_args__ = CLUSTERED
    run: int = _run()
    seq: int = Field(primary_key=True)
    profile: str = _text()
    counts: str = _text()


class Seal(Row, table=True):
    """A checksum of the rows that one transaction added to a step, or at 0 to the run as a whole."""

    __table_args__ = CLUSTERED
    run: int = _run()
    seq: int = Field(primary_key=True)
    checksum: str = Field(primary_key=True)


class Event(Row, table=True):
    """What happened to a run rather than in it. Events are outside the hash chain."""

    id: int = Field(primary_key=True)
    run: int = _run(primary_key=False)
    kind: str
    detail: str
    at: str


SHARED = (Text, Message)
"""Keyed by content, so a row that is there already is the same row."""
OF_A_RUN = (Run, Task, Call, Episode, Transition, Basis, Trial, Prior, Event)
"""Parents come first."""


def described(table: type[Row]) -> Table:
    """Return SQLAlchemy's description of a table."""
    return Row.metadata.tables[str(table.__tablename__)]


def run_column(table: type[Row]) -> str:
    """Return the column that says which run a row of the table belongs to."""
    return "id" if table is Run else "run"


def columns_to(table: type[Row], target: type[Row]) -> list[str]:
    """Return the table's columns that refer to the target."""
    keys = described(table).foreign_keys
    return sorted(key.parent.name for key in keys if key.column.table.name == target.__tablename__)
