"""Every method, by name."""

from typing import Any

from evogate.core.errors import InputError
from evogate.engine.config import RunConfig
from evogate.engine.machine import Method
from evogate.machines import evaluation
from evogate.machines.apex.machine import APEX
from evogate.machines.rsea.machine import RSEA
from evogate.machines.rsiagent.machine import RSIAGENT
from evogate.machines.uce.machine import UCE

_ALL: list[Method[Any, Any]] = [RSEA, UCE, APEX, RSIAGENT]
METHODS = {method.name: method for method in _ALL}


def method_named(name: str) -> Method[Any, Any]:
    if name.lower() not in METHODS:
        raise InputError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
    return METHODS[name.lower()]


def method_of(config: RunConfig) -> Method[Any, Any]:
    """The machine that drives a stored run."""
    if config.method == evaluation.NAME:
        return evaluation.evaluation(method_named(str(config.settings["method"])))
    return method_named(config.method)
