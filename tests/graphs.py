"""One-node graphs, built and run by ggml itself, for the tests of the kernels."""

from ctypes import Structure, c_bool, c_float, c_int, c_int64, c_size_t, c_void_p, memmove, string_at

import gguf
import numpy as np
from llama_cpp._ggml import libggml

from evogate.models.llama import kernels
from evogate.models.llama.native import start_library

Type = gguf.GGMLQuantizationType


class Memory(Structure):
    _fields_ = [("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool)]


def ggml(name, *arguments, returns=c_void_p):
    """A Python integer is a pointer, and a float is C's."""
    function = libggml[f"ggml_{name}"]
    function.restype = returns
    return function(
        *({int: c_void_p, float: c_float}.get(type(value), lambda same: same)(value) for value in arguments)
    )


class Graph:
    def __enter__(self):
        start_library()
        self.context = ggml("init", Memory(64 << 20, None, False))
        return self

    def __exit__(self, *_):
        ggml("free", self.context)

    def node(self, name, *arguments):
        return ggml(name, self.context, *arguments)

    def tensor(self, values, kind=Type.F32):
        data = values.astype(np.int32) if kind == Type.I32 else gguf.quantize(values.astype(np.float32), kind)
        sizes = (c_int64 * values.ndim)(*values.shape[::-1])
        tensor = self.node("new_tensor", c_int(kind), c_int(values.ndim), sizes)
        memmove(ggml("get_data", tensor), data.tobytes(), data.nbytes)
        return tensor

    def by_head(self, values, kind=Type.F32):
        """From [slice, token, head, dimension], viewed head by head as llama.cpp does."""
        return self.node("permute", self.tensor(values, kind), *map(c_int, (0, 2, 1, 3)))

    def takes_over(self, node):
        assert kernels.callback()(node, True, None) is False
        return string_at(ggml("op_desc", node)) == b"CUSTOM"

    def compute(self, node, threads=1):
        graph, data, size = self.node("new_graph"), ggml("get_data", node), ggml("nbytes", node, returns=c_size_t)
        ggml("build_forward_expand", graph, node)
        memmove(data, b"\xff" * size, size)  # NaN, wherever nothing is written
        assert ggml("graph_compute_with_ctx", self.context, graph, c_int(threads), returns=c_int) == 0
        return np.frombuffer(string_at(data, size), np.float32)
