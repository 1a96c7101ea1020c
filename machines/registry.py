"""Every method, by name."""

from typing import Any

from evogate.core.errors import InputError
from evogate.engine.config import RunConfig, Start
from evogate.engine.context import EMPTY, Context
from evogate.engine.machine import Method
from evogate.machines.apex.machine import APEX
from evogate.machines.auto.machine import AUTO
from evogate.machines.baselines.ace.machine import ACE
from evogate.machines.baselines.awm.machine import AWM
from evogate.machines.baselines.cheatsheet.machine import CHEATSHEET
from evogate.machines.baselines.evotest.machine import EVOTEST
from evogate.machines.baselines.examples import FEWSHOT, NEAREST
from evogate.machines.baselines.gepa.machine import GEPA
from evogate.machines.baselines.memory import MEMORY
from evogate.machines.baselines.static import STATIC
from evogate.machines.builtin import evaluation
from evogate.machines.builtin.gate import GATE
from evogate.machines.rsea.machine import RSEA
from evogate.machines.rsiagent.machine import RSIAGENT
from evogate.machines.shorten.machine import SHORTEN
from evogate.machines.uce.machine import UCE

_ALL: list[Method[Any, Any]] = [
    AUTO,
    RSEA,
    UCE,
    APEX,
    RSIAGENT,
    STATIC,
    FEWSHOT,
    NEAREST,
    MEMORY,
    CHEATSHEET,
    AWM,
    ACE,
    GEPA,
    EVOTEST,
]
METHODS = {method.name: method for method in _ALL}
DEFAULT_METHOD = AUTO.name
_BUILT_IN: dict[str, Method[Any, Any]] = {GATE.name: GATE, SHORTEN.name: SHORTEN}
"""A command or an option chooses these."""


def method_named(name: str) -> Method[Any, Any]:
    """Return the method of that name, or raise `InputError`."""
    if name.lower() not in METHODS:
        raise InputError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
    return METHODS[name.lower()]


def maker(name: str) -> Method[Any, Any]:
    """Return the machine whose contexts are stored under that name."""
    return _BUILT_IN.get(name) or method_named(name)


def maker_of(config: RunConfig) -> Method[Any, Any]:
    """Return the machine that made a stored run's nominee."""
    return maker(str(config.settings["method"]) if config.method == evaluation.NAME else config.method)


def method_of(config: RunConfig) -> Method[Any, Any]:
    """Return the machine that drives a stored run."""
    return evaluation.evaluation(maker_of(config)) if config.method == evaluation.NAME else maker_of(config)


def only_tests(config: RunConfig) -> bool:
    """Say whether a run is of `eval` or `gate`, which learn nothing."""
    return config.method in (evaluation.NAME, GATE.name)


def context_of(start: Start | None) -> Context:
    """Return a stored context to beat, or the empty one."""
    return maker(start.method).context.model_validate_json(start.context) if start else EMPTY


def start_of(config: RunConfig) -> Context:
    """Return a run's context to beat."""
    return context_of(config.start)
