"""Writes a Hugging Face tokenizer and chat template into a GGUF file."""

import json
import re
from pathlib import Path
from typing import Any

import gguf

from evogate.core.errors import InputError

LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PRE_TOKENIZERS: dict[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (LLAMA3_SPLIT, "ByteLevel"): "llama-bpe",
}
"""llama.cpp's name for each way of splitting text before BPE. A wrong one would silently harm the model."""


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    """Add the folder's BPE tokenizer and chat template to the file that is being written."""
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    model = tokenizer["model"]
    if model.get("type", "BPE") != "BPE":
        raise InputError(f"This model has a {model['type']} tokenizer, which evogate does not convert.")
    sentencepiece = bool(model.get("byte_fallback"))

    tokens = [f"[PAD{id}]" for id in range(config["vocab_size"])]
    types = [gguf.TokenType.UNUSED] * len(tokens)
    for text, id in model["vocab"].items():
        is_byte = sentencepiece and re.fullmatch(r"<0x[0-9A-F]{2}>", text)
        tokens[id], types[id] = text, gguf.TokenType.BYTE if is_byte else gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        if added["id"] < len(tokens):
            tokens[added["id"]] = added["content"]
            types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED

    writer.add_tokenizer_model("llama" if sentencepiece else "gpt2")
    writer.add_tokenizer_pre("default" if sentencepiece else _pre_tokenizer(tokenizer["pre_tokenizer"]))
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if sentencepiece:
        # SentencePiece merges the piece with the best score first, and numbers its pieces in that order.
        writer.add_token_scores([-float(id) for id in range(len(tokens))])

    special = gguf.SpecialVocab(folder, load_merges=not sentencepiece, n_vocab=len(tokens))
    if not special.chat_template:
        raise InputError("This model has no chat template: choose its instruction-tuned version.")
    special.add_special_token["bos"] = False  # a chat template writes it where the model wants it
    special.add_to_gguf(writer, quiet=True)


def _pre_tokenizer(description: dict[str, Any] | None) -> str:
    steps = description.get("pretokenizers", [description]) if description else []
    name = PRE_TOKENIZERS.get(tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps))
    if name is None:
        raise InputError("This model's tokenizer splits text in a way that evogate does not convert.")
    return name
