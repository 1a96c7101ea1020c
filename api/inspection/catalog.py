"""The methods and models that there are."""

from pydantic import JsonValue

from evogate.core.values import Frozen
from evogate.core.watch import Watcher
from evogate.engine.runtime.chart import mermaid
from evogate.machines.registry import METHODS, method_named
from evogate.models import hub


class SettingInfo(Frozen):
    name: str
    default: JsonValue
    description: str


class MethodInfo(Frozen):
    name: str
    summary: str
    settings: list[SettingInfo]


def methods() -> list[MethodInfo]:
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
    """The method's machine, with the shared ending, in Mermaid."""
    return mermaid(method_named(method))


def models() -> list[hub.CachedModel]:
    """The models in the cache, which work offline."""
    return hub.cached_models()


def fetch_model(model: str, *, watcher: Watcher | None = None) -> hub.CachedModel:
    """Put ``hf:ORG/NAME[:QUANT]`` into the cache, unless it is there."""
    return hub.fetch(model, watcher or Watcher())
