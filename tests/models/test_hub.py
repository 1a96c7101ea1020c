"""Fetching and converting. A folder stands in for the hub, except where the real 135M model is used."""

import datetime
import json
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gguf
import huggingface_hub
import numpy as np
import pytest
import tokenizers
from safetensors.numpy import save_file
from servers import gate
from support import SMALL_MODEL, answers, asking, backbone

from evogate import api
from evogate.models.convert import bert
from evogate.models.convert.weights import rope_factors

TEXTS = ["Hello, world! It's 12345 o'clock.", "naïve café 東京 🙂", "def f(x):\n    return x  # two spaces"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The files of the repository org/name, and the list of those downloaded."""
    folder, downloads = tmp_path / "hub", []
    folder.mkdir()
    monkeypatch.setenv("EVOGATE_CACHE", str(tmp_path / "cache"))

    def model_info(self, name, timeout):
        return SimpleNamespace(sha="abc", siblings=[SimpleNamespace(rfilename=f.name) for f in folder.iterdir()])

    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", model_info)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, file, **__: downloads.append(file) or folder / file
    )
    return folder, downloads


def test_the_converted_tokenizer_agrees_with_the_original(gguf_path):
    original = tokenizers.Tokenizer.from_file(huggingface_hub.hf_hub_download(SMALL_MODEL[3:], "tokenizer.json"))
    original = original.compile()
    with backbone(gguf_path) as model:
        assert [model._chat.tokenize(text) for text in TEXTS] == [original.encode(text).ids for text in TEXTS]


def test_a_gguf_is_chosen_fetched_once_and_then_works_offline(hub, monkeypatch):
    folder, downloads = hub
    for name in ("m-Q4_K_M.gguf", "m.q8_0.gguf", "mmproj-Q8_0.gguf", "m-F16-00001-of-00002.gguf"):
        (folder / name).write_text(name)
    assert api.fetch_model("hf:org/name").path.read_text() == "m.q8_0.gguf"
    assert api.fetch_model("hf:org/name:q4_k_m").path.read_text() == "m-Q4_K_M.gguf"
    with pytest.raises(api.InputError, match=r"no F16 model in one file\. It has: Q4_K_M, Q8_0"):
        api.fetch_model("hf:org/name:F16")

    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", offline)
    assert api.fetch_model("hf:org/name") == api.fetch_model("hf:org/name:Q8_0")
    assert [model.spec for model in api.models()] == ["hf:org/name:Q4_K_M", "hf:org/name:Q8_0"]
    assert len(downloads) == 2
    with pytest.raises(api.EvogateError, match="not in the cache, and fetching it failed"):
        api.fetch_model("hf:org/other")


@pytest.mark.parametrize(
    ("spec", "file"),
    [
        ("name", "the-model-Q8_0.gguf"),
        ("name:ud-q4_k_xl", "the-model-UD-Q4_K_XL.gguf"),
        ("name:Q4_K_XL", "the-model-UD-Q4_K_XL.gguf"),
        ("name:MXFP4", "the-model-mxfp4.gguf"),
        ("name:TQ1_0", "the-model-TQ1_0.gguf"),
        ("name-MTP-GGUF:Q6_K", "the-model-MTP-Q6_K.gguf"),
    ],
)
def test_a_helper_file_is_never_taken_and_any_quantization_can_be_named(hub, spec, file):
    helpers = ["eagle3-m-Q8_0.gguf", "mtp-m-Q8_0.gguf", "dflash-m-Q8_0.gguf", "m-draft-Q8_0.gguf", "mtp-m-Q6_K.gguf"]
    for name in [file, *helpers, "imatrix.gguf"]:
        (hub[0] / name).write_text(name)
    assert api.fetch_model(f"hf:org/{spec}").path.read_text() == file


def test_offline_a_model_comes_from_hugging_faces_own_cache(tmp_path, monkeypatch):
    snapshot = tmp_path / "theirs" / "models--org--name" / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (snapshot / "m-Q4_0.gguf").write_text("weights")
    monkeypatch.setenv("EVOGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "theirs"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # which the library reads when it is imported
    script = (
        "from evogate import api\nprint(api.fetch_model('hf:org/name').path.read_text())\napi.fetch_model('hf:org/no')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "weights\n"
    assert "org/no is not in the cache, and HF_HUB_OFFLINE forbids" in done.stderr


@pytest.mark.parametrize(
    ("stated", "pooling"),
    [
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, "MEAN"),
        ({"pooling_mode": "cls", "pooling_mode_mean_tokens": True}, "CLS"),
        ({"pooling_mode": ["mean"]}, "MEAN"),
    ],
)
def test_an_embedders_pooling_is_read_under_its_old_and_new_names(tmp_path, stated, pooling):
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps(stated))
    (tmp_path / "modules.json").write_text('[{"type": "sentence_transformers.modules.pooling.Pooling"}]')
    assert bert._pooling(tmp_path).name == pooling


def test_a_templates_date_is_stored_and_keeps_answers_of_other_days_apart(hub):
    tiny_llama(hub[0], "{{ strftime_now('%d %b %Y') }}{% for m in messages %}{{ m.content }}{% endfor %}")
    with backbone("hf:org/name", date="2020-02-03") as model:
        assert model._chat.text(model._chat.prompt(asking("hi").messages).tokens).endswith("03 Feb 2020hi")
    before = datetime.date.today()
    first = gate("hf:org/name")
    date = first.config.model_options.date
    assert before <= date <= datetime.date.today()
    assert [gate("hf:org/name", date=day).calls for day in (date, "2020-02-03")] == [0, first.calls]
    assert api.fork("r3", 0).calls == 0


def test_a_template_without_a_date_is_the_same_model_on_any_day(hub):
    tiny_llama(hub[0])
    with backbone("hf:org/name", date="2020-02-03") as then, backbone("hf:org/name") as now:
        assert (then.reuse_key, then.date) == (now.reuse_key, None)


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    folder, downloads = hub
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (folder / name).write_text('{"model_type": "qwen2"}')
    with pytest.raises(api.InputError, match=r"qwen2 architecture.*Use a GGUF build"):
        api.fetch_model("hf:org/name")
    assert downloads == ["config.json"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_act": "gelu"}, "variant of llama"),
        ({"model_type": "smollm3", "no_rope_layers": [0]}, "variant of smollm3"),
        ({"model_type": "granite"}, "lack the setting 'attention_multiplier'"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "scales positions by 'yarn'"),
        ({"quantization_config": {"bits": 4}}, "already quantized"),
        ({"template": None}, "no chat template"),
    ],
)
def test_a_variant_that_cannot_be_converted_is_refused_before_its_weights_are_fetched(hub, changes, message):
    tiny_llama(hub[0], **changes)
    with pytest.raises(api.InputError, match=message):
        api.fetch_model("hf:org/name:Q8_0")
    assert not [file for file in hub[1] if file.endswith(".safetensors")]


SCALES = {"attention_multiplier": 0.5, "embedding_multiplier": 12, "residual_multiplier": 0.25, "logits_scaling": 8}


@pytest.mark.parametrize("changes", [{"model_type": "smollm3"}, {"model_type": "granite", **SCALES}])
@pytest.mark.parametrize("quant", ["BF16", "Q8_0"])
def test_each_architecture_is_converted_and_runs(hub, changes, quant):
    tiny_llama(hub[0], rope_scaling=None, **changes)
    with backbone(f"hf:org/name:{quant}") as model:
        assert model._native.metadata("general.architecture") == changes["model_type"]
        assert answers(model, [asking("hi", choices=("h", "i"))])[0].text in ("h", "i")


def test_a_smollm3_with_stretched_positions_is_refused_since_llama_cpp_could_not_load_it(hub):
    tiny_llama(hub[0], model_type="smollm3")
    with pytest.raises(api.InputError, match="a variant of smollm3"):
        api.fetch_model("hf:org/name")


def test_granites_scales_reach_llama_cpp(hub):
    tiny_llama(hub[0], model_type="granite", **SCALES)
    with backbone("hf:org/name") as model:
        keys = ("attention.scale", "embedding_scale", "residual_scale", "logit_scale")
        assert [float(model._native.metadata(f"granite.{key}")) for key in keys] == list(SCALES.values())


def tiny_llama(folder, template="{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}", **changes):
    """Random weights in two shards, with a SentencePiece vocabulary and Llama 3's stretched positions."""
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁h", "▁hi", "▁", "h", "i"]
    rope = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    files = {
        "config.json": {
            **{"model_type": "llama", "vocab_size": len(pieces), "hidden_size": 64, "intermediate_size": 64},
            **{"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 512, "rms_norm_eps": 1e-5},
            **{"bos_token_id": 1, "eos_token_id": 2, "rope_scaling": rope | {"original_max_position_embeddings": 64}},
            **changes,
        },
        "tokenizer.json": {
            "model": {"type": "BPE", "byte_fallback": True, "vocab": {piece: id for id, piece in enumerate(pieces)}},
            "added_tokens": [{"id": id, "content": pieces[id], "special": True} for id in range(3)],
        },
        "tokenizer_config.json": {"chat_template": template} if template else {},
    }
    for name, value in files.items():
        (folder / name).write_text(json.dumps(value))
    shapes = {f"model.layers.0.self_attn.{name}_proj": (64, 64) for name in "qkvo"}
    shapes |= {f"model.layers.0.mlp.{name}_proj": (64, 64) for name in ("gate", "up", "down")}
    shapes |= {f"model.layers.0.{name}_layernorm": (64,) for name in ("input", "post_attention")}
    outer = {"model.embed_tokens": (len(pieces), 64), "lm_head": (len(pieces), 64), "model.norm": (64,)}
    for shard, part in enumerate((shapes, outer)):
        weights = {f"{name}.weight": np.random.default_rng(0).random(shape, np.float32) for name, shape in part.items()}
        save_file(weights, folder / f"model-{shard}.safetensors")


def test_a_sentencepiece_llama_is_converted_quantized_and_runs(hub):
    tiny_llama(hub[0])
    path = api.fetch_model("hf:org/name:Q4_0").path
    assert gguf.GGMLQuantizationType.Q4_0 in {tensor.tensor_type for tensor in gguf.GGUFReader(path).tensors}
    assert not [*path.parent.glob("*.f16"), *path.parent.glob("*.partial")]
    with backbone("hf:org/name:Q4_0") as model:
        assert model._chat.prompt(asking("hi!").messages).tokens == [1, 260, 3 + ord("!")]
        assert answers(model, [asking("hi", choices=("h", "i"))])[0].text in ("h", "i")


KILLED_FETCH = """
import os, signal, sys
from pathlib import Path
from types import SimpleNamespace
import huggingface_hub
from evogate import api

def kill(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)

class Watcher(api.Watcher):
    def progress(self, doing, *_, **__):
        if doing.startswith(sys.argv[1]):
            kill()

files = [SimpleNamespace(rfilename=name) for name in os.listdir("hub")]
huggingface_hub.HfApi.model_info = lambda *_, **__: SimpleNamespace(sha="abc", siblings=files)
huggingface_hub.hf_hub_download = lambda _, file, **__: kill() if sys.argv[1] in file else Path("hub", file).absolute()
api.fetch_model("hf:org/name:Q4_0", watcher=Watcher())
"""


def test_a_fetch_that_is_killed_at_any_stage_leaves_no_model_and_can_be_repeated(hub):
    tiny_llama(hub[0])
    for stage in ("safetensors", "converting", "quantizing"):
        assert subprocess.run([sys.executable, "-c", KILLED_FETCH, stage]).returncode == -signal.SIGKILL
        assert api.models() == []
    with backbone("hf:org/name:Q4_0") as model:
        assert answers(model, [asking("hi", choices=("h", "i"))])[0].text in ("h", "i")


def test_a_model_without_a_chat_template_leaves_nothing_in_the_cache(hub):
    tiny_llama(hub[0], template=None)
    with pytest.raises(api.InputError, match="no chat template"):
        api.fetch_model("hf:org/name")
    assert api.models() == []
    assert not list(Path("cache").rglob("*.f16"))


def test_llama3_keeps_fast_frequencies_and_stretches_slow_ones():
    rope = {"rope_type": "llama3", "rope_theta": 10_000, "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    factors = rope_factors(rope | {"original_max_position_embeddings": 4 * np.pi * 10}, head_size=8)
    # The wavelengths are 2 pi x (1, 10, 100, 1000). The second makes 2 turns, a third of the way from 1 to 4.
    assert factors == pytest.approx([1, 1 / (2 / 3 / 8 + 1 / 3), 8, 8])
