"""Why one transition fell as it did."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from statistics import fmean
from typing import Any

from evogate.core.values import Frozen, digest, exact
from evogate.db.records import Played
from evogate.engine.audit.stored import Stored, Taken, rivals
from evogate.engine.config import Gate
from evogate.engine.context import EMPTY, Context
from evogate.engine.ending import BudgetSpent, Nomination, Trial
from evogate.engine.outside import Scores
from evogate.engine.selection import Validation, beats_best
from evogate.envs.questions import QuestionsConfig
from evogate.envs.scorers import label_key


class Rule(Frozen):
    """An edge that was considered."""

    trigger: str
    guard: str | None
    statement: str
    """The guard with its numbers."""
    holds: bool


@dataclass(slots=True)
class Place:
    """Where an episode is stored."""

    seq: int
    key: str


@dataclass(slots=True)
class Pair:
    """A plain class, since a test may have very many."""

    task: str
    type: str
    input: str
    before: float
    after: float | None
    """None if the challenger was stopped before this task."""
    change: int
    """1 if won, -1 if lost, and else 0."""
    episodes: tuple[Place | None, Place | None]


class Tally(Frozen):
    """Over the tasks that both played."""

    type: str
    tasks: int
    before: float
    after: float
    won: int
    lost: int

    @property
    def worse(self) -> bool:
        return round(self.after - self.before, 9) < 0


class Contest(Frozen):
    challenger: str
    rival: str
    split: str
    total: Tally
    types: list[Tally]
    """The one that lost most comes first. A task without a type goes by its label."""
    tasks: list[Pair]
    """Those lost, those won, and the rest."""


class Why(Frozen):
    run: str
    seq: int
    source: str
    trigger: str
    target: str
    summary: str
    rules: list[Rule]
    """In the order tried. The last is the one taken."""
    diff: list[str]
    """Of the context, unified: from the rival to the challenger, or else from before the step to after it."""
    contest: Contest | None
    episodes: list[dict[str, Any]]
    """Those of the step, where there is no contest."""
    calls: list[str]
    """The keys of the step's calls outside any episode, such as the writer's."""
    evidence: dict[str, Any]
    hash: str


class Explainer:
    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._rivals: dict[tuple[object, ...], dict[str, Place]] = {}

    def why(self, step: Taken) -> Why:
        record, evidence, stored = step.record, step.evidence, self._stored
        contest = None
        if isinstance(evidence, Validation):
            old, new, contest = self._validation(step, evidence)
        elif isinstance(evidence, Nomination | Trial):
            nominee = stored.nominee(step.before, record.seq)
            old, new = stored.start.outline(), (nominee or stored.start).outline()
            if isinstance(evidence, Trial) and evidence.nominee and nominee:
                sides = {"starting agent": (stored.start, evidence.empty), "nominee": (nominee, evidence.nominee)}
                contest = self._contest(record.seq, record.seq, "test", sides)
        else:
            dropped = evidence.dropped()
            old, new = self._draft(step.before).outline(), (dropped or self._draft(step.after)).outline()
        played = [] if contest else stored.history.played(record.seq, record.seq)
        calls = [] if contest else stored.history.call_keys(record.seq)
        return Why(
            episodes=[own._asdict() for own in played],
            calls=[key for key in calls if key.count("/") == 2],
            run=stored.history.run.name,
            **{field: getattr(record, field) for field in ("seq", "source", "trigger", "target", "hash")},
            summary=evidence.summary(),
            rules=self._rules(step),
            diff=list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:],
            contest=contest,
            evidence=evidence.model_dump(mode="json"),
        )

    def changes(self, step: Taken) -> bool:
        """Whether the context that is being worked on differs after the step."""
        before, after = self._draft(step.before), self._draft(step.after)
        return before != after and before.outline() != after.outline()

    def _draft(self, memory: Any) -> Context:
        method = self._stored.method
        return (method.draft(memory) if method.draft else method.nominee(memory, Gate.NONE)) or EMPTY

    def _rules(self, step: Taken) -> list[Rule]:
        chart, evidence, rules = self._stored.chart, step.evidence, list[Rule]()
        for edge in chart.offered(chart.states[step.record.source], evidence):
            if edge.guard:
                name, statement, holds = edge.guard.name, edge.guard.statement(evidence), edge.guard(evidence)
            elif isinstance(evidence, BudgetSpent):
                spent = f"after {evidence.calls:,} calls and {evidence.tokens:,} tokens"
                name, statement, holds = None, f"{spent}, the next batch and the test could pass {evidence.limit}", True
            else:
                name, statement, holds = None, "otherwise" if rules else "the only way on", True
            rules.append(Rule(trigger=edge.trigger, guard=name, statement=statement, holds=holds))
            if holds:
                break
        return rules

    def _validation(self, step: Taken, evidence: Validation) -> tuple[list[str], list[str], Contest | None]:
        """The rival is the one that decided: the best if the candidate beat it, or else the working context."""
        held = rivals(step.before)
        name = "best" if "working" not in held or (evidence.gated and beats_best(evidence)) else "working"
        if not held[name].scores:  # the starting agent's first scores
            return [], [], None
        rival, candidate = held[name].context or EMPTY, self._draft(step.before)
        sides = {
            "starting agent" if rival == EMPTY else f"{name} context": (rival, getattr(evidence, name)),
            "candidate": (candidate, evidence.candidate),
        }
        return rival.outline(), candidate.outline(), self._contest(1, step.record.seq, evidence.split, sides)

    def _contest(self, first: int, seq: int, split: str, sides: dict[str, tuple[Context, Scores]]) -> Contest:
        """The rival's episodes are the first from step ``first`` on that gave its scores."""
        (rival, (old, before)), (challenger, (new, after)) = sides.items()
        history, tasks = self._stored.history, self._tasks
        context = digest(old.stored())
        if (key := (first, context, *before.values())) not in self._rivals:
            self._rivals[key] = _places(history.played(first, max(first, seq - 1), context), before)
        earlier = self._rivals[key]
        later = _places(history.played(seq, seq, digest(new.stored())), after)
        pairs = [
            Pair(id, *tasks[id], score, after.get(id), _change(score, after.get(id)), (earlier.get(id), later.get(id)))
            for id, score in before.items()
        ]
        by_type = defaultdict(list)
        for pair in (both := [pair for pair in pairs if pair.after is not None]):
            by_type[pair.type].append(pair)
        types = [_tally(type, own) for type, own in by_type.items()] if set(by_type) != {""} else []
        return Contest(
            challenger=challenger,
            rival=rival,
            split=split,
            total=_tally("all", both),
            types=sorted(types, key=lambda tally: (tally.after - tally.before, tally.type)),
            tasks=sorted(pairs, key=lambda pair: (-1, 1, 0).index(pair.change)),
        )

    @cached_property
    def _tasks(self) -> dict[str, tuple[str, str]]:
        """Each one's type and input."""
        source = self._stored.config.environment
        labels = {label_key(c): c for c in source.choices or ()} if isinstance(source, QuestionsConfig) else {}
        label = cache(lambda answer: labels.get(label_key(answer), ""))
        return {
            id: (type or label(answer), input)
            for id, _, input, type, answer in self._stored.history.task_fields("input", "type", "answer")
        }


@lru_cache(maxsize=1024)
def _change(before: float, after: float | None) -> int:
    difference = 0 if after is None else exact(after) - exact(before)
    return (difference > 0) - (difference < 0)


def _places(played: Sequence[Played], scores: Scores) -> dict[str, Place]:
    return {own.task: Place(own.seq, own.key) for own in reversed(played) if scores.get(own.task) == own.score}


def _tally(type: str, pairs: Sequence[Pair]) -> Tally:
    changes = Counter(pair.change for pair in pairs)
    return Tally(
        type=type,
        tasks=len(pairs),
        before=fmean([pair.before for pair in pairs]),
        after=fmean([pair.after or 0 for pair in pairs]),
        won=changes[1],
        lost=changes[-1],
    )
