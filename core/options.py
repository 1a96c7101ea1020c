"""The options that the layers share."""

import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from evogate.core.values import Frozen

WIDTH = 16
"""The most requests that a backbone has started and not yet handed back: all that a kill can lose."""


class Gate(StrEnum):
    CONFIRM = "confirm"
    """Hands out the nominee only when it beats the starting agent on test."""
    PAPER = "paper"
    """The method as published."""
    NONE = "none"
    """Nominates the last candidate."""


class Style(StrEnum):
    NOTHINKING = "nothinking"
    """An action at each step."""
    REACT = "react"
    """A thought, then an action."""
    PLAN = "plan"
    """Plan-and-Act: a plan at the first step, then actions only."""
    REFLACT = "reflact"
    """Relates the state to the goal, then acts."""


class ActorSettings(Frozen):
    instruction: str = "Answer the user's input."
    temperature: float = Field(0.0, ge=0, le=2)
    reply_tokens: int | None = Field(None, ge=1)
    """The longest reply. By default the environment says."""
    actor: Style = Style.NOTHINKING
    attempts: int = Field(1, ge=1, le=100)
    """Above 1, a failed task is tried again with the agent's reflections (Reflexion)."""
    verify: bool = False
    """Whether a verifier judges each attempt. The score then decides nothing, and the last attempt counts."""
    probes: int = Field(1, ge=0, le=20)
    """The most programs that the verifier runs for a verdict."""
    show_actions: Literal["relevant", "all", "none"] = "relevant"
    """Which of the valid actions each step of an interactive episode lists."""
    allow_loops: bool = False


class ModelOptions(Frozen):
    window: int | None = Field(None, ge=64)
    """The most tokens in a prompt and its reply."""
    threads: int | None = Field(None, ge=1, le=512)
    """CPU threads for llama.cpp."""
    kv_mb: int = Field(1024, ge=1)
    """The most memory for llama.cpp's KV cache, in MB."""
    gpu_layers: int = Field(-1, ge=-1)
    """Layers that llama.cpp puts on the GPU where the build has one; -1 is all."""
    timeout: float = Field(300, gt=0)
    """Seconds to wait for a server's reply, a run of the user's agent or a step of an environment."""
    concurrency: int = Field(WIDTH, ge=1, le=WIDTH)
    """The most requests that a server has at once."""
    date: datetime.date | None = None
    """The date that a chat template prints. By default it is the day on which the run starts."""


class FileOptions(Frozen):
    input_column: str = "input"
    answer_column: str = "answer"
    encoding: str | None = None
    scorer: str | None = None
