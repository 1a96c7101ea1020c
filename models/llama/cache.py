"""Which tokens the KV cache holds for each sequence, so that no prefix is evaluated twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evogate.models.llama.native import CacheFull, Entry, Native


@dataclass(eq=False)
class Slot:
    """One of llama.cpp's sequences."""

    id: int
    buffer: NDArray[np.int32]
    length: int = 0
    """Tokens held, counting those in the batch that is being built."""
    pending: list[Entry] = field(default_factory=list)
    """The last of its tokens, which are in that batch."""
    prompt_length: int = 0
    busy: bool = False
    carries_on: bool = False
    """Whether its prompt is the next step of the one that it held before."""

    @property
    def is_in_an_episodes_reply(self) -> bool:
        """Whether it holds an episode's later step, and all of that step's prompt."""
        return self.carries_on and self.length >= self.prompt_length

    def common(self, tokens: NDArray[np.int32]) -> int:
        """Return how many tokens it holds of the start of these."""
        length = min(self.length, len(tokens))
        differing = np.flatnonzero(self.buffer[:length] != tokens[:length])
        return int(differing[0]) if len(differing) else length


class Cache:
    """Builds each batch, sharing whatever any slot holds or is about to evaluate."""

    def __init__(self, native: Native) -> None:
        self._native = native
        self._slots = [Slot(id, np.empty(native.window + 1, np.int32)) for id in range(native.sequences)]
        """The one idle for longest comes first."""
        self._batch: list[Entry] = []
        self.evaluated = 0
        """Tokens that went through the model."""

    @property
    def room(self) -> int:
        """How many more tokens the batch takes."""
        return self._native.batch_size - len(self._batch)

    def longest_prefix(self, tokens: Sequence[int]) -> tuple[int, Slot]:
        """Return the length of the longest start of the tokens that a slot can share, and that slot."""
        wanted = np.array(tokens[:-1] if self._native.shares_prefixes else [], np.int32)
        return max(((slot.common(wanted), slot) for slot in self._slots), key=lambda pair: pair[0])

    def acquire_slot(self, tokens: Sequence[int]) -> Slot:
        """Take a slot that holds as much of the prompt as there is, but for the token whose logits are wanted."""
        shared, donor = self.longest_prefix(tokens)
        # A prompt that carries on from an idle slot's is the same episode's next step.
        carries_on = not donor.busy and shared >= donor.prompt_length
        slot = donor if carries_on else next(slot for slot in self._slots if not slot.busy)
        if slot is donor:
            self._native.forget(slot.id, shared)
        else:
            self._native.forget(slot.id)
            settled = min(shared, donor.length - len(donor.pending))
            if settled:
                self._native.share(donor.id, slot.id, settled)
            slot.pending = donor.pending[: shared - settled]
            for entry in slot.pending:
                entry.sequences.append(slot.id)
            slot.buffer[:shared] = tokens[:shared]
        slot.length, slot.prompt_length, slot.busy = shared, len(tokens), True
        slot.carries_on = carries_on and shared > 0
        return slot

    def extend(self, slot: Slot, tokens: Sequence[int]) -> int | None:
        """Add what the slot lacks to the batch. Returns the row of the last token's logits, if it fitted."""
        new = tokens[slot.length : slot.length + self.room]
        entries = [Entry(token, slot.length + offset, [slot.id]) for offset, token in enumerate(new)]
        slot.buffer[slot.length : slot.length + len(new)] = new
        slot.length += len(new)
        slot.pending += entries
        self._batch += entries
        if slot.length < len(tokens):
            return None
        self._batch[-1].wants_logits = True
        return len(self._batch) - 1

    def evaluate(self) -> None:
        """Run the batch, growing the cache or else evicting idle slots until it fits.

        If it never does, the batch is taken back and `CacheFull` is raised.
        """
        while True:
            try:
                self._native.evaluate(self._batch)
                break
            except CacheFull:
                if self._native.grow():
                    continue
                idle = next((slot for slot in self._slots if slot.length and not slot.busy), None)
                if idle is None:
                    for slot in self._slots:
                        slot.length -= len(slot.pending)
                    self._end_batch()
                    raise
                self.evict(idle)
        self.evaluated += len(self._batch)
        self._end_batch()

    def _end_batch(self) -> None:
        self._batch = []
        for slot in self._slots:
            slot.pending = []

    def release(self, slot: Slot) -> None:
        """Make a slot idle. It keeps its tokens, and is the last to be evicted."""
        slot.busy = False
        self._slots.remove(slot)
        self._slots.append(slot)

    def clear(self) -> None:
        """Drop the batch, and empty every slot."""
        self._batch = []
        for slot in self._slots:
            self.evict(slot)

    def evict(self, slot: Slot) -> None:
        """Empty a slot, and free its cells."""
        self._native.forget(slot.id)
        slot.length, slot.prompt_length, slot.pending, slot.busy = 0, 0, [], False
