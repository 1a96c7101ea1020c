"""How a method is written down: states, edges, a memory, settings and a handler for each state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from pydantic import JsonValue

from evogate.core.options import Gate
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context, Guidance
from evogate.engine.episode import Episode
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Tools
from evogate.envs.protocol import Ability

S = TypeVar("S", bound=Frozen)
M = TypeVar("M", bound=Frozen)
E = TypeVar("E", bound="Evidence")


class Evidence(Frozen):
    """What a step found. It is stored with the transition, and guards see nothing else."""

    def summary(self) -> str:
        """One sentence for people."""
        raise NotImplementedError

    def about(self, entry: str) -> list[str]:
        """What the step did with one entry of the context, such as a library's unit."""
        return []

    def reported(self) -> Sequence[object] | None:
        """What it says of each episode of its step, in the form of `of`. `verify` holds the two together."""
        return None

    @staticmethod
    def of(episode: Episode) -> object:
        return episode.task, episode.score

    def plotted(self) -> tuple[str, float] | None:
        """The step's point on the score curve, and the name of its line."""
        return None

    def dropped(self) -> Guidance | None:
        """A candidate that no memory holds."""
        return None


class Guard(Generic[E]):
    """A pure function of the evidence, which can also state itself with the evidence's numbers."""

    def __init__(self, test: Callable[[E], bool], statement: Callable[[E], str]) -> None:
        self._test, self.statement, self.name = test, statement, test.__name__

    def __call__(self, evidence: E) -> bool:
        return self._test(evidence)


def guard(statement: Callable[[Any], str]) -> Callable[[Callable[[E], bool]], Guard[E]]:
    return lambda test: Guard(test, statement)


class Table(Frozen):
    """Part of a method's own view of what it has learned."""

    title: str
    rows: list[dict[str, JsonValue]]
    mermaid: str = ""
    """The same as a graph, if it is one."""


@dataclass(frozen=True)
class Edge:
    """Of the edges that leave a state, the first whose guard holds is taken."""

    trigger: str
    source: Enum
    target: Enum
    guard: Guard[Any] | None = None
    effect: Callable[[Any, Any], Any] | None = None
    """From the handler's memory and evidence to the memory that is stored."""


@dataclass(frozen=True)
class Method(Generic[S, M]):
    name: str
    summary: str
    settings: type[S]
    memory: type[M]
    """Its defaults are the memory at the start."""
    context: type[Context]
    edges: Sequence[Edge]
    """The first starts at the first state, and some lead to `Ending.NOMINATE`."""
    handlers: Mapping[Enum, Callable[[Tools[S], M], tuple[M, Evidence]]]
    nominee: Callable[[M, Gate], Context | None]
    """What to test. It is also asked in mid-run, since the budget may end the search in any state."""
    report: Callable[[M], str]
    """A sentence on how the search went, for the result."""
    workload: Callable[[S, Enum, M, Sizes], Workload]
    """What is left before the ending, from this state."""
    prompts: Prompts
    starved: Callable[[M], bool] = lambda memory: False
    """Whether the writer gave nothing usable, which the report then says."""
    needs: frozenset[Ability] = frozenset()
    embeds: Callable[[S], bool] = lambda settings: False
    """Whether a run with those settings needs an embedder."""
    actor: Mapping[str, JsonValue] = field(default_factory=dict)
    """Its own defaults for the actor's settings."""
    roles: tuple[str, ...] = ()
    """The purposes of its requests that `--role` can give to another model."""
    view: Callable[[M], list[Table]] | None = None
    """For a context that is better shown in tables than as its text."""
    draft: Callable[[M], Context | None] | None = None
    """The context that is being worked on, where that is not the nominee."""
    adopt: Callable[[Any], M] | None = None
    """The memory that goes on from one of its own contexts."""
    fixed: tuple[str, ...] = ()
    """Settings that its memory depends on, which a fork cannot change after the first step."""
    formerly: Mapping[str, JsonValue] = field(default_factory=dict)
    """For a setting that stored runs may lack, the value that behaves as they did."""

    def settings_of(self, config: RunConfig) -> S:
        return self.settings.model_validate({**self.formerly, **config.settings})

    def first_memory(self, start: Context) -> M:
        return self.adopt(start) if self.adopt and isinstance(start, self.context) else self.memory()

    def nominated(self, memory: M, gate: Gate, start: Context) -> Context | None:
        """A context that is still the one to beat is no nominee."""
        nominee = self.nominee(memory, gate)
        return None if nominee is None or (start != EMPTY and nominee.id() == start.id()) else nominee

    @property
    def initial(self) -> Enum:
        return self.edges[0].source

    def evidence_of(self, state: str) -> type[Evidence] | None:
        """What the handler of one of the method's own states declares that it returns."""
        handler = next((handler for own, handler in self.handlers.items() if own.name == state), None)
        return get_args(get_type_hints(handler)["return"])[1] if handler else None
