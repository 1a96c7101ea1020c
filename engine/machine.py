"""How a method is written down: states, edges, a memory, settings and a handler for each state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from pydantic import JsonValue

from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.config import Gate
from evogate.engine.context import Context
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Tools
from evogate.envs.protocol import Ability

S = TypeVar("S", bound=Frozen)
M = TypeVar("M", bound=Frozen)


class Evidence(Frozen):
    """What a step found. It is stored with the transition, and guards see nothing else."""

    def summary(self) -> str:
        """One sentence for people."""
        raise NotImplementedError

    def about(self, entry: str) -> list[str]:
        """What the step did with one entry of the context, such as a library's unit."""
        return []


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
    guard: Callable[[Any], bool] | None = None
    """A pure function of the evidence."""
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
    needs: frozenset[Ability] = frozenset()
    embeds: bool = False
    actor: Mapping[str, JsonValue] = field(default_factory=dict)
    """Its own defaults for the actor's settings."""
    roles: tuple[str, ...] = ()
    """The purposes of its requests that `--role` can give to another model."""
    view: Callable[[M], list[Table]] | None = None
    """For a context that is better shown in tables than as its text."""

    @property
    def initial(self) -> Enum:
        return self.edges[0].source

    def evidence_of(self, state: str) -> type[Evidence] | None:
        """What the handler of one of the method's own states declares that it returns."""
        handler = next((handler for own, handler in self.handlers.items() if own.name == state), None)
        return get_args(get_type_hints(handler)["return"])[1] if handler else None
