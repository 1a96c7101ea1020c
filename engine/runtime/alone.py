"""Playing episodes outside any run. Nothing is stored."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from evogate.core.calls import read_calls
from evogate.core.errors import Breakdown, InputError
from evogate.core.jobs import Job
from evogate.core.messages import Tool, ToolCall
from evogate.db.records import Answer
from evogate.engine.actors.continuation import Exchange, continue_episode
from evogate.engine.actors.model import ModelActor
from evogate.engine.context import Context, Embed
from evogate.engine.episode import Episode, Flaw
from evogate.engine.runtime.batch import Batch, Work, retry
from evogate.engine.runtime.journal import Asked, CallLog
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Task

Listener = Callable[[str], None]


class Played(NamedTuple):
    """An episode, with the tokens of its calls."""

    episode: Episode
    prompt_tokens: int
    reply_tokens: int
    is_one_step: bool

    @property
    def reply(self) -> str:
        """The last action."""
        return self.episode.steps[-1].action

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        """The tool calls that the last action is, if it is any."""
        last = self.episode.steps[-1]
        calls = (last.call,) if last.call else read_calls(last.action) if self.episode.tools else ()
        return tuple(call.model_copy(update={"id": call.id or f"call{number:05}"}) for number, call in enumerate(calls))

    @property
    def cut_off(self) -> bool:
        return self.episode.steps[-1].flaw is Flaw.CUT_OFF and (self.is_one_step or not self.episode.last_observation)


class _Order(NamedTuple):
    task: Task
    listener: Listener | None
    played: Future[Played]
    earlier: Sequence[Exchange] | None


class _Counter(CallLog):
    """Keeps each task's answers, until they are counted."""

    def __init__(self) -> None:
        self.answers: dict[str, list[Answer]] = defaultdict(list)

    def add_call(self, call: Asked, answer: Answer, *, reused: bool) -> None:
        self.answers[call.key.partition("/")[0]].append(answer)


class Desk:
    """Plays tasks as they come, side by side, with a run's own scheduler and retries.

    Any thread may `submit`. One thread calls `work`, and no other touches the models.
    """

    def __init__(self, setup: Setup, context: Context, embed: Embed) -> None:
        self._setup, self._opener = setup, retry(lambda: context.sessions(embed))
        self._open: dict[str, _Order] = {}
        self._ids, self._lock, self._counter = itertools.count(), threading.Lock(), _Counter()
        self._batch = Batch[Episode | None](self._counter, setup.model_in_episode, [])

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The environment's."""
        return self._setup.environment.tools

    @property
    def waiting(self) -> int:
        """How many tasks have no episode yet."""
        return len(self._open)

    def submit(
        self, task: Task, listener: Listener | None = None, earlier: Sequence[Exchange] | None = None
    ) -> Future[Played]:
        """Add a task. ``listener`` hears the agent's reply grow. Cancelling the future spares what has not begun.

        With ``earlier``, the caller plays the episode, and only the action after those is wanted.
        """
        order = _Order(task, listener, Future(), earlier)
        with self._lock:
            self._open[id := str(next(self._ids))] = order
            self._add(id)
        return order.played

    def work(self) -> None:
        """Play until no task is left. A task that keeps breaking down fails alone, and the others start again."""
        while self._open:
            try:
                self._batch.run()
            except (Breakdown, InputError) as error:
                with self._lock:
                    culprit = error.task if isinstance(error, Breakdown) else None
                    for id in [culprit] if culprit in self._open else list(self._open):
                        self._close(str(id), error)
                    self._batch = Batch(self._counter, self._setup.model_in_episode, [])
                    for id in self._open:
                        self._add(id)

    def _add(self, id: str) -> None:
        self._batch.add(Work(lambda: (id, self._play(id)), lambda episode: self._close(id, episode), id))

    def _play(self, id: str) -> Job[Episode | None]:
        task, listener, played, earlier = self._open[id]
        if not played.running() and not played.set_running_or_notify_cancel():
            return None
        actor = self._setup.actor.heard_by(listener)
        try:
            actor.check_fits(task)
            if earlier is not None and isinstance(actor, ModelActor):
                return (yield from continue_episode(actor, self._opener, task, self._setup.config.seed, earlier))
            return (yield from actor.play(self._opener, task, self._setup.config.seed))
        except InputError as error:  # which is this task's alone
            played.set_exception(error)
            return None

    def _close(self, id: str, result: Episode | Exception | None) -> None:
        (_, _, played, earlier), answers = self._open.pop(id), self._counter.answers.pop(id, [])
        if isinstance(result, Episode):
            tokens = sum(own.prompt_tokens for own in answers), sum(own.reply_tokens for own in answers)
            played.set_result(Played(result, *tokens, is_one_step=earlier is not None))
        elif result and not played.done():
            played.set_exception(result)
