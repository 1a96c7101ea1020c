"""One Hugging Face repository, at one revision."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.errors import CacheNotFound, HfHubHTTPError
from tqdm import tqdm  # type: ignore[import-untyped]

from evogate.core.errors import EvogateError, InputError, describe
from evogate.core.watch import Watcher
from evogate.models.convert.launch import INSTEAD, QUANTS
from evogate.models.formats import BLOCK, PORTABLE, Size

DESCRIPTIONS = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
SENTENCE_FILES = ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json")
QUANT = re.compile(r"(?i)((?:UD-)?(?:[IT]?Q\d|B?F\d\d|(?:MX|NV)FP\d)\w*)\.gguf$")
HELPERS = {"mmproj", "imatrix", "mtp", "eagle3", "dflash", "dspark", "draft"}
"""These words mark a file that only goes with a model: a projector, a calibration matrix or a draft model."""


class Repository:
    """Lists and downloads a repository's files. Offline, it has only those in the hub's cache."""

    def __init__(self, name: str, watcher: Watcher, *, offline: bool = False) -> None:
        self._name = name
        self._watcher = watcher
        self._offline = offline or constants.HF_HUB_OFFLINE
        self._gguf_summary: dict[str, Any] = {}
        if self._offline:
            self.revision, self.files = _list_cached(name)
            return
        watcher.note(f"Downloading {name} from Hugging Face (once).")
        with self._explain_failure():
            info = hf.HfApi().model_info(name, timeout=30)
        self.revision = info.sha or "main"
        self.files = [file.rfilename for file in info.siblings or []]
        self._gguf_summary = getattr(info, "gguf", None) or {}

    def download(self, file: str) -> Path:
        """Return the path of a file in the hub's cache, and download it first if need be."""
        watcher = self._watcher

        class Bar(tqdm):  # type: ignore[misc]
            """Hands the hub's progress to the watcher, and draws nothing itself."""

            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(total=kwargs.get("total"), initial=kwargs.get("initial", 0), disable=True)

            def update(self, n: int = 1) -> None:
                self.n += n
                if (self.total or 0) > 10**7:
                    watcher.progress(f"downloading {file} (MB)", int(self.n) // 10**6, self.total // 10**6)

        with self._explain_failure():
            path = hf.hf_hub_download(
                self._name, file, revision=self.revision, tqdm_class=Bar, local_files_only=self._offline
            )
        return Path(path)

    @property
    def embeds(self) -> bool:
        """Whether it is a sentence-transformers model."""
        return set(SENTENCE_FILES) <= set(self.files)

    @cached_property
    def ggufs(self) -> list[str]:
        """Its GGUF files that hold the model, or a part of it."""
        return [file for file in self.files if file.endswith(".gguf") and not _is_helper(file, self._name)]

    @cached_property
    def _whole_ggufs(self) -> dict[str, str]:
        return {
            match[1].upper() if (match := QUANT.search(file)) else "GGUF": file
            for file in sorted(self.ggufs, key=len, reverse=True)
            if not re.search(r"-\d+-of-\d+\.gguf$", file)
        }

    @property
    def formats(self) -> tuple[str, ...]:
        """Those that it has in one file, or that it can be converted to."""
        if not self.ggufs:
            return QUANTS
        return tuple(sorted({*self._whole_ggufs, *(quant.removeprefix("UD-") for quant in self._whole_ggufs)}))

    def portable_format(self) -> str:
        """Return the format to take whatever the machine. An embedder is small enough to stay exact."""
        if self.embeds and not self.ggufs:
            return "F16"
        only = list(self._whole_ggufs) if len(self._whole_ggufs) == 1 else []
        quant = next((quant for quant in (*PORTABLE, *only) if quant in self.formats), "default")
        self.check_offers(quant)
        return quant

    def check_offers(self, quant: str) -> None:
        """Raise `InputError` unless the model can be had in that format."""
        if quant in self.formats:
            return
        if not self.ggufs:
            raise InputError(f"Cannot quantize to {quant}. Choose from {', '.join(QUANTS)}.")
        raise InputError(
            f"{self._name} has no {quant} model in one file. "
            f"It has: {', '.join(sorted(self._whole_ggufs)) or 'only split files'}. Name one as hf:{self._name}:QUANT."
        )

    def chat_size(self) -> Size | None:
        """Return a chat model's size without downloading its weights, where that can be known."""
        if self.ggufs:
            known = self._gguf_summary.get("chat_template") and self._gguf_summary.get("total")
            return Size(parameters=known) if known else None
        if self.embeds:
            return None
        config = self._convertible[1]
        width, inner, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
        heads = config["num_attention_heads"] + config["num_key_value_heads"]
        tables = 1 if config.get("tie_word_embeddings") else 2
        rows = config["num_hidden_layers"] * (2 * heads * head + 3 * inner) + tables * config["vocab_size"]
        return Size(parameters=rows * width, in_blocks=width % BLOCK == inner % BLOCK == 0)

    def download_gguf(self, quant: str) -> Path:
        """Download the file of one of its `formats`."""
        return self.download(self._whole_ggufs.get(quant) or self._whole_ggufs[f"UD-{quant}"])

    def download_convertible(self) -> Path:
        """Download a model to convert, and return its folder."""
        folder = self._convertible[0]
        for file in self._weights:
            self.download(file)
        return folder

    @property
    def _weights(self) -> list[str]:
        return [file for file in self.files if file.startswith("model") and file.endswith(".safetensors")]

    @cached_property
    def _convertible(self) -> tuple[Path, dict[str, Any]]:
        """The folder with all but the weights, and the config. What cannot be converted is refused by now."""
        from evogate.models.convert.architectures import architecture_of
        from evogate.models.convert.weights import describe_model

        if not self._weights or not {"config.json", "tokenizer.json"} <= set(self.files):
            raise InputError(f"{self._name} has neither a GGUF file nor safetensors with a tokenizer. {INSTEAD}")
        if (shards := re.search(r"-of-(\d+)", self._weights[0])) and len(self._weights) < int(shards[1]):
            raise InputError(f"Some of the weights of {self._name} are missing. Fetch it with HF_HUB_OFFLINE unset.")
        folder = self.download("config.json").parent
        config = json.loads((folder / "config.json").read_bytes())
        is_embedder = self.embeds and config.get("model_type") == "bert"
        with self._explain_refusal():
            if self.embeds and not is_embedder:
                raise InputError(f"It has the {config.get('model_type')} architecture, and an embedder needs BERT's.")
            if not is_embedder:
                architecture_of(config)
        for file in (*DESCRIPTIONS, *SENTENCE_FILES):
            if file in self.files:
                self.download(file)
        with self._explain_refusal():
            return folder, config if is_embedder else describe_model(folder, None)[1]

    @contextmanager
    def _explain_refusal(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"Cannot convert {self._name}. {error} {INSTEAD}") from error

    @contextmanager
    def _explain_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the hub's HTTP client, and so its errors, differ by version
            if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
                raise InputError(
                    f"Hugging Face has no model {self._name} that you may read "
                    f"(HTTP {error.response.status_code}). Check the name; a gated model needs HF_TOKEN."
                ) from error
            raise EvogateError(
                f"{self._name} is not in the cache, and fetching it failed ({describe(error)}). "
                "Connect and try again, or name a GGUF file."
            ) from error


def _is_helper(file: str, repository: str) -> bool:
    """A word that the repository's name has too is part of the model's name, unless it opens the file's."""
    words, named = (re.split(r"[^a-z0-9]+", name.lower()) for name in (file, repository.partition("/")[2]))
    marks = HELPERS.intersection(words)
    return "mmproj" in file or any(word not in named or word == words[0] != named[0] for word in marks)


def _list_cached(name: str) -> tuple[str, list[str]]:
    """Return the revision and the files that Hugging Face's own cache has of a repository."""
    with suppress(CacheNotFound):
        for repository in hf.scan_cache_dir().repos:
            if (repository.repo_type, repository.repo_id) == ("model", name) and repository.revisions:
                latest = max(repository.revisions, key=lambda revision: revision.last_modified)
                paths = (file.file_path.relative_to(latest.snapshot_path) for file in latest.files)
                return latest.commit_hash, sorted(path.as_posix() for path in paths)
    raise InputError(
        f"{name} is not in the cache, and HF_HUB_OFFLINE forbids fetching it. Unset it, or name a GGUF file."
    )
