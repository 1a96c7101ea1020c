"""A stored run, with its records as the values that they stand for."""

import json
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

from evogate.db.history import History
from evogate.db.records import TransitionRecord
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context, Embed
from evogate.engine.ending import BUDGET_SPENT, BudgetSpent, Ending, Nomination
from evogate.engine.gate.splits import Splits
from evogate.engine.gate.trial import Trial
from evogate.engine.machine import Evidence, Method
from evogate.engine.runtime.chart import Chart
from evogate.engine.runtime.embeddings import embed_stored
from evogate.engine.runtime.profile import Profile
from evogate.engine.selection import Scored
from evogate.envs.protocol import Split, Task


class Unsound(Exception):
    """A stored run fails a check. The message says how."""


def require(holds: object, otherwise: str) -> None:
    """Raise `Unsound` with that message unless the condition holds."""
    if not holds:
        raise Unsound(otherwise)


class RecordedStep(NamedTuple):
    """A stored transition with its evidence, and the method's memory before and after it."""

    record: TransitionRecord
    evidence: Evidence
    before: Any
    after: Any
    """The method's memory."""


class StoredRun:
    def __init__(self, history: History, config: RunConfig, method: Method[Any, Any], start: Context) -> None:
        self.history = history
        self.config = config
        self.method = method
        self.start = start
        self.chart = Chart(method)
        self._vectors: dict[str, dict[str, str]] = {}
        self._kinds: dict[str, type[Evidence]] = {
            Ending.NOMINATE.name: Nomination,
            Ending.TEST.name: Trial,
            Ending.TEST_EMPTY.name: Trial,
        }
        self._kinds |= {state.name: kind for state in method.handlers if (kind := method.evidence_of(state.name))}

    @cached_property
    def splits(self) -> Splits:
        return stored_splits(self.history)

    @cached_property
    def is_of_this_version(self) -> bool:
        """Whether this version of evogate began the run. Another may have worded things otherwise."""
        return self.config.version == version("evogate")

    def evidence(self, record: TransitionRecord) -> Evidence:
        """Parse a transition's evidence."""
        kind = BudgetSpent if record.trigger == BUDGET_SPENT else self._kinds[record.source]
        return kind.model_validate_json(record.evidence)

    def memory(self, record: TransitionRecord | None) -> Any:
        """Return the method's memory after that transition, or at the start."""
        return self.method.memory.model_validate_json(record.memory) if record else self.method.first_memory(self.start)

    def taken(self, record: TransitionRecord, before: Any) -> RecordedStep:
        """Parse a whole transition."""
        return RecordedStep(record, self.evidence(record), before, self.memory(record))

    def nominee(self, memory: Any, seq: int) -> Context | None:
        """Return what that memory would send to the test at that step."""
        return self.method.nominated(memory, self.config.at(seq).gate, self.start)

    def embed(self, seq: int) -> Embed:
        """Return a function that gives the vectors which the run had stored by that step."""
        basis = self.history.basis(seq)
        fingerprint = Profile.model_validate_json(basis.profile).fingerprints.get("embedder", "") if basis else ""
        if fingerprint not in self._vectors:
            self._vectors[fingerprint] = self.history.embeddings(fingerprint)
        return embed_stored(self._vectors[fingerprint], fingerprint)

    def context(self, stored: str) -> Context | None:
        """Parse an episode's context, or return None for an episode that no agent played."""
        found = json.loads(stored)
        made = [method.context for method in (self.method, *self.method.parts)]
        kinds = {kind.kind: kind for kind in (type(EMPTY), type(self.start), *made)}
        return kinds[found["kind"]].model_validate(found["value"]) if "value" in found else None


def stored_splits(history: History) -> Splits:
    """Read a run's tasks, by split."""
    records = history.tasks()
    return {
        split: [Task.model_validate_json(record.body) for record in records if record.split == split] for split in Split
    }


def rivals(memory: Any) -> dict[str, Scored[Any]]:
    """Return the contexts that a memory holds with their scores, such as ``best``."""
    return {name: value for name, value in memory if isinstance(value, Scored)}
