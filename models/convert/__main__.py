"""The conversion's own process: FOLDER TARGET QUANT. It reports in JSON lines on stdout."""

import ctypes
import json
import os
import sys
from pathlib import Path

import llama_cpp as lc

from evogate.core.errors import InputError
from evogate.models.convert import bert, weights
from evogate.models.convert.launch import INSTEAD
from evogate.models.llama.native import start_library, take_error

BUFFER_BYTES = 2**27
"""llama.cpp quantizes this much of a tensor at a time."""


def say(**message: object) -> None:
    """Report to the parent process, in one JSON line."""
    print(json.dumps(message), flush=True)


def quantize(source: Path, target: Path, quant: str) -> None:
    """Write a quantized copy of a GGUF file, or exit with llama.cpp's reason."""
    start_library()
    params = lc.llama_model_quantize_default_params()
    params.ftype = getattr(lc, f"LLAMA_FTYPE_MOSTLY_{quant}")
    params.max_buf_size = BUFFER_BYTES
    if lc.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params)):
        sys.exit(take_error())


def main(folder: Path, target: Path, quant: str) -> None:
    """Convert the model in the folder to a 16-bit file, and quantize that into the target."""

    def progress(done: int, total: int) -> None:
        say(doing="converting tensors", done=done, total=total)

    full = target.with_suffix(".f16")
    try:
        if json.loads((folder / "config.json").read_bytes())["model_type"] == "bert":
            bert.write_gguf(folder, full, progress)
        elif quant == "BF16":  # by way of F16, the smallest weights would be rounded
            return weights.write_gguf(folder, target, progress, weights.BF16)
        else:
            weights.write_gguf(folder, full, progress)
    except InputError as error:
        return say(refused=f"{error} {INSTEAD}")
    say(doing="quantizing", done=0, total=1)
    quantize(full, target, quant)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
