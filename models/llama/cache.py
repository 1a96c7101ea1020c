"""Which tokens the KV cache holds for each sequence, so that no prefix is evaluated twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evogate.models.llama.native import CacheFull, Entry, Native
from evogate.models.llama.parking import Parked, Parking, Tokens, common_length

WORTH_A_COPY = 24
"""A prefix is parked, or fetched back, only if that saves this many tokens, and a sixteenth of its length."""


@dataclass(eq=False)
class Slot:
    """One of llama.cpp's sequences."""

    id: int
    buffer: Tokens
    length: int = 0
    """Tokens held, counting those in the batch that is being built."""
    pending: list[Entry] = field(default_factory=list)
    """The last of its tokens, which are in that batch."""
    prompt_length: int = 0
    stem: int = 0
    """How many tokens of its prompt stand before the last message. Later prompts are likely to share those."""
    busy: bool = False
    carries_on: bool = False
    """Whether its prompt is the next step of the one that it held before."""

    @property
    def is_in_an_episodes_reply(self) -> bool:
        """Whether it holds an episode's later step, and all of that step's prompt."""
        return self.carries_on and self.length >= self.prompt_length

    def leads_to(self, shared: int, stem: int) -> bool:
        """Say whether a prompt with that stem, which shares that many tokens, is the next step of this slot's.

        An episode's last message may differ by then, as a menu or a question aside is not kept.
        """
        is_later = stem > self.stem or (stem == self.stem and self.carries_on)
        return not self.busy and shared > 0 and (shared >= self.prompt_length or (is_later and shared > self.stem > 0))

    def common(self, tokens: Tokens) -> int:
        """Return how many tokens it holds of the start of these."""
        return common_length(self.buffer[: self.length], tokens)


def _is_worth_a_copy(saved: int, length: int) -> bool:
    return saved >= max(WORTH_A_COPY, length // 16)


class Cache:
    """Builds each batch, sharing whatever any slot holds or is about to evaluate."""

    def __init__(self, native: Native) -> None:
        self._native = native
        self._slots = [Slot(id, np.empty(native.window + 1, np.int32)) for id in range(native.sequences)]
        """The one idle for longest comes first."""
        self._batch: list[Entry] = []
        self.parking = Parking()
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

    def acquire_slot(self, tokens: Sequence[int], stem: int = 0) -> Slot:
        """Take a slot that holds as much of the prompt as there is, but for the token whose logits are wanted."""
        shared, donor = self.longest_prefix(tokens)
        carries_on = donor.leads_to(shared, stem)
        slot = donor if carries_on else next(slot for slot in self._slots if not slot.busy)
        if not carries_on:
            self._park(slot)
        if carries_on or not self._fetch(slot, tokens, shared):
            self._share(donor, slot, min(shared, donor.length))
        slot.prompt_length, slot.stem, slot.busy, slot.carries_on = len(tokens), stem, True, carries_on
        return slot

    def _share(self, donor: Slot, slot: Slot, shared: int) -> None:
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
            slot.buffer[:shared] = donor.buffer[:shared]
        slot.length = shared

    def _park(self, slot: Slot) -> None:
        """Keep a copy of the stem of a slot that is about to be reused, if nothing else holds it."""
        stem = slot.buffer[: min(slot.stem, slot.length)]
        if len(stem) < WORTH_A_COPY or not self._native.spare_bytes:
            return
        held = max(other.common(stem) for other in self._slots if other is not slot)
        if _is_worth_a_copy(len(stem) - max(held, self.parking.longest_prefix(stem)[0]), len(stem)):
            self._native.forget(slot.id, len(stem))
            slot.length = len(stem)
            self.parking.keep(Parked(stem.copy(), self._native.save(slot.id)), self._native.spare_bytes)

    def _fetch(self, slot: Slot, tokens: Sequence[int], shared: int) -> bool:
        """Fill a slot from a parked copy, if one has more of the prompt than is ``shared``. Say whether it did."""
        length, parked = self.parking.longest_prefix(np.array(tokens[:-1], np.int32))
        if parked is None or not _is_worth_a_copy(length - shared, len(parked.tokens)):
            return False
        self.evict(slot)
        if not self._native.restore(slot.id, parked.state):
            return False
        self.parking.keep(parked, self._native.spare_bytes)
        self._native.forget(slot.id, length)
        slot.buffer[:length], slot.length = tokens[:length], length
        return True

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
        episodes = sum(slot.carries_on for slot in self._slots if slot.pending)
        while True:
            try:
                self._native.evaluate(self._batch, apart=episodes > 1)
                break
            except CacheFull:
                self.parking.shrink(self._native.spare_bytes - self._native.bytes)  # room to double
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
        self.parking.shrink(0)
        for slot in self._slots:
            self.evict(slot)

    def evict(self, slot: Slot) -> None:
        """Empty a slot, and free its cells."""
        self._native.forget(slot.id)
        slot.length, slot.prompt_length, slot.pending, slot.busy = 0, 0, [], False
