"""Running each handler again on its journal, with no model and no environment. Nothing is written."""

import json
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

from evogate.core.watch import Watcher
from evogate.db.recorder import Recorder
from evogate.db.records import BasisRecord, EpisodeRecord, Usage
from evogate.engine.audit.stored import RecordedStep, StoredRun, Unsound, require
from evogate.engine.context import EMPTY, Context
from evogate.engine.ending import BudgetSpent
from evogate.engine.gate.trial import Trial
from evogate.engine.meter import Meter
from evogate.engine.runtime.budget import Cost
from evogate.engine.runtime.driver import run_handler
from evogate.engine.runtime.embeddings import Embeddings
from evogate.engine.runtime.journal import Diverged
from evogate.engine.runtime.profile import Profile
from evogate.engine.runtime.setup import Setup, actor_for, prompts_fingerprint
from evogate.engine.runtime.step import StepRunner
from evogate.envs.protocol import Task
from evogate.models.embedding import Embedder
from evogate.models.protocol import Backbone, Queue


def _lacks(what: str) -> NoReturn:
    raise Unsound(f"Run again, the step asks for {what} that the journal lacks.")


class _Model(Backbone):
    spec = fingerprint = description = "absent"
    reuse_key = None

    def __init__(self, window: int) -> None:
        self.window = window

    def complete(self, queue: Queue) -> NoReturn:
        _lacks("a call")


class _Embedder(Embedder):
    spec = description = "absent"

    def __init__(self, fingerprint: str) -> None:
        self.fingerprint = fingerprint

    def raw(self, texts: Sequence[str]) -> NoReturn:
        _lacks("an embedding")


class _Environment:
    fingerprint = "absent"
    reply_pattern = at_once = None

    def __init__(self, profile: Profile) -> None:
        self.abilities = frozenset(profile.abilities)
        self.briefing, self.background, self.tools = profile.briefing, profile.background, profile.tools
        self.max_steps, self.reply_tokens = profile.max_steps, profile.reply_tokens

    def world(self, task: Task, seed: int) -> NoReturn:
        _lacks("an episode")

    def close(self) -> None:
        pass


class _Reader(Recorder):
    def claim_trial(self, nominee: str) -> int:
        return len(self.history.tried())


class _Journaled(StepRunner):
    stored_counts: list[int]

    def counted(self, what: Hashable, count: Callable[[], int]) -> int:
        place, counts = len(self.counts), self.stored_counts
        return super().counted(what, lambda: counts[place] if place < len(counts) else _lacks("a token count"))

    def _afford(self, cost: Cost, context: Context = EMPTY) -> None:
        """A budget may go by the clock, so where one ended the search is taken as recorded."""

    def _episode_work(self, job: object, task: Task, record: EpisodeRecord, into: object) -> NoReturn:
        _lacks(f"an episode ({record.key})")


class Replay:
    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._embeddings: dict[str | None, Embeddings] = {}

    def obstacle(self, steps: int) -> str | None:
        """Say why this evogate cannot replay the run, if it cannot. That is no fault of the run's."""
        stored = self._stored
        bases = [stored.history.basis(seq) for seq in range(1, steps + 1)]
        if None in bases:
            return "it has steps from ledger format 1, which kept no token counts"
        prompts = {Profile.model_validate_json(b.profile).fingerprints["prompts"] for b in bases if b}
        if prompts - {prompts_fingerprint(stored.method.prompts, stored.config)}:
            return f"evogate's prompts have changed since version {stored.config.version}, which began it"
        return None

    def check(self, step: RecordedStep) -> None:
        """Run the step's handler again, and compare its edge, evidence and memory with those stored."""
        stored, seq = self._stored, step.record.seq
        if isinstance(step.evidence, BudgetSpent):
            require(step.after == step.before, "A spent budget changed the method's memory.")
            return
        basis = stored.history.basis(seq)
        assert basis is not None
        runner, state = self._runner(basis, seq), stored.chart.states[step.record.source]
        if isinstance(step.evidence, Trial):
            runner.gate_rules = step.evidence.rules
        settings = stored.method.settings_of(runner.setup.config)
        try:
            memory, evidence = run_handler(stored.method, settings, state, step.before, runner)
        except Diverged as diverged:
            raise Unsound(f"Run again, the step's {diverged.what} asks for something else.") from diverged
        edge = stored.chart.follow(state, evidence)
        require(edge.trigger == step.record.trigger, f"Run again, the step takes the edge {edge.trigger}.")
        # `scores` recomputes the comparison and the looks. Another version may word its report otherwise.
        ignored = {"comparison", "looks"} if stored.is_of_this_version else {"comparison", "looks", "report"}
        _same("evidence", evidence, step.evidence, ignored)
        _same("memory", edge.effect(memory, evidence) if edge.effect else memory, step.after, set())

    def _runner(self, basis: BasisRecord, seq: int) -> StepRunner:
        stored, profile = self._stored, Profile.model_validate_json(basis.profile)
        config = stored.config.at(seq).model_copy(update={"reuse": False})
        environment, model = _Environment(profile), _Model(profile.window)
        roles: dict[str, Backbone] = {role: _Model(window) for role, window in profile.role_windows.items()}
        fingerprint = profile.fingerprints.get("embedder")
        embedder = _Embedder(fingerprint) if fingerprint else None
        if fingerprint not in self._embeddings:
            self._embeddings[fingerprint] = Embeddings(embedder, stored.history)
        setup = Setup(
            config,
            stored.splits,
            environment,
            actor_for(config, environment, model, roles),
            model,
            _Model(profile.writer_window),
            embedder,
            roles,
            frozenset(profile.skipped),
            profile.change,
            stored.start,
        )
        meter = Meter(Usage(), Watcher())
        runner = _Journaled(setup, _Reader(stored.history), meter, self._embeddings[fingerprint], seq, None)
        runner.stored_counts = json.loads(basis.counts)
        return runner


def _same(what: str, again: Any, recorded: Any, ignored: set[str]) -> None:
    new, old = (json.loads(value.model_dump_json(exclude=ignored)) for value in (again, recorded))
    for field in new:
        require(new[field] == old[field], f"Run again, the step gives another '{field}' in its {what}.")
