"""A handler's only way to the outside. Everything here is journaled, so a method writes nothing for resume."""

import random
from collections.abc import Sequence
from typing import Generic, TypeVar

from evogate.core.messages import Reply, Request
from evogate.core.values import Frozen, derive_seed
from evogate.engine.actors.model import MARGIN_TOKENS
from evogate.engine.actors.verifier.actor import VerifiedActor
from evogate.engine.context import Case, Context, Guidance
from evogate.engine.episode import Episode
from evogate.engine.runtime.step import Scores, StepRunner
from evogate.envs.protocol import Practice, Split, Task
from evogate.models.embedding import Vectors

S = TypeVar("S", bound=Frozen)


class Rollout(Frozen):
    """Episodes on evolve tasks, by reference, so that a memory stays small."""

    seq: int
    keys: tuple[str, ...]
    scores: Scores


class Project(Frozen):
    """A task to practise on."""

    id: str
    input: str
    practice: Practice


class Tools(Generic[S]):
    """What a method can do. No validate or test text passes through here, so none can reach its prompts."""

    def __init__(self, runner: StepRunner, settings: S) -> None:
        self._runner = runner
        self._setup = setup = runner.setup
        self.settings = settings
        self.gate = setup.config.gate
        self.start = setup.start
        self.instruction = setup.config.actor.instruction
        self.briefing = setup.environment.briefing
        self.background = setup.environment.background
        self.abilities = setup.environment.abilities
        self.labels = setup.sizes.labels
        self.max_steps = setup.environment.max_steps
        self.shown_type = setup.config.shown_type
        self.window = setup.model.window
        self.writer_window = setup.writer.window

    def context_room(self) -> int:
        """The most tokens that a context can give an interactive episode."""
        actor = self._setup.actor
        prompt = self._runner.counted(None, lambda: actor.prompt_tokens(Guidance(), ""))
        return (self.window - actor.reserved_tokens) // 2 - prompt - MARGIN_TOKENS

    def task_ids(self, split: Split) -> list[str]:
        return [task.id for task in self._setup.tasks(split)]

    def affordable_tokens(self, split: Split) -> int | None:
        """The longest context that a budget in tokens can still score on that split, and then test."""
        if not self._setup.config.budget.tokens:
            return None
        return self._runner.counted(("affordable", split), lambda: self._runner.affordable_tokens(split))

    def turn(self, number: int, size: int) -> list[str]:
        """The evolve tasks of that turn, counted from 0, when each takes the next few and none twice."""
        ids = self.task_ids(Split.EVOLVE)
        size = min(size, len(ids))
        return [ids[(number * size + index) % len(ids)] for index in range(size)]

    def rotation(self, start: int, count: int, *, shuffled: bool = False) -> tuple[dict[int, list[str]], int]:
        """That many evolve tasks in turn, by lap, and where the next turn starts. Skipping a task moves no other.

        With ``shuffled``, the run's seed draws each lap's order."""
        ids, epochs, position = [task.id for task in self._setup.splits[Split.EVOLVE]], dict[int, list[str]](), start
        while sum(map(len, epochs.values())) < count:
            epoch, index = divmod(position, len(ids))
            if epoch not in epochs:
                draw = random.Random(derive_seed(self._setup.config.seed, "order", epoch))
                order, epochs[epoch] = draw.sample(ids, len(ids)) if shuffled else ids, []
            epochs[epoch].extend({order[index]} - self._setup.skipped)
            position += 1
        return epochs, position

    def evolve_types(self) -> dict[str, str]:
        """By task id."""
        return {task.id: task.type for task in self._setup.tasks(Split.EVOLVE)}

    def _tasks(self, split: Split, ids: Sequence[str] | None) -> list[Task]:
        tasks = {task.id: task for task in self._setup.tasks(split)}
        return list(tasks.values()) if ids is None else [tasks[id] for id in ids]

    def rollout(
        self, context: Context, ids: Sequence[str] | None = None, *, explore: float = 0.0, epoch: int = 0
    ) -> Rollout:
        """Play evolve tasks, by default all, at a temperature of at least ``explore``.

        A task keeps its seed, but for another ``lap``, which draws another."""
        tasks, actor = self._tasks(Split.EVOLVE, ids), self._setup.actor.exploring(explore)
        played = self._runner.play(context, tasks, "playing evolve tasks", actor, epoch)
        return Rollout(
            seq=self._runner.seq,
            keys=tuple(key for key, _ in played.values()),
            scores={task: episode.score for task, (_, episode) in played.items()},
        )

    def practise(
        self, context: Context, projects: Sequence[Project], *, explore: float, attempts: int, epoch: int
    ) -> list[Episode]:
        """Nothing scores a project: its episode's score is 0, and only its verdicts tell how it went."""
        bases = self._tasks(Split.EVOLVE, [project.practice.base for project in projects])
        tasks = [
            base.model_copy(update={**dict(project), "answer": ""})
            for base, project in zip(bases, projects, strict=True)
        ]
        actor = self._setup.actor
        assert isinstance(actor, VerifiedActor), "a method that practises sets verify"
        played = self._runner.play(context, tasks, "practising", actor.practising(explore, attempts), epoch)
        return [episode for _, episode in played.values()]

    def instructions(self) -> dict[str, str]:
        """Of the evolve tasks, by id."""
        return {task.id: task.input for task in self._setup.tasks(Split.EVOLVE)}

    def starts(self, ids: Sequence[str]) -> dict[str, str]:
        """What each of those evolve tasks starts with, in words."""
        tasks = self._tasks(Split.EVOLVE, list(dict.fromkeys(ids)))
        unscored = [task.model_copy(update={"practice": Practice(base=task.id)}) for task in tasks]
        return dict(zip((task.id for task in tasks), self._runner.starts(unscored), strict=True))

    def episodes(self, rollout: Rollout) -> list[Episode]:
        return list(self.keyed_episodes(rollout).values())

    def keyed_episodes(self, rollout: Rollout) -> dict[str, Episode]:
        """By their keys in the ledger."""
        evolve = {task.id for task in self._setup.splits[Split.EVOLVE]}
        stored = self._runner.recorder.history.episode_bodies(rollout.seq)
        bodies = {key: body for key, task, body in stored if task in evolve}
        return {key: Episode.model_validate_json(bodies[key]) for key in rollout.keys if key in bodies}

    def shortened(self, episodes: Sequence[Episode]) -> list[Episode]:
        """Interactive episodes on evolve tasks without their detours, which the environment is asked about."""
        episodes = [episode for episode in episodes if episode.task not in self._setup.skipped]
        return self._runner.shorten(self._tasks(Split.EVOLVE, [episode.task for episode in episodes]), episodes)

    def cases(self, episode: Episode) -> tuple[Case, ...]:
        """An episode as turns for a context."""
        return self._setup.actor.cases(episode)

    def score(self, context: Context, split: Split, ids: Sequence[str] | None = None) -> Scores:
        """Play evolve or validate tasks, by default all, for their scores alone."""
        if split is Split.TEST:
            raise ValueError("only the ending plays test tasks")
        played = self._runner.play(context, self._tasks(split, ids), f"playing {split} tasks")
        return {task: episode.score for task, (_, episode) in played.items()}

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask the writer. Each request gets its seed from its place in the run."""
        return self._runner.ask(requests)

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._runner.embed(texts)

    def fits(self, request: Request) -> bool:
        writer = self._setup.writing(request)
        prompt = self._runner.counted(
            (request.purpose, request.messages), lambda: writer.count_prompt(request.messages)
        )
        return prompt + request.max_tokens <= writer.window

    def count(self, text: str) -> int:
        """Tokens for the acting model."""
        return self._runner.counted(text, lambda: self._setup.model.count(text))

    def random(self, purpose: str) -> random.Random:
        """A stream of its own for this purpose and step."""
        return random.Random(derive_seed(self._setup.config.seed, self._runner.seq, purpose))
