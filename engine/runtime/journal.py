"""The journal of one step: every result from outside, under a key made from its place in the step.

A resumed run runs the interrupted handler again, and the journal answers what it has.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from evogate.core.errors import EvogateError
from evogate.core.messages import ONE_CALL_OR_TEXT, Message, Reply, Request
from evogate.core.text import shortened
from evogate.core.values import canonical, digest
from evogate.db.records import (
    Answer,
    CallRecord,
    EpisodeRecord,
    Link,
    NewCall,
    Usage,
    journal_hash,
    link_messages,
    question_hash,
    request_hash,
)
from evogate.models.protocol import Backbone

if TYPE_CHECKING:  # a reader needs the machines, and no way to write
    from evogate.db.recorder import Recorder


TOLD_CHARS = 200


class Diverged(EvogateError):
    def __init__(self, run: str, seq: int, what: str) -> None:
        super().__init__(
            f"Run {run} cannot go on: {what} of step {seq} now asks for something other than what the ledger "
            "recorded, so evogate or the environment has changed. Resume with the earlier version, or start a new run."
        )
        self.what = what


class Asked(NamedTuple):
    """A request with its place and its hashes."""

    key: str
    request: Request
    hash: str
    question: str | None
    """The same for requests that must get the same answer; None when the answer is drawn at random."""
    model: str
    prompt: list[Link]
    parameters: str
    may_inherit: bool = True
    """Whether the run that this one was forked from may answer it."""


def to_answer(reply: Reply, with_tools: bool) -> Answer:
    """Return a reply as the ledger holds it. Where tools were offered, its text and calls are stored as one message."""
    text = canonical(Message("assistant", reply.text, reply.tool_calls).as_dict()) if with_tools else reply.text
    return Answer(text, reply.thinking, reply.cut_off, reply.prompt_tokens, reply.reply_tokens)


def to_reply(answer: Answer, with_tools: bool) -> Reply:
    """Return the reply that `to_answer` stored."""
    if not with_tools:
        return Reply(*answer)
    message = Message.from_json(answer.reply)
    return Reply(message.content, *answer[1:], message.tool_calls)


def _calls_in(answer: Answer) -> list[str]:
    """An answer to a request without tools, such as a simulated user's, is no message."""
    try:
        return [
            shortened(str(call), lambda part: len(part) <= TOLD_CHARS) for call in to_reply(answer, True).tool_calls[:1]
        ]
    except (ValueError, TypeError):
        return []


class CallLog:
    """What the scheduler needs of a journal. This one keeps nothing, for an episode outside any run."""

    reuse, uncommitted = False, 0

    def place(self, key: str, request: Request, backbone: Backbone) -> Asked:
        """Give a request its key and its hashes."""
        return Asked(key, request, "", None, backbone.fingerprint, [], "")

    def answer(self, call: Asked) -> Answer | None:
        """Return what this very call was answered before an interruption, or in the run that was forked."""
        return None

    def known_answers(self, calls: Sequence[Asked]) -> dict[str, Answer]:
        """Return the answers that the same model gave to the same questions, in any run of the ledger."""
        return {}

    def add_call(self, call: Asked, answer: Answer, *, reused: bool) -> None:
        """Keep an answer until the next commit."""

    def commit(self) -> None:
        """Store what was added, in one transaction."""


class Journal(CallLog):
    """The calls and episodes of one step."""

    def __init__(self, recorder: "Recorder", seq: int, *, reuse: bool, parent: str | None = None) -> None:
        """``parent`` is the token of the run that this one was forked from."""
        self._recorder = recorder
        self._seq = seq
        self.reuse = reuse
        self.trial = ""
        """Set on test. A model that may have drifted unseen then answers both arms anew, or neither."""
        self._calls = {call.key: call for call in recorder.history.calls(seq)}
        self._episodes = {episode.key: episode for episode in recorder.history.episodes(seq)}
        self._begun: dict[str, list[CallRecord]] = defaultdict(list)
        """The calls of each attempt at an episode."""
        for call in self._calls.values():
            self._begun[call.key.rpartition("/")[0]].append(call)
        self.tokens = sum(call.answer.prompt_tokens + call.answer.reply_tokens for call in self._calls.values())
        self._abandoned: dict[tuple[str, str], Answer] = {}
        """The answers of attempts that had to start again, by the new attempt and the request."""
        self._parents = recorder.history.answers_of(parent, seq) if parent and reuse else {}
        self._new_calls: list[NewCall] = []
        self._new_episodes: list[EpisodeRecord] = []
        self._clock = time.monotonic()

    def place(self, key: str, request: Request, backbone: Backbone) -> Asked:
        prompt = link_messages(map(Message.to_row, request.messages))
        parameters = canonical(
            {
                "purpose": request.purpose,
                "choices": request.choices,
                "schema": request.schema,
                "max_tokens": request.max_tokens,
                "temperature": request.temperature,
            }
            | ({"pattern": request.pattern} if request.pattern else {})
            | ({"tools": [tool.model_dump() for tool in request.tools]} if request.tools else {})
            | ({"calling": request.calling} if request.calling != ONE_CALL_OR_TEXT else {})
        )
        content = question_hash(prompt[-1].hash, parameters)
        model = backbone.reuse_key or f"{backbone.fingerprint} in run {self._recorder.history.run.token}"
        circumstances = "" if backbone.is_pure else f"{request.seed} {self.trial}{request.role}"
        identity = f"{model} {backbone.window} {content} {circumstances}"
        question = None if request.temperature else digest(identity)
        hash = request_hash(prompt[-1].hash, parameters, request.seed)
        return Asked(key, request, hash, question, backbone.fingerprint, prompt, parameters, backbone.is_identified)

    def answer(self, call: Asked) -> Answer | None:
        record = self._calls.get(call.key)
        inherits = record is None and not self.trial and call.may_inherit
        if inherits and (paid := self._parents.get((call.key, call.hash, call.model))):
            self.add_call(call, paid, reused=True)
            return paid
        if record is None and (paid := self._abandoned.get((call.key.rpartition("/")[0], call.hash))):
            self.add_call(call, paid, reused=True)
            return paid
        if record is not None and record.request != call.hash:
            raise self._diverged(f"call {call.key}")
        return record.answer if record else None

    def episode(self, key: str, request: str) -> EpisodeRecord | None:
        """Return the episode under that key, if it was finished before an interruption."""
        record = self._episodes.get(key)
        if record is not None and record.request != request:
            raise self._diverged(f"episode {key}")
        return record

    def _diverged(self, what: str) -> Diverged:
        return Diverged(self._recorder.history.run.name, self._seq, what)

    def fresh_attempt(self, key: str, has_tools: bool) -> tuple[int, str]:
        """Return an episode's first attempt that has made no call yet. Any but the first is logged, in those words.

        It gets the earlier attempts' answers for as long as it asks the same.
        """
        attempt, earlier = 1, list[CallRecord]()
        while f"{key}/{attempt}" in self._begun:
            earlier += (last := self._begun[f"{key}/{attempt}"])
            attempt += 1
        if attempt == 1:
            return attempt, ""
        self._abandoned |= {(f"{key}/{attempt}", call.request): call.answer for call in earlier}
        told = f"Episode {key} of step {self._seq} starts again as attempt {attempt}."
        if has_tools and (made := [own for call in last for own in _calls_in(call.answer)]):
            told += f" These tool calls had been committed, and are made again: {', '.join(made)}."
        self._recorder.event("restarted", told)
        return attempt, told

    def known_answers(self, calls: Sequence[Asked]) -> dict[str, Answer]:
        questions = [call.question for call in calls if call.question and self.reuse]
        known = self._recorder.history.known_answers(questions) if questions else {}
        # Thoughts that ran out of room are no answer, and there may be more room now.
        return {question: answer for question, answer in known.items() if answer.reply or not answer.thinking}

    def add_call(self, call: Asked, answer: Answer, *, reused: bool) -> None:
        # Each call is charged the time since the one before, so that their sum is the time spent.
        before, self._clock = self._clock, time.monotonic()
        record = self._calls[call.key] = CallRecord(call.key, call.hash, answer, reused, self._clock - before)
        self._begun[call.key.rpartition("/")[0]].append(record)
        self.uncommitted += 1
        self.tokens += answer.prompt_tokens + answer.reply_tokens
        self._new_calls.append(
            NewCall(record, call.question, call.model, call.prompt, call.parameters, call.request.seed)
        )

    def add_embedding(self, key: str, text: str, vector: str, model: str) -> None:
        """Keep a vector until the next commit. Its time is charged to the next call."""
        prompt = link_messages([("user", text)])
        record = self._calls[key] = CallRecord(key, prompt[-1].hash, Answer(vector, "", False, 0, 0), False, 0.0)
        self._new_calls.append(NewCall(record, None, model, prompt, canonical({"purpose": "embed"}), 0))

    def add_episode(self, episode: EpisodeRecord) -> None:
        """Keep an episode until the next commit."""
        self._episodes[episode.key] = episode
        self._new_episodes.append(episode)

    def commit(self) -> None:
        calls, episodes = self._new_calls, self._new_episodes
        self._new_calls, self._new_episodes, self.uncommitted = [], [], 0
        if calls or episodes:
            self._recorder.results(self._seq, calls, episodes)

    def usage(self, batch: str) -> Usage:
        """Add up the calls of one batch."""
        calls = [call for call in self._calls.values() if call.key.startswith(f"{batch}/")]
        paid = [call.answer.prompt_tokens + call.answer.reply_tokens for call in calls if not call.reused]
        reused = [call.answer.prompt_tokens + call.answer.reply_tokens for call in calls if call.reused]
        return Usage(len(paid), sum(paid), len(reused), sum(reused), sum(call.seconds for call in calls))

    def hash(self) -> str:
        """Return the hash of all that the step holds, for the chain."""
        return journal_hash(self._calls.values(), self._episodes.values())
