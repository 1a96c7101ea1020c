"""``hf:ORG/NAME[:QUANT]``: models from Hugging Face, kept as GGUF files in a cache that works offline."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from evogate.core.cache import cache_folder
from evogate.core.errors import EvogateError, InputError
from evogate.core.values import Frozen
from evogate.core.watch import Watcher
from evogate.models.formats import Choice, Size, choose_format, this_machine

if TYPE_CHECKING:  # the hub's client is slow to load, and a cached model needs none
    from evogate.models.repository import Repository

PREFIX = "hf:"
SPEC = re.compile(r"hf:(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>\w[\w-]*))?")


class CachedModel(Frozen):
    """A GGUF file in the cache, and where it came from."""

    spec: str
    path: Path
    bytes: int
    sha256: str
    revision: str


class Offer(Frozen):
    """What a repository has, which is kept so that a format can be chosen without the network."""

    formats: tuple[str, ...]
    size: Size | None
    """None for an embedder, and for a model whose size the hub does not tell."""


def models_folder() -> Path:
    """Return the folder that holds the fetched models."""
    return cache_folder() / "models"


def cached_models() -> list[CachedModel]:
    """Return every whole model in the cache."""
    return [model for path in sorted(models_folder().glob("*/*.gguf")) if (model := _read_cached(path))]


def fetch(spec: str, watcher: Watcher, earlier: Collection[str] = ()) -> CachedModel:
    """Return the model from the cache. Only a model that is not there yet touches the network.

    A spec without a format gets the one that it has among the ``earlier`` specs, which are a stored run's, and
    otherwise the one that suits this machine.
    """
    if spec not in earlier:
        spec = min((own for own in earlier if own.startswith(f"{spec}:")), default=spec)
    match = SPEC.fullmatch(spec)
    if not match:
        raise InputError(f"'{spec}' names no model. Write it as hf:ORG/NAME or hf:ORG/NAME:QUANT.")
    shelf, quant = Shelf(match["repository"], watcher), (match["quant"] or "").upper()
    try:
        if quant:
            return shelf.cached(quant) or shelf.store(shelf.repository(), quant)
        return shelf.fetch_portable() if spec in earlier else shelf.fetch_best()
    except OSError as error:
        raise EvogateError(
            f"Cannot store {spec} in {shelf.folder}: {error}. Free space, or set EVOGATE_CACHE."
        ) from error


def _read_cached(path: Path) -> CachedModel | None:
    record = path.with_suffix(".json")
    if not (path.exists() and record.exists()):
        return None
    return CachedModel(path=path, bytes=path.stat().st_size, **json.loads(record.read_text()))


class Shelf:
    """One repository's folder in the cache."""

    def __init__(self, name: str, watcher: Watcher) -> None:
        self._name, self._watcher = name, watcher
        self.folder = models_folder() / name.replace("/", "--")

    def cached(self, quant: str) -> CachedModel | None:
        """Return the model in that format, if it is here."""
        return _read_cached(self._path(quant))

    def repository(self, *, offline: bool = False) -> "Repository":
        """Open the repository. ``offline``, it has only the files in Hugging Face's own cache."""
        from evogate.models.repository import Repository

        return Repository(self._name, self._watcher, offline=offline)

    def fetch_portable(self) -> CachedModel:
        """Return the model in the format that depends on no machine."""
        if model := self.cached(self._read("default")):
            return model
        source = self.repository()
        return self._store_as_default(source, source.portable_format())

    def fetch_best(self) -> CachedModel:
        """Return the model in the best format for this machine. Once it is here in one, no other is downloaded."""
        default = self.cached(self._read("default"))
        if not self._read("offer"):
            if not default:
                return self._store_best(self.repository())
            with suppress(InputError):  # the originals may have been deleted
                return self._store_best(self.repository(offline=True))
            return default
        offer = Offer.model_validate_json(self._read("offer"))
        best = offer.size and choose_format(offer.formats, offer.size, this_machine())
        if not offer.size or not best:
            return self.fetch_portable()
        at_hand = [quant for quant in offer.formats if self.cached(quant)]
        if best.quant not in at_hand:
            if not (fallback := choose_format(at_hand, offer.size, this_machine())):
                return self._store_best(self.repository())
            with suppress(InputError):
                return self._announce(self.store(self.repository(offline=True), best.quant), best)
            best = Choice(fallback.quant, f"which is in the cache, though {best.quant} would suit this machine")
        return self._announce(self.cached(best.quant) or self.store(self.repository(), best.quant), best)

    def _store_best(self, source: "Repository") -> CachedModel:
        offer = Offer(formats=source.formats, size=source.chat_size())
        if best := offer.size and choose_format(offer.formats, offer.size, this_machine()):
            model = self._announce(self.store(source, best.quant), best)
        else:
            model = self._store_as_default(source, source.portable_format())
        self._write("offer", offer.model_dump_json())
        return model

    def _announce(self, model: CachedModel, choice: Choice) -> CachedModel:
        self._watcher.note(f"Chose {choice.quant}, {choice.reason}. For another, name it: {PREFIX}{self._name}:QUANT.")
        return model

    def _store_as_default(self, source: "Repository", quant: str) -> CachedModel:
        model = self.store(source, quant)
        self._write("default", quant)
        return model

    def store(self, source: "Repository", quant: str) -> CachedModel:
        """Download the model in that format, or convert it, unless another process has done so."""
        from evogate.models.convert.launch import convert

        path = self._path(quant)
        with self._locked():
            if not _read_cached(path):
                for leftover in [*self.folder.glob("*.partial"), *self.folder.glob("*.f16")]:
                    leftover.unlink(missing_ok=True)
                # A name of its own, since the converter of a killed fetch may still be writing.
                partial = self.folder / f"{uuid.uuid4().hex}.partial"
                source.check_offers(quant)
                if source.ggufs:
                    _link(source.download_gguf(quant).resolve(), partial)
                else:
                    convert(source.download_convertible(), partial, quant, self._watcher)
                with partial.open("rb") as stream:
                    sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
                record = {"spec": f"{PREFIX}{self._name}:{quant}", "sha256": sha256, "revision": source.revision}
                path.with_suffix(".json").write_text(json.dumps(record))
                partial.replace(path)  # last, so that a kill leaves no model that looks whole
        model = _read_cached(path)
        assert model is not None
        return model

    def _path(self, quant: str) -> Path:
        return self.folder / f"{self._name.partition('/')[2]}-{quant}.gguf"

    def _read(self, name: str) -> str:
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def _write(self, name: str, text: str) -> None:
        with self._locked():
            (self.folder / f"{name}.partial").write_text(text)
            (self.folder / f"{name}.partial").replace(self.folder / name)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.folder / "lock"):
            yield


def _link(source: Path, target: Path) -> None:
    """Give the hub's own copy a second name, or copy it when the caches are on different disks."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
