"""Pausing a test before it passes a budget in tokens, where its cost could only be estimated."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from evogate.core.messages import Request
from evogate.engine.runtime.journal import Journal
from evogate.models.protocol import Backbone, LastingBreakdown

if TYPE_CHECKING:  # a reader needs the machines, and no way to write
    from evogate.db.recorder import Recorder

Answerer = Callable[[Request], Backbone]


def within_tokens(
    answerer: Answerer, limit: int, before: float, width: int, journal: Journal, recorder: "Recorder"
) -> Answerer:
    """Return an answerer that pauses the run once, when ``width`` more requests could pass the limit.

    ``before`` is what the earlier steps spent. Resuming is the user's consent to go on.
    """
    if recorder.history.details("overrun"):
        return answerer
    largest = 0

    def answer(request: Request) -> Backbone:
        nonlocal largest
        model = answerer(request)
        largest = max(largest, model.count_prompt(request.messages) + request.max_tokens)
        if before + journal.tokens + width * largest > limit:
            recorder.event("overrun", f"{limit:,} tokens")
            raise LastingBreakdown(f"its test is about to pass the budget of {limit:,} tokens, and will if you resume")
        return model

    return answer
