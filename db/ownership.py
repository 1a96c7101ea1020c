"""Which runs are the user's own. A run is known by its `RunRecord.mark`, and no ledger holds any of this."""

from evogate.core.consents import remember
from evogate.core.values import digest_of


def answers_fact(mark: str) -> str:
    """Return what is remembered when new runs may reuse that run's answers."""
    return digest_of(mark, "answers")


def remember_as_own(mark: str) -> None:
    """Remember that the user made the run, and so trusts its code and its answers."""
    remember(mark)
    remember(answers_fact(mark))
