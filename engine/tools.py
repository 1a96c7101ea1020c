"""A handler's only way to the outside. Everything here is journaled, so a method writes nothing for resume."""

import math
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from evogate.core.calls import call_from
from evogate.core.messages import Reply, Request, ToolCall
from evogate.core.values import Frozen, derive_seed
from evogate.engine.context import Case, Context, Guidance
from evogate.engine.episode import Episode
from evogate.engine.examples.classifier import Example
from evogate.engine.runtime.step import Scores, StepRunner
from evogate.engine.runtime.unaided import StartPilot
from evogate.envs.protocol import Ability, Practice, Split, Task
from evogate.models.embedding import Vectors

S = TypeVar("S", bound=Frozen)
T = TypeVar("T", bound=Frozen)


class Rollout(Frozen):
    """A reference to episodes on evolve tasks, which keeps a memory small. `Tools.episodes` reads them."""

    seq: int
    keys: tuple[str, ...]
    scores: Scores


class Project(Frozen):
    """A task to practise on. It starts as an evolve task does, has no answer, and is never scored."""

    id: str
    input: str
    practice: Practice


class EvolveTask(NamedTuple):
    """An evolve task without its answer."""

    input: str
    type: str


class Turn(NamedTuple):
    """The ids of some evolve tasks by epoch, and the position from which the rotation goes on."""

    epochs: dict[int, list[str]]
    position: int

    @property
    def ids(self) -> list[str]:
        """Return each id once, in order."""
        return list(dict.fromkeys(id for ids in self.epochs.values() for id in ids))


class Tools(Generic[S]):
    """What a handler can do: play tasks, ask the writer, embed, count tokens and draw random numbers.

    No test text passes through here, and validate text only for a refit, so neither can reach a writer. A call that the
    budget cannot pay for raises `OutOfBudget`, and a broken model or environment `Breakdown`. Leave both to the engine.

        played = tools.rollout(context, tools.rotation(0, 8).ids)
        failures = [episode for episode in tools.episodes(played) if episode.score < 1]
    """

    def __init__(self, runner: StepRunner, settings: S) -> None:
        self._runner = runner
        self._setup = setup = runner.setup
        self.settings = settings
        self.gate = setup.config.gate
        self.start = setup.start
        """The context to beat."""
        self.prompt = setup.config.prompt
        """The user's own, which a context may replace."""
        self.bare_instruction = setup.config.actor.instruction
        self.instruction = "\n\n".join(filter(None, [self.bare_instruction, self.prompt]))
        self.margin = setup.config.margin
        self.is_logged = any(task.trace for task in setup.playable[Split.EVOLVE][:1])
        """Whether the evolve tasks are traces, whose episodes are the same under every context."""
        self.briefing = setup.environment.briefing
        self.abilities = setup.environment.abilities
        self.interactive = Ability.STEPS in self.abilities
        own_actor = not (setup.config.agent or setup.config.actor.verify or Ability.PROGRAMS in self.abilities)
        self.can_narrow = own_actor
        """Whether a context can narrow a task's labels."""
        self.verifies, self.is_one_game = setup.config.actor.verify, setup.config.environment.one_game
        self.offered = setup.environment.tools
        """The tools that the agent may call at every step."""
        self.calling = setup.config.environment.calling
        self.may_replay = Ability.REPLAY in self.abilities or not self.offered
        """False for tools that may have effects outside an episode, which only the agent calls."""
        has_options = setup.config.environment.lists_actions or bool(self.offered)
        self.can_pilot = has_options and self.may_replay and own_actor and not setup.environment_calls
        """Whether code can take steps for the agent, at no cost in model calls."""
        self.labels = setup.sizes.labels
        """The size of the closed set of answers, or 0."""
        self.max_steps = setup.environment.max_steps
        self.shown_type = setup.config.shown_type
        self.window = setup.model.window
        self.has_writer = bool(setup.config.writer)
        """Whether a model of its own writes the lessons."""
        self.writer_window = setup.writer.window
        self.token_budget = setup.config.budget.tokens
        self.episode_calls = setup.actor.calls
        """The most calls that one episode takes."""
        self.reserved_tokens = setup.actor.reserved_tokens
        """What a step needs of the window after its observation."""

    def task_ids(self, split: Split) -> list[str]:
        """Return the ids of a split's tasks, without those that the user has skipped."""
        return [task.id for task in self._setup.tasks(split)]

    @cached_property
    def evolve_tasks(self) -> dict[str, EvolveTask]:
        """Return the evolve tasks by id, without those that the user has skipped."""
        return {task.id: EvolveTask(task.input, task.type) for task in self._setup.tasks(Split.EVOLVE)}

    @property
    def can_select_on_evolve(self) -> bool:
        """Whether evolve tasks can be scored beside validate: they are no traces, and the start holds nothing."""
        return not self.is_logged and not self.start.guidance().outline()

    def examples(self) -> list[Example]:
        """Return every evolve task that has a reply to imitate as a worked case, the spare ones too, at no cost."""
        return self._runner.examples(Split.EVOLVE)

    def reference_calls(self, id: str) -> list[ToolCall]:
        """Return the calls that an evolve task of an environment with tools gives as right, if it gives any."""
        (task,) = self._tasks(Split.EVOLVE, [id])
        return list(map(call_from, task.answer)) if self.offered and isinstance(task.answer, list) else []

    def examples_to_refit(self) -> list[Example]:
        """Return the validate tasks as worked cases, for the last step of a method that sets `Method.refits`."""
        return self._runner.examples(Split.VALIDATE)

    def under(self, settings: T) -> "Tools[T]":
        """Return the tools for a part of another method, with that method's settings."""
        return Tools(self._runner, settings)

    def rotation(self, start: int, count: int, *, shuffled: bool = False, close_gaps: bool = False) -> Turn:
        """Take ``count`` evolve tasks from position ``start``. After the last task, a new epoch begins.

        With ``shuffled``, the run's seed draws each epoch's order. A skipped task keeps its position, so that it moves
        no other. A method that computes ``start`` and stores none sets ``close_gaps``, or its turns would overlap.
        """
        tasks = self._setup.tasks(Split.EVOLVE) if close_gaps else self._setup.playable[Split.EVOLVE]
        ids, epochs, position = [task.id for task in tasks], dict[int, list[str]](), start
        while sum(map(len, epochs.values())) < count:
            epoch, index = divmod(position, len(ids))
            if epoch not in epochs:
                draw = random.Random(derive_seed(self._setup.config.seed, "order", epoch))
                order, epochs[epoch] = draw.sample(ids, len(ids)) if shuffled else ids, []
            if order[index] not in self._setup.skipped:
                epochs[epoch].append(order[index])
            position += 1
        return Turn(epochs, position)

    def rollout(
        self, context: Context, ids: Sequence[str] | None = None, *, explore: float = 0.0, epoch: int = 0
    ) -> Rollout:
        """Play the evolve tasks with those ids, by default all, at a temperature of at least ``explore``.

        A task keeps its seed within one ``epoch``. An id that is no evolve task's raises `KeyError`.
        """
        tasks, actor = self._tasks(Split.EVOLVE, ids), self._setup.actor.exploring(explore)
        return self._refer_to(self._runner.play(context, tasks, "playing evolve tasks", actor, epoch))

    def explore(self, pilots: Mapping[str, StartPilot]) -> Rollout:
        """Have a pilot play each of those evolve tasks with no model. It is made from the first observation."""
        return self._refer_to(self._runner.explore(self._tasks(Split.EVOLVE, list(pilots)), pilots))

    def _refer_to(self, played: Mapping[str, tuple[str, Episode]]) -> Rollout:
        scores = {task: episode.score for task, (_, episode) in played.items()}
        return Rollout(seq=self._runner.seq, keys=tuple(key for key, _ in played.values()), scores=scores)

    def score(self, context: Context, split: Split, ids: Sequence[str] | None = None) -> Scores:
        """Play evolve or validate tasks, by default all, and return only their scores. Test raises `ValueError`."""
        if split is Split.TEST:
            raise ValueError("only the ending plays test tasks")
        played = self._runner.play(context, self._tasks(split, ids), f"playing {split} tasks")
        return {task: episode.score for task, (_, episode) in played.items()}

    def play(
        self, context: Context, projects: Sequence[Project], *, explore: float, attempts: int, epoch: int
    ) -> list[Episode]:
        """Play projects with that many ``attempts`` and that temperature. Each episode's score is 0."""
        actor = self._setup.actor.practising(explore, attempts)
        played = self._runner.play(context, self._as_tasks(projects), "practising", actor, epoch)
        return [episode for _, episode in played.values()]

    def observe(self, projects: Sequence[Project]) -> list[str]:
        """Return what each project starts with, in words. No agent acts."""
        return self._runner.starts(self._as_tasks(projects))

    def episodes(self, *rollouts: Rollout) -> list[Episode]:
        """Read the episodes of rollouts from this or any earlier step."""
        return [episode for rollout in rollouts for episode in self.keyed_episodes(rollout).values()]

    def keyed_episodes(self, rollout: Rollout) -> dict[str, Episode]:
        """Read a rollout's episodes, by their keys in the ledger."""
        known = self._setup.evolve_episodes.setdefault(rollout.seq, {})
        if not known.keys() >= set(rollout.keys):
            evolve, wanted = {task.id for task in self._setup.splits[Split.EVOLVE]}, set(rollout.keys) - known.keys()
            stored = self._runner.recorder.history.episode_bodies(rollout.seq)
            known |= {
                key: Episode.model_validate_json(body) for key, task, body in stored if task in evolve and key in wanted
            }
        return {key: known[key] for key in rollout.keys if key in known}

    def shorten(self, episodes: Sequence[Episode], *, most_steps: float = math.inf) -> list[Episode]:
        """Cut the detours from interactive episodes on evolve tasks, by replays of ``most_steps`` in all for each."""
        episodes = [episode for episode in episodes if episode.task not in self._setup.skipped]
        if not self.may_replay:
            return episodes
        tasks = self._tasks(Split.EVOLVE, [episode.task for episode in episodes])
        return self._runner.shorten(tasks, episodes, most_steps)

    def cases(self, episode: Episode) -> tuple[Case, ...]:
        """Return an episode as worked cases for a context, one for each step."""
        return self._setup.actor.cases(episode)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask the writer in one batch. Each request gets its seed from its place in the run."""
        return self._runner.ask(requests)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a vector for each text. The method must say so in `Method.embeds`."""
        return self._runner.embed(texts)

    def counted(self, key: Hashable, count: Callable[[], int]) -> int:
        """Return ``count()``, once for each key in a step. It is stored, so a replay needs no tokenizer or meter."""
        return self._runner.counted(key, count)

    def count(self, text: str) -> int:
        """Count a text's tokens for the acting model."""
        return self.counted(text, lambda: self._setup.model.count(text))

    def count_bare_prompt(self) -> int:
        """Count the tokens of the actor's prompt without a context or a task."""
        return self.counted(None, lambda: self._setup.actor.prompt_tokens(Guidance(), ""))

    def fits(self, request: Request) -> bool:
        """Say whether a request and its reply fit the writer's window."""
        writer = self._setup.writing(request)
        prompt = self.counted((request.purpose, request.messages), lambda: writer.count_prompt(request.messages))
        return prompt + request.max_tokens <= writer.window

    def spare_tokens(self, split: Split) -> int:
        """Return what the budget leaves once the empty context has played a split and the test. Call in `counted`."""
        return self._runner.spare_tokens(split)

    def random(self, purpose: str) -> random.Random:
        """Return the random stream of this purpose and step, which is the same when the step runs again."""
        return random.Random(derive_seed(self._setup.config.seed, self._runner.seq, purpose))

    def _tasks(self, split: Split, ids: Sequence[str] | None) -> list[Task]:
        tasks = {task.id: task for task in self._setup.tasks(split)}
        return list(tasks.values()) if ids is None else [tasks[id] for id in ids]

    def _as_tasks(self, projects: Sequence[Project]) -> list[Task]:
        bases = self._tasks(Split.EVOLVE, [project.practice.base for project in projects])
        pairs = zip(bases, projects, strict=True)
        return [base.model_copy(update={**dict(project), "answer": ""}) for base, project in pairs]
