"""A method's edges as a running `transitions` machine, and as a diagram."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from transitions import Machine

from evogate.engine.ending import BUDGET_SPENT, FINAL, BudgetSpent, Ending, all_edges
from evogate.engine.machine import Edge, Evidence, Method


class _Position:
    state: str


class Chart:
    def __init__(self, method: Method[Any, Any]) -> None:
        self._edges = all_edges(method)
        self.states: dict[str, Enum] = {state.name: state for state in (*method.handlers, *Ending)}
        _check(method, self._edges, self.states)
        self._position = _Position()
        self._machine = Machine(
            self._position, states=list(self.states), initial=method.initial.name, auto_transitions=False
        )
        for edge in self._edges:
            self._machine.add_transition(edge.trigger, edge.source.name, edge.target.name, conditions=edge.guard)

    def follow(self, source: Enum, evidence: Evidence) -> Edge:
        """Return the first edge from the state whose guard holds."""
        self._machine.set_state(source.name)
        for edge in self.offered(source, evidence):
            if self._machine.events[edge.trigger].trigger(self._position, evidence):
                return edge
        raise AssertionError("_check ensures that every state has an edge without a guard")

    def offered(self, source: Enum, evidence: Evidence) -> list[Edge]:
        """Return the edges that this evidence can take from the state, in order."""
        spent = isinstance(evidence, BudgetSpent)
        return [edge for edge in self._edges if edge.source is source and (edge.trigger == BUDGET_SPENT) == spent]


def _check(method: Method[Any, Any], edges: Sequence[Edge], states: dict[str, Enum]) -> None:
    """`transitions` accepts misspelt states and dead ends, which would show only in mid-run."""
    if len(states) != len(method.handlers) + len(Ending):
        raise ValueError(f"{method.name} has a state with the name of one of the ending's")
    for edge in edges:
        for state in (edge.source, edge.target):
            if states.get(state.name) is not state:
                raise ValueError(f"{method.name} has no handler for {state.name}")
    if len({(edge.source, edge.trigger) for edge in edges}) < len(edges):
        raise ValueError(f"{method.name} uses one trigger twice from the same state")
    for state in method.handlers:
        if not any(edge.source is state and edge.guard is None for edge in method.edges):
            raise ValueError(f"{method.name} needs an edge without a guard from {state.name}")


def mermaid(method: Method[Any, Any]) -> str:
    """Draw a method's machine, with the ending, in Mermaid."""
    lines = ["stateDiagram-v2", f"    [*] --> {method.initial.name}"]
    for edge in all_edges(method):
        guard = f" [{edge.guard.name}]" if edge.guard else ""
        lines.append(f"    {edge.source.name} --> {edge.target.name}: {edge.trigger}{guard}")
    return "\n".join(lines + [f"    {state} --> [*]" for state in sorted(FINAL)])
