"""Finding out what a server is, which model it serves, and how large that model's window is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import Any, NamedTuple
from urllib.parse import urlencode

from evogate.core.errors import Breakdown, InputError
from evogate.core.options import ModelOptions
from evogate.core.values import digest_of
from evogate.models.server.client import Client

WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_UNKNOWN = (Breakdown, LookupError, TypeError, ValueError, AttributeError)
"""What asking a server for something that it lacks can raise."""


class Kind(Enum):
    """The servers that need requests of their own."""

    LLAMA_SERVER = auto()
    VLLM = auto()
    OLLAMA = auto()
    OTHER = auto()


OWNERS = {"llamacpp": Kind.LLAMA_SERVER, "vllm": Kind.VLLM, "library": Kind.OLLAMA}


class ServedModel(NamedTuple):
    """A model that a server lists."""

    name: str
    fingerprint: str
    listing: dict[str, Any]
    """The model's entry in the server's list."""


@contextmanager
def connect(spec: str, options: ModelOptions) -> Iterator[tuple[Client, ServedModel]]:
    """Give a client, and the model that the URL names. The client stays open unless the block fails."""
    client = Client(spec, options)
    try:
        model = _find_model(client)
        sizes = [(model.get("meta") or {}).get(key) for key in ("n_params", "size")]
        yield client, ServedModel(model["id"], digest_of(model["id"], str(model.get("owned_by", "")), sizes), model)
    except BaseException:
        client.close()
        raise


def _find_model(client: Client) -> dict[str, Any]:
    base, wanted = client.base, client.wanted_model
    try:
        listed = client.json(f"{base}/models")
        models = {str(model["id"]): model for model in (listed if isinstance(listed, list) else listed["data"] or [])}
    except Breakdown as error:
        raise Breakdown(f"Cannot list the models: {error}. Start the server, or check its URL.") from None
    except (LookupError, TypeError) as error:
        raise InputError(f"{base} is no OpenAI-compatible server: it lists no models. Check the URL.") from error
    if not wanted and len(models) == 1:
        (wanted,) = models
    for name in (wanted, f"{wanted}:latest", f"models/{wanted}"):  # Ollama adds a tag to a name, and Gemini a prefix
        if name in models:
            return dict(models[name])
    served = ", ".join(list(models)[:20]) or "none"
    raise InputError(f"Name one of the server's models, as {base}#NAME. It has: {served}.")


def identify(client: Client, model: ServedModel) -> tuple[Kind, int | None]:
    """Return the kind of server, and the model's window where the server tells it."""
    kind, root = OWNERS.get(str(model.listing.get("owned_by")), Kind.OTHER), client.base.removesuffix("/v1")
    if kind is Kind.LLAMA_SERVER:
        with suppress(*_UNKNOWN):
            return kind, int(_ask_properties(client, model)["default_generation_settings"]["n_ctx"]) or None
    for field in WINDOW_FIELDS:
        if isinstance(window := model.listing.get(field), int) and window > 0:
            return kind, window
    if kind in (Kind.OLLAMA, Kind.OTHER):  # Ollama gives a model's namespace as its owner, which can be anything
        with suppress(*_UNKNOWN):
            if "models" in client.json(f"{root}/api/ps"):
                return Kind.OLLAMA, _ask_ollama_window(client, root, model.name)
    return kind, None


def drops_tools(client: Client, model: ServedModel, kind: Kind) -> bool:
    """Say whether the server would leave tools out without a word, as llama-server does if the template has none."""
    if kind is Kind.LLAMA_SERVER:
        with suppress(*_UNKNOWN):
            able = _ask_properties(client, model)["chat_template_caps"]
            return not (able["supports_tools"] and able["supports_tool_calls"])
    return False


def _ask_properties(client: Client, model: ServedModel) -> Any:
    """A router needs the model's name."""
    return client.json(f"{client.base.removesuffix('/v1')}/props?{urlencode({'model': model.name})}")


def _ask_ollama_window(client: Client, root: str, name: str) -> int | None:
    """Ollama settles a window when it loads a model, which a request without a prompt makes it do."""
    with suppress(Breakdown):
        client.json(f"{root}/api/generate", {"model": name, "stream": False})
    with suppress(*_UNKNOWN):
        return int({model["name"]: model for model in client.json(f"{root}/api/ps")["models"]}[name]["context_length"])
    with suppress(*_UNKNOWN):
        return int(re.findall(r"num_ctx\s+(\d+)", client.json(f"{root}/api/show", {"model": name})["parameters"])[0])
    return None
