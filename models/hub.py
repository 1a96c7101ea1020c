"""``hf:ORG/NAME[:QUANT]``: models from Hugging Face, kept as GGUF files in a cache that works offline."""

import hashlib
import json
import re
import shutil
import uuid
from pathlib import Path

import filelock

from evogate.core.cache import cache_folder
from evogate.core.errors import EvogateError, InputError
from evogate.core.values import Frozen
from evogate.core.watch import Watcher

PREFIX = "hf:"
SPEC = re.compile(r"hf:(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>\w[\w-]*))?")
PREFERRED = ("Q8_0", "Q4_K_M", "Q4_0")
"""The quantization taken when none is named: the first that the repository has."""
QUANT = re.compile(r"(?i)((?:UD-)?(?:[IT]?Q\d|B?F\d\d|(?:MX|NV)FP\d)\w*)\.gguf$")
HELPERS = {"mmproj", "imatrix", "mtp", "eagle3", "dflash", "dspark", "draft"}
"""These words mark a file that only goes with a model: a projector, a calibration matrix or a draft model."""
INSTEAD = "Use a GGUF build of it (often hf:ORG/NAME-GGUF), or a GGUF file made with llama.cpp's converter."


class CachedModel(Frozen):
    """A GGUF file in the cache, and where it came from."""

    spec: str
    path: Path
    bytes: int
    sha256: str
    revision: str


def models_folder() -> Path:
    """Return the folder that holds the fetched models."""
    return cache_folder() / "models"


def cached_models() -> list[CachedModel]:
    """Return every whole model in the cache."""
    return [model for path in sorted(models_folder().glob("*/*.gguf")) if (model := _read_cached(path))]


def fetch(spec: str, watcher: Watcher) -> CachedModel:
    """Return the model from the cache. Only a model that is not there yet touches the network."""
    match = SPEC.fullmatch(spec)
    if not match:
        raise InputError(f"'{spec}' names no model. Write it as hf:ORG/NAME or hf:ORG/NAME:QUANT.")
    repository, quant = match["repository"], (match["quant"] or "").upper()
    folder = models_folder() / repository.replace("/", "--")
    name = quant or ((folder / "default").read_text() if (folder / "default").exists() else "")
    if name and (model := _read_cached(_model_path(folder, repository, name))):
        return model
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / "lock"):
            return _download(repository, quant, folder, watcher)
    except OSError as error:
        raise EvogateError(f"Cannot store {spec} in {folder}: {error}. Free space, or set EVOGATE_CACHE.") from error


def _model_path(folder: Path, repository: str, quant: str) -> Path:
    return folder / f"{repository.partition('/')[2]}-{quant}.gguf"


def _read_cached(path: Path) -> CachedModel | None:
    record = path.with_suffix(".json")
    if not (path.exists() and record.exists()):
        return None
    return CachedModel(path=path, bytes=path.stat().st_size, **json.loads(record.read_text()))


def _download(repository: str, wanted: str, folder: Path, watcher: Watcher) -> CachedModel:
    from evogate.models.convert.launch import QUANTS, convert
    from evogate.models.repository import Repository

    source = Repository(repository, watcher)
    ggufs = [file for file in source.files if file.endswith(".gguf") and not _is_helper(file, repository)]
    converted = wanted or ("F16" if source.embeds else PREFERRED[0])  # an embedder is small enough to stay exact
    quant, file = _choose_gguf(repository, ggufs, wanted) if ggufs else (converted, None)
    path = _model_path(folder, repository, quant)
    if not _read_cached(path):
        for leftover in [*folder.glob("*.partial"), *folder.glob("*.f16")]:
            leftover.unlink(missing_ok=True)
        # A name of its own, since the converter of a killed fetch may still be writing.
        partial = folder / f"{uuid.uuid4().hex}.partial"
        if file:
            _link(source.download(file).resolve(), partial)
        elif quant in QUANTS:
            convert(source.download_convertible(INSTEAD), partial, quant, watcher)
        else:
            raise InputError(f"Cannot quantize to {quant}. Choose from {', '.join(QUANTS)}.")
        with partial.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        record = {"spec": f"{PREFIX}{repository}:{quant}", "sha256": sha256, "revision": source.revision}
        path.with_suffix(".json").write_text(json.dumps(record))
        partial.replace(path)  # last, so that a kill leaves no model that looks whole
    if not wanted:
        (folder / "default.partial").write_text(quant)
        (folder / "default.partial").replace(folder / "default")
    model = _read_cached(path)
    assert model is not None
    return model


def _is_helper(file: str, repository: str) -> bool:
    """A word that the repository's name has too is part of the model's name, unless it opens the file's."""
    words, named = (re.split(r"[^a-z0-9]+", name.lower()) for name in (file, repository.partition("/")[2]))
    marks = HELPERS.intersection(words)
    return "mmproj" in file or any(word not in named or word == words[0] != named[0] for word in marks)


def _choose_gguf(repository: str, files: list[str], wanted: str) -> tuple[str, str]:
    by_quant = {
        match[1].upper() if (match := QUANT.search(file)) else "GGUF": file
        for file in sorted(files, key=len, reverse=True)
        if not re.search(r"-\d+-of-\d+\.gguf$", file)
    }
    only = list(by_quant) if len(by_quant) == 1 else []
    for quant in [wanted] if wanted else [*PREFERRED, *only]:
        if file := by_quant.get(quant) or by_quant.get(f"UD-{quant}"):
            return quant, file
    raise InputError(
        f"{repository} has no {wanted or 'default'} model in one file. "
        f"It has: {', '.join(sorted(by_quant)) or 'only split files'}. Name one as hf:{repository}:QUANT."
    )


def _link(source: Path, target: Path) -> None:
    """Give the hub's own copy a second name, or copy it when the caches are on different disks."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
