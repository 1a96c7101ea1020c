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
        """Reused answers count, so that a run's decisions never depend on what else is in the ledger."""
        return cls(usage.calls + usage.reused_calls, usage.tokens + usage.reused_tokens, usage.seconds)

    def plus(self, *others: "Cost") -> "Cost":
        return Cost(*map(sum, zip(self, *others, strict=True)))

    def times(self, factor: float) -> "Cost":
        return Cost(*(value * factor for value in self))


class Budget(Frozen):
    calls: int | None = Field(None, ge=1)
    tokens: int | None = Field(None, ge=1)
    """Whole prompts and replies, as a provider would bill them."""
    seconds: float | None = Field(None, gt=0)

    def exceeded_by(self, cost: Cost) -> str | None:
        """The first limit that the cost is past, such as ``500 calls``."""
        for unit, limit, amount in zip(Cost._fields, (self.calls, self.tokens, self.seconds), cost, strict=True):
            if limit is not None and amount > limit:
                return f"{limit:,.15g} {unit}"
        return None


class OutOfBudget(Exception):
    """The next batch would leave too little for the ending. The message is the limit."""
