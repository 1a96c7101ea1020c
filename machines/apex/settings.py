"""APEX's settings. The paper's are in points of a Jericho game and steps of 120; these are scaled to any game."""

from typing import Literal

from pydantic import Field

from evogate.core.values import Frozen


class Settings(Frozen):
    episodes: int = Field(50, ge=1)
    """Episodes to learn from, as in the paper. Evolve tasks are taken in rotation."""
    period: int = Field(5, ge=1)
    """Episodes between two updates of the map, as in the paper. Different tasks are played side by side."""
    policy: Literal["thompson", "ucb", "epsilon"] = "thompson"
    """How a milestone is chosen: Thompson sampling, UCB or epsilon-greedy."""
    first_sd: float = Field(0.3, ge=0)
    """Thompson's deviation for a milestone with one visit. The paper has 100 points."""
    least_sd: float = Field(0.01, ge=0)
    """Thompson's smallest deviation. The paper has 1 point."""
    c: float = Field(0.1, ge=0)
    """UCB's weight on doubt. The paper has 10 points."""
    epsilon: float = Field(0.1, ge=0, le=1)
    """Epsilon-greedy's chance of a random choice, as in the paper."""
    patience_new: float = Field(0.33, ge=0, le=1)
    """The share of an episode that an unvisited milestone may take beyond its key actions. The paper has 40 steps."""
    patience: float = Field(0.17, ge=0, le=1)
    """The same for any other milestone. The paper has 20 steps."""
    at_hand: bool = True
    """Whether a milestone is chosen only when its next key action is valid. false is the paper's rule."""
    achieved: Literal["grounded", "reported"] = "grounded"
    """grounded goes by actions and rewards. reported asks the agent after each step, as the paper does."""
    edits: Literal["grounded", "writer"] = "grounded"
    """writer lets the writer edit the map and pick the forks too, as in the paper, which takes a strong model."""
    structure: Literal["dag", "flat"] = "dag"
    """flat is the paper's ablation: no milestone has prerequisites."""
    credit: Literal["dag", "sequential"] = "dag"
    """sequential is the paper's ablation: a milestone is credited with the next one attempted."""
    discount: float = Field(0.6, ge=0, le=1)
    """The share of a dependent's return that a milestone gets, as in the paper."""
    forks: int = Field(6, ge=0)
    """The most forks that a map gains in an update, as in the paper. 0 is its ablation."""
    forks_until: float = Field(0.6, ge=0, le=1)
    """The share of the episodes after which no fork is added, as in the paper. It must cover one update."""
    terrain: bool = True
    """Whether actions are counted by place, so that one which cost points there is no longer offered."""
    wander: float = Field(0.6, ge=0, le=1)
    """The share of learning episodes that are advised a rarely tried action when no milestone is left. Needs forks."""
    stuck_after: int = Field(3, ge=1)
    """Visits after which a milestone that has earned nothing is diagnosed, as in the paper."""
    lessons: int = Field(20, ge=0)
    """The most lessons that a map keeps, as in the paper. The oldest go first."""
    new_lessons: int = Field(5, ge=0)
    """The most lessons that a map gains in an update, as in the paper."""
    similarity: float = Field(0.9, ge=-1, le=1)
    """The cosine between two tasks' openings from which they share a map."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""
