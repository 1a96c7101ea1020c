"""evogate's CPU kernels inside llama.cpp's own graphs."""

from collections import Counter
from contextlib import closing
from ctypes import c_char_p

import architectures
import llama_cpp
import numpy as np
import pytest
from graphs import ggml
from support import SMALL_MODEL, sql

from evogate import api, examples
from evogate.core.options import ModelOptions
from evogate.models.llama import kernels
from evogate.models.llama.cache import Cache
from evogate.models.llama.native import Native

pytestmark = pytest.mark.usefixtures("own_kernels")


def logits(path, threads=1):
    """Of shared prefixes, batches past 512 tokens, steps that use a graph again, and ragged steps."""
    draw, rows = np.random.default_rng(1), []

    def tokens(count):
        return draw.integers(0, architectures.VOCABULARY, count).tolist()

    with closing(Native(path, ModelOptions(threads=threads))) as native:
        cache = Cache(native)
        for count, shared, longest in [(1, 1, 2), (16, 40, 70), (3, 100, 50)]:
            prefix = tokens(shared)
            prompts, slots = [prefix + tokens(draw.integers(1, longest)) for _ in range(count)], [None] * count
            for step in range(5):
                places = []
                for n, prompt in enumerate(prompts):
                    slots[n] = slots[n] or cache.acquire_slot(prompt)
                    places.append(cache.extend(slots[n], prompt))
                    prompt += tokens(1 if step < 3 else draw.integers(1, 6))
                cache.evaluate()
                rows += [native.logits(place).copy() for place in places]
            for slot in slots:
                cache.release(slot)
    return np.array(rows)


@pytest.mark.parametrize("architecture", architectures.ARCHITECTURES)
def test_logits_are_those_of_32_bit_floats_on_any_number_of_threads(architecture, tmp_path, monkeypatch):
    if b"AMX_INT8 = 1" in llama_cpp.llama_print_system_info():
        pytest.skip("llama.cpp keeps Q8_0 products to itself on this CPU")
    quantized = architectures.write(tmp_path / "q8.gguf", architecture, True)
    own = logits(quantized)
    np.testing.assert_array_equal(logits(quantized, threads=3), own)
    monkeypatch.setenv("EVOGATE_KERNELS", "0")
    exact = logits(architectures.write(tmp_path / "f32.gguf", architecture, False))
    assert np.abs(own - exact).max() < 0.01 < np.abs(logits(quantized) - exact).max()


@pytest.mark.parametrize("architecture", architectures.ARCHITECTURES)
def test_all_attention_is_taken_over_unless_its_scores_are_capped(architecture, tmp_path, monkeypatch):
    take_over, changes = kernels.callback(), Counter()

    def watched(node, asking, data):
        before = ggml("op_desc", node, returns=c_char_p)
        take_over(node, asking, data)
        changes[before, ggml("op_desc", node, returns=c_char_p)] += 1
        return False

    monkeypatch.setattr(kernels, "callback", lambda: llama_cpp.ggml_backend_sched_eval_callback(watched))
    logits(architectures.write(tmp_path / "q8.gguf", architecture, True))
    became = {after for before, after in changes if before == b"FLASH_ATTN_EXT"}
    assert became == {b"FLASH_ATTN_EXT" if architecture == "gemma2" else b"CUSTOM"}


def test_other_kernels_reuse_no_reply_and_are_another_try_on_the_test_tasks(gguf_path, tmp_path, monkeypatch):
    (tmp_path / "old.txt").write_text("Route the message.")
    (tmp_path / "new.txt").write_text("Route the message to its team.")
    rows = examples.SUPPORT.read_text(encoding="utf-8").splitlines()[:9]
    (tmp_path / "few.csv").write_text("\n".join(rows), encoding="utf-8")
    seen = []
    for switch in "110":
        monkeypatch.setenv("EVOGATE_KERNELS", switch)
        result = api.gate("old.txt", "new.txt", tasks="few.csv", model=SMALL_MODEL, threads=1)
        (reused,) = sql("SELECT avg(reused) FROM call WHERE run = (SELECT max(id) FROM run)")[0]
        seen.append((reused, api.log(result.run)[-1].evidence["nominees_tried"]))
    assert seen == [(0, 1), (1, 1), (0, 2)]
