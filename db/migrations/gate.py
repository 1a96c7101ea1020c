"""The gate's first rules, by which the tests of evogate 0.5.0 and earlier are verified. They looked at p alone."""

RULES = 1
VERSIONS = ("0.1.0", "0.2.0", "0.3.0", "0.4.0", "0.5.0")


def level(tried: int) -> float:
    """Return what p had to reach on test tasks that had met that many nominees."""
    return 0.05 / tried
