"""Every method, by name."""

from typing import Any

from evogate.core.errors import InputError
from evogate.engine.machine import Method
from evogate.machines.rsea.machine import RSEA

METHODS: dict[str, Method[Any, Any]] = {method.name: method for method in [RSEA]}


def method_named(name: str) -> Method[Any, Any]:
    if name.lower() not in METHODS:
        raise InputError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
    return METHODS[name.lower()]
