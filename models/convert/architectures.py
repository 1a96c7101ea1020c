"""The chat architectures that evogate converts. One with Llama's tensors is a row of `ARCHITECTURES`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gguf
from gguf import Keys

from evogate.core.errors import InputError

Config = dict[str, Any]
"""A model's ``config.json``."""


@dataclass(frozen=True)
class Architecture:
    """How an architecture differs from Llama's."""

    arch: gguf.MODEL_ARCH
    scales: Mapping[str, str] = field(default_factory=dict)
    """The GGUF key of each further number in the config."""
    layer_patterns: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    """Lists in the config with a value for each layer, and the cycle of values that llama.cpp assumes."""
    unset: tuple[str, ...] = ()
    """Keys of the config that llama.cpp has no use for in this architecture."""

    @property
    def name(self) -> str:
        return gguf.MODEL_ARCH_NAMES[self.arch]


ARCHITECTURES = {
    "llama": Architecture(gguf.MODEL_ARCH.LLAMA),
    "smollm3": Architecture(
        gguf.MODEL_ARCH.SMOLLM3,
        layer_patterns={"no_rope_layers": (1, 1, 1, 0), "layer_types": ("full_attention",)},
        unset=("rope_scaling",),
    ),
    "granite": Architecture(
        gguf.MODEL_ARCH.GRANITE,
        scales={
            "attention_multiplier": Keys.Attention.SCALE,
            "embedding_multiplier": Keys.LLM.EMBEDDING_SCALE,
            "residual_multiplier": Keys.LLM.RESIDUAL_SCALE,
            "logits_scaling": Keys.LLM.LOGIT_SCALE,
        },
    ),
}
"""By ``model_type``."""


def architecture_of(config: Config) -> Architecture:
    """Return a config's architecture. Raise `InputError` for a model that llama.cpp would compute wrongly."""
    kind = config.get("model_type", "unknown")
    if kind not in ARCHITECTURES:
        raise InputError(
            f"This model has the {kind} architecture, and evogate converts only {', '.join(ARCHITECTURES)} "
            "chat models and BERT sentence-transformers."
        )
    if config.get("quantization_config"):
        raise InputError("These weights are already quantized for another runtime.")
    architecture = ARCHITECTURES[kind]
    usual = config.get("hidden_act", "silu") == "silu" and all(
        value == cycle[layer % len(cycle)]
        for key, cycle in architecture.layer_patterns.items()
        for layer, value in enumerate(config.get(key) or ())
    )
    if not usual or any(map(config.get, architecture.unset)):
        raise InputError(f"This model is a variant of {kind} that evogate does not convert.")
    return architecture
