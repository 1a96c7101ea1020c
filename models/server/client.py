"""HTTP to one server. The key is read here, and appears in no message."""

import os
import time
from typing import Any

import httpx

from evogate.core.errors import Breakdown, InputError, describe
from evogate.core.values import digest_of

KEY_VARIABLE = "EVOGATE_API_KEY"
"""A variable of our own: a key meant for one provider must not go to whatever server is named."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")
CONNECT_SECONDS = 10
MAX_RETRY_AFTER_SECONDS = 60


class Client:
    def __init__(self, spec: str, timeout: float) -> None:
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
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            limits=httpx.Limits(max_keepalive_connections=0),  # a server may close an idle one under a request
            trust_env=url.host not in LOOPBACK,  # a proxy must not see what was meant to stay on this machine
        )

    def json(self, url: str, body: object = None) -> Any:
        """GET, or POST the body."""
        try:
            response = self._http.get(url) if body is None else self._http.post(url, json=body)
            if response.is_success:
                return response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise Breakdown(self._hidden(f"the server at {self.base} failed ({describe(error)})")) from None
        if (seconds := response.headers.get("Retry-After", "")).isdecimal():
            time.sleep(min(int(seconds), MAX_RETRY_AFTER_SECONDS))
        hint = f"; check {KEY_VARIABLE}" if response.status_code in (401, 403) else ""
        said = " ".join(self._hidden(response.text).split())[:300]
        raise Breakdown(f"the server at {self.base} answered HTTP {response.status_code} ({said}){hint}")

    def chosen_model(self) -> tuple[dict[str, Any], str]:
        """What the server says of the model that the URL names, and its fingerprint. A failure closes the client."""
        try:
            model = self._find_model()
        except BaseException:
            self.close()
            raise
        sizes = [(model.get("meta") or {}).get(key) for key in ("n_params", "size")]
        return model, digest_of(model["id"], str(model.get("owned_by", "")), sizes)

    def _find_model(self) -> dict[str, Any]:
        base, wanted = self.base, self.wanted_model
        try:
            models = {model["id"]: model for model in self.json(f"{base}/models")["data"] or []}
        except Breakdown as error:
            raise Breakdown(f"Cannot list the models: {error}. Start the server, or check its URL.") from None
        except (LookupError, TypeError) as error:
            raise InputError(f"{base} is no OpenAI-compatible server: it lists no models. Check the URL.") from error
        for name in [wanted, f"{wanted}:latest"] if wanted else list(models) if len(models) == 1 else []:
            if name in models:
                return dict(models[name])
        served = ", ".join(list(models)[:20]) or "none"
        raise InputError(f"Name one of the server's models, as {base}#NAME. It has: {served}.")

    def _hidden(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text

    def close(self) -> None:
        self._http.close()
