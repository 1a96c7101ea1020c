"""A converted model's tokens and logits against those of Hugging Face's transformers, in 32-bit floats.

    python benchmarks/reference.py PYTHON hf:ORG/NAME[:QUANT]...

PYTHON is an interpreter with torch and transformers, which evogate itself does not need. It runs this file too.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CONVERSATION = [
    ("system", "You keep the books of a bakery in Zürich. Answer in one line."),
    ("user", "We sold  128 loaves at 4.50 CHF, and 37 croissants 🥐.\n\n\tWhat's the loaves' total?"),
    ("assistant", "576.00 CHF."),
    ("user", "def vat(x):\n    return x * 0.026  # is that right for bread?"),
]


def write_reference(repository: str, target: str) -> None:
    """Save the conversation's tokens, and the logits after each one."""
    import torch
    import transformers

    messages = [{"role": role, "content": content} for role, content in CONVERSATION]
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, enable_thinking=False)
    tokens = tokenizer(text, add_special_tokens=False)["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    with torch.no_grad():
        np.savez(target, tokens=tokens, logits=model(torch.tensor([tokens])).logits[0].numpy())


def compare(spec: str, reference: np.lib.npyio.NpzFile) -> dict[str, object]:
    import contestants

    from evogate import api
    from evogate.core.messages import Message
    from evogate.models.llama.native import Entry

    cached = api.fetch_model(spec)
    with contestants.evogate(cached.path, 2) as model:
        tokens = model._chat.prompt([Message(*message) for message in CONVERSATION]).tokens
        model.cache.clear()
        model._native.evaluate([Entry(token, at, [0], True) for at, token in enumerate(reference["tokens"].tolist())])
        ours = np.array([model._native.logits(row) for row in range(len(reference["tokens"]))], np.float64)
    theirs = reference["logits"].astype(np.float64)
    p, q = (own - np.logaddexp.reduce(own, axis=1, keepdims=True) for own in (theirs, ours))
    return {
        "model": cached.spec,
        "same_tokens": tokens == reference["tokens"].tolist(),
        "positions": len(ours),
        "same_top_token": round(float(np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1))), 3),
        "mean_kl": float(f"{np.mean((np.exp(p) * (p - q)).sum(axis=1)):.2g}"),
    }


def main(python: str, specs: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for spec in specs:
            repository = spec.split(":")[1]
            saved = Path(folder, f"{repository.replace('/', '--')}.npz")
            if not saved.exists():
                subprocess.run([python, "-P", __file__, "--write", repository, saved], check=True)
            print(json.dumps(compare(spec, np.load(saved))), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    if sys.argv[1] == "--write":
        write_reference(*sys.argv[2:])
    else:
        main(sys.argv[1], sys.argv[2:])
