"""The methods and models that there are."""

from pydantic import JsonValue

from evogate.core.values import Frozen
from evogate.core.watch import Watcher
from evogate.engine.runtime.chart import mermaid
from evogate.machines.registry import METHODS, method_named
from evogate.models import hub


class SettingInfo(Frozen):
    """One setting of a method."""

    name: str
    default: JsonValue
    description: str


class MethodInfo(Frozen):
    """A method's name, what it does, and its settings."""

    name: str
    summary: str
    settings: list[SettingInfo]


def methods() -> list[MethodInfo]:
    """Return every method that `evolve` takes, with its settings."""
    return [
        MethodInfo(
            name=method.name,
            summary=method.summary,
            settings=[
                SettingInfo(name=name, default=value, description=method.settings.model_fields[name].description)
                for name, value in method.settings().model_dump(mode="json").items()
            ],
        )
        for method in METHODS.values()
    ]


def diagram(method: str) -> str:
    """Return the method's machine, with the shared ending, in Mermaid. Raises `InputError` for an unknown method."""
    return mermaid(method_named(method))


def models() -> list[hub.CachedModel]:
    """Return the models in the cache, which work offline."""
    return hub.cached_models()


def fetch_model(model: str, *, watcher: Watcher | None = None) -> hub.CachedModel:
    """Put ``hf:ORG/NAME[:QUANT]`` into the cache, unless it is there, and return it. Raises `EvogateError`."""
    return hub.fetch(model, watcher or Watcher())
