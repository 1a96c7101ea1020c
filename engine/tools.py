"""A handler's only way to the outside. Everything here is journaled, so a method writes nothing for resume."""

import dataclasses
import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from evogate.core.values import Frozen, derive_seed, digest_of
from evogate.db.recorder import Recorder
from evogate.db.records import EpisodeRecord
from evogate.engine.actor import Actor, Episode, Job
from evogate.engine.batch import Batch, Work
from evogate.engine.budget import Cost, OutOfBudget
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context
from evogate.engine.journal import Journal
from evogate.engine.meter import Meter
from evogate.engine.splits import Splits
from evogate.envs.protocol import Ability, Environment, Split, Task
from evogate.models.protocol import Backbone, Reply, Request

S = TypeVar("S", bound=Frozen)
Scores = dict[str, float]
"""By task id."""


@dataclass(frozen=True)
class Setup:
    """What a run works with."""

    config: RunConfig
    splits: Splits
    environment: Environment
    actor: Actor
    model: Backbone
    writer: Backbone
    skipped: frozenset[str] = frozenset()
    change: str = ""
    """Marks a change of model or scorer that the user accepted. It is part of every key from then on, so the
    interrupted step starts afresh, and no test compares one model's answers with another's."""

    def tasks(self, split: Split) -> list[Task]:
        return [task for task in self.splits[split] if task.id not in self.skipped]

    def cost(self, context: Context, tasks: Sequence[Task], seconds_a_call: float) -> Cost:
        """What playing the tasks costs: at most for calls, and closely for the tokens of one-step tasks."""
        calls = len(tasks) * self.environment.max_steps
        tokens = 0
        if self.config.budget.tokens:  # counting is not free
            shared = self.actor.prompt_tokens(context.guidance(), "") + self.actor.reply_tokens
            tokens = sum(shared + self.model.count(task.input) for task in tasks) * self.environment.max_steps
        return Cost(calls, tokens, calls * seconds_a_call)

    def ending_cost(self, nominee: Context, seconds_a_call: float) -> Cost:
        test = self.tasks(Split.TEST)
        return self.cost(EMPTY, test, seconds_a_call).plus(self.cost(nominee, test, seconds_a_call))


class Outside:
    """One step's view of the world. Only the ending holds this itself; methods get `Tools`."""

    def __init__(self, setup: Setup, recorder: Recorder, meter: Meter, seq: int, nominee: Context | None) -> None:
        """``nominee`` is what would be tested if the budget ran out now, and None within the ending."""
        self.setup = setup
        self.recorder = recorder
        self.seq = seq
        self.journal = Journal(recorder, seq, reuse=setup.config.reuse)
        self._meter = meter
        self._nominee = nominee
        self._batches = (f"{number}{setup.change}" for number in itertools.count(1))

    def _afford(self, cost: Cost, context: Context = EMPTY) -> None:
        """A context that is being played may become the nominee, so its test is kept back too."""
        if self._nominee is None:
            return
        for nominee in (self._nominee, context):
            reserve = self.setup.ending_cost(nominee, self._meter.seconds_a_call)
            if limit := self.setup.config.budget.exceeded_by(self._meter.spent.plus(cost, reserve)):
                raise OutOfBudget(limit)

    def play(self, context: Context, tasks: Sequence[Task], doing: str) -> dict[str, tuple[str, Episode]]:
        """Each task's episode with its key, in the tasks' order."""
        self._afford(self.setup.cost(context, tasks, self._meter.seconds_a_call), context)
        batch, stored = next(self._batches), context.stored()
        identity = digest_of(stored)
        episodes: dict[str, tuple[str, Episode]] = {}
        works = []
        for task in sorted(tasks, key=lambda task: task.input):  # inputs that begin alike share that prefix
            # The seed depends on the task alone, so both arms of a comparison get the same one.
            key, seed = f"{batch}/{task.id}", derive_seed(self.setup.config.seed, task.id)
            blank = EpisodeRecord(key, digest_of(identity, seed), task.id, stored, 1, 0.0, "")
            if record := self.journal.episode(key, blank.request):
                episodes[task.id] = (key, Episode.model_validate_json(record.body))
            else:
                works.append(self._episode_work(context, task, seed, blank, episodes))
        self._meter.begin_batch(doing, len(episodes), len(tasks))
        Batch(self.journal, self.setup.model, works).run()
        self._meter.end_batch(self.journal.usage(batch), kind="empty" if context == EMPTY else "context")
        return {task.id: episodes[task.id] for task in tasks}

    def _episode_work(
        self, context: Context, task: Task, seed: int, record: EpisodeRecord, into: dict[str, tuple[str, Episode]]
    ) -> Work[Episode]:
        replayable = Ability.REPLAY in self.setup.environment.abilities
        attempt = 1

        def start() -> tuple[str, Job[Episode]]:
            nonlocal attempt
            attempt = 1 if replayable else self.journal.fresh_attempt(record.key)
            return f"{record.key}/{attempt}", self.setup.actor.play(context, task, seed)

        def finish(episode: Episode) -> None:
            body = episode.model_dump_json()
            self.journal.add_episode(record._replace(attempt=attempt, score=episode.score, body=body))
            if not replayable:  # its calls alone could not bring it back
                self.journal.commit()
            into[task.id] = (record.key, episode)
            self._meter.tick("episodes")

        return Work(start, finish, task.id)

    def scores(self, context: Context, tasks: Sequence[Task], doing: str) -> Scores:
        return {task: episode.score for task, (_, episode) in self.play(context, tasks, doing).items()}

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        writer = self.setup.writer
        tokens = sum(writer.count_prompt(request.messages) + request.max_tokens for request in requests)
        self._afford(Cost(len(requests), tokens, len(requests) * self._meter.seconds_a_call))
        batch = next(self._batches)
        replies: dict[int, Reply] = {}

        def work(index: int, request: Request) -> Work[Reply]:
            key = f"{batch}/{index}"

            def job() -> Job[Reply]:
                return (yield dataclasses.replace(request, seed=derive_seed(self.setup.config.seed, self.seq, key)))

            def finish(reply: Reply) -> None:
                replies[index] = reply
                self._meter.tick("lessons")

            return Work(lambda: (key, job()), finish)

        self._meter.begin_batch("writing", 0, len(requests))
        Batch(self.journal, writer, list(itertools.starmap(work, enumerate(requests)))).run()
        self._meter.end_batch(self.journal.usage(batch), kind=None)
        return [replies[index] for index in range(len(requests))]


class Rollout(Frozen):
    """Episodes on evolve tasks, by reference, so that a memory stays small."""

    seq: int
    keys: tuple[str, ...]
    scores: Scores


class Tools(Generic[S]):
    """What a method can do. No validate or test text passes through here, so none can reach its prompts."""

    def __init__(self, outside: Outside, settings: S) -> None:
        self._outside = outside
        self._setup = setup = outside.setup
        self.settings = settings
        self.gate = setup.config.gate
        self.instruction = setup.config.actor.instruction
        self.abilities = setup.environment.abilities
        self.window = setup.model.window
        self.writer_window = setup.writer.window

    def task_ids(self, split: Split) -> list[str]:
        return [task.id for task in self._setup.tasks(split)]

    def _tasks(self, split: Split, ids: Sequence[str] | None) -> list[Task]:
        tasks = {task.id: task for task in self._setup.tasks(split)}
        return list(tasks.values()) if ids is None else [tasks[id] for id in ids]

    def rollout(self, context: Context, ids: Sequence[str] | None = None) -> Rollout:
        """Play evolve tasks, by default all."""
        played = self._outside.play(context, self._tasks(Split.EVOLVE, ids), "playing evolve tasks")
        return Rollout(
            seq=self._outside.seq,
            keys=tuple(key for key, _ in played.values()),
            scores={task: episode.score for task, (_, episode) in played.items()},
        )

    def episodes(self, rollout: Rollout) -> list[Episode]:
        evolve = {task.id for task in self._setup.splits[Split.EVOLVE]}
        stored = self._outside.recorder.history.episodes(rollout.seq)
        bodies = {record.key: record.body for record in stored if record.task in evolve}
        return [Episode.model_validate_json(bodies[key]) for key in rollout.keys if key in bodies]

    def score(self, context: Context, split: Split, ids: Sequence[str] | None = None) -> Scores:
        """Play evolve or validate tasks, by default all, for their scores alone."""
        if split is Split.TEST:
            raise ValueError("only the ending plays test tasks")
        return self._outside.scores(context, self._tasks(split, ids), f"playing {split} tasks")

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask the writer. Each request gets its seed from its place in the run."""
        return self._outside.ask(requests)

    def fits(self, request: Request) -> bool:
        writer = self._setup.writer
        return writer.count_prompt(request.messages) + request.max_tokens <= writer.window

    def count(self, text: str) -> int:
        """Tokens for the acting model."""
        return self._setup.model.count(text)

    def random(self, purpose: str) -> random.Random:
        """A stream of its own for this purpose and step."""
        return random.Random(derive_seed(self._setup.config.seed, self._outside.seq, purpose))
