"""A server's ``/embeddings`` as the embedder."""

from collections.abc import Sequence

from evogate.core.errors import Breakdown, describe
from evogate.core.options import ModelOptions
from evogate.models.embedding import Embedder
from evogate.models.server.discovery import connect


class ServerEmbedder(Embedder):
    """Embeds texts with the model that a server's URL names."""

    def __init__(self, spec: str, options: ModelOptions) -> None:
        with connect(spec, options) as (self._client, model):
            self.spec, self._model, self.fingerprint = spec, model.name, model.fingerprint
        self.description = f"{self._model} at {self._client.base}"

    def raw(self, texts: Sequence[str]) -> object:
        answer = self._client.json(f"{self._client.base}/embeddings", {"model": self._model, "input": list(texts)})
        try:
            return [row["embedding"] for row in sorted(answer["data"], key=lambda row: row["index"])]
        except (LookupError, TypeError) as error:
            raise Breakdown(f"the server at {self._client.base} gave no embeddings ({describe(error)})") from error

    def close(self) -> None:
        self._client.close()
