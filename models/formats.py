"""Which format of a model's weights suits this machine. `benchmarks/formats.py` measures what the choice rests on."""

from collections.abc import Collection
from typing import NamedTuple

import psutil

from evogate.core.values import Frozen

PORTABLE = ("Q8_0", "Q4_K_M", "Q4_0")
"""The order where nothing better is known, and the one that a run stored without a format was started with."""
FALLBACKS = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "F16", "BF16")
"""By accuracy, but for the 16-bit formats, which add little to Q8_0 besides their size."""
BITS = {"BF16": 16, "F16": 16, "Q8_0": 8.5, "Q6_K": 6.6, "Q5_K_M": 5.8, "Q4_K_M": 5.0, "Q4_0": 4.8}
"""For each weight, roughly."""
BLOCK = 256
"""A K-quant holds only rows whose length is a multiple of this."""
ROBUST_PARAMETERS = 10**9
"""A smaller model loses too much to six bits."""
SPARE_BYTES = 2**30
"""Left beside the weights, for the KV cache and the rest of the process."""


class Size(Frozen):
    """What the choice needs to know of a chat model."""

    parameters: int
    in_blocks: bool = True
    """Whether its rows divide into a K-quant's blocks."""


class Machine(NamedTuple):
    """What the choice needs to know of this machine."""

    features: frozenset[str]
    """Those of the CPU that llama.cpp was built to use."""
    has_gpu: bool
    free_bytes: int


class Choice(NamedTuple):
    quant: str
    reason: str


def this_machine() -> Machine:
    """Ask llama.cpp what it can use here, which may be less than the CPU has."""
    from evogate.models.llama.native import cpu_features, has_gpu

    return Machine(cpu_features(), has_gpu(), psutil.virtual_memory().available)


def choose_format(offered: Collection[str], size: Size, machine: Machine) -> Choice | None:
    """Return the fastest format on offer that keeps the model's accuracy, or else the best that fits the memory."""
    order = [quant for quant in (*_fastest(size, machine), *FALLBACKS) if quant in offered]
    if not order:
        return None
    room = machine.free_bytes - SPARE_BYTES
    fitting = [quant for quant in order if machine.has_gpu or size.parameters * BITS[quant] / 8 <= room]
    if fitting[:1] == order[:1]:
        return Choice(order[0], "the format that suits this machine")
    free = f"{machine.free_bytes / 1e9:.1f} GB of free memory"
    if fitting:
        return Choice(fitting[0], f"as {order[0]} would not fit into {free}")
    return Choice(min(order, key=BITS.__getitem__), f"the smallest format, though it is large for {free}")


def _fastest(size: Size, machine: Machine) -> list[str]:
    """On x86-64, llama.cpp multiplies K-quants in tiles, and BF16 where the CPU can, and both faster than Q8_0.

    Arm, AMX and GPUs have fast kernels for Q8_0.
    """
    features = machine.features
    if machine.has_gpu or "AVX2" not in features or "AMX_INT8" in features:
        return []
    if size.in_blocks and size.parameters >= ROBUST_PARAMETERS:
        return ["Q6_K"]
    return ["BF16"] if "AVX512_BF16" in features else []
