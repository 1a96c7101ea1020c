"""Why one transition fell as it did."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from statistics import fmean
from typing import Any, NamedTuple

from evogate.core.options import Gate
from evogate.core.values import Frozen, digest, exact
from evogate.db.records import Played
from evogate.engine.audit.stored import RecordedStep, StoredRun, rivals
from evogate.engine.context import EMPTY, Context, Guidance
from evogate.engine.ending import BudgetSpent, Nomination
from evogate.engine.gate.looks import Look
from evogate.engine.gate.trial import Trial
from evogate.engine.runtime.step import Scores
from evogate.engine.selection import Validation, beats_best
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
    """One task's score on both sides. It is a plain class, since a test may have very many."""

    task: str
    type: str
    input: str
    before: float
    after: float | None
    """None if the challenger was stopped before this task."""
    change: int
    """1 if won, -1 if lost, and else 0."""


class Tally(Frozen):
    """The scores on one type of task, over the tasks that both sides played."""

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
    """Two contexts compared task by task."""

    challenger: str
    rival: str
    split: str
    total: Tally
    types: list[Tally]
    """The one that lost most comes first. A task without a type goes by its label."""
    tasks: list[Pair]
    """Those lost, those won, and the rest."""


class Why(Frozen):
    """Why a transition fell as it did: its rules, the context's diff, and the tasks won and lost."""

    run: str
    seq: int
    source: str
    trigger: str
    target: str
    summary: str
    details: list[str]
    rules: list[Rule]
    """In the order tried. The last is the one taken."""
    looks: list[Look]
    """Those of a test that could stop early."""
    diff: list[str]
    """Of the context, unified: from the rival to the challenger, or else from before the step to after it."""
    contest: Contest | None
    episodes: list[dict[str, Any]]
    """Those of the step, where there is no contest."""
    calls: list[str]
    """The keys of the step's calls outside any episode, such as the writer's."""
    evidence: dict[str, Any]
    hash: str


class Side(NamedTuple):
    name: str
    context: Context
    scores: Scores
    steps: tuple[int, int]
    """The first and the last in which it may have earned them."""


class Explainer:
    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    def why(self, step: RecordedStep) -> Why:
        """Explain one step."""
        record, evidence, stored = step.record, step.evidence, self._stored
        contest = None
        old: Context
        new: Context | Guidance
        if sides := self._sides(step):
            old, new = (side.context for side in sides)
            contest = self._contest(evidence.split if isinstance(evidence, Validation) else "test", *sides)
        elif isinstance(evidence, Nomination | Trial):
            old, new = stored.start, stored.nominee(step.before, record.seq) or stored.start
        else:
            old, new = self._draft(step.before), evidence.dropped() or self._draft(step.after)
        played = [] if contest else stored.history.played(record.seq, record.seq)
        calls = [] if contest else stored.history.call_keys(record.seq)
        return Why(
            episodes=[own._asdict() for own in played],
            calls=[key for key in calls if key.count("/") == 2],
            run=stored.history.run.name,
            **{field: getattr(record, field) for field in ("seq", "source", "trigger", "target", "hash")},
            summary=evidence.summary(),
            details=evidence.details(),
            rules=self._rules(step),
            looks=list(evidence.looks) if isinstance(evidence, Trial) else [],
            diff=list(difflib.unified_diff(self._outline(old), self._outline(new), n=1, lineterm=""))[2:],
            contest=contest,
            evidence=evidence.model_dump(mode="json"),
        )

    def _outline(self, context: Context | Guidance) -> list[str]:
        """The user's prompt is part of each context that does not replace it."""
        prompt = self._stored.config.prompt
        keeps_prompt = prompt and (context if isinstance(context, Guidance) else context.largest()).prompt is None
        return [*filter(None, prompt.splitlines() if keeps_prompt else ()), *context.outline()]

    def changes(self, step: RecordedStep) -> bool:
        """Say whether the context that is being worked on differs after the step."""
        before, after = self._draft(step.before), self._draft(step.after)
        return before != after and before.outline() != after.outline()

    def _draft(self, memory: Any) -> Context:
        method = self._stored.method
        return (method.draft(memory) if method.draft else method.nominee(memory, Gate.NONE)) or EMPTY

    def _rules(self, step: RecordedStep) -> list[Rule]:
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

    def places(self, step: RecordedStep) -> dict[str, dict[str, Place]]:
        """Return where a contest's episodes are stored, by side and task."""
        history = self._stored.history
        return {
            side.name: _places(history.played(*side.steps, digest(side.context.stored())), side.scores)
            for side in self._sides(step) or ()
        }

    def _sides(self, step: RecordedStep) -> tuple[Side, Side] | None:
        """The rival is the one that decided: the best if the candidate beat it, or else the working context."""
        evidence, seq, held = step.evidence, step.record.seq, rivals(step.before)
        if isinstance(evidence, Trial) and evidence.nominee and (nominee := self._stored.nominee(step.before, seq)):
            start = Side("starting agent", self._stored.start, evidence.empty, (seq, seq))
            return start, Side("nominee", nominee, evidence.nominee, (seq, seq))
        if not isinstance(evidence, Validation) or not held["best"].scores:  # the first scores have no rival
            return None
        name = "best" if "working" not in held or (evidence.gated and beats_best(evidence)) else "working"
        rival = held[name].context or EMPTY
        return (
            Side(
                "starting agent" if rival == EMPTY else f"{name} context", rival, getattr(evidence, name), (1, seq - 1)
            ),
            Side("candidate", self._draft(step.before), evidence.candidate, (seq, seq)),
        )

    def _contest(self, split: str, rival: Side, challenger: Side) -> Contest:
        tasks, after = self._tasks, challenger.scores.get
        pairs = [
            Pair(id, *tasks[id], score, after(id), _change(score, after(id))) for id, score in rival.scores.items()
        ]
        by_type = defaultdict(list)
        for pair in (both := [pair for pair in pairs if pair.after is not None]):
            by_type[pair.type].append(pair)
        types = [_tally(type, own) for type, own in by_type.items()] if set(by_type) != {""} else []
        return Contest(
            challenger=challenger.name,
            rival=rival.name,
            split=split,
            total=_tally("all", both),
            types=sorted(types, key=lambda tally: (tally.after - tally.before, tally.type)),
            tasks=sorted(pairs, key=lambda pair: (-1, 1, 0).index(pair.change)),
        )

    @cached_property
    def _tasks(self) -> dict[str, tuple[str, str]]:
        """Each one's type and input."""
        labels = {label_key(label): label for label in self._stored.config.labels}
        label = cache(lambda answer: labels.get(label_key(answer), ""))
        return {
            id: (type or label(answer), input)
            for id, _, input, type, answer in self._stored.history.task_fields("input", "type", "answer")
        }


@lru_cache(maxsize=1024)
def _change(before: float, after: float | None) -> int:
    difference = 0 if after is None else exact(after) - exact(before)
    if not difference:
        return 0
    return 1 if difference > 0 else -1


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
