import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy loads: the tests' own workers take the cores

import gc
import shutil
from contextlib import chdir

import hypothesis
import pytest
from support import BRIEF, SMALL_MODEL, learner, rows, source

from evogate import api
from evogate.engine.runtime import batch

gc.set_threshold(50_000)  # as the command does
hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_data_folder(tmp_path_factory):
    """The runs that tests make are not remembered among the real user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, request):
    """Each test has its own evogate.db, and waits for no retry. Whatever runs it leaves there must verify."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "RETRY_SECONDS", (0, 0, 0))
    yield
    ledger = tmp_path / "evogate.db"
    if ledger.exists() and not request.node.get_closest_marker("tampers"):
        assert [result.fault for result in api.verify(db=ledger, replay=True) if result.fault] == []


@pytest.fixture(scope="session")
def finished_runs(tmp_path_factory):
    """Gives the ledger of a method's confirmed run r1, which is made once. Tests work on a copy."""
    ledgers = {}

    def ledger(method):
        if method not in ledgers:
            with chdir(folder := tmp_path_factory.mktemp(method)):
                tasks = [row | {"type": "ab"[number // 4 % 2]} for number, row in enumerate(rows())]
                result = api.evolve(
                    method, source(method, tasks), learner(method, folder), settings=BRIEF.get(method, {})
                )
                assert result.outcome == "confirmed"
            ledgers[method] = folder / "evogate.db"
        return ledgers[method]

    return ledger


@pytest.fixture
def finished(method, finished_runs, tmp_path):
    shutil.copy(finished_runs(method), tmp_path)
    return api.show("r1")


@pytest.fixture(scope="session")
def gguf_path():
    """The real 135M model, which is downloaded and converted on first use."""
    return api.fetch_model(SMALL_MODEL).path
