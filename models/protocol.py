"""What the engine needs from a model."""

import datetime
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from evogate.core.calls import openai_tool, write_calls
from evogate.core.errors import Breakdown
from evogate.core.messages import Message, Reply, Request, Tool
from evogate.core.values import Frozen, canonical, storable
from evogate.models.thoughts import split_thoughts

MAX_REPLY_CHARS = 100_000


class LastingBreakdown(Breakdown):
    """Another try would fail in the same way, so the run pauses at once."""


class Unanswerable(LastingBreakdown):
    """The cause lies in one request, whose ticket the backbone sets."""

    ticket: int | None = None


def parse_reply(raw: str, *, cut_off: bool, prompt_tokens: int, reply_tokens: int) -> Reply:
    """Split a reasoning model's thoughts from its answer. Thoughts that never end leave no answer."""
    thinking, answer = split_thoughts(storable(raw).strip())
    text = (answer or "").strip()
    cut_off = cut_off or answer is None or len(text) > MAX_REPLY_CHARS
    return Reply(text[:MAX_REPLY_CHARS], thinking.strip()[:MAX_REPLY_CHARS], cut_off, prompt_tokens, reply_tokens)


@lru_cache(maxsize=64)
def _write_tools(tools: tuple[Tool, ...]) -> str:
    return "".join(canonical(openai_tool(tool)) for tool in tools)


class Adaptation(Frozen):
    """A lasting change in how requests are put to a model, because it would not answer them as they were."""

    change: str
    amount: int = 0
    summary: str
    """Says it in a sentence, for people."""


class Speed(NamedTuple):
    """Tokens a second, with full batches."""

    reading: float
    writing: float
    depth: float
    """After this many tokens, attention makes each further one take twice as long."""

    def seconds(self, read: float, written: float, after: float) -> float:
        """Return the time for those tokens, when ``after`` others stand before each."""
        return (read / self.reading + written / self.writing) + (read + written) * after / self.depth / self.reading


Queue = deque[tuple[int, Request]]
"""Requests, each under a ticket of the caller's choosing."""
Replies = Generator[list[tuple[int, Reply]], None, None]


class Backbone(ABC):
    """A model that answers requests. A new kind is a subclass, and a branch in `models.registry`."""

    spec: str
    """How to open this model again."""
    fingerprint: str
    """Changes when the model does."""
    reuse_key: str | None
    """The same when the model answers alike, as far as can be told. With None, reuse stays within a run."""
    arithmetic = ""
    """Names a way of computing or prompting the same model that gives other replies than the usual one."""
    date: datetime.date | None = None
    """The date that its chat template is given, if that may print one."""
    description: str
    """What runs where, for people."""
    window: int
    is_identified = True
    """False if another model may have the same fingerprint."""
    is_pure = False
    """Whether a reply at temperature 0 is known to depend on the request alone, and not on its seed."""

    @abstractmethod
    def complete(self, queue: Queue) -> Replies:
        """Answer the queue until it is empty, handing back replies in any order as they finish.

        The caller commits each list before asking for the next, and may add to the queue meanwhile.
        A failure raises `Breakdown`, and the requests that were taken but not answered are dropped.
        """

    def keep_adapting(self, known: Sequence[Adaptation], record: Callable[[Adaptation], None]) -> None:  # noqa: B027
        """Start from the known adaptations. `complete` records each new one before any reply that relies on it."""

    def count(self, text: str) -> int:
        """Count a text's tokens. Without a tokenizer, that is a cautious three bytes to the token."""
        return -(-len(text.encode()) // 3)

    def count_prompt(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> int:
        """Count the tokens of a whole prompt."""
        texts = (message.content + write_calls(message.tool_calls) for message in messages)
        return sum(self.count(text) + 4 for text in texts) + self.count(_write_tools(tuple(tools)))

    def check_schema(self, schema: dict[str, Any]) -> None:  # noqa: B027
        """Raise `InputError` if it is known beforehand that replies cannot be held to that schema."""

    def speed(self) -> Speed | None:
        """Measure the speed quickly, where that is free of charge and of side effects."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free the model."""


class NoModel(Backbone):
    """Stands where nothing is ever asked of a model, so that none need be loaded."""

    spec = fingerprint = description = ""
    reuse_key, window = None, 10**9

    def complete(self, queue: Queue) -> Replies:
        raise LastingBreakdown("there is no model to ask; name one with --model")
