"""Writes a chat model's shape and weights as a 16-bit GGUF file, one tensor at a time."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from evogate.core.errors import InputError
from evogate.models.convert.architectures import Config, architecture_of
from evogate.models.convert.vocabulary import add_vocabulary

Dtype = np.dtype[Any]
F32, F16, BF16 = np.dtype(np.float32), np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)


def describe_model(folder: Path, target: Path | None, matrices: Dtype = F16) -> tuple[gguf.GGUFWriter, Config]:
    """Start a GGUF file with all but the weights, which need not be there yet. Raises `InputError` if unsupported."""
    config = json.loads((folder / "config.json").read_bytes())
    architecture = architecture_of(config)
    try:
        config.setdefault("num_key_value_heads", config["num_attention_heads"])
        config["head_dim"] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        rope = {"rope_theta": config.get("rope_theta", 10_000)}
        rope |= config.get("rope_scaling") or config.get("rope_parameters") or {}
        config["rope_factors"] = rope_factors(rope, config["head_dim"])

        writer = gguf.GGUFWriter(target, architecture.name)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16 if matrices == BF16 else gguf.LlamaFileType.MOSTLY_F16)
        _add_shape(writer, config, rope["rope_theta"])
        for setting, key in architecture.scales.items():
            writer.add_float32(key.format(arch=architecture.name), config[setting])
        add_vocabulary(writer, folder, config)
    except KeyError as error:
        raise InputError(f"This model's files lack the setting {error}.") from error
    return writer, config


def write_gguf(folder: Path, target: Path, progress: Callable[[int, int], None], matrices: Dtype = F16) -> None:
    """Write the chat model in the folder to ``target``. ``progress`` hears the tensors done, and their total."""
    writer, config = describe_model(folder, target, matrices)
    if matrices == BF16:  # these are multiplied where they lie in the file, a cache line at a time
        writer.add_custom_alignment(64)
    tensors = _declare_tensors(writer, folder, config, matrices)
    factors = config["rope_factors"]
    if factors is not None:
        writer.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (file, name) in enumerate(tensors, 1):
        with safe_open(file, "numpy") as source:  # anew each time, so that mapped pages are let go
            writer.write_tensor_data(_convert_tensor(name, source.get_tensor(name), config, matrices))
        progress(done, len(tensors))
    if factors is not None:
        writer.write_tensor_data(factors)
    writer.close()


def add_sizes(writer: gguf.GGUFWriter, config: Config, window: int) -> None:
    """Add the sizes that every transformer has."""
    writer.add_context_length(window)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])


def _add_shape(writer: gguf.GGUFWriter, config: Config, theta: float) -> None:
    writer.add_vocab_size(config["vocab_size"])
    add_sizes(writer, config, config["max_position_embeddings"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(theta)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _declare_tensors(writer: gguf.GGUFWriter, folder: Path, config: Config, matrices: Dtype) -> list[tuple[Path, str]]:
    architecture = architecture_of(config)
    names = gguf.get_tensor_name_map(architecture.arch, config["num_hidden_layers"])
    tensors = []
    for file in sorted(folder.glob("model*.safetensors")):
        with safe_open(file, "numpy") as source:
            for name in sorted(source.keys()):
                if name.endswith("rotary_emb.inv_freq"):
                    continue
                renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
                if renamed is None:
                    raise InputError(f"The tensor {name} is no part of the {architecture.name} architecture.")
                shape = source.get_slice(name).get_shape()
                dtype = F32 if len(shape) == 1 else matrices
                raw = gguf.GGMLQuantizationType.BF16 if dtype == BF16 else None
                writer.add_tensor_info(renamed, shape, dtype, math.prod(shape) * dtype.itemsize, raw)
                tensors.append((file, name))
    return tensors


def _convert_tensor(name: str, tensor: NDArray[Any], config: Config, matrices: Dtype) -> NDArray[Any]:
    if ".q_proj." in name or ".k_proj." in name:
        # Hugging Face rotates a head's two halves against each other; llama.cpp rotates neighbours.
        halves = tensor.reshape(-1, 2, config["head_dim"] // 2, *tensor.shape[1:])
        tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
    return tensor.astype(F32 if tensor.ndim == 1 else matrices, copy=False)


def rope_factors(rope: Config, head_size: int) -> NDArray[np.float32] | None:
    """Return what each rotary frequency is divided by, in models that stretch their window as Llama 3.1 does."""
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "default":
        return None
    if kind != "llama3":
        raise InputError(f"This model scales positions by '{kind}', which evogate does not convert.")
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    kept = np.clip((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1)
    return np.asarray(1 / ((1 - kept) / rope["factor"] + kept), np.float32)
