"""The loop of acting and verifying."""

import itertools
from collections.abc import Iterator
from typing import Self, cast

from evogate.core.jobs import Job
from evogate.core.options import ActorSettings
from evogate.core.values import derive_seed
from evogate.engine.actors.attempt import REFLECTION_TOKENS, Attempt
from evogate.engine.actors.model import REFLECTIONS_SHOWN, ModelActor
from evogate.engine.actors.verifier.exploring import REDRAWS, ExploringAttempt
from evogate.engine.actors.verifier.verifier import PROMPTS, Submission, Verifier
from evogate.engine.context import Opener
from evogate.engine.episode import Episode, Verdict, VerifierResult, open_world
from evogate.envs.protocol import Copyable, Environment, Task
from evogate.models.protocol import Backbone


class VerifiedActor(ModelActor):
    """An attempt that does not pass is undone, and the next is told the findings. The last one counts.

    Starting afresh means that a false FAIL cannot make the agent do its work twice over. It is not shown its earlier
    actions or errors, which a small model would copy.
    """

    def __init__(self, settings: ActorSettings, environment: Environment, backbone: Backbone, judge: Backbone) -> None:
        super().__init__(settings, environment, backbone)
        self._verifier = Verifier(judge, environment.background, settings.probes)
        self._retrying: ModelActor | None = None

    @property
    def calls(self) -> int:
        redraws = REDRAWS if self._retrying else 0
        return self.settings.attempts * (self.attempt_calls + self._verifier.calls + redraws)

    def practising(self, temperature: float, attempts: int) -> Self:
        """Its first attempt stays its best guess, and only the later ones are drawn."""
        actor = self.changed(attempts=attempts)
        actor._retrying = self.exploring(temperature) if temperature else None
        return actor

    def play(self, opener: Opener, task: Task, seed: int) -> Job[Episode]:
        seeds = (derive_seed(seed, number) for number in itertools.count())
        episodes: list[Episode] = []
        verdicts: list[Verdict] = []
        notes: list[str] = []
        while True:
            attempt = self._attempt(seeds, notes, episodes)
            with open_world(self.environment, task, seed) as world:
                episodes.append((yield from attempt.play(world, opener, task, seed)))
                invented = task.practice is not None and task.practice.invented
                submission = Submission(episodes[-1].goal, attempt.first.start, attempt.work, may_abstain=not invented)
                verdicts.append((yield from self._verifier.judge(submission, cast(Copyable, world).probe, seeds)))
            if verdicts[-1].outcome is VerifierResult.PASS or len(episodes) == self.settings.attempts:
                scores = tuple(episode.score for episode in episodes) if notes else ()
                told = {"reflections": tuple(notes), "attempt_scores": scores, "verdicts": tuple(verdicts)}
                return episodes[-1].model_copy(update=told)
            note = verdicts[-1].findings or PROMPTS.render("cues", cue="unverified")
            notes.append(self.shorten(note, REFLECTION_TOKENS))

    def _attempt(self, seeds: Iterator[int], notes: list[str], earlier: list[Episode]) -> Attempt:
        told = list(dict.fromkeys(notes))[-REFLECTIONS_SHOWN:]
        if self._retrying is None:
            return Attempt(self, seeds, told)
        dead_ends = {tuple(step.action for step in episode.steps) for episode in earlier}
        return ExploringAttempt(self._retrying if earlier else self, seeds, told, dead_ends)
