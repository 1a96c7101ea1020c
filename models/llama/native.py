"""The calls into llama.cpp that load a model and evaluate a batch."""

import ctypes
import hashlib
import itertools
import os
import re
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

T = TypeVar("T")
Logits = NDArray[np.float32]

BATCH = 2048
"""Room for a step of every episode, so that they stay in step. llama.cpp computes 512 tokens at a time."""
SEQUENCES = 2 * WIDTH
"""Half are at work, and half keep finished prompts for their prefixes."""
ATTENTION_TILE = 64
"""The tokens that llama.cpp's CPU attention computes together. Fewer take a slower path."""
ATTENTION_SPEED = 0.4
"""Of an operation in attention, against one with quantized weights."""
HEED_SECONDS = 0.05
"""A signal that comes just before a wait does not end it, so a wait is no longer than this."""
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


def cpu_features() -> frozenset[str]:
    """Return the instruction sets that this build of llama.cpp uses, such as ``AVX2``."""
    start_library()
    return frozenset(re.findall(r"(\w+) = 1", lc.llama_print_system_info().decode()))


def has_gpu() -> bool:
    """Say whether llama.cpp can put layers on a GPU."""
    start_library()
    return bool(lc.llama_supports_gpu_offload())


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

    def __init__(self, path: Path, options: ModelOptions, *, check_weights: bool = True) -> None:
        start_library()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="llama")
        self._abort = False
        self._logits: dict[int, Logits] = {}
        self._should_abort = lc.ggml_abort_callback(lambda _: self._abort)
        self._should_load = lc.llama_progress_callback(lambda *_: not self._abort)
        self.threads: int = options.threads or joblib.cpu_count(only_physical_cores=True)
        self._load(path, options, check_weights)
        try:
            self._allocate(options)
        except InputError:
            lc.llama_model_free(self.model)
            raise

    def _load(self, path: Path, options: ModelOptions, check_weights: bool) -> None:
        params = lc.llama_model_default_params()
        params.n_gpu_layers = options.gpu_layers if has_gpu() else 0
        params.split_mode = lc.LLAMA_SPLIT_MODE_NONE if params.n_gpu_layers else params.split_mode
        params.check_tensors = check_weights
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
        # Attention counts for less in a larger model, whose quantized weights are unpacked anew for each part.
        self._part_size = ATTENTION_TILE * (1 if lc.llama_model_n_params(model) < 10**9 else 4)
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
        self._most_cells, self._bytes_a_cell = affordable, cell_bytes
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
        context = self._call(lambda: lc.llama_init_from_model(self.model, params))
        memory = context and lc.llama_get_memory(context)
        if context and memory:
            self._context, self._memory, self.cells = context, memory, cells
        return bool(memory)

    @property
    def attention_depth(self) -> float:
        """The context at which a token's attention takes as long as the weights do."""
        width = self.layers * lc.llama_model_n_embd(self.model)
        return float(ATTENTION_SPEED * lc.llama_model_n_params(self.model) / (2 * width))

    @property
    def bytes(self) -> int:
        """The memory that the KV cache takes now."""
        return self.cells * self._bytes_a_cell

    @property
    def spare_bytes(self) -> int:
        """What the KV cache leaves of its cap for copies. There is none where a copy cannot be cut to a prefix."""
        whole = self.shares_prefixes and not lc.llama_model_n_swa(self.model)
        return (self._most_cells - self.cells) * self._bytes_a_cell if whole else 0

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
        try:
            future = self._worker.submit(function)
            while not wait([future], HEED_SECONDS).done:
                pass
            return future.result()
        except BaseException:
            self._abort = True
            self._worker.submit(int).result()  # which waits for the call to end
            raise

    def evaluate(self, entries: Sequence[Entry], *, apart: bool = False) -> None:
        """Run a batch through the model. Raise `CacheFull` if the KV cache has no room for it.

        ``apart`` says that its sequences have long histories of their own. On a CPU, each token's attention passes
        over those of all the sequences that are computed with it, so fewer tokens then go at a time.
        """
        size = self._part_size if apart and self.shares_prefixes and not self.gpu_layers else BATCH
        self._logits = {}
        starts = range(0, max(1, len(entries) - ATTENTION_TILE + 1), size)  # a short rest joins the last part
        for start, end in itertools.pairwise([*starts, len(entries)]):
            part = entries[start:end]
            status = self._decode(part)
            if status == 1:
                firsts = {id: entry.position for entry in reversed(entries[:start]) for id in entry.sequences}
                for sequence, position in firsts.items():
                    self.forget(sequence, position)
                raise CacheFull
            if status != 0:
                raise Breakdown(f"llama.cpp failed with status {status} ({take_error()})")
            for row in (row for row, entry in enumerate(part) if entry.wants_logits):
                found = lc.llama_get_logits_ith(self._context, row)  # which waits for a GPU
                self._logits[start + row] = np.ctypeslib.as_array(found, (self.vocab_size,)).copy()

    def _decode(self, entries: Sequence[Entry]) -> int:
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
        return int(self._call(lambda: lc.llama_decode(self._context, batch)))

    def logits(self, row: int) -> Logits:
        """Return the logits of a row of the last batch."""
        if not np.isfinite(self._logits[row].max()):
            raise Breakdown("the model's output is not a number, so its weights are probably damaged")
        return self._logits[row]

    def forget(self, sequence: int, start: int = 0) -> None:
        """Free a sequence's cells from the position ``start`` on."""
        lc.llama_memory_seq_rm(self._memory, sequence, start, -1)

    def share(self, source: int, target: int, length: int) -> None:
        """Let the target use the source's first cells. Nothing is copied."""
        lc.llama_memory_seq_cp(self._memory, source, target, 0, length)

    def save(self, sequence: int) -> NDArray[np.uint8]:
        """Return a copy of a sequence's cells."""
        state = np.empty(lc.llama_state_seq_get_size(self._context, sequence), np.uint8)
        return state[: lc.llama_state_seq_get_data(self._context, np.ctypeslib.as_ctypes(state), len(state), sequence)]

    def restore(self, sequence: int, state: NDArray[np.uint8]) -> bool:
        """Fill an empty sequence from a copy. False when the cache has no room for it."""
        restored = lc.llama_state_seq_set_data(self._context, np.ctypeslib.as_ctypes(state), len(state), sequence)
        _errors.clear()
        return bool(restored)

    def close(self) -> None:
        """Free the model and its cache."""
        self._worker.shutdown()
        lc.llama_batch_free(self._batch)
        lc.llama_free(self._context)
        lc.llama_model_free(self.model)
