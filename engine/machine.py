"""How a method is written down: states, edges, a memory, settings and a handler for each state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from pydantic import JsonValue

from evogate.core.options import Gate
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.db.migrations.settings import complete_settings
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context, Guidance
from evogate.engine.episode import Episode
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Tools
from evogate.envs.protocol import Ability

S = TypeVar("S", bound=Frozen)
M = TypeVar("M", bound=Frozen)
E = TypeVar("E", bound="Evidence")
Row = dict[str, JsonValue]


class Evidence(Frozen):
    """What a step found. It is stored with the transition, and guards see nothing else.

    A subclass adds fields and a `summary`. The other methods are optional, and serve `why`, `verify` and the report.
    """

    def summary(self) -> str:
        """Return one sentence for people. It is hashed with the transition, so a release must not reword it."""
        raise NotImplementedError

    def details(self) -> list[str]:
        """Return further sentences on the step, which `why` shows after the summary."""
        return []

    def about(self, entry: str) -> list[str]:
        """Return sentences on what the step did with one entry of the context, such as a library's unit."""
        return []

    def reported(self) -> Sequence[object] | None:
        """Return what it says of each episode of its step, in the form of `of`. `verify` compares the two."""
        return None

    @staticmethod
    def of(episode: Episode) -> object:
        """Return what `reported` must say of that episode."""
        return episode.task, episode.score

    def plotted(self) -> tuple[str, float] | None:
        """Return the name of a line of the score curve, and the step's point on it."""
        return None

    def to_beat(self) -> float | None:
        """Return the best score before this step, at which the curve stays unless the step raises it."""
        return None

    def dropped(self) -> Guidance | None:
        """Return a candidate that no memory holds, so that `why` can still show it."""
        return None


class Guard(Generic[E]):
    """A pure function of the evidence, which can also state itself with the evidence's numbers."""

    def __init__(self, test: Callable[[E], bool], statement: Callable[[E], str]) -> None:
        self._test, self.statement, self.name = test, statement, test.__name__

    def __call__(self, evidence: E) -> bool:
        return self._test(evidence)


def guard(statement: Callable[[Any], str]) -> Callable[[Callable[[E], bool]], Guard[E]]:
    """Make a guard of a function of the evidence. ``statement`` words its condition with the evidence's numbers.

    @guard(lambda e: f"{e.left} draws left > 0")
    def draws_left(evidence: Drawn) -> bool: ...
    """
    return lambda test: Guard(test, statement)


class Table(Frozen):
    """Part of a method's own view of what it has learned."""

    title: str
    rows: list[Row]
    mermaid: str = ""
    """The same as a graph, if it is one."""


@dataclass(frozen=True)
class Edge:
    """A way from one state to the next. Of those that leave a state, the first whose guard holds is taken.

    Each state needs an edge without a guard. ``trigger`` names the edge in the ledger.

        Edge("best_update", State.VALIDATE, State.NEXT, beats_best, Memory.promote)
    """

    trigger: str
    source: Enum
    target: Enum
    guard: Guard[Any] | None = None
    effect: Callable[[Any, Any], Any] | None = None
    """Takes the handler's memory and evidence, and returns the memory that is stored."""


@dataclass(frozen=True, kw_only=True)
class Method(Generic[S, M]):
    """A way to evolve a context, written as a state machine. `docs/new-method.md` writes a whole one.

    The engine runs a state's handler, follows an edge, and stores the memory. It adds the budget and the test.
    """

    name: str
    summary: str
    settings: type[S]
    """Its fields are what ``--set`` takes, and their docstrings are their help."""
    memory: type[M]
    """What goes from step to step. Its defaults are the memory at the start."""
    context: type[Context]
    edges: Sequence[Edge]
    """The first starts at the first state, and some lead to `Ending.NOMINATE`."""
    handlers: Mapping[Enum, Callable[[Tools[S], M], tuple[M, Evidence]]]
    """Each returns the next memory and its evidence, whose class the audit reads from the return annotation."""
    workload: Callable[[S, Enum, M, Sizes], Workload]
    """Returns the work that is left before the ending, from this state."""
    prompts: Prompts
    nominee: Callable[[Any, Gate], Context | None] = lambda memory, gate: memory.nominee(gate)
    """Returns what to test. It is also asked in mid-run, since the budget may end the search in any state."""
    report: Callable[[Any], str] = lambda memory: memory.report()
    """Returns a sentence on how the search went, for the result."""
    starved: Callable[[M], bool] = lambda memory: False
    """Whether the writer gave nothing usable, which the report then says."""
    needs: frozenset[Ability] = frozenset()
    embeds: Callable[[S], bool] = lambda settings: False
    """Whether a run with those settings needs an embedder."""
    learns_from_all: bool = False
    """Whether it takes the rows past the evolve split's cap too, as `Tools.examples`."""
    classifies: bool = False
    """Whether it fits a classifier where there are labels, for which a larger default embedder pays."""
    for_questions: bool = False
    """Whether it needs a task file, whose answers it shows."""
    refits: bool = False
    """Whether its nominee may also have learned from the validate tasks."""
    parts: "Sequence[Method[Any, Any]]" = ()
    """The methods whose contexts it plays and nominates too."""
    alternatives: Callable[[M], dict[str, Context]] = lambda memory: {}
    """Returns cheap contexts by name, which the test also plays unless the run has a budget."""
    replays: Callable[[S], bool] = lambda settings: False
    """Whether a run with those settings must play its evolve tasks anew, which it cannot do with traces."""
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

    def settings_of(self, config: RunConfig) -> S:
        """Return a run's settings. One that is newer than the run has the value that behaves as the run did."""
        return self.settings.model_validate(complete_settings(self.name, config.settings))

    def first_memory(self, start: Context) -> M:
        """Return the memory that a run begins with, which adopts the context to beat if it can."""
        return self.adopt(start) if self.adopt and isinstance(start, self.context) else self.memory()

    def nominated(self, memory: M, gate: Gate, start: Context) -> Context | None:
        """Return the nominee, or None if there is none or it is still the context to beat."""
        nominee = self.nominee(memory, gate)
        return None if nominee is None or (start != EMPTY and nominee.id() == start.id()) else nominee

    def maker_of(self, context: Context | None) -> str:
        """Return the name of the method whose kind of context that is: one of its parts, or else itself."""
        return next((part.name for part in self.parts if isinstance(context, part.context)), self.name)

    def alternatives_under(self, memory: M, config: RunConfig) -> dict[str, Context]:
        """Return the cheap contexts that the test plays. A budget is not spent on them."""
        return {} if config.budget.limits() else self.alternatives(memory)

    @property
    def initial(self) -> Enum:
        """Return the first state."""
        return self.edges[0].source

    def evidence_of(self, state: str) -> type[Evidence] | None:
        """Return the class of evidence that a state's handler declares, or None for a state of the ending."""
        handler = next((handler for known, handler in self.handlers.items() if known.name == state), None)
        return get_args(get_type_hints(handler)["return"])[1] if handler else None
