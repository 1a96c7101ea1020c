"""UCE's context: a library, from which each task retrieves its own few units."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, JsonValue

from evogate.core.values import Frozen, digest_of
from evogate.engine.context import Embed, Guidance, Opener, Opening, Session
from evogate.engine.examples.index import highest
from evogate.envs.scorers import folded
from evogate.machines.common.workflows.repertoire import Following
from evogate.machines.uce.units import Kind, Unit
from evogate.models.embedding import Vectors, cosines

Found = list[tuple[float, Unit]]
"""Units with their retrieval scores, the best first."""

MANUAL = (
    "The units are `recipe.value.units`, and the rules named here are in `recipe.value.retrieval`.",
    "Embed with `recipe.embedder`, to length 1. A unit's vector is the mean over its `condition`, scaled to length 1.",
    "A unit scores its cosine with the input, plus `type_boost` if its `type` is the task's, plus `fitness_weight` "
    "times (`credit` + 1) / (`uses` + 2). Of each `kind`, take the best `limits[kind]`.",
    "Drop units with `cases` that trail the best of those by more than `margin`. Keep the rest, the best first, while "
    "their `tokens` add up to no more than `tokens`.",
    "The note has a paragraph for each kind with a `text`: 'Memories:', 'Strategies:', 'Workflows:' or 'Skills:', and "
    "then a line '- TEXT' for each unit.",
    "Send the system message `recipe.system`, each case as a user's `input` and an assistant's `reply` (the best "
    "unit's last), and the input.",
)
AGREEING = "If a strategy is taken, the only unit with `cases` is the best one that has the best strategy's `topics`."
BESIDE_TASK = (
    "Put the note and an empty line before the input. Before a case's input, put the note of the best strategy alone, "
    "or without one the note that this input would get."
)
IN_SYSTEM = "Put an empty line and the note after the system message's text."
"""How another program retrieves as `Index` does."""


class Retrieval(Frozen):
    limits: dict[Kind, int]
    margin: float
    type_boost: float
    fitness_weight: float
    tokens: int
    beside_task: bool
    agree: bool = Field(default=False, exclude_if=lambda agree: not agree)
    """Stored only when set, so that a library without it keeps its hash."""


class Library(Following):
    """UCE's context: the units, and how a task retrieves them."""

    kind = "uce"

    units: tuple[Unit, ...] = ()
    retrieval: Retrieval
    practising: bool = False
    """Set on evolve tasks. None is then given a unit that came from it alone, which would earn fitness for nothing."""

    @property
    def varies(self) -> bool:
        return True

    @property
    def retrieves(self) -> bool:
        return True

    def with_units(self, units: Sequence[Unit]) -> "Library":
        """Return a copy with those units in place of its own."""
        return self.model_copy(update={"units": tuple(units)})

    def shown(self, units: Sequence[Unit]) -> Guidance:
        """Return those units in a section for each kind. The best case is last, where a small model heeds it most."""
        lines = {kind: [unit.text for unit in units if unit.kind is kind and unit.text] for kind in Kind}
        text = "\n\n".join("\n- ".join([f"{kind.plural.title()}:", *texts]) for kind, texts in lines.items() if texts)
        cases = tuple(case for unit in reversed(units) for case in unit.cases)
        return Guidance(note=text, cases=cases) if self.retrieval.beside_task else Guidance(text=text, cases=cases)

    def guidance(self) -> Guidance:
        return self.shown(self.units)

    def outline(self) -> list[str]:
        return [*self.procedures(), *(f"{unit.id} ({unit.kind}): {unit.content}" for unit in self.units)]

    def largest(self) -> Guidance:
        longest = sorted(self.units, key=lambda unit: -unit.tokens)
        units = [u for kind, k in self.retrieval.limits.items() for u in [u for u in longest if u.kind is kind][:k]]
        if self.retrieval.agree and any(unit.kind is Kind.STRATEGY for unit in units):
            units = [unit for unit in units if unit.text] + [unit for unit in longest if unit.cases][:1]
        notes = sum(bool(unit.cases) for unit in units) if self.retrieval.beside_task else 0
        return self.shown([*units, *[unit for unit in units if unit.text] * notes])

    def indexed(self) -> list[str]:
        return [text for unit in self.units for text in unit.condition]

    def manual(self) -> list[str]:
        rules, steps = self.retrieval, list(MANUAL)
        if rules.agree:
            steps.insert(3, AGREEING)
        return [*steps, BESIDE_TASK if rules.beside_task else IN_SYSTEM]

    def opener(self, embed: Embed) -> Opener:
        if not self.units:
            return lambda opening: Retrieved(self, [], opening)
        index = Index(self, condition_vectors(self.units, embed))
        return lambda opening: Retrieved(self, index.search(embed([opening.input])[0], opening), opening)

    def id(self) -> str:
        weighed = self.retrieval.fitness_weight > 0
        units = [
            (u.kind, u.type, u.condition, u.text, u.cases and u.content, u.fitness if weighed else 0.0)
            for u in self.units
        ]
        return self._with_repertoire(digest_of(self.retrieval.model_dump(), units)[:16])


def condition_vectors(units: Sequence[Unit], embed: Embed) -> Vectors:
    """Return the normalised mean of each unit's condition's embeddings."""
    vectors = embed([text for unit in units for text in unit.condition])
    sums = np.add.reduceat(vectors, np.cumsum([0, *(len(unit.condition) for unit in units[:-1])]))
    means: Vectors = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
    return means


class Index:
    """A unit scores the cosine of its condition to the task, a boost for the task's type, and part of its fitness."""

    def __init__(self, library: Library, vectors: Vectors) -> None:
        self._units, self._retrieval, self._vectors = library.units, library.retrieval, vectors
        self._library = library
        self._with_notes: dict[tuple[int, ...], Unit] = {}
        self._bonus = library.retrieval.fitness_weight * np.array([unit.fitness for unit in library.units])
        self._kinds = {kind: np.flatnonzero([unit.kind is kind for unit in library.units]) for kind in Kind}
        self._of_type: dict[str, list[int]] = {}
        self._withheld: dict[str, list[int]] = {}
        self._twins: dict[str, list[int]] = {}
        self._quoting: dict[tuple[str, ...], list[int]] = {}
        for row, unit in enumerate(library.units):
            if unit.cases:
                self._quoting.setdefault(unit.topics, []).append(row)
            if unit.type:
                self._of_type.setdefault(unit.type, []).append(row)
            if library.practising and len({source.task for source in unit.sources}) == 1:
                self._withheld.setdefault(unit.sources[0].task, []).append(row)
            if library.practising and len(unit.cases) == 1:
                self._twins.setdefault(folded(unit.cases[0].input), []).append(row)

    def search(self, query: Vectors, opening: Opening) -> Found:
        """Return the units that a task is given, within the limits for each kind and in tokens."""
        withheld = self._withheld.get(opening.task, []) + self._twins.get(folded(opening.input), [])
        ranked = self._nearest(query, opening.type, withheld)
        rules = [row for _, row in ranked if self._units[row].kind is Kind.STRATEGY and self._retrieval.agree]
        if rules:  # a small model that is shown one label in the rule and another in a case follows either
            ranked = self._nearest(query, opening.type, [*withheld, *self._against(self._units[rules[0]].topics)])
            spare = [pair for pair in ranked if self._units[pair[1]].cases][1:]
            ranked = [pair for pair in ranked if pair not in spare]
        least = max((score for score, row in ranked if self._units[row].cases), default=0) - self._retrieval.margin
        found, room = [], self._retrieval.tokens
        for score, row in ranked:
            if score >= least or not self._units[row].cases:
                unit = self._as_shown(row, withheld, rules[:1])
                if unit.tokens <= room:
                    found.append((score, unit))
                    room -= unit.tokens
        return found

    def _against(self, topics: tuple[str, ...]) -> list[int]:
        """Return the rows that quote a task of another topic."""
        return [row for quoted, rows in self._quoting.items() if quoted != topics for row in rows]

    def _nearest(self, query: Vectors, type: str, withheld: list[int]) -> list[tuple[float, int]]:
        """Return the best few rows of each kind, with their scores."""
        scores = cosines(self._vectors, query) + self._bonus
        scores[self._of_type.get(type, [])] += self._retrieval.type_boost
        scores[withheld] = -np.inf
        scores = scores.round(4)  # so that the last bits of a sum decide no order: the older unit wins a tie
        best = [
            (float(scores[row]), int(row))
            for kind, among in self._kinds.items()
            for row in among[highest(scores[among], self._retrieval.limits[kind])]
        ]
        return sorted((pair for pair in best if pair[0] > -np.inf), key=lambda pair: -pair[0])

    def _as_shown(self, row: int, withheld: list[int], rule: list[int]) -> Unit:
        """Give a quoted task the note that it would get itself. Without one, it teaches that notes are ignored."""
        unit = self._units[row]
        if not (unit.cases and self._retrieval.beside_task):
            return unit
        if (key := (row, len(rule), *(rule or withheld))) not in self._with_notes:
            rows = rule or [near for _, near in self._nearest(self._vectors[row], unit.type, withheld)]
            written = [self._units[near] for near in rows if self._units[near].text]
            first = unit.cases[0].model_copy(update={"input": self._library.shown(written).before(unit.cases[0].input)})
            tokens = unit.tokens + sum(other.tokens for other in written)
            self._with_notes[key] = unit.model_copy(update={"cases": (first, *unit.cases[1:]), "tokens": tokens})
        return self._with_notes[key]


class Retrieved(Session):
    """Gives one task the units that were found for it."""

    def __init__(self, library: Library, found: Found, opening: Opening) -> None:
        super().__init__(library.shown([unit for _, unit in found]), opening)
        self._library, self._found = library, found

    def guidance(self, budget: int | None) -> Guidance:
        while budget is not None and self._found and self._guidance.tokens(self._count) > budget:
            self._found.pop()
            self._guidance = self._library.shown([unit for _, unit in self._found])
        return self._guidance

    def notes(self) -> JsonValue:
        """Return the units that the agent was really given, with their retrieval scores."""
        return {unit.id: score for score, unit in self._found}
