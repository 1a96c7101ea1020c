"""A server as a backbone, with many requests at it at once."""

import dataclasses
import datetime
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Any

from evogate.core.errors import InputError
from evogate.core.messages import Reply, Request
from evogate.core.options import ModelOptions
from evogate.core.watch import Watcher
from evogate.models.calls import call_id, read_plain
from evogate.models.protocol import Adaptation, Backbone, LastingBreakdown, Queue, Replies, Unanswerable
from evogate.models.server.client import Refusal
from evogate.models.server.completions import Completion, NoContent, read_completion
from evogate.models.server.dialects import WRAPPER_TOKENS, Body, Change, Dialect, name_tools, unwrapped
from evogate.models.server.discovery import Kind, connect, drops_tools, identify
from evogate.models.server.negotiation import Negotiator
from evogate.models.server.truncation import TruncationCheck

DEFAULT_WINDOW = 4096
"""For a server that does not say. It is Ollama's smallest default."""
THOUGHT_ROOMS = (2048, 8192, 32_768)
"""The tokens that a thinking model is given on top of its reply's, one after another until they suffice."""
THOUGHT_ROOM = "THOUGHT_ROOM"
MOST_EMPTY_REPLIES, EMPTY_WAIT_SECONDS = 48, 0.1
"""Empty replies in a row are counted over all requests, so that a low concurrency has as much patience as a high."""
MOST_EMPTY_ALONE = 4
"""For one request, while the server answers others."""
OUT_OF_TOKENS = "max_tokens or model output limit was reached"
"""OpenAI says this in an error, where thoughts took all of a small limit."""
UNPARSED_CALL = re.compile(r"(?i)pars\w+ (the )?tool.call|tool_use_failed")
"""Some servers answer a model's malformed call with an error, though that is the model's fault."""
ENLARGE_OLLAMA = "start Ollama with a larger OLLAMA_CONTEXT_LENGTH"

Result = tuple[int, Reply | Exception]


class ServerBackbone(Backbone):
    """Answers requests through a server's ``/chat/completions``, and adapts to what the server refuses."""

    # Other weights can stand behind the same name tomorrow.
    reuse_key = None

    def __init__(self, spec: str, options: ModelOptions, watcher: Watcher) -> None:
        with connect(spec, options) as (client, model):
            kind, served = identify(client, model)
            known = frozenset([Change.NO_TOOLS] if drops_tools(client, model, kind) else [])
            if kind is Kind.OLLAMA and served and (options.window or 0) > served:
                raise InputError(
                    f"Ollama gives {model.name} a window of {served} tokens, and cuts longer prompts. "
                    f"Lower --window, or {ENLARGE_OLLAMA}."
                )
        self.spec, self.fingerprint, self._client, self._watcher = spec, model.fingerprint, client, watcher
        self.window = options.window or served or DEFAULT_WINDOW
        self._name = f"{model.name} at {client.base}"
        self.description = f"{self._name}, window {self.window}"
        # A guessed window is no reason to stop a thought, unless the server would pass its real one in silence.
        self._window_binds = bool(options.window or served) or kind is Kind.OLLAMA
        self._enlarge = ENLARGE_OLLAMA if kind is Kind.OLLAMA else "give the server a larger window"
        self._truncation: TruncationCheck | None = None
        if kind in (Kind.LLAMA_SERVER, Kind.VLLM):  # they take a template's variables, and refuse a long prompt
            self.date = options.date or datetime.date.today()
        else:
            self._truncation = TruncationCheck(self._post, served)
        self._negotiator = Negotiator(Dialect(kind, model.name, self.date, known), self._post, self._note_change)
        self._room = self._empty_replies = 0
        self._learning = threading.Lock()
        self._unrecorded: deque[Adaptation] = deque()
        self._record: Callable[[Adaptation], None] = lambda adaptation: watcher.note(adaptation.summary)
        self._said_busy = False

    def keep_adapting(self, known: Sequence[Adaptation], record: Callable[[Adaptation], None]) -> None:
        amounts = {adaptation.change: adaptation.amount for adaptation in known}
        changes = (change for change in Change if change.name in amounts)
        self._negotiator.dialect = self._negotiator.dialect.adding(*changes)
        self._room, self._record = amounts.get(THOUGHT_ROOM, 0), record

    def complete(self, queue: Queue) -> Replies:
        """Answer the queue. After a failure nothing new starts, and what is under way is still handed back."""
        results: SimpleQueue[Result] = SimpleQueue()
        failures: list[Exception] = []
        pending = 0

        def ask(ticket: int, request: Request) -> None:
            try:
                results.put((ticket, self._ask_until_content(request)))
            except Exception as error:
                if isinstance(error, Unanswerable):
                    error.ticket = ticket
                results.put((ticket, error))

        while pending or (queue and not failures):
            while queue and not failures and pending < self._client.throttle.limit:
                # Daemons, so that Ctrl-C waits for no reply.
                threading.Thread(target=ask, args=queue.popleft(), daemon=True).start()
                pending += 1
            arrived = self._collect(results)
            pending -= len(arrived)
            failures += [result for _, result in arrived if isinstance(result, Exception)]
            if replies := [(ticket, result) for ticket, result in arrived if isinstance(result, Reply)]:
                yield replies
        if failures:
            raise next((failure for failure in failures if isinstance(failure, LastingBreakdown)), failures[0])

    def _collect(self, results: SimpleQueue[Result]) -> list[Result]:
        """Wait a moment for results, and report what was learned meanwhile, which only this thread may do."""
        try:
            arrived = [results.get(timeout=1)]
        except Empty:
            arrived = []
        arrived += [results.get() for _ in range(results.qsize())]
        while self._unrecorded:
            self._record(self._unrecorded.popleft())
        if self._client.throttle.has_refused and not self._said_busy:
            self._said_busy = True
            self._watcher.note(f"The server at {self._client.base} is busy, so requests wait, and fewer go at once.")
        return arrived

    def _ask_until_content(self, request: Request) -> Reply:
        tries = 0
        while True:
            tries += 1
            try:
                reply = self._ask_with_room(request)
            except (NoContent, Refusal) as fault:
                if isinstance(fault, Refusal) and fault.status != 200:
                    raise
                self._empty_replies += 1
                others_succeed = self._empty_replies < tries
                if self._empty_replies > MOST_EMPTY_REPLIES or (others_succeed and tries >= MOST_EMPTY_ALONE):
                    raise
                time.sleep(EMPTY_WAIT_SECONDS)
                continue
            self._empty_replies = 0
            reply = self._read_calls(reply, request)
            return dataclasses.replace(
                reply,
                text=unwrapped(reply.text, request),
                prompt_tokens=reply.prompt_tokens or self.count_prompt(request.messages, request.tools),
                reply_tokens=reply.reply_tokens or len(reply.thinking + reply.text) // 3,
            )

    def _read_calls(self, reply: Reply, request: Request) -> Reply:
        """The server's own ids are random, and would make a resumed run differ from an undisturbed one."""
        if self._negotiator.dialect.is_plain and not reply.tool_calls:
            return read_plain(reply, request)
        names = {sent: name for name, sent in name_tools(request.tools).items()}
        calls = [
            call.model_copy(update={"name": names.get(call.name, call.name), "id": call_id(request, number)})
            for number, call in enumerate(reply.tool_calls if request.tools and not reply.cut_off else ())
        ]
        return dataclasses.replace(reply, tool_calls=tuple(calls))

    def _ask_with_room(self, request: Request) -> Reply:
        """A server counts thoughts against ``max_tokens``, so a thinking model needs more than its reply does."""
        wanted, prompt_tokens = self._room, self.count_prompt(request.messages, request.tools)
        room = self._fit_room(wanted, request, prompt_tokens)
        while self._is_starved(completion := self._ask(request, room), request, room):
            prompt_tokens = completion.reply.prompt_tokens or prompt_tokens
            larger = [size for size in THOUGHT_ROOMS if self._fit_room(size, request, prompt_tokens) > room]
            if not larger:
                return self._ask_without_thoughts(request, room, completion)
            wanted = max(larger[0], self._room)
            room = self._fit_room(wanted, request, prompt_tokens)
        with self._learning:
            if wanted > self._room and _shows_thoughts(completion, request):
                more = f"up to {wanted:,} more tokens"
                summary = f"The model {self._name} thinks first, so it gets {more} for each reply."
                self._unrecorded.append(Adaptation(change=THOUGHT_ROOM, amount=wanted, summary=summary))
                self._room = wanted
        return completion.reply

    def _fit_room(self, wanted: int, request: Request, prompt_tokens: int) -> int:
        left = self.window - prompt_tokens - request.max_tokens - WRAPPER_TOKENS
        return max(0, min(wanted, left)) if self._window_binds else wanted

    def _is_starved(self, completion: Completion, request: Request, room: int) -> bool:
        """Say whether thoughts took the answer's tokens. An answer that is too long by itself is the model's fault."""
        reply = completion.reply
        thoughts = completion.thought_tokens or self.count(reply.thinking)
        if not reply.text and not reply.tool_calls:  # a server drops a call that it has cut off
            return not (request.tools and reply.cut_off) or _shows_thoughts(completion, request)
        return reply.cut_off and thoughts > 0 and (thoughts > room or self.count(reply.text) < request.max_tokens)

    def _ask_without_thoughts(self, request: Request, room: int, starved: Completion) -> Reply:
        """This is the last resort, for a model whose thoughts outgrew all the room that there is."""
        if not _shows_thoughts(starved, request):
            raise NoContent(f"the server at {self._client.base} sent a reply with no content (finish_reason: 'length')")
        dialect = self._negotiator.dialect
        if dialect.adding(Change.SKIP_THOUGHTS).write(request) != dialect.write(request):
            completion = self._ask(request, room, Change.SKIP_THOUGHTS)
            if not self._is_starved(completion, request, room):
                self._negotiator.adopt(Change.SKIP_THOUGHTS)
                return completion.reply
        raise Unanswerable(
            f"the model {self._name} was cut off while still thinking, after {request.max_tokens + room:,} tokens; "
            f"{self._enlarge}, or have the model think less"
        )

    def _ask(self, request: Request, room: int, *extra: Change) -> Completion:
        request = dataclasses.replace(request, max_tokens=request.max_tokens + room)
        dialect, response = self._negotiator.ask(request, *extra)
        completion = read_completion(response, self._client.base)
        read = completion.reply.prompt_tokens
        if self._truncation and self._truncation.was_cut(dialect.write(request), dialect.limit_field, read):
            raise Unanswerable(
                f"the server at {self._client.base} cut a prompt to {read:,} tokens, so its window is too small; "
                f"{self._enlarge}, or start a run with a lower --window"
            )
        return completion

    def _post(self, body: Body) -> Any:
        try:
            return self._client.json(f"{self._client.base}/chat/completions", body)
        except Refusal as refusal:
            if "tools" in body and UNPARSED_CALL.search(refusal.said):
                return {"choices": [{"message": {"tool_calls": [{"name": "unparsed", "arguments": "?"}]}}]}
            if OUT_OF_TOKENS not in refusal.said:
                raise
            usage = {"completion_tokens_details": {"reasoning_tokens": body.get("max_completion_tokens", 1)}}
            return {"choices": [{"message": {}, "finish_reason": "length"}], "usage": usage}

    def _note_change(self, change: Change) -> None:
        self._unrecorded.append(Adaptation(change=change.name, summary=f"The server of {self._name} {change.meaning}."))

    def close(self) -> None:
        self._client.close()


def _shows_thoughts(completion: Completion, request: Request) -> bool:
    reply = completion.reply
    return bool(reply.thinking or completion.thought_tokens) or reply.reply_tokens > request.max_tokens
