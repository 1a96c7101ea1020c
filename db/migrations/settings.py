"""Settings that are newer than some stored runs."""

from collections.abc import Mapping

from pydantic import JsonValue

_FORMER_VALUES: dict[str, dict[str, JsonValue]] = {
    "rsea": {"fit_budget": False, "copied_words": 0, "quoted_words": 0, "explore_steps": 0, "stop_when_perfect": False},
    "apex": {"terrain": False, "wander": 0},
    "awm": {"explore_steps": 0},
    "uce": {"agree": False, "quoted_words": 0, "explore_steps": 0, "stop_when_perfect": False},
}
"""By method, the value that behaves as runs did before the setting existed, where that is not its default."""


def complete_settings(method: str, stored: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Return a run's stored settings, with the former value of each that it lacks."""
    return {**_FORMER_VALUES.get(method, {}), **stored}
