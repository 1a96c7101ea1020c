"""Writes a sentence-transformers model of the BERT architecture as a 16-bit GGUF file."""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors.numpy import load_file

from evogate.core.errors import InputError
from evogate.models.convert.weights import add_sizes

POOLINGS = dict.fromkeys(["mean", "mean_tokens"], gguf.PoolingType.MEAN)
POOLINGS |= dict.fromkeys(["cls", "cls_token"], gguf.PoolingType.CLS)
UNUSED_TENSORS = ("pooler.", "embeddings.position_ids")


def write_gguf(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Write the BERT model in the folder to ``target``. ``progress`` hears the tensors done, and their total."""
    config, tokenizer = _json(folder / "config.json"), _json(folder / "tokenizer.json")
    if config["hidden_act"] != "gelu" or config.get("position_embedding_type", "absolute") != "absolute":
        raise InputError("This model is a variant of BERT that evogate does not convert.")
    # Longer texts are cut where sentence-transformers cuts them.
    window = _json(folder / "sentence_bert_config.json").get("max_seq_length")
    if not window and (folder / "tokenizer_config.json").exists():
        window = _json(folder / "tokenizer_config.json").get("model_max_length")
    window = min(filter(None, [window, config["max_position_embeddings"]]))

    writer = gguf.GGUFWriter(target, "bert")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    add_sizes(writer, config, window)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(_pooling(folder))
    writer.add_token_type_count(config["type_vocab_size"])
    _add_vocabulary(writer, tokenizer, config["vocab_size"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    tensors = load_file(folder / "model.safetensors")
    for done, (name, tensor) in enumerate(sorted(tensors.items()), 1):
        progress(done, len(tensors))
        if (name := name.removeprefix("bert.")).startswith(UNUSED_TENSORS):
            continue
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if renamed is None:
            raise InputError(f"The tensor {name} is no part of the BERT architecture.")
        exact = tensor.ndim == 1 or renamed.startswith(("position_embd", "token_types"))
        tensor = tensor[:window] if renamed.startswith("position_embd") else tensor
        writer.add_tensor(renamed, tensor.astype(np.float32 if exact else np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _pooling(folder: Path) -> gguf.PoolingType:
    modules = {module["type"].rpartition(".")[2] for module in _json(folder / "modules.json")}
    stated = _json(folder / "1_Pooling" / "config.json")
    modes = [key.removeprefix("pooling_mode_") for key, on in stated.items() if key.startswith("pooling_mode_") and on]
    if named := stated.get("pooling_mode"):  # newer files have this key, which overrides the older ones
        modes = [named] if isinstance(named, str) else named
    if modules - {"Transformer", "Pooling", "Normalize"} or len(modes) != 1 or modes[0] not in POOLINGS:
        raise InputError("This model turns its tokens into one vector in a way that evogate does not convert.")
    return POOLINGS[modes[0]]


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], size: int) -> None:
    model, normalizer = tokenizer["model"], tokenizer["normalizer"] or {}
    if model["type"] == "WordPiece" and normalizer.get("type") == "BertNormalizer":
        # llama.cpp marks a word's first piece, where WordPiece marks the others.
        tokens = {id: text[2:] if text.startswith("##") else f"\u2581{text}" for text, id in model["vocab"].items()}
        lowercase, strip = normalizer["lowercase"], normalizer["strip_accents"]
        writer.add_tokenizer_model("bert")
        writer.add_bool("tokenizer.ggml.normalizer.lowercase", lowercase)
        writer.add_bool("tokenizer.ggml.normalizer.strip_accents", lowercase if strip is None else strip)
        writer.add_unk_token_id(model["vocab"][model["unk_token"]])
    elif model["type"] == "Unigram" and normalizer.get("type") == "Precompiled":
        tokens = {id: text for id, (text, _) in enumerate(model["vocab"])}
        writer.add_tokenizer_model("t5")
        writer.add_token_scores([float(score) for _, score in model["vocab"]] + [0.0] * (size - len(tokens)))
        writer.add_precompiled_charsmap(base64.b64decode(normalizer["precompiled_charsmap"]))
        writer.add_add_space_prefix(True)
        writer.add_remove_extra_whitespaces(True)
        writer.add_unk_token_id(model["unk_id"])
    else:
        raise InputError(f"This model has a {model['type']} tokenizer that evogate does not convert.")
    special = {added["id"]: added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    kinds = dict.fromkeys(tokens, gguf.TokenType.NORMAL) | dict.fromkeys(special, gguf.TokenType.CONTROL)
    tokens |= special
    writer.add_tokenizer_pre("default")
    writer.add_token_list([tokens.get(id, f"[PAD{id}]") for id in range(size)])
    writer.add_token_types([kinds.get(id, gguf.TokenType.UNUSED) for id in range(size)])

    ids = {text: id for id, text in special.items()}
    first, last = ids.get("[CLS]", ids.get("<s>")), ids.get("[SEP]", ids.get("</s>"))
    if first is None or last is None:
        raise InputError("This model marks a text's ends in a way that evogate does not convert.")
    writer.add_bos_token_id(first)
    writer.add_eos_token_id(last)
    writer.add_sep_token_id(last)
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)
