"""Checking that a run's records hash to what they claim."""

from collections.abc import Sequence
from functools import lru_cache

from evogate.core.values import digest_of
from evogate.db.history import History
from evogate.db.records import EMBEDDING, EpisodeRecord, TransitionRecord, WholeCall, journal_hash, request_hash
from evogate.engine.audit.stored import require
from evogate.engine.config import RunConfig
from evogate.engine.episode import Episode
from evogate.engine.runtime.step import SHORTENED, episode_seed

_identity = lru_cache(maxsize=4)(digest_of)


def check_link(
    record: TransitionRecord, previous: str, calls: Sequence[WholeCall], episodes: Sequence[EpisodeRecord]
) -> None:
    """Check a transition's hash, and that it covers the step's calls and episodes."""
    require(record.chained(previous).hash == record.hash, "The transition does not match its hash in the chain.")
    journal = journal_hash((call.record for call in calls), episodes)
    require(journal == record.journal, "The calls and episodes are not those that the transition's hash covers.")


def check_requests(
    config: RunConfig, calls: Sequence[WholeCall], episodes: Sequence[tuple[EpisodeRecord, Episode]]
) -> None:
    """Check each request's hash, which ties its prompt, context and seed into the chain."""
    for call in calls:
        embeds = call.record.key.startswith(f"{EMBEDDING}/")
        request = call.prompt if embeds else request_hash(call.prompt, call.parameters, call.seed)
        require(request == call.record.request, f"Call {call.record.key} was made with another prompt, limit or seed.")
    for record, episode in episodes:
        seed = episode_seed(config.seed, record.task, 0 if record.context == SHORTENED else episode.epoch)
        require(
            record.task == episode.task == record.key.partition("/")[2]
            and record.request == digest_of(_identity(record.context), seed),
            f"Episode {record.key} was played with another task, context or seed.",
        )


def check_lineage(config: RunConfig, history: History, steps: int) -> None:
    """Check that the shared steps, chained from a parent's start, give that parent's hash."""
    shared = steps
    for parent in reversed(config.lineage):
        require(parent.seq <= shared or parent is not config.lineage[-1], f"Steps of run {parent.run} are missing.")
        if parent.seq > shared:  # a later fork left before this one began
            continue
        head, shared = parent.genesis, parent.seq
        for record in history.whole_transitions(last=shared):
            head = record.chained(head).hash
        require(head == parent.hash, f"The first {shared} steps are not those of run {parent.run}.")
