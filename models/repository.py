"""One Hugging Face repository, at one revision."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.errors import CacheNotFound, HfHubHTTPError
from tqdm import tqdm  # type: ignore[import-untyped]

from evogate.core.errors import EvogateError, InputError, describe
from evogate.core.watch import Watcher

DESCRIPTIONS = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
SENTENCE_FILES = ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json")


class Repository:
    """Lists and downloads a repository's files. With ``HF_HUB_OFFLINE`` it has only those in the hub's cache."""

    def __init__(self, name: str, watcher: Watcher) -> None:
        self._name = name
        self._watcher = watcher
        if constants.HF_HUB_OFFLINE:
            self.revision, self.files = _list_cached(name)
            return
        watcher.note(f"Downloading {name} from Hugging Face (once).")
        with self._explain_failure():
            info = hf.HfApi().model_info(name, timeout=30)
        self.revision = info.sha or "main"
        self.files = [file.rfilename for file in info.siblings or []]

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
            return Path(hf.hf_hub_download(self._name, file, revision=self.revision, tqdm_class=Bar))

    @property
    def embeds(self) -> bool:
        """Whether it is a sentence-transformers model."""
        return set(SENTENCE_FILES) <= set(self.files)

    def download_convertible(self, instead: str) -> Path:
        """Download a model to convert, and return its folder. One that cannot be is refused before its weights come."""
        weights = [file for file in self.files if file.startswith("model") and file.endswith(".safetensors")]
        if not weights or not {"config.json", "tokenizer.json"} <= set(self.files):
            raise InputError(f"{self._name} has neither a GGUF file nor safetensors with a tokenizer. {instead}")
        if (shards := re.search(r"-of-(\d+)", weights[0])) and len(weights) < int(shards[1]):
            raise InputError(f"Some of the weights of {self._name} are missing. Fetch it with HF_HUB_OFFLINE unset.")
        config = self.download("config.json")
        architecture = json.loads(config.read_bytes()).get("model_type", "unknown")
        if architecture != ("bert" if self.embeds else "llama"):
            raise InputError(
                f"{self._name} has the {architecture} architecture, and evogate converts only Llama chat models "
                f"and BERT sentence-transformers. {instead}"
            )
        for file in [*(file for file in (*DESCRIPTIONS, *SENTENCE_FILES) if file in self.files), *weights]:
            self.download(file)
        return config.parent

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
