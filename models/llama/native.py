"""The calls into llama.cpp that load a model and evaluate a batch."""

import ctypes
import hashlib
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import joblib
import llama_cpp as lc
import numpy as np
from numpy.typing import NDArray

from evogate.core.errors import Breakdown, InputError
from evogate.core.options import WIDTH, ModelOptions
from evogate.models.llama import kernels

T = TypeVar("T")
Logits = NDArray[np.float32]

BATCH = 2048
"""Room for a step of every episode, so that they stay in step. llama.cpp computes 512 tokens at a time."""
SEQUENCES = 2 * WIDTH
"""Half are at work, and half keep finished prompts for their prefixes."""
DEFAULT_WINDOW = 8192
CELL_STEP = 256
"""llama.cpp rounds its cache up to a multiple of this."""

_errors: deque[str] = deque(maxlen=4)


@lc.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    if level == 4:  # GGML_LOG_LEVEL_ERROR
        _errors.append(text.decode(errors="replace").strip())


def start_library() -> None:
    """Start llama.cpp with its log silenced, but for the errors that `take_error` reports."""
    lc.llama_log_set(_log, ctypes.c_void_p(0))
    lc.llama_backend_init()
    _errors.clear()


def take_error() -> str:
    """Return the first error that llama.cpp has logged since the last call, and forget the others."""
    first = _errors[0] if _errors else "no reason given"
    _errors.clear()
    return first


def verify_model_file(path: Path, expected: str | None) -> str:
    """Return a GGUF file's SHA-256. Raise `InputError` if it is no such file, or lacks the ``expected`` hash."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF" and expected is None:
                raise InputError(f"{path} is not a GGUF file. Name a .gguf model, or hf:ORG/NAME.")
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"Cannot read the model {path}: {error.strerror}. "
            "MODEL is a GGUF file, hf:ORG/NAME, a server's URL or py:FILE:FUNCTION."
        ) from error
    if expected not in (None, sha256):
        raise InputError(f"The cached model {path} is damaged. Delete that file, and it is fetched again.")
    return sha256


@dataclass(slots=True)
class Entry:
    """One token of a batch. Sequences that agree up to it share it."""

    token: int
    position: int
    sequences: list[int]
    wants_logits: bool = False


class CacheFull(Exception):
    """The KV cache has no room for the batch. Nothing was evaluated."""


class Native:
    """A loaded model and its KV cache.

    Long calls run on a worker thread. The main thread then hears Ctrl-C at once, and aborts them.
    """

    def __init__(self, path: Path, options: ModelOptions) -> None:
        start_library()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="llama")
        self._abort = False
        self._should_abort = lc.ggml_abort_callback(lambda _: self._abort)
        self._should_load = lc.llama_progress_callback(lambda *_: not self._abort)
        self.threads: int = options.threads or joblib.cpu_count(only_physical_cores=True)
        self.own_kernels = kernels.callback()
        self._load(path, options)
        try:
            self._allocate(options)
        except InputError:
            lc.llama_model_free(self.model)
            raise

    def _load(self, path: Path, options: ModelOptions) -> None:
        params = lc.llama_model_default_params()
        params.n_gpu_layers = options.gpu_layers if lc.llama_supports_gpu_offload() else 0
        params.split_mode = lc.LLAMA_SPLIT_MODE_NONE if params.n_gpu_layers else params.split_mode
        params.check_tensors = True
        params.progress_callback = self._should_load
        model = self._call(lambda: lc.llama_model_load_from_file(os.fsencode(path), params))
        if not model:
            raise InputError(
                f"llama.cpp cannot load {path} ({take_error()}). "
                "The file is damaged, incomplete or of an unsupported kind: get it again, or use another."
            )
        self.model = model
        vocab = lc.llama_model_get_vocab(model)
        assert vocab is not None
        self.vocab = vocab
        self.vocab_size: int = lc.llama_vocab_n_tokens(vocab)
        self.layers: int = lc.llama_model_n_layer(model)
        self.gpu_layers: int = self.layers if params.n_gpu_layers < 0 else min(params.n_gpu_layers, self.layers)
        # A recurrent state cannot be cut back to a prefix.
        self.shares_prefixes = not (lc.llama_model_is_recurrent(model) or lc.llama_model_is_hybrid(model))

    def _allocate(self, options: ModelOptions) -> None:
        if self.metadata(f"{self.metadata('general.architecture')}.attention.causal") == "false":
            raise InputError("This is an embedding model, which cannot reply. Give it as --embedder.")
        trained = lc.llama_model_n_ctx_train(self.model)
        if (options.window or 0) > trained:
            raise InputError(f"This model was trained on at most {trained} tokens. Lower --window.")
        cell_bytes, state_bytes = (self._cell_bytes(), 0) if self.shares_prefixes else self._measure_memory()
        cap, needed = options.kv_mb * 2**20, -(-(options.window or 1) // CELL_STEP) * CELL_STEP
        if (least := needed * cell_bytes + state_bytes) > cap:
            raise InputError(
                f"A window of {needed} tokens needs a KV cache of {-(-least // 2**20)} MB "
                f"with this model, and the cap is {options.kv_mb} MB. Raise --kv-mb."
            )
        self.sequences = SEQUENCES
        if state_bytes:  # the states get half of the cap at most, and none is kept for its prefix
            self.sequences = max(1, min(WIDTH, min(cap // 2, cap - needed * cell_bytes) // state_bytes))
        affordable = (cap - self.sequences * state_bytes) // cell_bytes // CELL_STEP * CELL_STEP
        self.window: int = options.window or min(affordable, DEFAULT_WINDOW, trained)
        self._most_cells = affordable
        self.batch_size = min(BATCH, affordable)
        # llama.cpp touches all of a cache's memory, so the cache starts small and grows when it is full.
        if not self._start_context(min(affordable, max(needed, DEFAULT_WINDOW))):
            raise InputError(f"llama.cpp cannot start this model ({take_error()}). Try a lower --kv-mb.")
        self._batch = lc.llama_batch_init(BATCH, 0, SEQUENCES)

    def _start_context(self, cells: int) -> bool:
        params = lc.llama_context_default_params()
        params.n_ctx = cells
        params.n_batch, params.n_ubatch = self.batch_size, min(512, self.batch_size)
        params.n_seq_max = self.sequences
        params.n_threads = params.n_threads_batch = self.threads
        params.kv_unified = params.swa_full = params.no_perf = True
        params.abort_callback = self._should_abort
        if self.own_kernels:
            params.cb_eval = self.own_kernels
        context = self._call(lambda: lc.llama_init_from_model(self.model, params))
        memory = context and lc.llama_get_memory(context)
        if context and memory:
            self._context, self._memory, self.cells = context, memory, cells
        return bool(memory)

    def grow(self) -> bool:
        """Double the KV cache, within its cap, and keep what it holds. False when it cannot grow."""
        old, memory, cells = self._context, self._memory, self.cells
        if cells == self._most_cells or not self._start_context(min(2 * cells, self._most_cells)):
            self._most_cells = cells
            return False
        state = (ctypes.c_uint8 * lc.llama_state_get_size(old))()
        size = lc.llama_state_get_data(old, state, len(state))
        if not lc.llama_state_set_data(self._context, state, size):
            lc.llama_free(self._context)
            self._context, self._memory, self.cells, self._most_cells = old, memory, cells, cells
            return False
        lc.llama_free(old)
        return True

    def _cell_bytes(self) -> int:
        """What one token takes in the cache: a 16-bit key and value for each head of each layer."""
        head = self.metadata(f"{self.metadata('general.architecture')}.attention.key_length")
        heads = max(1, lc.llama_model_n_head(self.model))
        head_size = int(head) if head else lc.llama_model_n_embd(self.model) // heads
        return 4 * self.layers * head_size * max(1, lc.llama_model_n_head_kv(self.model))

    def _measure_memory(self) -> tuple[int, int]:
        """Return the bytes of a token, and of the state that a recurrent or hybrid model keeps for each sequence."""
        params = lc.llama_context_default_params()
        params.n_ctx = params.n_batch = params.n_ubatch = CELL_STEP
        params.n_threads = params.n_threads_batch = self.threads
        context = lc.llama_init_from_model(self.model, params)
        if not context:
            raise InputError(f"llama.cpp cannot start this model ({take_error()}). Use another.")
        sizes = []
        for _ in range(2):
            lc.llama_decode(context, lc.llama_batch_get_one((lc.llama_token * 1)(0), 1))
            sizes.append(lc.llama_state_seq_get_size(context, 0))
        lc.llama_free(context)
        return max(1, sizes[1] - sizes[0]), sizes[0]

    def metadata(self, key: str) -> str:
        """Return a value of the model's GGUF metadata, or no text if it lacks the key."""
        value = ctypes.create_string_buffer(256)
        found = lc.llama_model_meta_val_str(self.model, key.encode(), value, len(value)) >= 0
        return value.value.decode(errors="replace") if found else ""

    def _call(self, function: Callable[[], T]) -> T:
        self._abort = False
        future = self._worker.submit(function)
        try:
            return future.result()
        except BaseException:
            self._abort = True
            wait([future])
            raise

    def evaluate(self, entries: Sequence[Entry]) -> None:
        """Run a batch through the model. Raise `CacheFull` if the KV cache has no room for it."""
        batch = self._batch
        tokens, positions, counts, sequences, logits = (
            batch.token, batch.pos, batch.n_seq_id, batch.seq_id, batch.logits,
        )  # fmt: skip
        batch.n_tokens = len(entries)
        for row, entry in enumerate(entries):
            tokens[row], positions[row], logits[row] = entry.token, entry.position, entry.wants_logits
            counts[row] = len(entry.sequences)
            for column, sequence in enumerate(entry.sequences):
                sequences[row][column] = sequence
        status = self._call(lambda: lc.llama_decode(self._context, batch))
        if status == 1:
            raise CacheFull
        if status != 0:
            raise Breakdown(f"llama.cpp failed with status {status} ({take_error()})")

    def logits(self, row: int) -> Logits:
        """Return the logits of a row of the last batch, as a view that holds until the next `evaluate`."""
        values: Logits = np.ctypeslib.as_array(lc.llama_get_logits_ith(self._context, row), (self.vocab_size,))
        if not np.isfinite(values.max()):
            raise Breakdown("the model's output is not a number, so its weights are probably damaged")
        return values

    def forget(self, sequence: int, start: int = 0) -> None:
        """Free a sequence's cells from the position ``start`` on."""
        lc.llama_memory_seq_rm(self._memory, sequence, start, -1)

    def share(self, source: int, target: int, length: int) -> None:
        """Let the target use the source's first cells. Nothing is copied."""
        lc.llama_memory_seq_cp(self._memory, source, target, 0, length)

    def close(self) -> None:
        """Free the model and its cache."""
        self._worker.shutdown()
        lc.llama_batch_free(self._batch)
        lc.llama_free(self._context)
        lc.llama_model_free(self.model)
