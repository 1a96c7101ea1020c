"""All checks of a run, from its first step on, up to the first fault."""

from collections.abc import Callable
from typing import Literal

from evogate.core.errors import InputError, describe
from evogate.core.values import Frozen
from evogate.db.history import History
from evogate.db.integrity import Damage, Inspection, broken_seal
from evogate.db.records import TransitionRecord, genesis_hash
from evogate.engine.audit import chain
from evogate.engine.audit.replay import Replay
from evogate.engine.audit.scores import Scoring
from evogate.engine.audit.separation import Separation
from evogate.engine.audit.stored import StoredRun, Unsound, require
from evogate.engine.ending import FINAL
from evogate.engine.episode import Episode

Check = Literal["records", "chain", "splits", "edges", "scores", "replay", "head"]


class Finding(Frozen):
    """A fault in a stored run."""

    seq: int
    """The step, or 0 for the run as a whole."""
    check: Check
    message: str


class Verification(Frozen):
    """What `verify` found for one run."""

    run: str
    fault: Finding | None = None
    """The first."""
    finished: bool = False
    head: str = ""
    transitions: int = 0
    calls: int = 0
    episodes: int = 0
    """How many of each were checked."""
    replayed: bool = False
    note: str = ""
    """What could not be checked."""


class Auditor:
    def __init__(self, history: History, inspection: Inspection, read: Callable[[History], StoredRun]) -> None:
        self._history, self._inspection, self._read = history, inspection, read
        self._seq = self._calls = self._episodes = 0
        self._check: Check = "records"

    def verify(self, replay: bool, head: str | None) -> Verification:
        """Check the whole run, and stop at its first fault."""
        try:
            return self._verify(replay, head)
        except Unsound as unsound:
            message = str(unsound)
        except (
            ArithmeticError,
            AssertionError,
            AttributeError,
            InputError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            message = f"A record makes no sense ({describe(error).splitlines()[0]})."
        return Verification(
            run=str(self._history.run.name), fault=Finding(seq=self._seq, check=self._check, message=message)
        )

    def _verify(self, replay: bool, wanted_head: str | None) -> Verification:
        history = self._history
        lost, broken = self._inspection.lost_text(history), broken_seal(history)
        self._undamaged(lost)
        self._check = "chain"
        head = genesis_hash(history.run.config, history.tasks())
        require(head == history.run.genesis, "The run's settings, tasks or split are not those that it began with.")
        self._undamaged(broken)
        stored, steps = self._read(history), len(history.transitions())
        self._stored, self._scoring, self._separation = stored, Scoring(stored), Separation(stored)
        self._check = "splits"
        self._separation.check_tasks()
        self._replay = Replay(stored) if replay and not lost and not broken else None
        obstacle = self._replay.obstacle(steps) if self._replay else None
        self._replay = None if obstacle else self._replay

        state, self._memory = stored.method.initial.name, stored.memory(None)
        records = history.whole_transitions()
        for self._seq in range(1, steps + 2):  # the last is the step under way
            self._undamaged(lost)
            record = next(records, None)
            self._step(record, state, head)
            self._undamaged(broken)
            if record:
                state, head = record.target, record.hash
        for damage in filter(None, (lost, broken)):
            self._seq = damage.seq
            self._undamaged(damage)
        self._seq, self._check = 0, "chain"
        chain.check_lineage(stored.config, history, steps)
        self._check = "head"
        require(wanted_head in (None, head), f"The chain ends in {head}, and not in {wanted_head}.")
        notes = [f"It cannot be replayed: {obstacle}."] if obstacle else []
        if self._scoring.reworded:
            notes.append(f"{self._scoring.reworded} summaries are not in this version's words: trust why, not log.")
        return Verification(
            run=history.run.name,
            finished=state in FINAL,
            head=head,
            transitions=steps,
            calls=self._calls,
            episodes=self._episodes,
            replayed=self._replay is not None,
            note=" ".join(notes),
        )

    def _undamaged(self, damage: Damage | None) -> None:
        if damage and damage.seq == self._seq:
            self._check = "records"
            raise Unsound(damage.what)

    def _step(self, record: TransitionRecord | None, state: str, head: str) -> None:
        calls, records = self._history.whole_calls(self._seq), self._history.episodes(self._seq)
        self._calls, self._episodes = self._calls + len(calls), self._episodes + len(records)
        self._check = "chain"
        if record:
            require(record.seq == self._seq, "The transition is missing.")
            chain.check_link(record, head, calls, records)
        episodes = [(own, Episode.model_validate_json(own.body)) for own in records]
        chain.check_requests(self._stored.config, calls, episodes)
        self._check = "splits"
        self._separation.check_step(state, records)
        self._check = "edges"
        require(state not in FINAL or not (record or calls or records), "The run goes on after its end.")
        if record is None:
            return
        require(record.source == state, f"The transition leaves {record.source}, and the machine was in {state}.")
        step = self._stored.taken(record, self._memory)
        edge = self._scoring.check_edge(step)
        self._check = "scores"
        self._scoring.check_episodes(self._seq, calls, episodes)
        self._scoring.check_evidence(step, edge, episodes)
        if self._replay:
            self._check = "replay"
            self._replay.check(step)
        self._memory = step.after
