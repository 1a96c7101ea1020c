"""Embedders, on the real all-MiniLM-L6-v2."""

import base64
from contextlib import closing

import huggingface_hub
import numpy as np
import onnxruntime
import pytest
import tokenizers
from servers import free_port, llama_server
from support import LEARNER, rows, scripted, sql

from evogate import api
from evogate.core.options import ModelOptions
from evogate.models.embedding import DEFAULT_EMBEDDER
from evogate.models.registry import open_embedder

REFERENCE = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["Where's my PARCEL? It's 12 days late!", "naïve café 東京 🙂", "", "a\tb\n\n c\0", "unaffable " * 20 + "end"]
LETTERS = """
def before(request):
    pass

def embed(texts):
    with open(HERE / "embedded.jsonl", "a") as log:
        log.writelines(json.dumps(text) + "\\n" for text in texts)
    if (HERE / "broken").exists() and any("parcel" in text for text in texts):
        return eval((HERE / "broken").read_text())
    return [[text.count(letter) for letter in "0123456789"] for text in texts]
"""


def embedder(spec=DEFAULT_EMBEDDER):
    return closing(open_embedder(str(spec), ModelOptions(), api.Watcher()))


def reference(text):
    """The same weights in ONNX Runtime, with Hugging Face's tokenizer, and the mean over the tokens."""
    tokenizer = tokenizers.Tokenizer.from_file(huggingface_hub.hf_hub_download(REFERENCE, "tokenizer.json")).compile()
    session = onnxruntime.InferenceSession(huggingface_hub.hf_hub_download(REFERENCE, "onnx/model.onnx"))
    ids = np.array([[id for id in tokenizer.encode(text).ids if id]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def test_the_default_embedder_agrees_with_the_reference():
    with embedder() as model:
        vectors = model.embed(TEXTS)
    assert np.abs(vectors - [reference(text) for text in TEXTS]).max() < 0.002


def test_a_vector_depends_on_its_text_alone_and_a_long_text_loses_its_end():
    long = "one more word " * 90
    with embedder() as model:
        assert (model.embed(TEXTS)[0] == model.embed([long, TEXTS[0]])[1]).all()
        assert len(model.tokenize(long)) == 256
        assert (model.embed([long]) == model.embed([long + "never read " * 10**5])).all()


def test_a_multilingual_model_is_converted_with_its_own_tokenizer():
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    original = tokenizers.Tokenizer.from_file(huggingface_hub.hf_hub_download(name, "tokenizer.json")).compile()
    with embedder(f"hf:{name}") as model:
        for text in TEXTS[:2]:
            assert model.tokenize(text) == [id for id in original.encode(text).ids if id != 1]  # less the padding
        english, german, other = model.embed(["The dog sleeps.", "Der Hund schläft.", "Taxes are due in May."])
    assert english @ german > 0.9 > 0.3 > english @ other


def test_a_real_server_gives_the_same_vectors():
    port = free_port()
    with (
        llama_server(api.fetch_model(DEFAULT_EMBEDDER).path, port, "--embeddings"),
        embedder(f"http://127.0.0.1:{port}") as served,
        embedder() as local,
    ):
        assert np.abs(served.embed(TEXTS[:2]) - local.embed(TEXTS[:2])).max() < 0.005


def test_the_wrong_kind_of_model_is_refused(gguf_path, tmp_path):
    model = scripted(tmp_path, LEARNER)
    with pytest.raises(api.InputError, match="no sentence-embedding model"):
        api.evolve("uce", rows(), model, embedder=gguf_path)
    with pytest.raises(api.InputError, match="Give it as --embedder"):
        api.evolve("uce", rows(), DEFAULT_EMBEDDER)
    with pytest.raises(api.InputError, match="no effect on rsea"):
        api.evolve("rsea", rows(), model, embedder=DEFAULT_EMBEDDER)


@pytest.mark.parametrize("fault", ["1 / 0", "[[float('nan')] * 10] * len(texts)", "None", "[[1, 2], [3]]", "'text'"])
def test_a_broken_embedder_pauses_and_no_text_is_embedded_twice(fault, tmp_path):
    model = scripted(tmp_path, LEARNER, LETTERS)
    own = model.replace(":model", ":embed")
    undisturbed = api.evolve("uce", rows(), model, embedder=own, db="calm.db")
    asked = (tmp_path / "embedded.jsonl").read_text().splitlines()
    assert len(asked) == len(set(asked)) > 100

    (tmp_path / "broken").write_text(fault)
    with pytest.raises(api.Paused, match="the embedder"):
        api.evolve("uce", rows(), model, embedder=own)
    (tmp_path / "broken").unlink()
    assert api.resume().head == undisturbed.head
    stored = sql("SELECT body FROM call JOIN text ON hash = reply WHERE key LIKE 'embed/%'")
    assert len(stored) == len(asked)
    assert len(np.frombuffer(base64.b64decode(stored[0][0]), "<f2")) == 10


def test_a_changed_embedder_is_refused_on_resume(tmp_path):
    model, own = scripted(tmp_path, LEARNER), scripted(tmp_path, LETTERS, name="own.py").replace(":model", ":embed")
    (tmp_path / "broken").write_text("None")
    with pytest.raises(api.Paused):
        api.evolve("uce", rows(), model, embedder=own)
    with pytest.raises(api.InputError, match=r"The embedder .* changed"):
        api.resume(embedder=DEFAULT_EMBEDDER)
    assert api.resume(embedder=DEFAULT_EMBEDDER, accept_change=True).outcome == "confirmed"
