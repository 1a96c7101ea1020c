"""The web application: its routes, and what it refuses."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import NamedTuple

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from evogate.api.serving.protocol import Asked, Body, Completion, Takes, error_body, read_request
from evogate.core.errors import EvogateError, InputError
from evogate.engine.runtime.alone import Listener, Played

LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")


class Endpoint(NamedTuple):
    """What the routes work with."""

    name: str
    """The one model that it lists."""
    submit: Callable[[Asked, Listener], Future[Played]]
    key: str | None
    max_bytes: int
    takes: Takes

    def app(self) -> Starlette:
        """Return the application."""
        routes = [
            Route("/v1/chat/completions", self._complete, methods=["POST"]),
            Route("/v1/models", self._list_models),
            Route("/v1/models/{name:path}", self._show_model),
        ]
        return Starlette(routes=routes, exception_handlers={HTTPException: _refuse, EvogateError: _refuse})

    def _admit(self, request: Request) -> None:
        """Without a key, a web page must not reach it through a name that it has pointed at this machine."""
        if self.key is None:
            if request.url.hostname not in LOCAL_HOSTS:
                raise HTTPException(403, "Without a key, this server answers only as 127.0.0.1 or localhost.")
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode("latin-1"), self.key.encode()):
            raise HTTPException(401, "The API key is missing or wrong.", {"WWW-Authenticate": "Bearer"})

    async def _list_models(self, request: Request) -> Response:
        self._admit(request)
        return JSONResponse({"object": "list", "data": [self._model()]})

    async def _show_model(self, request: Request) -> Response:
        self._admit(request)
        if request.path_params["name"] != self.name:
            raise HTTPException(404, f"The only model here is {self.name}.")
        return JSONResponse(self._model())

    def _model(self) -> Body:
        return {"id": self.name, "object": "model", "created": 0, "owned_by": "evogate"}

    async def _complete(self, request: Request) -> Response:
        self._admit(request)
        asked, completion = read_request(await self._read_body(request), self.takes), Completion(self.name)
        if not asked.streams:
            played = await asyncio.wrap_future(self.submit(asked, lambda _: None))
            return JSONResponse(completion.whole(played.reply, played.calls, _finish(played), _usage(played)))
        loop, heard = asyncio.get_running_loop(), asyncio.Queue[str | None]()

        def hear(text: str | None) -> None:
            loop.call_soon_threadsafe(heard.put_nowait, text)

        future = self.submit(asked, hear)
        future.add_done_callback(lambda _: hear(None))
        if (first := await heard.get()) is None:
            future.result()  # a failure before any text still gets its status

        async def stream(text: str | None) -> AsyncIterator[str]:
            yield completion.opening()
            while text is not None:
                if more := completion.more(text):
                    yield more
                text = await heard.get()
            if error := future.exception():
                yield completion.failure(str(error), 502)
            else:
                played = future.result()
                yield completion.ending(
                    played.reply, played.calls, _finish(played), _usage(played) if asked.wants_usage else None
                )

        return StreamingResponse(stream(first), media_type="text/event-stream", headers={"Cache-Control": "no-cache"})

    async def _read_body(self, request: Request) -> bytes:
        """A page in a browser cannot send JSON to another site without asking, and is never told that it may."""
        too_large = HTTPException(413, f"The request is past the limit of {self.max_bytes:,} bytes.")
        if int(request.headers.get("content-length", 0)) > self.max_bytes:
            raise too_large
        if "origin" in request.headers and not request.headers.get("content-type", "").startswith("application/json"):
            raise HTTPException(415, "The body must be sent as application/json.")
        body = bytearray()
        async for part in request.stream():
            body += part
            if len(body) > self.max_bytes:
                raise too_large
        return bytes(body)


def _finish(played: Played) -> str:
    return "length" if played.cut_off else "tool_calls" if played.calls else "stop"


def _usage(played: Played) -> Body:
    total = played.prompt_tokens + played.reply_tokens
    return {"prompt_tokens": played.prompt_tokens, "completion_tokens": played.reply_tokens, "total_tokens": total}


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse(error_body(error.detail, error.status_code), error.status_code, error.headers)
    status = 400 if isinstance(error, InputError) else 502
    return JSONResponse(error_body(str(error), status), status)
