import hypothesis
import pytest
from support import SMALL_MODEL

from evogate import api
from evogate.engine import batch

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own evogate.db, and waits for no retry."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "RETRY_SECONDS", (0, 0, 0))


@pytest.fixture(scope="session")
def gguf_path():
    """The real 135M model, which is downloaded and converted on first use."""
    return api.fetch_model(SMALL_MODEL).path
