"""The gate's first rules, by which the tests of evogate 0.5.0 and earlier are verified. They looked at p alone."""

RULES = 1
VERSIONS = ("0.1.0", "0.2.0", "0.3.0", "0.4.0", "0.5.0")


def level(tried: int) -> float:
    """Return what p had to reach on test tasks that had met that many nominees."""
    return 0.05 / tried


RULES_WITHOUT_HABITS = 2
"""They counted a rare label as abandoned even if the starting agent had given it to everything."""


def rules_of(version: str, today: int) -> tuple[int, ...]:
    """Return the rules by which a run of that version may have been judged, whichever later one finished it."""
    first = RULES if version in VERSIONS else RULES_WITHOUT_HABITS if version in ("0.6.0", "0.7.0") else today
    return tuple(range(first, today + 1))
