"""A Python function as the model, or as the embedder."""

import copy
import os
import time
from collections.abc import Sequence

from evogate.core.callables import is_callable_spec
from evogate.core.calls import call_from, write_calls
from evogate.core.errors import Breakdown, describe
from evogate.core.messages import Reply, Request
from evogate.core.options import WIDTH, ModelOptions
from evogate.core.redaction import known_keys, without_keys
from evogate.core.usercode import UserFunction
from evogate.core.values import digest_of, storable
from evogate.models.calls import call_id, describe_offer
from evogate.models.embedding import Embedder
from evogate.models.protocol import Backbone, Queue, Replies, parse_reply

DEFAULT_WINDOW = 32_768
GATHER_SECONDS = 0.05
"""Replies that come faster than this share a commit, which costs more than they did."""


class PythonBackbone(Backbone):
    """Offered tools, the function may return a call as a dict, or a list of those, in place of a text."""

    def __init__(self, function: UserFunction, options: ModelOptions) -> None:
        self._function = function.call
        self.spec = self.description = function.spec
        self.fingerprint = function.fingerprint
        # The same code may be pointed at another model through a variable that it names.
        variables = sorted((name, storable(value)) for name, value in os.environ.items() if name in function.strings)
        # Nothing shows what a callable holds, so its answers serve no other run.
        self.is_identified = not is_callable_spec(function.spec)
        self.reuse_key = digest_of(function.fingerprint, variables) if self.is_identified else None
        self.window = options.window or DEFAULT_WINDOW
        self._keys = known_keys()

    def complete(self, queue: Queue) -> Replies:
        while queue:
            replies: list[tuple[int, Reply]] = []
            deadline = time.monotonic() + GATHER_SECONDS
            try:
                while queue and len(replies) < WIDTH and (not replies or time.monotonic() < deadline):
                    ticket, request = queue.popleft()
                    replies.append((ticket, self._answer(request)))
            except (Breakdown, KeyboardInterrupt):
                if replies:
                    yield replies
                raise
            yield replies

    def _answer(self, request: Request) -> Reply:
        argument = {
            "messages": [message.as_dict() for message in request.messages],
            "purpose": request.purpose,
            "choices": None if request.choices is None else list(request.choices),
            "schema": copy.deepcopy(request.schema),
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
        }
        if request.tools:
            argument |= describe_offer(request.tools, request.calling)
        try:
            text = self._function(argument)
        except (Exception, SystemExit) as error:
            raise Breakdown(f"the model {self.spec} raised {describe(error)}") from error
        read = self.count_prompt(request.messages, request.tools)
        if request.tools and isinstance(text, dict | list):
            given = text if isinstance(text, list) else [text]
            calls = tuple(call_from(own, call_id(request, number)) for number, own in enumerate(given))
            return Reply("", "", False, read, min(request.max_tokens, self.count(write_calls(calls))), calls)
        if not isinstance(text, str):
            raise Breakdown(f"the model {self.spec} returned {type(text).__name__}, and must return a string")
        return parse_reply(
            without_keys(text, self._keys),
            cut_off=False,
            prompt_tokens=read,
            reply_tokens=min(request.max_tokens, -(-len(text) // 3)),
        )


class PythonEmbedder(Embedder):
    def __init__(self, function: UserFunction) -> None:
        self._function = function.call
        self.spec = self.description = function.spec
        self.fingerprint = function.fingerprint

    def raw(self, texts: Sequence[str]) -> object:
        try:
            return self._function(list(texts))
        except (Exception, SystemExit) as error:
            raise Breakdown(f"the embedder {self.spec} raised {describe(error)}") from error
