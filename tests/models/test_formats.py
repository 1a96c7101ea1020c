"""Choosing a format for a machine, and keeping it with the run."""

import json
import shutil

import huggingface_hub
import pytest
from servers import gate
from support import sql
from test_hub import hub, tiny_llama  # noqa: F401

from evogate import api
from evogate.models import hub as shelves
from evogate.models.convert.launch import QUANTS
from evogate.models.formats import Machine, Size, choose_format

GB = 10**9
AVX2 = Machine(frozenset({"AVX2"}), False, 16 * GB)
BF16 = AVX2._replace(features=AVX2.features | {"AVX512_BF16"})
ARM = AVX2._replace(features=frozenset({"NEON"}))
SMALL, LARGE = Size(parameters=360 * 10**6, in_blocks=False), Size(parameters=3 * GB)


@pytest.mark.parametrize(
    ("size", "machine", "quant"),
    [
        (SMALL, BF16, "BF16"),
        (SMALL, AVX2, "Q8_0"),
        (SMALL, ARM, "Q8_0"),
        (Size(parameters=500 * 10**6), BF16, "BF16"),
        (LARGE, BF16, "Q6_K"),
        (LARGE, AVX2, "Q6_K"),
        (LARGE, ARM, "Q8_0"),
        (LARGE, BF16._replace(features=BF16.features | {"AMX_INT8"}), "Q8_0"),
        (LARGE, BF16._replace(has_gpu=True, free_bytes=GB), "Q8_0"),
        (Size(parameters=3 * GB, in_blocks=False), BF16, "BF16"),
        (Size(parameters=3 * GB, in_blocks=False), BF16._replace(free_bytes=5 * GB), "Q8_0"),
        (LARGE, AVX2._replace(free_bytes=3 * GB), "Q4_K_M"),
        (LARGE, AVX2._replace(free_bytes=GB), "Q4_0"),
    ],
)
def test_the_format_goes_by_the_cpu_the_size_and_the_free_memory(size, machine, quant):
    assert choose_format(QUANTS, size, machine).quant == quant


def test_a_format_that_was_chosen_for_lack_of_memory_says_so():
    assert "Q6_K would not fit into 3.0 GB" in choose_format(QUANTS, LARGE, AVX2._replace(free_bytes=3 * GB)).reason


def test_only_a_format_on_offer_is_chosen():
    assert choose_format(["Q4_K_M", "Q8_0"], LARGE, AVX2).quant == "Q8_0"
    assert choose_format(["IQ2_S"], LARGE, AVX2) is None


@pytest.fixture
def move_to(hub, monkeypatch):  # noqa: F811
    """Gives a function that puts the tests on another machine, starting on one with BF16."""
    tiny_llama(hub[0])

    def move(machine):
        monkeypatch.setattr(shelves, "this_machine", lambda: machine)

    move(BF16)
    return move


def cut_off_the_network(monkeypatch):
    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", lambda *_, **__: pytest.fail("the network was used"))


def test_a_run_says_and_stores_what_was_chosen(move_to):
    notes, watcher = [], api.Watcher()
    watcher.note = notes.append
    assert gate("hf:org/name", watcher=watcher).config.model == "hf:org/name:BF16"
    assert any(note.startswith("Chose BF16") for note in notes)


def test_on_another_machine_a_run_keeps_its_format_and_a_new_run_does_not(move_to):
    gate("hf:org/name")
    move_to(ARM)
    api.fetch_model("hf:org/name:Q8_0")
    later = [api.fork("r1", 0), api.fork("r1", 0, model="hf:org/name"), api.evaluate("r1", nominee=True)]
    later.append(gate("hf:org/name"))
    assert [run.config.model.split(":")[2] for run in later] == ["BF16", "BF16", "BF16", "Q8_0"]


def test_a_run_that_was_stored_without_a_format_has_q8_0(move_to, monkeypatch):
    with monkeypatch.context() as patch:
        fetch = shelves.fetch
        patch.setattr(
            shelves, "fetch", lambda spec, watcher, _: fetch(spec, watcher, [spec]).model_copy(update={"spec": spec})
        )
        old = gate("hf:org/name")
    assert json.loads(sql("SELECT config FROM runs")[0][0])["model"] == "hf:org/name"
    shutil.rmtree(shelves.models_folder())
    api.fetch_model("hf:org/name")
    for later in (api.fork("r1", 0), api.evaluate("r1", nominee=True)):
        assert (later.config.model, later.config.fingerprints) == ("hf:org/name:Q8_0", old.config.fingerprints)


def test_a_model_that_is_on_disk_is_used_offline_although_another_format_would_be_faster(move_to, monkeypatch):
    move_to(ARM)
    api.fetch_model("hf:org/name")
    move_to(BF16)
    cut_off_the_network(monkeypatch)
    assert api.fetch_model("hf:org/name").spec == "hf:org/name:Q8_0"


def test_a_cache_from_before_formats_were_chosen_is_used_offline(move_to, monkeypatch):
    shelves.fetch("hf:org/name", api.Watcher(), ["hf:org/name"])
    cut_off_the_network(monkeypatch)
    assert api.fetch_model("hf:org/name").spec == "hf:org/name:Q8_0"


def test_a_gguf_repository_that_tells_its_size_gets_the_choice_too(hub, move_to, monkeypatch):  # noqa: F811
    for quant in ("Q4_K_M", "Q6_K", "Q8_0"):
        (hub[0] / f"m-{quant}.gguf").write_text(quant)
    listing = huggingface_hub.HfApi().model_info("org/name", timeout=1)
    listing.gguf = {"total": 3 * GB, "chat_template": "..."}
    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", lambda *_, **__: listing)
    assert api.fetch_model("hf:org/name").path.read_text() == "Q6_K"
