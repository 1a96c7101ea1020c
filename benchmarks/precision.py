"""How far each set of kernels is from computing the same Q8_0 weights in 32-bit floats, on 200 routing prompts."""

import ctypes
import os
import tempfile
from pathlib import Path

import click
import contestants
import llama_cpp as lc
import numpy as np
from backbone import logits_after
from workloads import choices

from evogate import api
from evogate.models.llama.native import Logits, start_library


def widen(source: Path, target: Path) -> Path:
    start_library()
    params = lc.llama_model_quantize_default_params()
    params.ftype, params.allow_requantize = lc.LLAMA_FTYPE_ALL_F32, True
    if lc.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params)):
        raise click.ClickException(f"llama.cpp cannot convert {source}.")
    return target


def first_logits(path: Path, threads: int, own_kernels: bool) -> Logits:
    os.environ["EVOGATE_KERNELS"] = str(int(own_kernels))
    with contestants.evogate(path, threads) as model:
        prompts = [model._chat.prompt(next(job).messages).tokens for job in choices(model.count_prompt)]
        logits = np.array([logits_after(model, prompt).copy() for prompt in prompts])
    return logits - logits.mean(axis=1, keepdims=True)  # a shift changes no choice


@click.command(help=__doc__)
@click.option("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True)
@click.option("--threads", default=2, show_default=True)
def main(model: str, threads: int) -> None:
    path = api.fetch_model(model).path if model.startswith("hf:") else Path(model)
    with tempfile.TemporaryDirectory() as folder:
        exact = first_logits(widen(path, Path(folder, "f32.gguf")), threads, own_kernels=False)
    for name, own in (("evogate", True), ("llama.cpp", False)):
        logits = first_logits(path, threads, own)
        same = np.mean(logits.argmax(axis=1) == exact.argmax(axis=1))
        print(f"{name}: logits off by {np.std(logits - exact):.4f} (RMS); the same top token in {same:.1%}")


if __name__ == "__main__":
    main()
