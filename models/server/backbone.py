"""A server as a backbone, with many requests at it at once."""

import dataclasses
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from evogate.core.errors import Breakdown, describe
from evogate.core.values import storable
from evogate.models.protocol import (
    MAX_REPLY_CHARS,
    THINKING_TOKENS,
    WIDTH,
    Backbone,
    ModelOptions,
    Queue,
    Replies,
    Reply,
    Request,
)
from evogate.models.server.client import Client
from evogate.models.server.dialects import LLAMA_SERVER, chat_body, unwrapped

DEFAULT_WINDOW = 4096
"""For a server that does not say. Ollama's smallest default, past which it silently drops messages."""


class ServerBackbone(Backbone):
    # Other weights can stand behind the same name tomorrow.
    reuse_key = None

    def __init__(self, spec: str, options: ModelOptions) -> None:
        self.spec = spec
        self._client = Client(spec, options.timeout)
        model, self.fingerprint = self._client.chosen_model()
        self._model, self._owner = model["id"], str(model.get("owned_by", ""))
        self.window = options.window or self._served_window(model) or DEFAULT_WINDOW
        self.description = f"{self._model} at {self._client.base}, window {self.window}"

    def _served_window(self, model: dict[str, Any]) -> int:
        with suppress(Breakdown, LookupError, TypeError, ValueError):
            if self._owner == LLAMA_SERVER:
                properties = self._client.json(f"{self._client.base.removesuffix('/v1')}/props")
                return int(properties["default_generation_settings"]["n_ctx"])
            return int(model["max_model_len"])
        return 0

    def complete(self, queue: Queue) -> Replies:
        """After a failure nothing new starts, and what is under way is still handed back."""
        results: SimpleQueue[tuple[int, Reply | Exception]] = SimpleQueue()
        failure, flying = None, 0

        def ask(ticket: int, request: Request) -> None:
            try:
                results.put((ticket, self._ask(request)))
            except Exception as error:
                results.put((ticket, error))

        while flying or (queue and failure is None):
            while queue and failure is None and flying < WIDTH:
                # Daemons, so that Ctrl-C waits for no reply.
                threading.Thread(target=ask, args=queue.popleft(), daemon=True).start()
                flying += 1
            arrived = [results.get()]
            arrived += [results.get() for _ in range(results.qsize())]
            flying -= len(arrived)
            failure = failure or next((result for _, result in arrived if isinstance(result, Exception)), None)
            if replies := [(ticket, result) for ticket, result in arrived if isinstance(result, Reply)]:
                yield replies
        if failure:
            raise failure

    def _ask(self, request: Request) -> Reply:
        reply = self._post(request)
        room = min(THINKING_TOKENS, self.window - reply.prompt_tokens - request.max_tokens)
        if reply.cut_off and reply.thinking and room > 0:  # a server counts thoughts against max_tokens
            return self._post(dataclasses.replace(request, max_tokens=request.max_tokens + room))
        return reply

    def _post(self, request: Request) -> Reply:
        base = self._client.base
        response = self._client.json(f"{base}/chat/completions", chat_body(request, self._model, self._owner))
        try:
            choice, usage = response["choices"][0], response.get("usage") or {}
            message, finish = choice["message"], choice.get("finish_reason")
            text = message.get("content") or ""
            reply = Reply.parse(
                text,
                cut_off=finish == "length",
                prompt_tokens=int(usage.get("prompt_tokens") or self.count_prompt(request.messages)),
                reply_tokens=int(usage.get("completion_tokens") or len(text) // 3),
            )
            thinking = storable((message.get("reasoning_content") or message.get("reasoning") or "")[:MAX_REPLY_CHARS])
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise Breakdown(f"the server at {base} sent no chat completion ({describe(error)})") from error
        if finish in ("error", "abort") or not (finish or text or thinking):
            raise Breakdown(f"the server at {base} gave up on a reply (finish_reason: {finish})")
        return dataclasses.replace(reply, text=unwrapped(reply.text, request), thinking=reply.thinking or thinking)

    def close(self) -> None:
        self._client.close()
