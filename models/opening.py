"""From the MODEL that a user names to a backbone. Each kind's libraries load only when it is used."""

from pathlib import Path

from evogate.core import usercode
from evogate.core.watch import Watcher
from evogate.models.protocol import Backbone, ModelOptions


def open_backbone(spec: str, options: ModelOptions, watcher: Watcher) -> Backbone:
    if spec.startswith(usercode.PREFIX):
        from evogate.models.python import PythonBackbone

        return PythonBackbone(usercode.load_function(spec), options)

    if spec.lower().startswith(("http://", "https://")):
        from evogate.models.server.backbone import ServerBackbone

        return ServerBackbone(spec, options)

    from evogate.models import hub
    from evogate.models.llama.backbone import LlamaBackbone

    if spec.startswith(hub.PREFIX):
        cached = hub.fetch(spec, watcher)
        return LlamaBackbone(cached.path, options, spec=spec, sha256=cached.sha256)
    path = Path(spec).expanduser().absolute()
    return LlamaBackbone(path, options, spec=str(path))
