"""A GGUF model as a backbone, with continuous batching."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evogate.core.errors import Breakdown, InputError
from evogate.core.messages import Message, Reply, Tool
from evogate.core.options import WIDTH, ModelOptions
from evogate.models.llama.cache import Cache, Slot
from evogate.models.llama.chat import Chat
from evogate.models.llama.decoding import REVISION, Decoders
from evogate.models.llama.native import CacheFull, Logits, Native, verify_model_file
from evogate.models.protocol import Backbone, Queue, Replies, Speed, Unanswerable


@dataclass(eq=False)
class Job:
    """A request that is being decoded."""

    ticket: int
    tokens: list[int]
    """The prompt, and the reply so far."""
    decoding: Generator[None, Logits, Reply]
    chooses: bool
    stem: int
    listener: Callable[[str], None] | None
    start: int
    """The prompt's length."""
    slot: Slot | None = None


class LlamaBackbone(Backbone):
    """Answers requests with a GGUF model in this process, many in each batch."""

    is_pure = True
    arithmetic = f" by decoder {REVISION}"

    def __init__(self, path: Path, options: ModelOptions, *, spec: str, sha256: str | None = None) -> None:
        self.spec = spec
        self.fingerprint = verify_model_file(path, sha256)
        self._native = native = Native(path, options, check_weights=sha256 is None)
        try:
            self._chat = Chat(native, options.date)
        except InputError:
            native.close()
            raise
        self.date = self._chat.date
        if self.date:
            self.arithmetic += f" on {self.date}"
        if self._chat.has_channels:
            self.arithmetic += " in the final channel"
        self.reuse_key = self.fingerprint + self.arithmetic
        self._decoders = Decoders(native, self._chat)
        self.cache = Cache(native)
        self.window = native.window
        device = f"GPU ({native.gpu_layers} of {native.layers} layers)" if native.gpu_layers else "CPU"
        self.description = f"{path.name} on {device}, {native.threads} threads, window {native.window}"

    def count(self, text: str) -> int:
        return len(self._chat.tokenize(text))

    def count_prompt(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> int:
        return len(self._chat.prompt(messages, tools).tokens)

    def complete(self, queue: Queue) -> Replies:
        jobs: list[Job] = []
        width = min(WIDTH, self._native.sequences)
        try:
            while queue or jobs:
                finished = self._admit(queue, jobs)
                if not finished:
                    try:
                        finished = self._step(jobs, width)
                    except CacheFull:
                        width = self._preempt(jobs)
                        continue
                # Someone who listens is waiting live, and so may others be who have not been admitted yet.
                if finished or any(job.listener for job in jobs):
                    yield finished
        except BaseException:
            self.cache.clear()  # an aborted batch leaves cells that nothing accounts for
            raise

    def _admit(self, queue: Queue, jobs: list[Job]) -> list[tuple[int, Reply]]:
        """Start requests up to the width. Returns those that needed no logits, such as a single choice."""
        finished: list[tuple[int, Reply]] = []
        while queue and len(jobs) + len(finished) < WIDTH:
            ticket, request = queue.popleft()
            prompt = self._chat.prompt(request.messages, request.tools, request.calling)
            if len(prompt.tokens) >= self.window:
                raise InputError(
                    f"A prompt of {len(prompt.tokens)} tokens is past the model's window of {self.window}."
                )
            decoding, start = self._decoders.reply(request, prompt), len(prompt.tokens)
            try:
                next(decoding)
                chooses = request.choices is not None
                listener = None if chooses or request.tools or prompt.opens_thinking else request.listener
                jobs.append(Job(ticket, prompt.tokens, decoding, chooses, prompt.stem, listener, start))
            except StopIteration as done:
                finished.append((ticket, done.value))
        return finished

    def _step(self, jobs: list[Job], width: int) -> list[tuple[int, Reply]]:
        """Evaluate one batch, and let each job whose logits it gave choose its next tokens."""
        rows: list[tuple[Job, Slot, int]] = []
        for job in self._next_batch(jobs, width):
            if not self.cache.room:
                break
            job.slot = job.slot or self.cache.acquire_slot(job.tokens, job.stem)
            row = self.cache.extend(job.slot, job.tokens)
            if row is not None:
                rows.append((job, job.slot, row))
        self.cache.evaluate()
        finished = []
        for job, slot, row in rows:
            try:
                job.decoding.send(self._native.logits(row))
                if job.listener:
                    job.listener(self._chat.text(job.tokens[job.start :]))
            except StopIteration as done:
                finished.append((job.ticket, done.value))
                jobs.remove(job)
                self.cache.release(slot)
            except Unanswerable as breakdown:
                breakdown.ticket = job.ticket
                raise
        return finished

    def _next_batch(self, jobs: list[Job], width: int) -> list[Job]:
        """In llama.cpp's own CPU kernel, 64 neighbours attend together, and each pays for the histories of them all."""
        if width < len(jobs):
            # Episodes that are in the cache go on to their end. Taking turns, each would evict the next.
            jobs.sort(key=self._missing)
        # So the last few tokens of episodes' choices go by themselves, and episodes keep the same neighbours.
        choosing = [job for job in jobs if job.chooses and job.slot and job.slot.is_in_an_episodes_reply]
        return choosing or sorted(jobs[:width], key=lambda job: job.tokens)

    def _preempt(self, jobs: list[Job]) -> int:
        """The jobs at work outgrew the cache. The last one waits, with its tokens, and the batch is one narrower."""
        *others, (last, slot) = [(job, job.slot) for job in jobs if job.slot]
        if not others:
            raise Breakdown("one prompt does not fit into the KV cache; raise --kv-mb")
        self.cache.evict(slot)
        last.slot = None
        return len(others)

    def _missing(self, job: Job) -> int:
        return 0 if job.slot else len(job.tokens) - self.cache.longest_prefix(job.tokens)[0]

    def check_schema(self, schema: dict[str, Any]) -> None:
        self._decoders.check_schema(schema)

    def speed(self) -> Speed:
        def tokens_a_second(sequences: int, length: int) -> float:
            self.cache.clear()
            for sequence in range(sequences):
                tokens = [100 + sequence] * length
                self.cache.extend(self.cache.acquire_slot(tokens), tokens)
            started = time.perf_counter()
            self.cache.evaluate()
            return sequences * length / (time.perf_counter() - started)

        try:
            tokens_a_second(1, 2)  # pages the weights in
            sequences = min(WIDTH // 2, self._native.sequences)
            return Speed(tokens_a_second(1, 64), tokens_a_second(sequences, 1), self._native.attention_depth)
        finally:
            self.cache.clear()

    def close(self) -> None:
        self._native.close()
