"""Everything that a run stores about itself at its start."""

from typing import TYPE_CHECKING

from pydantic import Field, JsonValue

from evogate.core.options import ActorSettings, Gate, ModelOptions
from evogate.core.values import Frozen, digest_of
from evogate.engine.runtime.budget import Budget
from evogate.envs.games.environment import GameConfig
from evogate.envs.protocol import EnvironmentConfig
from evogate.envs.taskfiles.environment import QuestionsConfig
from evogate.models.agent import AgentConfig


class Start(Frozen):
    """The context to beat, in place of the empty one."""

    name: str
    """Such as ``run r1``."""
    head: str = ""
    confirmed: bool = False
    """Whether it was proved better than none, if need be through a line of runs."""
    agent: str = ""
    """Who that was proved for: `RunConfig.agent_hash`."""
    labels: tuple[str, ...] | None = None
    """Those that the agent was offered then."""
    method: str
    context: str
    """As JSON, so that this run stands without the other."""


class Seen(Frozen):
    """The leak keys of the tasks that a context from an earlier run was learned on, and chosen on."""

    learned: tuple[str, ...] = ()
    chosen: tuple[str, ...] = ()


class StudyMembership(Frozen):
    """A run's place in a study."""

    study: str
    """Its name."""
    plan: str
    """A hash of all its runs' settings and tasks."""
    runs: int
    row: str
    baseline: str
    """The run that plays the starting agent's test episodes for this seed."""
    earlier: int
    """The nominees that its test tasks had met before it."""
    rivals: int
    """The rows that may have a nominee."""

    @property
    def nominees(self) -> int:
        """The number of the study's runs that may have a nominee."""
        return self.runs // (self.rivals + 1) * self.rivals

    @property
    def tries(self) -> int:
        """The ledger's count once all its runs have had a nominee, so that no verdict depends on which came first."""
        return self.earlier + self.nominees


class Parent(Frozen):
    """A run that this one was forked from, with all that a fork may change."""

    run: str
    token: str
    genesis: str
    seq: int
    """The last transition that they share."""
    hash: str
    """Its hash in the parent's chain."""
    settings: dict[str, JsonValue]
    gate: Gate
    budget: Budget
    study: StudyMembership | None = None


if TYPE_CHECKING:
    AnyEnvironment = EnvironmentConfig
else:  # code sees the protocol alone, and pydantic must know what a ledger may hold
    AnyEnvironment = QuestionsConfig | GameConfig


class RunConfig(Frozen):
    """A run's settings, models and fingerprints, which its hash chain starts from."""

    version: str
    """Of the evogate that started the run."""
    method: str
    settings: dict[str, JsonValue]
    gate: Gate
    seed: int
    split_seed: int
    tasks: str
    """Where the tasks came from. The run keeps its own copy of them."""
    environment: AnyEnvironment
    actor: ActorSettings
    agent: AgentConfig | None = None
    """The user's own agent, which then acts in the model's place."""
    workers: int | None = None
    model: str
    writer: str | None
    embedder: str | None = None
    roles: dict[str, str] = {}
    """Further models, such as the verifier's."""
    model_options: ModelOptions
    budget: Budget
    reuse: bool
    full_test: bool = True
    """False lets the test stop early, which that of a run stored without this field could not."""
    least_units: int = Field(default=25, exclude_if=lambda units: units == 25)
    """The fewest on which the test may stop early. The default is that of a run stored without this field."""
    prompt: str = Field(default="", exclude_if=lambda prompt: not prompt)
    """The text of the user's own prompt."""
    margin: float = Field(default=0, exclude_if=lambda margin: not margin)
    """The loss, on the scale of scores, that the test has to rule out. With 0, it has to prove a gain."""
    names_alternatives: bool = Field(default=False, exclude_if=lambda names: not names)
    """Whether its test also scores the cheap alternatives, which that of a run stored without this field does not."""
    fingerprints: dict[str, str]
    """Of each model, the agent, the scorer or environment, and the prompts. Resume refuses a change in any."""

    start: Start | None = None
    seen: Seen = Seen()
    lineage: tuple[Parent, ...] = ()
    """The oldest first."""
    study: StudyMembership | None = None

    def at(self, seq: int) -> "RunConfig":
        """Return the config as it was for that step, which a fork may have inherited."""
        config = self
        for parent in reversed(self.lineage):
            if seq > parent.seq:
                break
            config = self.model_copy(
                update={name: getattr(parent, name) for name in ("settings", "gate", "budget", "study")}
            )
        return config

    @property
    def agent_hash(self) -> str:
        """A hash of the model or agent that acts, and of the actor's settings."""
        acting = self.fingerprints.get("agent") or self.fingerprints["model"]
        return digest_of(self.actor.model_dump(), acting, *filter(None, [self.prompt]))

    @property
    def models(self) -> list[str]:
        """The specs of its chat models."""
        return [spec for spec in (self.model, self.writer, *self.roles.values()) if spec]

    @property
    def labels(self) -> tuple[str, ...]:
        """The closed set of answers, if there is one."""
        return self.environment.choices or ()

    def shown_type(self, type: str) -> str:
        """Return what a context may know of a task's type."""
        return "" if self.environment.hides_types else type
