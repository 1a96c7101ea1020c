"""Budgets, which keep back the cost of the ending."""

from typing import NamedTuple

from pydantic import Field

from evogate.core.values import Frozen
from evogate.db.records import Usage


class Cost(NamedTuple):
    calls: float = 0
    tokens: float = 0
    seconds: float = 0

    @classmethod
    def of(cls, usage: Usage) -> "Cost":
        """Return a usage's cost. Reused answers count, so that decisions never depend on what else the ledger has."""
        return cls(usage.calls + usage.reused_calls, usage.tokens + usage.reused_tokens, usage.seconds)

    def plus(self, *others: "Cost") -> "Cost":
        return Cost(*map(sum, zip(self, *others, strict=True)))

    def times(self, factor: float) -> "Cost":
        return Cost(*(value * factor for value in self))


class Pace(NamedTuple):
    """What a run has been seen to spend."""

    seconds_a_call: float = 0
    attempt: Cost | None = None
    """All that it has spent, over the attempts that a verifier has judged. None until it has judged a few."""


UNKNOWN_PACE = Pace()


class Budget(Frozen):
    calls: int | None = Field(default=None, ge=1)
    tokens: int | None = Field(default=None, ge=1)
    """Whole prompts and replies, as a provider would bill them."""
    seconds: float | None = Field(default=None, gt=0)

    def limits(self) -> dict[str, str]:
        """Return the name of each limit that is set, such as ``500 calls``, by its unit."""
        return {unit: f"{limit:,.15g} {unit}" for unit, limit in self if limit is not None}

    def exceeded_by(self, cost: Cost) -> str | None:
        """Name the first limit that the cost is past."""
        return next((name for unit, name in self.limits().items() if getattr(cost, unit) > getattr(self, unit)), None)


class OutOfBudget(Exception):
    """The next batch would leave too little for the ending. The message is the limit."""
