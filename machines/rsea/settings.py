"""RSEA's settings. The paper publishes none of these values, so all are ours."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from evogate.core.values import listed
from evogate.machines.common.workflows.exploration import ExploringSettings

Layer = Literal["strategy", "skills", "playbook"]


class Settings(ExploringSettings):
    generations: int = Field(3, ge=1)
    """Candidates to write."""
    layers: Annotated[tuple[Layer, ...], BeforeValidator(listed)] = Field(get_args(Layer), min_length=1)
    """The layers in use, with commas between. Fewer is the paper's layer ablation."""
    select_on: Literal["validate", "evolve"] = "validate"
    """The split that chooses between candidates. evolve is the paper's selection ablation."""
    rewrite: Literal["auto", "small", "screened", "single"] = "auto"
    """small asks for one lesson at a time, and screened also tries each, on questions. single is the paper's one call.
    auto is screened for questions without the playbook, and otherwise small."""
    drafts: int = Field(4, ge=1)
    """Strategies that a screened rewrite drafts, and the most conditions that no word points to."""
    screen: int = Field(24, ge=2)
    """Evolve tasks on which a draft is tried."""
    rollout: int = Field(50, ge=1)
    """Evolve tasks played in a generation. They are taken in rotation."""
    explore: float = Field(1.0, ge=0, le=2)
    """The agent's temperature in interactive rollouts, while it succeeds in under a tenth of the validate tasks."""
    lessons: int = Field(10, ge=1)
    """The most skills that small calls rewrite in a generation."""
    episodes: int = Field(3, ge=1)
    """Episodes shown to each small call. The single call sees four times as many."""
    cases: int = Field(3, ge=1)
    """The most worked cases that the playbook keeps on one topic."""
    cases_as: Literal["turns", "text"] = "turns"
    """How the agent sees the cases: as earlier turns, or as text in the system message."""
    context_tokens: int = Field(1000, ge=16)
    """The most tokens in a context. It never takes more than half of the model's window."""
    copied_words: int = Field(5, ge=0)
    """On free text, a lesson with this many words in a row from the prompt's example is left out. 0 keeps it."""
    quoted_words: int = Field(6, ge=0)
    """Without the playbook, this many words of a task in a row are a quote. 0 lets lessons quote."""
    fit_budget: bool = True
    """Under --max-tokens, and until there is a nominee, a candidate is cut to what the budget can still test."""
    stop_when_perfect: bool = True
    """Whether the search ends once the best context has full marks, since no later one could replace it."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""

    @property
    def screens(self) -> bool:
        """Whether drafts are tried one by one, where the tasks allow that."""
        if self.rewrite == "auto":
            return "playbook" not in self.layers
        return self.rewrite == "screened" and set(self.layers) != {"playbook"}
