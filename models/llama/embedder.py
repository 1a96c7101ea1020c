"""A GGUF embedding model."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import llama_cpp as lc
import numpy as np

from evogate.core.errors import Breakdown, InputError
from evogate.models.embedding import Embedder
from evogate.models.llama.native import start_library, take_error, verify_model_file

MAX_WINDOW = 512
MAX_THREADS, TEXTS_A_THREAD = 8, 16
POOLINGS = (lc.LLAMA_POOLING_TYPE_MEAN, lc.LLAMA_POOLING_TYPE_CLS, lc.LLAMA_POOLING_TYPE_LAST)


class LlamaEmbedder(Embedder):
    """Embeds on the CPU, one text at a time, so that a vector never depends on its neighbours."""

    def __init__(self, path: Path, *, spec: str, sha256: str | None = None, threads: int | None = None) -> None:
        self.spec, self.fingerprint = spec, verify_model_file(path, sha256)
        start_library()
        loading = lc.llama_model_default_params()
        loading.n_gpu_layers = 0
        model = lc.llama_model_load_from_file(os.fsencode(path), loading)
        if not model:
            raise InputError(f"llama.cpp cannot load {path} ({take_error()}). Get it again, or use another.")
        self._window = min(MAX_WINDOW, lc.llama_model_n_ctx_train(model))
        self._model, self._contexts = model, list[lc.llama_context_p]()
        vocab = lc.llama_model_get_vocab(model)
        if not vocab or not self._add_context() or lc.llama_pooling_type(self._contexts[0]) not in POOLINGS:
            self.close()
            raise InputError(f"{spec} is no sentence-embedding model. Name one with --embedder, or leave that out.")
        self._vocab, self._threads = vocab, min(MAX_THREADS, threads or joblib.cpu_count(only_physical_cores=True))
        self._size = lc.llama_model_n_embd(model)
        self.description = f"{path.name}, {self._size} dimensions"

    def tokenize(self, text: str) -> list[int]:
        """Return the tokens, with the model's marks at both ends. A text past the window keeps its last mark."""
        data = text.encode()
        tokens = (lc.llama_token * (4 * len(data) + 8))()  # normalising can lengthen a text
        count = lc.llama_tokenize(self._vocab, data, len(data), tokens, len(tokens), True, False)
        whole = list(tokens[: max(0, count)])
        return whole[: self._window - 1] + whole[self._window - 1 :][-1:]

    def raw(self, texts: Sequence[str]) -> object:
        """Many texts are dealt to several contexts, each with a thread of its own."""
        while len(self._contexts) < min(self._threads, len(texts) // TEXTS_A_THREAD) and self._add_context():
            pass
        size = max(TEXTS_A_THREAD, -(-len(texts) // len(self._contexts)))
        parts = [texts[start : start + size] for start in range(0, len(texts), size)]
        if len(parts) <= 1:
            return self._embed(self._contexts[0], texts)
        with ThreadPoolExecutor(len(parts), thread_name_prefix="embedder") as pool:
            return [vector for part in pool.map(self._embed, self._contexts, parts) for vector in part]

    def _add_context(self) -> bool:
        params = lc.llama_context_default_params()
        params.n_ctx = params.n_batch = params.n_ubatch = self._window
        params.n_threads = params.n_threads_batch = 1  # on one sentence, threads would mostly wait for each other
        params.embeddings = params.no_perf = True
        if context := lc.llama_init_from_model(self._model, params):
            self._contexts.append(context)
        return bool(context)

    def _embed(self, context: lc.llama_context_p, texts: Sequence[str]) -> list[object]:
        vectors: list[object] = []
        for tokens in map(self.tokenize, texts):
            if memory := lc.llama_get_memory(context):
                lc.llama_memory_clear(memory, False)
            ids = (lc.llama_token * len(tokens))(*tokens)
            if lc.llama_decode(context, lc.llama_batch_get_one(ids, len(ids))):
                raise Breakdown(f"the embedder {self.spec} failed ({take_error()})")
            vectors.append(np.ctypeslib.as_array(lc.llama_get_embeddings_seq(context, 0), (self._size,)).copy())
        return vectors

    def close(self) -> None:
        for context in self._contexts:
            lc.llama_free(context)
        lc.llama_model_free(self._model)
