"""Everything that a run stores about itself at its start."""

from enum import StrEnum

from pydantic import JsonValue

from evogate.core.values import Frozen
from evogate.engine.actor import ActorSettings
from evogate.engine.budget import Budget
from evogate.envs.questions import QuestionsConfig
from evogate.models.protocol import ModelOptions


class Gate(StrEnum):
    CONFIRM = "confirm"
    """Hands out the nominee only when it beats the starting agent on test."""
    PAPER = "paper"
    """The method as published."""
    NONE = "none"
    """Nominates the last candidate."""


class RunConfig(Frozen):
    version: str
    """Of the evogate that started the run."""
    method: str
    settings: dict[str, JsonValue]
    gate: Gate
    seed: int
    split_seed: int
    tasks: str
    """Where the tasks came from. The run keeps its own copy of them."""
    environment: QuestionsConfig
    actor: ActorSettings
    model: str
    writer: str | None
    model_options: ModelOptions
    budget: Budget
    reuse: bool
    fingerprints: dict[str, str]
    """Of the model, the writer, the scorer and the prompts. Resume refuses a change in any."""
