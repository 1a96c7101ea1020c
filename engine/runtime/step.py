"""Playing episodes and asking the writer, through the journal and within the budget."""

import dataclasses
import itertools
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from evogate.core.jobs import Job
from evogate.core.messages import Reply, Request
from evogate.core.options import WIDTH
from evogate.core.values import derive_seed, digest_of
from evogate.db.records import EpisodeRecord
from evogate.engine.actors.base import Actor
from evogate.engine.context import EMPTY, Context, Opening, Session
from evogate.engine.episode import Episode, Step, call_world, open_world
from evogate.engine.examples.classifier import Example
from evogate.engine.examples.listing import list_examples
from evogate.engine.meter import Kind, Meter
from evogate.engine.runtime.batch import Batch, Work, retry
from evogate.engine.runtime.budget import Cost, OutOfBudget
from evogate.engine.runtime.detours import MOST_REPLAYS, shorten
from evogate.engine.runtime.embeddings import Embeddings
from evogate.engine.runtime.journal import Journal
from evogate.engine.runtime.overrun import Answerer, within_tokens
from evogate.engine.runtime.setup import Setup
from evogate.engine.runtime.unaided import StartPilot, play_unaided
from evogate.envs.protocol import Ability, Split, Task
from evogate.models.embedding import Vectors

if TYPE_CHECKING:  # a reader needs the machines, and no way to write
    from evogate.db.recorder import Recorder

Scores = dict[str, float]
"""By task id."""
SHORTENED, LOOKED_AT, EXPLORED = '{"kind":"shortened"}', '{"kind":"looked at"}', '{"kind":"explored"}'
RECORDED = '{"kind":"recorded"}'
"""Each stands for the context of an episode that no agent played."""


def episode_seed(run_seed: int, task: str, epoch: int) -> int:
    """Return a seed that does not depend on the context, so that both arms of a comparison get the same one."""
    return derive_seed(run_seed, task, epoch) if epoch else derive_seed(run_seed, task)


def _by_input(tasks: Sequence[Task]) -> list[Task]:
    """Inputs that begin alike become neighbours, which share that prefix in the cache."""
    return sorted(tasks, key=lambda task: task.input)


class _Plan(NamedTuple):
    """The episodes of one batch, by task: those that are over with their keys, and those still to play."""

    episodes: dict[str, tuple[str, Episode]]
    works: dict[str, Work[Episode]]


class StepRunner:
    """Plays and asks for one step, through its journal. Only the ending holds this itself; methods get `Tools`."""

    gate_rules: int | None = None
    """Set for the replay of a test, which is judged by the rules that it was played under."""

    def __init__(
        self,
        setup: Setup,
        recorder: "Recorder",
        meter: Meter,
        embeddings: Embeddings,
        seq: int,
        nominee: Context | None,
    ) -> None:
        """``nominee`` is what would be tested if the budget ran out now, and None within the ending."""
        self.setup = setup
        self.recorder = recorder
        self.seq = seq
        parents = (parent.token for parent in reversed(setup.config.lineage))
        self.journal = Journal(recorder, seq, reuse=setup.config.reuse, parent=next(parents, None))
        self.counts: dict[Hashable, int] = {}
        """The handler's token counts, in the order first asked for."""
        self._meter = meter
        self._embed = partial(embeddings.of, self.journal, progress=partial(meter.begin_batch, "embedding"))
        self._nominee = nominee
        self._batches = (f"{number}{setup.change}" for number in itertools.count(1))

    def counted(self, what: Hashable, count: Callable[[], int]) -> int:
        """Return a token count, which is stored with the transition, since a replay has no tokenizer."""
        if what not in self.counts:
            self.counts[what] = count()
        return self.counts[what]

    def _afford(self, cost: Cost, context: Context = EMPTY) -> None:
        """A context that is being played may become the nominee, so its test is kept back too."""
        if self._nominee is None:
            return
        for nominee in (self._nominee, context):
            reserve = self.setup.ending_cost(nominee, self._meter.pace)
            if limit := self.setup.config.budget.exceeded_by(self._meter.spent.plus(cost, reserve)):
                raise OutOfBudget(limit)

    def spare_tokens(self, split: Split) -> int:
        """Return what the budget in tokens leaves once the empty context has played that split and the test."""
        setup = self.setup
        bare = self._meter.spent.plus(setup.cost(EMPTY, setup.tasks(split)), setup.ending_cost(EMPTY))
        return int((setup.config.budget.tokens or 0) - bare.tokens)

    def keep_back(self, nominee: Context) -> None:
        """Raise `OutOfBudget` unless a context that would be nominated unplayed leaves room for its test."""
        if not self.setup.config.actor.verify:  # whose calls are reckoned at many times their usual number
            self._afford(Cost(), nominee)

    def play(
        self, context: Context, tasks: Sequence[Task], doing: str, actor: Actor | None = None, epoch: int = 0
    ) -> dict[str, tuple[str, Episode]]:
        """Play the tasks, and return each one's episode with its key, in the tasks' order."""
        if tasks and all(task.trace for task in tasks):
            return self._episodes(RECORDED, tasks, partial(self._recall, epoch), "reading traces", None, epoch)
        actor = actor or self.setup.actor
        self._afford(self.setup.cost(context, tasks, self._meter.pace, actor), context)
        kind: Kind = "empty" if context == EMPTY else "context"
        return self._episodes(context.stored(), tasks, self._player(context, actor, epoch), doing, kind, epoch)

    def _recall(self, epoch: int, task: Task, _: int) -> Job[Episode]:
        yield from ()
        assert task.trace is not None
        reply, score, feedback, work = dict(task.trace).values()
        steps = (Step(observation=task.input, action=reply, score=score),)
        told = {"feedback": feedback, "expected": task.answer_text and self._teach(task), "trace": work}
        return Episode(task=task.id, type=task.type, steps=steps, score=score, **told).model_copy(
            update={"epoch": epoch}
        )

    @cached_property
    def _teach(self) -> Callable[[Task], str]:
        return self.setup.config.environment.teacher()

    def examples(self, split: Split) -> list[Example]:
        """Return a split's tasks as worked cases, as far as their answers are replies to imitate."""
        tasks = [task for task in self.setup.splits[split] if task.id not in self.setup.skipped]
        return list_examples(tasks, self.setup.config.environment)

    def grade(self, mark: str, tasks: Sequence[Task], replies: Mapping[str, str]) -> list[Episode]:
        """Have the scorer grade a given reply to each task that has one. ``mark`` stands for the context."""

        def job(task: Task, seed: int) -> Job[Episode]:
            with open_world(self.setup.environment, task, seed) as world:
                score = (yield from call_world(world.step, replies[task.id])).score
            steps = (Step(observation=task.input, action=replies[task.id], score=score),)
            return Episode(task=task.id, type=task.type, steps=steps, score=score)

        graded = self._episodes(mark, [task for task in tasks if task.id in replies], job, "checking the judge", None)
        return [episode for _, episode in graded.values()]

    def interleave(
        self, contexts: Sequence[Context], doing: str
    ) -> Callable[[Sequence[Task]], list[dict[str, Episode]]]:
        """Return a function that plays further test tasks under each context, and gives each one's episodes by task.

        A task's episodes start side by side, in an order that the seed draws. So a server's bad minute, or any other
        drift, is as likely to fall on one context as on another.
        """
        setup, done = self.setup, 0
        players = [(next(self._batches), c.stored(), self._player(c, setup.actor_with(c), 0)) for c in contexts]
        draw = random.Random(derive_seed(setup.config.seed, "order of the test"))

        def play(tasks: Sequence[Task]) -> list[dict[str, Episode]]:
            nonlocal done
            tasks = [task for task in tasks if task.id not in setup.skipped]
            arms, works = [self._plan(batch, stored, tasks, job, 0) for batch, stored, job in players], []
            for task in _by_input(tasks):
                works += [arm.works[task.id] for arm in draw.sample(arms, len(arms)) if task.id in arm.works]
            done += len(arms) * len(tasks)
            self._run(works, doing, done - len(works), len(arms) * len(setup.tasks(Split.TEST)))
            return [{task.id: arm.episodes[task.id][1] for task in tasks} for arm in arms]

        return play

    def _player(self, context: Context, actor: Actor, epoch: int) -> Callable[[Task, int], Job[Episode]]:
        own = retry(lambda: context.sessions(self._embed))

        def opener(opening: Opening) -> Session:
            return own(dataclasses.replace(opening, type=self.setup.config.shown_type(opening.type)))

        def job(task: Task, seed: int) -> Job[Episode]:
            return (yield from actor.play(opener, task, seed)).model_copy(update={"epoch": epoch})

        return job

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a vector for each text."""
        try:
            return retry(lambda: self._embed(texts))
        finally:
            self.journal.commit()

    def explore(self, tasks: Sequence[Task], pilots: Mapping[str, StartPilot]) -> dict[str, tuple[str, Episode]]:
        """Have each task's pilot play it with no model."""
        self._afford(Cost())

        def job(task: Task, seed: int) -> Job[Episode]:
            return play_unaided(self.setup.environment, task, seed, pilots[task.id])

        return self._episodes(EXPLORED, tasks, job, "playing without a model", None)

    def shorten(self, tasks: Sequence[Task], episodes: Sequence[Episode], most_steps: float) -> list[Episode]:
        """Cut the episodes' detours. The results are journaled as episodes, so that the environment is asked once."""
        if replays := MOST_REPLAYS * len(tasks) * self.setup.environment_calls:
            self._afford(Cost(replays, 0, replays * self._meter.seconds_a_call))
        given = {episode.task: episode for episode in episodes}

        def job(task: Task, _: int) -> Job[Episode]:
            seed = self._seed(task, given[task.id].epoch)
            return shorten(self.setup.environment, task, seed, given[task.id], most_steps)

        return [episode for _, episode in self._episodes(SHORTENED, tasks, job, "cutting detours", None).values()]

    def starts(self, tasks: Sequence[Task]) -> list[str]:
        """Return what each task starts with, journaled as an episode of one step that takes no action."""

        def job(task: Task, seed: int) -> Job[Episode]:
            with open_world(self.setup.environment, task, seed) as world:
                first = yield from call_world(world.reset)
            return Episode(task=task.id, type=task.type, steps=(Step(observation=first.start, action=""),), score=0)

        looked = self._episodes(LOOKED_AT, tasks, job, "looking at tasks", None)
        return [episode.steps[0].observation for _, episode in looked.values()]

    def _episodes(
        self,
        stored: str,
        tasks: Sequence[Task],
        job: Callable[[Task, int], Job[Episode]],
        doing: str,
        kind: Kind,
        epoch: int = 0,
    ) -> dict[str, tuple[str, Episode]]:
        batch = next(self._batches)
        plan = self._plan(batch, stored, tasks, job, epoch)
        self._run(list(plan.works.values()), doing, len(plan.episodes), len(plan.episodes) + len(plan.works))
        self._meter.end_batch(
            self.journal.usage(batch), kind, sum(len(episode.verdicts) for _, episode in plan.episodes.values())
        )
        return {task.id: plan.episodes[task.id] for task in tasks}

    def _plan(
        self, batch: str, stored: str, tasks: Sequence[Task], job: Callable[[Task, int], Job[Episode]], epoch: int
    ) -> _Plan:
        plan, identity = _Plan({}, {}), digest_of(stored)
        for task in _by_input(tasks):
            key, seed = f"{batch}/{task.id}", self._seed(task, epoch)
            blank = EpisodeRecord(key, digest_of(identity, seed), task.id, stored, 1, 0.0, "")
            if record := self.journal.episode(key, blank.request):
                plan.episodes[task.id] = (key, Episode.model_validate_json(record.body))
            else:
                plan.works[task.id] = self._episode_work(partial(job, task, seed), task, blank, plan.episodes)
        return plan

    def _run(self, works: Sequence[Work[Episode]], doing: str, done: int, total: int) -> None:
        self._meter.begin_batch(doing, done, total)
        answerer: Answerer = self.setup.model_in_episode
        width = self.setup.environment.at_once or WIDTH
        if self._nominee is None and self.setup.config.actor.verify and (limit := self.setup.config.budget.tokens):
            answerer = within_tokens(answerer, limit, self._meter.spent.tokens, width, self.journal, self.recorder)
        Batch(self.journal, answerer, works, width).run()

    def _seed(self, task: Task, epoch: int) -> int:
        return episode_seed(self.setup.config.seed, task.id, epoch)

    def _episode_work(
        self, job: Callable[[], Job[Episode]], task: Task, record: EpisodeRecord, into: dict[str, tuple[str, Episode]]
    ) -> Work[Episode]:
        replayable = Ability.REPLAY in self.setup.environment.abilities
        attempt = 1

        def start() -> tuple[str, Job[Episode]]:
            nonlocal attempt
            has_tools = bool(self.setup.environment.tools)
            attempt, told = (1, "") if replayable else self.journal.fresh_attempt(record.key, has_tools)
            if told and has_tools:  # which may have effects outside
                self._meter.note(told)
            return f"{record.key}/{attempt}", job()

        def finish(episode: Episode) -> None:
            body = episode.model_dump_json()
            self.journal.add_episode(record._replace(attempt=attempt, score=episode.score, body=body))
            if not replayable:  # its calls alone could not bring it back
                self.journal.commit()
            into[record.task] = (record.key, episode)
            self._meter.tick("episodes")

        return Work(start, finish, task.practice.base if task.practice else task.id)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """Put the requests to the writer in one batch."""
        writer = self.setup.writing
        tokens = sum(writer(request).count_prompt(request.messages) + request.max_tokens for request in requests)
        self._afford(Cost(len(requests), tokens, len(requests) * self._meter.seconds_a_call))
        batch = next(self._batches)
        replies: dict[int, Reply] = {}

        def work(index: int, request: Request) -> Work[Reply]:
            key = f"{batch}/{index}"

            def job() -> Job[Reply]:
                reply: Reply = yield dataclasses.replace(
                    request, seed=derive_seed(self.setup.config.seed, self.seq, key)
                )
                return reply

            def finish(reply: Reply) -> None:
                replies[index] = reply
                self._meter.tick("lessons")

            return Work(lambda: (key, job()), finish)

        self._meter.begin_batch("writing", 0, len(requests))
        Batch(self.journal, writer, list(itertools.starmap(work, enumerate(requests)))).run()
        self._meter.end_batch(self.journal.usage(batch), kind=None)
        return [replies[index] for index in range(len(requests))]
