"""evogate's own CPU kernels, which stand in for ggml's in one context's graphs (see takeover.c)."""

import ctypes
import os
from importlib.util import find_spec
from typing import Any

import llama_cpp as lc
from llama_cpp._ggml import libggml

LAYOUT_OF = "0.3.38"
"""The llama-cpp-python that graph.h describes."""


def callback() -> Any | None:
    """A context's ``cb_eval``, or None where the kernels were not built, cannot run or are switched off."""
    built = find_spec(f"{__name__}._compiled")
    features = lc.llama_print_system_info().decode()
    usable = (
        os.environ.get("EVOGATE_KERNELS") != "0"
        and lc.__version__ == LAYOUT_OF
        and all(f" {feature} = 1" in features for feature in ("AVX2", "FMA", "F16C"))
        # Nodes are handed to a GPU or to BLAS before the callback sees them, and those have no custom operation.
        and libggml.ggml_backend_dev_count() == 1
    )
    if not (usable and built and built.origin):
        return None
    return ctypes.cast(ctypes.CDLL(built.origin).take_over, lc.ggml_backend_sched_eval_callback)
