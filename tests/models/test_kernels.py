"""evogate's CPU kernels, against float64 and against ggml's own."""

from ctypes import c_int, c_void_p

import gguf
import numpy as np
import pytest
from graphs import Graph, Type, ggml
from hypothesis import example, given
from hypothesis import strategies as st

pytestmark = pytest.mark.usefixtures("own_kernels")
SEEDS = st.integers(0, 2**32 - 1)
THREADS = st.sampled_from([1, 2, 3])


def stored(weights, kind):
    return gguf.dequantize(gguf.quantize(weights.astype(np.float32), kind), kind).astype(np.float64)


def product(weights, inputs, threads=1, own=True):
    with Graph() as graph:
        node = graph.node("mul_mat", graph.tensor(weights, Type.Q8_0), graph.tensor(inputs))
        assert not own or graph.takes_over(node)
        result = graph.compute(node, threads)
        # llama.cpp runs a graph again while the batches keep their shape.
        np.testing.assert_array_equal(graph.compute(node, threads), result)
        return result.reshape(len(inputs), len(weights))


@given(st.integers(1, 70), st.integers(1, 9), st.integers(1, 20) | st.integers(60, 140), THREADS, SEEDS)
@example(13, 300, 40, 2, 0)  # so wide that a panel is one tile
@example(1100, 2, 150, 1, 0)  # so many rows that it is four
def test_a_product_is_off_by_no_more_than_rounding_to_16_bits(rows, blocks, tokens, threads, seed):
    draw = np.random.default_rng(seed)
    weights = draw.normal(size=(rows, 32 * blocks)) * np.repeat(draw.lognormal(size=(rows, blocks)), 32, axis=1)
    inputs = draw.normal(size=(tokens, 32 * blocks)) * 10.0 ** draw.integers(-6, 6, (tokens, 1))
    exact = stored(weights, Type.Q8_0)
    half_a_step = np.abs(inputs).max(axis=1, keepdims=True) / 32767 / 2
    assert (np.abs(product(weights, inputs, threads) - inputs @ exact.T) <= half_a_step * np.abs(exact).sum(1)).all()


@pytest.mark.parametrize(("outlier", "times"), [(1, 100), (100, 100), (30_000, 2)])
def test_a_product_is_nearer_than_ggmls_even_beside_an_outlier(outlier, times):
    draw = np.random.default_rng(0)
    weights, inputs = draw.normal(size=(64, 1536)), draw.normal(size=(16, 1536))
    inputs[:, 7] *= outlier
    exact = inputs @ stored(weights, Type.Q8_0).T
    assert times * np.std(product(weights, inputs) - exact) < np.std(product(weights, inputs, own=False) - exact)


@pytest.mark.parametrize("tokens", [4, 20])
def test_extremes_do_not_overflow_and_what_is_no_number_stays_in_its_token(tokens):
    inputs = np.full((tokens, 64), -3.0)
    inputs[0], inputs[1, 40], inputs[2, 3] = 0, np.nan, np.inf
    result = product(np.full((7, 64), -127.0), inputs)
    assert (result[0] == 0).all()
    assert not np.isfinite(result[1:3]).any()
    np.testing.assert_allclose(result[3:], 64 * 3 * 127, rtol=1e-6)


def attention_node(graph, q, k, v, mask, cells=None, scale=0.25):
    tensors = [graph.by_head(q), graph.by_head(k[None], Type.F16), graph.by_head(v[None], Type.F16)]
    tensors.append(graph.tensor(mask[:, None], Type.F16))
    if cells is None:
        return graph.node("flash_attn_ext", *tensors, scale, 0.0, 0.0)
    return graph.node("flash_attn_ext_rows", *tensors, graph.tensor(cells, Type.I32), scale, 0.0, 0.0)


def exact_attention(q, k, v, mask, cells, scale):
    k, v = (np.repeat(stored(part, Type.F16), q.shape[2] // part.shape[1], axis=1)[cells] for part in (k, v))
    weights = np.exp(scale * np.einsum("sthd,schd->sthc", q, k) + stored(mask, Type.F16)[:, :, None])
    return np.einsum("sthc,schd->sthd", weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300), v)


@given(
    slices=st.integers(0, 3),
    tokens=st.integers(1, 5) | st.integers(15, 70),
    heads=st.integers(1, 3),
    group=st.sampled_from([1, 2, 3, 4, 7]),
    widths=st.sampled_from([(32, 32), (64, 64), (128, 128), (96, 32)]),
    seen=st.sampled_from([0.01, 0.3, 1.0]),
    threads=THREADS,
    seed=SEEDS,
)
def test_attention_is_exact_under_any_mask(slices, tokens, heads, group, widths, seen, threads, seed):
    """With no slices, the mask's columns are the cache's cells."""
    draw, columns, scale = np.random.default_rng(seed), 160, 2 / widths[0] ** 0.5
    q = draw.normal(size=(slices or 1, tokens, heads * group, widths[0]))
    k, v = (draw.normal(size=(200 if slices else columns, heads, width)) for width in widths)
    shape = (len(q), tokens, columns)
    mask = np.where(draw.random(shape) < seen, draw.normal(size=shape) * (draw.random(shape) < 0.05), -np.inf)
    cells = np.array([draw.permutation(len(k))[:columns] for _ in q]) if slices else np.arange(columns)[None]
    if slices:
        cells[0, -5:], mask[0, :, -5:] = -1, -np.inf
    with Graph() as graph:
        node = attention_node(graph, q, k, v, mask, cells if slices else None, scale)
        by_ggml = graph.compute(node)
        assert graph.takes_over(node)
        exact = exact_attention(q, k, v, mask, cells, scale).ravel()
        for _ in range(2):
            result = graph.compute(node, threads)
            np.testing.assert_allclose(result, exact, atol=2e-5)
        np.testing.assert_allclose(result, by_ggml, atol=0.02)


def test_attention_takes_huge_scores_and_keeps_nan_in_its_token():
    q, k = np.full((1, 3, 1, 32), 1000.0), np.arange(16.0)[:, None, None] * np.ones(32)
    q[0, 1, 0, 5], q[0, 2] = np.nan, -1000
    with Graph() as graph:
        node = attention_node(graph, q, k, k + 1, np.zeros((1, 3, 16)))
        assert graph.takes_over(node)
        np.testing.assert_array_equal(graph.compute(node).reshape(3, 32)[:, 0], [16, np.nan, 1])


@pytest.mark.parametrize(
    "case", ["plain", "alibi", "cap", "sinks", "narrow heads", "a quantized cache", "a mask for each head"]
)
def test_other_kinds_of_attention_are_left_to_ggml(case):
    width = 80 if case == "narrow heads" else 64
    with Graph() as graph:
        q = graph.by_head(np.ones((1, 2, 2, width)))
        k = graph.by_head(np.ones((1, 16, 1, width)), Type.Q8_0 if case == "a quantized cache" else Type.F16)
        mask = graph.tensor(np.zeros((2 if case == "a mask for each head" else 1, 2, 16)), Type.F16)
        node = graph.node("flash_attn_ext", q, k, k, mask, 0.25, float(case == "alibi"), float(case == "cap"))
        if case == "sinks":
            ggml("flash_attn_ext_add_sinks", node, graph.tensor(np.ones(2)))
        assert graph.takes_over(node) == (case == "plain")


@pytest.mark.parametrize("case", ["F16 weights", "a stack of inputs", "no tokens", "a hint", "rearranged weights"])
def test_other_kinds_of_product_are_left_to_ggml(case):
    inputs = np.ones({"a stack of inputs": (2, 3, 32), "no tokens": (0, 32)}.get(case, (3, 32)))
    with Graph() as graph:
        weights = graph.tensor(np.ones((32, 32)), Type.F16 if case == "F16 weights" else Type.Q8_0)
        node = graph.node("mul_mat", weights, graph.tensor(inputs))
        if case == "a hint":
            ggml("mul_mat_set_hint", node, c_int(1))
        if case == "rearranged weights":
            c_void_p.from_address(ggml("get_name", weights) + 64).value = 1  # `extra` follows the name
        assert not graph.takes_over(node)
