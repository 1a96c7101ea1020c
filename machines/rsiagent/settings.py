"""RSIAgent's settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evogate.core.values import Frozen


class Settings(Frozen):
    projects: int = Field(8, ge=0)
    """Projects of the broad phase, as in the paper. It is checked between waves. 0 is the ablation deep only."""
    wave: int = Field(4, ge=1, le=16)
    """Projects in a wave, as in the paper."""
    targets: int = Field(4, ge=0)
    """Evolve tasks that the deep phase works on, one after another. 0 is the ablation broad only."""
    policy: Literal["curriculum_review", "verifier_pass"] = "curriculum_review"
    """Whether the curriculum may ask for more practice after a target's PASS, as in the paper, or that ends it."""
    target_projects: int = Field(1, ge=0)
    """The most projects for one target."""
    target_rounds: int = Field(2, ge=1)
    """The most times that one target is played."""
    attempts: int = Field(6, ge=1, le=100)
    """The most attempts, each with its verdict, when a project or target is played. On test, --attempts says."""
    explore: float = Field(0.7, ge=0, le=2)
    """The agent's temperature while it learns, after its first attempt. 0 also stops redrawing what has failed."""
    fixtures: Literal["borrowed", "written"] = "borrowed"
    """A project starts from an evolve task's files. In a workspace, written lets a strong curriculum change them."""
    reading: Literal["auto", "listing"] = "auto"
    """With listing the agent always chooses which files to read, as in the paper. auto gives it all while they fit."""
    guesses: bool = False
    """Whether auto also gives the lessons of failures, which no verdict supports. A small model's do harm."""
    reads: int = Field(2, ge=1)
    """The most files that the agent chooses."""
    context_tokens: int = Field(1000, ge=16)
    """The most tokens that a task is given. They never take more than half of the model's window."""
    alike: float = Field(0.5, gt=0, le=1)
    """The share of their words that two instructions have in common when they are of one kind."""
    temperature: float = Field(0.3, ge=0, le=2)
    """That of the curriculum, and of writing the memory."""

    @model_validator(mode="after")
    def _learns(self) -> Self:
        if not (self.projects or self.targets):
            raise ValueError("projects and targets are both 0, so nothing would be learned")
        return self
