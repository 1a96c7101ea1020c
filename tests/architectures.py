"""Tiny GGUF files with random weights, in several of llama.cpp's architectures."""

import gguf
import numpy as np

Q8_0 = gguf.GGMLQuantizationType.Q8_0
VOCABULARY, WIDTH, INNER, HEADS, CACHED_HEADS, HEAD, EXPERTS = 301, 128, 96, 4, 2, 32, 2
ALL, CACHED = HEADS * HEAD, CACHED_HEADS * HEAD

AROUND = {"attn_norm": (WIDTH,), "attn_output": (WIDTH, ALL)}
QKV = {"attn_q": (ALL, WIDTH), "attn_k": (CACHED, WIDTH), "attn_v": (CACHED, WIDTH)}
NORMED = {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
FFN = {"ffn_norm": (WIDTH,), "ffn_gate": (INNER, WIDTH), "ffn_up": (INNER, WIDTH), "ffn_down": (WIDTH, INNER)}
MIXTURE = {"ffn_norm": (WIDTH,), "ffn_gate_inp": (EXPERTS, WIDTH)}
MIXTURE |= {f"{name}_exps": (EXPERTS, *FFN[name]) for name in ("ffn_gate", "ffn_up", "ffn_down")}
AFTER = {"post_attention_norm": (WIDTH,), "post_ffw_norm": (WIDTH,)}
BIASES = {f"{name}.bias": shape[:1] for name, shape in QKV.items()}
FUSED = {"attn_qkv": (ALL + 2 * CACHED, WIDTH), "ffn_norm": (WIDTH,), "ffn_up": (2 * INNER, WIDTH)}
CONVOLUTION = {"attn_norm": (WIDTH,), "shortconv.conv": (WIDTH, 3)}
CONVOLUTION |= {"shortconv.in_proj": (3 * WIDTH, WIDTH), "shortconv.out_proj": (WIDTH, WIDTH)}
WINDOW = {"attention.sliding_window": 24}

ARCHITECTURES = {  # each layer's tensors, and the metadata
    "llama": ([AROUND | QKV | FFN] * 2, {}),
    "qwen2": ([AROUND | QKV | BIASES | FFN] * 2, {}),
    "qwen3moe": (
        [AROUND | QKV | NORMED | MIXTURE] * 2,
        {"expert_count": EXPERTS, "expert_used_count": EXPERTS, "expert_feed_forward_length": INNER},
    ),
    "gemma2": ([AROUND | QKV | FFN | AFTER] * 2, WINDOW),
    "gemma3": ([AROUND | QKV | NORMED | FFN | AFTER] * 2, WINDOW | {"attention.sliding_window_pattern": 2}),
    "phi3": ([AROUND | FUSED | {"ffn_down": (WIDTH, INNER)}] * 2, {}),
    "lfm2": (
        [CONVOLUTION | FFN, AROUND | QKV | NORMED | FFN] * 2,
        {"shortconv.l_cache": 3, "attention.head_count_kv": [0, CACHED_HEADS] * 2},
    ),
}


def write(path, architecture, quantized):
    """The same weights either way: as Q8_0, or as the 32-bit floats that those stand for."""
    layers, metadata = ARCHITECTURES[architecture]
    file, draw = gguf.GGUFWriter(path, architecture), np.random.default_rng(0)
    sizes = {"vocab_size": VOCABULARY, "context_length": 8192, "embedding_length": WIDTH, "block_count": len(layers)}
    sizes |= {"feed_forward_length": INNER, "attention.head_count": HEADS, "attention.head_count_kv": CACHED_HEADS}
    sizes |= dict.fromkeys(("attention.key_length", "attention.value_length", "rope.dimension_count"), HEAD)
    for key, value in (sizes | metadata).items():
        (file.add_array if isinstance(value, list) else file.add_uint32)(f"{architecture}.{key}", value)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("none")
    shapes = {
        "token_embd": (VOCABULARY, WIDTH),
        "token_embd_norm" if architecture == "lfm2" else "output_norm": (WIDTH,),
    }
    shapes |= {} if architecture == "gemma2" else {"output": (VOCABULARY, WIDTH)}
    shapes |= {f"blk.{n}.{name}": shape for n, layer in enumerate(layers) for name, shape in layer.items()}
    for name, shape in shapes.items():
        values = (draw.normal(size=shape) / shape[-1] ** 0.5 + name.endswith("norm")).astype(np.float32)
        name += "" if name.endswith(".bias") else ".weight"
        if len(shape) != 2 or shape[-1] % 32 or "gate_inp" in name:
            file.add_tensor(name, values)
        elif quantized:
            file.add_tensor(name, gguf.quantize(values, Q8_0), raw_dtype=Q8_0)
        else:
            file.add_tensor(name, gguf.dequantize(gguf.quantize(values, Q8_0), Q8_0))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    return path
