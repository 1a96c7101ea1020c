"""The conversion's own process: FOLDER TARGET QUANT. It reports in JSON lines on stdout."""

import ctypes
import json
import os
import sys
from pathlib import Path

import llama_cpp as lc

from evogate.core.errors import InputError
from evogate.models.convert import bert, weights
from evogate.models.hub import INSTEAD
from evogate.models.llama.native import start_library, take_error


def say(**message: object) -> None:
    """Report to the parent process, in one JSON line."""
    print(json.dumps(message), flush=True)


def quantize(source: Path, target: Path, quant: str) -> None:
    """Write a quantized copy of a GGUF file, or exit with llama.cpp's reason."""
    start_library()
    params = lc.llama_model_quantize_default_params()
    params.ftype = getattr(lc, f"LLAMA_FTYPE_MOSTLY_{quant}")
    if lc.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params)):
        sys.exit(take_error())


def main(folder: Path, target: Path, quant: str) -> None:
    """Convert the model in the folder to a 16-bit file, and quantize that into the target."""
    full = target.with_suffix(".f16")
    is_bert = json.loads((folder / "config.json").read_bytes())["model_type"] == "bert"
    write_gguf = (bert if is_bert else weights).write_gguf
    try:
        write_gguf(folder, full, lambda done, total: say(doing="converting tensors", done=done, total=total))
    except InputError as error:
        say(refused=f"{error} {INSTEAD}")
        return
    say(doing="quantizing", done=0, total=1)
    quantize(full, target, quant)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
