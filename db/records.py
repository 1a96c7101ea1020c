"""What goes into the ledger and comes out of it, with texts in place of their hashes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from evogate.core.values import digest, digest_of

APPLICATION_ID = 0x45564F47  # "EVOG"
FORMAT_VERSION = 3
EMBEDDING = "embed"
"""Begins the key of each call to the embedder. Those calls are no part of a run's usage."""


class RunRecord(NamedTuple):
    id: int
    name: str
    created: str
    config: str
    genesis: str
    """Where the run's hash chain starts: a hash of its config, its tasks and their split."""

    @property
    def token(self) -> str:
        """Return what tells this run from any other, in this ledger or another."""
        return digest_of(self.name, self.created, self.genesis)

    @property
    def mark(self) -> str:
        """Return what trust in the run is remembered under. A copy has the same; one with another config has not."""
        return digest_of(self.created, self.genesis, self.config)


class TaskRecord(NamedTuple):
    id: str
    split: str
    identity: str
    """The same for the same task in any run."""
    body: str


class TransitionRecord(NamedTuple):
    seq: int
    source: str
    trigger: str
    target: str
    summary: str
    evidence: str
    memory: str
    journal: str
    """A hash of the calls and episodes of this step."""
    hash: str = ""

    def chained(self, previous: str) -> "TransitionRecord":
        """Return the record with its hash, which covers the hash of the one before it."""
        edge = (self.seq, self.source, self.trigger, self.target, self.summary)
        return self._replace(hash=digest_of(previous, *edge, digest(self.evidence), digest(self.memory), self.journal))


class Answer(NamedTuple):
    reply: str
    thinking: str
    cut_off: bool
    prompt_tokens: int
    reply_tokens: int


class Link(NamedTuple):
    """One message of a prompt, chained to the one before it."""

    hash: str
    previous: str | None
    role: str
    content: str


class CallRecord(NamedTuple):
    key: str
    request: str
    """A hash of everything that was asked."""
    answer: Answer
    reused: bool
    """Whether an earlier call's answer was taken, and the model not asked."""
    seconds: float


class NewCall(NamedTuple):
    record: CallRecord
    question: str | None
    """The same for calls that must get the same answer; None when the answer is drawn at random."""
    model: str
    prompt: Sequence[Link]
    parameters: str
    seed: int


class EpisodeRecord(NamedTuple):
    key: str
    request: str
    task: str
    context: str
    attempt: int
    score: float
    body: str


EventKind = Literal[
    "resumed", "paused", "interrupted", "skipped", "changed", "restarted", "copied", "adapted", "overrun"
]


class BasisRecord(NamedTuple):
    profile: str
    counts: str


class WholeCall(NamedTuple):
    """A call with all that it asked."""

    record: CallRecord
    prompt: str
    """The hash of its last message."""
    parameters: str
    seed: int
    model: str


class Played(NamedTuple):
    """An episode without its steps."""

    seq: int
    key: str
    task: str
    context: str
    """The hash of the stored context."""
    score: float


class EventRecord(NamedTuple):
    kind: EventKind
    detail: str
    at: str


class Usage(NamedTuple):
    calls: int = 0
    tokens: int = 0
    reused_calls: int = 0
    reused_tokens: int = 0
    seconds: float = 0.0


def message_hash(previous: str | None, role: str, content: str) -> str:
    """Hash a message together with all before it."""
    return digest(f"{previous} {role} {content}")


def link_messages(messages: Iterable[tuple[str, str]]) -> list[Link]:
    """Chain a prompt's messages, each a role and a content."""
    links: list[Link] = []
    for role, content in messages:
        links.append(_link(links[-1].hash if links else None, role, content))
    return links


@lru_cache(maxsize=512)  # the prompts of a batch share most of their messages
def _link(previous: str | None, role: str, content: str) -> Link:
    return Link(message_hash(previous, role, content), previous, role, content)


def question_hash(prompt: str, parameters: str) -> str:
    """Hash what a call asks, apart from its seed."""
    return digest(prompt + parameters)


def request_hash(prompt: str, parameters: str, seed: int) -> str:
    """Hash all that a call asks."""
    return digest(f"{question_hash(prompt, parameters)} {seed}")


def genesis_hash(config: str, tasks: Iterable[TaskRecord]) -> str:
    """Hash a run's config and tasks, to start its chain."""
    return digest_of(config, [(task.split, task.body) for task in tasks])


def journal_hash(calls: Iterable[CallRecord], episodes: Iterable[EpisodeRecord]) -> str:
    """Hash a step's results, whatever their order, how long they took, and which were reused."""
    return digest_of(
        sorted((call.key, call.request, call.answer) for call in calls),
        sorted((episode.key, episode.request, episode.attempt, episode.score, episode.body) for episode in episodes),
    )
