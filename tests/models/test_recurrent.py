"""A hybrid model keeps a state for each sequence, which counts against --kv-mb."""

from contextlib import closing

import architectures
import numpy as np
import pytest

from evogate.core.errors import InputError
from evogate.core.options import ModelOptions
from evogate.models.llama.cache import Cache
from evogate.models.llama.native import Native

HISTORY = 513
STATE_BYTES = 2 * architectures.WIDTH * (HISTORY - 1) * 4
CELL_BYTES = 2 * architectures.CACHED * 4


@pytest.fixture
def hybrid(tmp_path, monkeypatch):
    """It has two attention layers, and two convolutions with a long history."""
    layers, metadata = architectures.ARCHITECTURES["lfm2"]
    longer = [layer | {"shortconv.conv": (architectures.WIDTH, HISTORY)} for layer in layers[::2]]
    layers = [longer[0], layers[1], longer[1], layers[3]]
    monkeypatch.setitem(architectures.ARCHITECTURES, "lfm2", (layers, metadata | {"shortconv.l_cache": HISTORY}))
    return architectures.write(tmp_path / "hybrid.gguf", "lfm2", quantized=False)


def test_states_and_cells_together_stay_under_the_cap(hybrid):
    with closing(Native(hybrid, ModelOptions(kv_mb=4, threads=1))) as native:
        while native.grow():
            pass
        assert 3 * 2**20 < native.sequences * STATE_BYTES + native.cells * CELL_BYTES <= 4 * 2**20
        cache, prompt = Cache(native), [5, 6, 7]
        rows = [cache.extend(cache.acquire_slot(prompt), prompt) for _ in range(native.sequences)]
        cache.evaluate()
        assert np.allclose(native.logits(rows[0]), native.logits(rows[-1]), atol=1e-2)


def test_a_window_that_leaves_no_room_for_a_state_is_refused(hybrid):
    with pytest.raises(InputError, match="Raise --kv-mb"):
        Native(hybrid, ModelOptions(kv_mb=1, window=1536, threads=1))
