"""The KV cache gives the logits of a prompt evaluated alone, however its cells were shared, parted or parked."""

from contextlib import closing

import architectures
import numpy as np
import pytest

from evogate.core.options import ModelOptions
from evogate.models.llama import native as natives
from evogate.models.llama.cache import Cache
from evogate.models.llama.native import SEQUENCES, Native


@pytest.fixture
def architecture():
    return "llama"


@pytest.fixture
def open_cache(architecture, tmp_path):
    path, opened = architectures.write(tmp_path / "model.gguf", architecture, quantized=False), []

    def open_one(**options):
        opened.append(Native(path, ModelOptions(threads=1, **options)))
        return Cache(opened[-1])

    yield open_one
    for native in opened:
        native.close()


def tokens(seed, count):
    return np.random.default_rng(seed).integers(0, architectures.VOCABULARY, count).tolist()


def logits(cache, *prompts, stem=0):
    slots, rows = [], []
    for prompt in prompts:
        slots.append(cache.acquire_slot(prompt, stem))
        rows.append(cache.extend(slots[-1], prompt))
    cache.evaluate()
    for slot in slots:
        cache.release(slot)
    return np.array([cache._native.logits(row) for row in rows])


def alone(cache, *prompts):
    return np.concatenate([cache.clear() or logits(cache, prompt) for prompt in prompts])


def push_out(cache):
    for seed in range(SEQUENCES):
        logits(cache, tokens(100 + seed, 3))


@pytest.mark.parametrize("architecture", architectures.ARCHITECTURES)
def test_a_prompt_whose_start_has_left_the_cache_gets_the_same_logits(open_cache):
    cache, prompt = open_cache(), tokens(0, 70) + tokens(2, 9)
    logits(cache, tokens(0, 100) + tokens(1, 9), stem=100)
    push_out(cache)
    np.testing.assert_allclose(logits(cache, prompt), alone(cache, prompt), atol=0.02)


def test_a_stem_that_has_left_the_cache_is_not_evaluated_again(open_cache):
    cache = open_cache()
    logits(cache, tokens(0, 100) + tokens(1, 9), stem=100)
    push_out(cache)
    before = cache.evaluated
    logits(cache, tokens(0, 100) + tokens(2, 9), stem=100)
    assert cache.evaluated - before == 9


def test_copies_and_cache_stay_under_the_cap_together(open_cache, monkeypatch):
    monkeypatch.setattr(natives, "DEFAULT_WINDOW", 512)
    cache, most = open_cache(kv_mb=3), 0
    for seed in range(120):
        logits(cache, tokens(seed, 60), stem=50)
        most = max(most, cache.parking.bytes)
        assert cache.parking.bytes + cache._native.bytes <= 3 * 2**20
    assert most > 0


@pytest.mark.parametrize("window", [8192, 512], ids=["roomy", "grows within a batch"])
@pytest.mark.parametrize("architecture", architectures.ARCHITECTURES)
def test_episodes_that_are_computed_apart_get_the_same_logits(open_cache, monkeypatch, window):
    monkeypatch.setattr(natives, "DEFAULT_WINDOW", window)
    cache, episodes = open_cache(), [tokens(0, 20)] * 6
    for step in range(4):
        episodes = [prompt + tokens((step, n), 30) for n, prompt in enumerate(episodes)]
        found = logits(cache, *episodes)
    np.testing.assert_allclose(found, alone(cache, *episodes), atol=0.02)


def test_a_step_whose_menu_was_dropped_carries_on_in_its_slot(tmp_path):
    with closing(Native(architectures.write(tmp_path / "m.gguf", "llama", False), ModelOptions())) as native:
        cache, system, seen, menu = Cache(native), tokens(0, 30), tokens(1, 10), tokens(2, 10)
        logits(cache, system + seen + menu, stem=30)
        assert not cache.acquire_slot(system + seen[:3] + tokens(4, 10), stem=30).carries_on
        assert cache.acquire_slot(system + seen + tokens(3, 25), stem=45).carries_on
