"""From the MODEL that a user names to a backbone or an embedder. Each kind's libraries load only when it is used."""

from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path

from evogate.core import usercode
from evogate.core.options import ModelOptions
from evogate.core.paths import user_path
from evogate.core.specs import is_url
from evogate.core.watch import Watcher
from evogate.models import hub
from evogate.models.embedding import JOIN, Embedder, JoinedEmbedder
from evogate.models.protocol import Backbone


def open_backbone(spec: str, options: ModelOptions, watcher: Watcher, earlier: Collection[str] = ()) -> Backbone:
    """Open the chat model that ``spec`` names: ``py:FILE:FUNCTION``, a server's URL, ``hf:ORG/NAME`` or a file.

    ``earlier`` has a stored run's specs, whose models keep their formats.
    """
    if usercode.is_function(spec):
        from evogate.models.python import PythonBackbone

        return PythonBackbone(usercode.load_function(spec), options)

    if is_url(spec):
        from evogate.models.server.backbone import ServerBackbone

        return ServerBackbone(spec, options, watcher)

    from evogate.models.llama.backbone import LlamaBackbone

    path, spec, sha256 = _find_gguf(spec, watcher, earlier)
    return LlamaBackbone(path, options, spec=spec, sha256=sha256)


def open_embedder(spec: str, options: ModelOptions, watcher: Watcher) -> Embedder:
    """Open the embedding model that ``spec`` names, in any of the forms that `open_backbone` takes.

    ``hf:A+hf:B`` joins two or more.
    """
    if spec.startswith(hub.PREFIX) and JOIN in spec:
        with ExitStack() as opened:
            specs = [hub.PREFIX + name for name in spec.removeprefix(hub.PREFIX).split(JOIN)]
            joined = JoinedEmbedder(
                [opened.enter_context(closing(open_embedder(own, options, watcher))) for own in specs]
            )
            opened.pop_all()
        return joined

    if usercode.is_function(spec):
        from evogate.models.python import PythonEmbedder

        return PythonEmbedder(usercode.load_function(spec))

    if is_url(spec):
        from evogate.models.server.embedder import ServerEmbedder

        return ServerEmbedder(spec, options)

    from evogate.models.llama.embedder import LlamaEmbedder

    path, found, sha256 = _find_gguf(spec, watcher, earlier=[spec])  # its vectors must not depend on the machine
    return LlamaEmbedder(path, spec=spec if sha256 else found, sha256=sha256, threads=options.threads)


def _find_gguf(spec: str, watcher: Watcher, earlier: Collection[str]) -> tuple[Path, str, str | None]:
    """Return the file, the spec that opens it from any folder, and its hash if that is known."""
    if spec.startswith(hub.PREFIX):
        cached = hub.fetch(spec, watcher, earlier)
        return cached.path, cached.spec, cached.sha256
    path = user_path(spec).absolute()
    return path, str(path), None
