"""The settings of `auto`."""

from pydantic import Field

from evogate.core.values import Frozen


class Settings(Frozen):
    cases: int = Field(4, ge=1)
    """Nearest cases that a task is shown."""
    draws: int = Field(2, ge=1, le=20)
    """Fixed sets of cases to try on free text. With labels, one is tried."""
    lessons: int = Field(6, ge=0)
    """The most rules that the writer is asked for, in each contender that has any. 0 leaves those contenders out."""
    race: int = Field(100, ge=0)
    """With labels, the evolve tasks that are raced on beside validate. Each is left out of its own cases."""
    enough: float = Field(0.98, gt=0, le=1)
    """A leader with this score ends the race, once the starting agent has run."""
    refit: bool = True
    """Whether a winner that retrieves also learns from the validate tasks, before the test."""
    context_tokens: int = Field(1000, ge=16)
    """The most tokens that a task is given. They never take more than half of the model's window."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""
