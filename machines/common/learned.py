"""What a workflow of a game's actions and one of tool calls have in common."""

from enum import StrEnum
from typing import Protocol

from evogate.engine.machine import Row


class Way(StrEnum):
    """How an episode without a model is played."""

    SURVEY = "survey"
    """At random, to see what the verbs do."""
    ROAM = "roam"
    """Toward what the goal names."""
    VARY = "vary"
    """By a plan that is known from other goals, perhaps changed."""
    FOLLOW = "follow"
    """By the best plan for the goal's wording, as a test task would be."""
    REFERENCE = "reference"
    """By the calls that the task gives as right."""
    CUT = "cut"
    """By a win less one of its calls."""
    LOOK_UP = "look up"
    """In search of the results that hold a win's arguments."""


class Learned(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def tries(self) -> int: ...

    @property
    def credit(self) -> float: ...

    def goals(self) -> str: ...

    def text(self) -> str: ...


def outline_workflow(own: Learned) -> str:
    """Return a workflow on one line."""
    return f"{own.id} (workflow) for {own.goals()}: {own.text()}"


def describe_workflow(own: Learned) -> Row:
    """Return a workflow with its record, for `show`."""
    return {"id": own.id, "goals": own.goals(), "steps": own.text(), "tries": own.tries, "won": round(own.credit, 2)}
