"""UCE's settings. The paper publishes none of these values, so all are ours."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from evogate.core.values import listed
from evogate.engine.gate.splits import CAPS, EVOLVE_PER_LABEL
from evogate.envs.protocol import Split
from evogate.machines.common.workflows.exploration import ExploringSettings
from evogate.machines.uce.units import Kind

LEAST_BUDGET = 12
BUDGET_PER_LABEL = 3


class Settings(ExploringSettings):
    cycles: int = Field(3, ge=1)
    """Times that the library grows and is evaluated."""
    collect: int | None = Field(None, ge=1)
    """Evolve tasks played in a cycle, in rotation. By default 100, or 5 for each label if that is more."""
    budget: int | None = Field(None, ge=1)
    """New units tried in a cycle. By default 12, or 3 for each label if that is more."""
    kinds: Annotated[tuple[Kind, ...], BeforeValidator(listed)] = Field(tuple(Kind), min_length=1)
    """The kinds in use, with commas between. One alone is the paper's ablation."""
    schedule: Literal["yield", "uniform"] = "yield"
    """yield is Knowledge Yield Scheduling. uniform gives every kind the same share, as in the paper's ablation."""
    fitness: bool = True
    """false is the paper's ablation: fitness is still recorded, and steers nothing."""
    quote: bool = True
    """Whether units may be evolve tasks with their right replies. With false the writer words them all."""
    quoted_words: int = Field(6, ge=0)
    """With quote=false, this many words of a task in a row are a quote. 0 lets the writer quote."""
    reshuffle: Literal["code", "writer", "off"] = "code"
    """Who holds the reshuffle test. writer also asks the writer about each memory, which takes a strong model."""
    memories: int = Field(2, ge=1)
    """The most memories that a task is given."""
    strategies: int = Field(1, ge=1)
    """The most strategies that a task is given."""
    workflows: int = Field(2, ge=1)
    """The most workflows that a task is given."""
    skills: int = Field(1, ge=1)
    """The most skills that a task is given."""
    margin: float = Field(0.1, ge=0)
    """A quoted task is left out when it scores this much below the best one retrieved."""
    agree: bool = True
    """With labels, a task is given one quoted task: the best that has the label of its best rule."""
    type_boost: float = Field(0.2, ge=0)
    """Added to a unit's retrieval score when it is for the task's type."""
    fitness_weight: float = Field(0.1, ge=0)
    """Fitness times this is added to a unit's retrieval score."""
    place: Literal["auto", "task", "system"] = "auto"
    """Where written units stand: before the task, or in the system message as in the paper. auto is task for labels."""
    context_tokens: int = Field(1000, ge=16)
    """The most tokens that a task is given. They never take more than half of the model's window."""
    prune_below: float = Field(0.3, ge=0, le=1)
    """A unit with less fitness goes, unless its episodes still score above the starting agent's."""
    prune_after: int = Field(5, ge=1)
    """Uses before a unit's fitness is trusted."""
    redundant_above: float = Field(0.9, ge=0, le=1)
    """The cosine above which two units of a kind say the same. The fitter stays."""
    episodes: int = Field(3, ge=2)
    """The most episodes that the writer is shown for one unit."""
    explore: float = Field(1.0, ge=0, le=2)
    """The agent's temperature while collecting on a type of interactive task that it has not solved."""
    stop_when_perfect: bool = True
    """Whether the search ends once the best context has full marks, or workflows alone win every evolve task."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""

    def collect_for(self, labels: int) -> int:
        """Return how many tasks a cycle plays, given the number of labels."""
        return self.collect or max(CAPS[Split.EVOLVE], EVOLVE_PER_LABEL * labels)

    def budget_for(self, labels: int) -> int:
        """Return how many units a cycle tries, given the number of labels."""
        return self.budget or max(LEAST_BUDGET, BUDGET_PER_LABEL * labels)

    def limits(self) -> dict[Kind, int]:
        """Return the most units of each kind that a task is given."""
        return {kind: getattr(self, kind.plural) for kind in Kind}
