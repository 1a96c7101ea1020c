"""HTTP to one server. The key is read here, and appears in no message."""

import asyncio
import json
import os
import re
import threading
from typing import Any
from weakref import WeakValueDictionary

import httpx

from evogate.core.errors import Breakdown, InputError, describe
from evogate.core.options import ModelOptions
from evogate.core.redaction import redacted, without_keys
from evogate.models.protocol import LastingBreakdown
from evogate.models.server.throttle import Throttle, read_retry_after

KEY_VARIABLE = "EVOGATE_API_KEY"
"""A variable of our own: a key meant for one provider must not go to whatever server is named."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")
CONNECT_SECONDS = 10
MAX_RESPONSE_MB = 32
BUSY = (429, 503, 529)
NO_CREDIT = re.compile(r"(?i)insufficient[_ ](?:quota|balance|credit)")
"""The word ``quota`` alone will not do, since Gemini says it of a limit by the minute."""

_throttles: WeakValueDictionary[tuple[str, int], Throttle] = WeakValueDictionary()
"""A model, a writer and an embedder on one server share one."""


class Refusal(Breakdown):
    """The server answered with an error. ``said`` is its text, to decide by and never to show: it may hold a key."""

    def __init__(self, message: str, status: int, said: str) -> None:
        super().__init__(message)
        self.status, self.said = status, said


class Client:
    """Talks to one server for any thread. Requests run on an event loop, since only there can one be cut short."""

    def __init__(self, spec: str, options: ModelOptions) -> None:
        try:
            url = httpx.URL(spec)
        except httpx.InvalidURL as error:
            raise InputError("The server's URL is not valid. Write it like http://127.0.0.1:8080/v1.") from error
        if url.userinfo or url.query:
            raise InputError(f"A server's URL is stored in the ledger, so it may hold no secret. Use {KEY_VARIABLE}.")
        self.wanted_model = url.fragment
        self.base = str(url.copy_with(path=url.path.rstrip("/") or "/v1", fragment=None))
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        self._timeout = options.timeout
        self.throttle = _throttles.setdefault((self.base, options.concurrency), Throttle(options.concurrency))
        try:
            self._http = httpx.AsyncClient(
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
                limits=httpx.Limits(max_keepalive_connections=0),  # a server may close an idle one under a request
                trust_env=url.host not in LOOPBACK,  # a proxy must not see what was meant to stay on this machine
            )
        except (ValueError, httpx.InvalidURL):  # whose message quotes the proxy's URL
            raise InputError(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. "
                "Write it as a URL that begins with http://, https://, socks5:// or socks5h://, or unset it."
            ) from None
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._submitting = threading.Lock()
        self._is_open = True
        threading.Thread(target=self._run_loop, daemon=True).start()

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:  # whose end cancels what is under way
            runner.run(self._closing.wait())

    def json(self, url: str, body: object = None) -> Any:
        """GET the URL, or POST the body to it, and return the response's JSON. A busy server is waited for."""
        while True:
            with self.throttle.slot():
                status, headers, data = self._send(url, body)
                if 200 <= status < 300:
                    self.throttle.count_success()
                    return self._decode(status, data)
                refusal, wait = self._refusal(status, data), read_retry_after(headers)
                if status == 402 or NO_CREDIT.search(refusal.said):
                    raise LastingBreakdown(f"{refusal}; the account's quota is used up")
                if status not in BUSY and wait is None:
                    raise refusal
                if not self.throttle.back_off(wait):
                    why = f"it asks for a wait of {wait:,.0f} s" if wait else "it stays busy, or its quota is used up"
                    raise LastingBreakdown(f"{refusal}; {why}")
                if status not in BUSY:  # the next try keeps to the wait
                    raise refusal

    def _send(self, url: str, body: object) -> tuple[int, httpx.Headers, bytes]:
        with self._submitting:
            if not self._is_open:
                raise LastingBreakdown(f"the connection to {self.base} is closed")
            future = asyncio.run_coroutine_threadsafe(self._exchange(url, body), self._loop)
        try:
            return future.result()
        except TimeoutError:
            raise Breakdown(
                f"the server at {self.base} failed (Timeout: no whole response in {self._timeout:g} s); "
                "raise --timeout, or lower --concurrency"
            ) from None
        except (httpx.HTTPError, ValueError, OSError, OverflowError, ExceptionGroup) as error:
            raise Breakdown(
                f"the server at {self.base} failed ({without_keys(describe(error), [self._key])})"
            ) from None

    async def _exchange(self, url: str, body: object) -> tuple[int, httpx.Headers, bytes]:
        data = bytearray()
        method = "GET" if body is None else "POST"
        async with asyncio.timeout(self._timeout), self._http.stream(method, url, json=body) as response:
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_RESPONSE_MB * 2**20:
                    raise Breakdown(f"the server at {self.base} sent a response past the limit of {MAX_RESPONSE_MB} MB")
        return response.status_code, response.headers, bytes(data)

    def _decode(self, status: int, data: bytes) -> Any:
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            raise self._refusal(status, data) from None
        if isinstance(value, dict) and value.get("error"):
            raise self._refusal(status, data)
        return value

    def _refusal(self, status: int, data: bytes) -> Refusal:
        said = " ".join(data.decode(errors="replace")[:10_000].split())
        shown = redacted(without_keys(said, [self._key]))[:300]  # `redacted` alone would let a plain word pass
        hint = f"; check {KEY_VARIABLE}" if status in (401, 403) else ""
        return Refusal(f"the server at {self.base} answered HTTP {status} ({shown}){hint}", status, said)

    def close(self) -> None:
        """Cut short the requests under way, and refuse further ones."""
        with self._submitting:
            if self._is_open:
                self._is_open = False
                self._loop.call_soon_threadsafe(self._closing.set)
