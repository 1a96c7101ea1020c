"""Dynamic Cheatsheet's context: one sheet for all tasks, or past pairs that each task retrieves from."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from evogate.core.jobs import Job
from evogate.core.messages import Request, as_messages
from evogate.core.values import Frozen, digest_of
from evogate.engine.context import Ask, Case, Context, Embed, Guidance, Opener, Opening, Session
from evogate.engine.writer import Fault, Line, read, schema_of
from evogate.machines.common.asking import prompts_beside
from evogate.models.embedding import cosines

PROMPTS = prompts_beside(__file__)
Variant = Literal["cumulative", "retrieval", "synthesis"]
MOST_ENTRIES = 20
SYNTHESIS_TOKENS = 128


class Curated(Frozen):
    cheatsheet: tuple[Line, ...] = Field(max_length=MOST_ENTRIES)

    @property
    def entries(self) -> tuple[str, ...]:
        """Return the distinct entries that are not empty."""
        return tuple(dict.fromkeys(filter(None, self.cheatsheet)))


class Pair(Frozen):
    input: str
    cases: tuple[Case, ...]
    """The agent's own turns, right or wrong."""
    tokens: int


class Sheet(Context):
    kind = "cheatsheet"

    variant: Variant = "cumulative"
    entries: tuple[str, ...] = ()
    pairs: tuple[Pair, ...] = ()
    nearest: int = 0
    tokens: int = 0
    """The most that one task is given of the pairs."""

    @property
    def retrieves(self) -> bool:
        return self.variant != "cumulative"

    @property
    def varies(self) -> bool:
        return self.retrieves

    @property
    def advises(self) -> bool:
        return self.variant == "synthesis"

    def questions(self, steps: int) -> int:
        return 1 if self.advises else 0

    def guidance(self) -> Guidance:
        return _as_turns(self.pairs) if self.retrieves else _as_sheet(self.entries)

    def largest(self) -> Guidance:
        if not self.retrieves:
            return self.guidance()
        longest = _as_turns(self._fit(sorted(self.pairs, key=lambda pair: -pair.tokens)))
        return longest.model_copy(update={"text": "word " * SYNTHESIS_TOKENS if self.advises else ""})

    def _fit(self, ranked: Sequence[Pair]) -> list[Pair]:
        """Return those of the nearest pairs that fit. The nearest comes last, where it is heeded most."""
        found, room = list[Pair](), self.tokens
        for pair in ranked[: self.nearest]:
            if pair.tokens <= room:
                found, room = [pair, *found], room - pair.tokens
        return found

    def opener(self, embed: Embed) -> Opener:
        if not self.pairs:
            return super().opener(embed)
        vectors = embed([pair.input for pair in self.pairs])

        def session(opening: Opening) -> Session:
            # Rounded, so that the last bits of a sum decide no order: the older pair wins a tie.
            nearness = cosines(vectors, embed([opening.input])[0]).round(4)
            found = self._fit([self.pairs[row] for row in np.argsort(-nearness, kind="stable")[: self.nearest]])
            room = self.tokens - sum(pair.tokens for pair in found)
            return Synthesis(found, opening, room) if self.advises else Session(_as_turns(found), opening)

        return session

    def id(self) -> str:
        return digest_of(self.model_dump())[:16] if self.retrieves else super().id()


def _as_sheet(entries: Sequence[str]) -> Guidance:
    return Guidance(text="\n- ".join(["Your cheatsheet:", *entries]) if entries else "")


def _as_turns(pairs: Sequence[Pair]) -> Guidance:
    return Guidance(cases=tuple(case for pair in pairs for case in pair.cases))


class Synthesis(Session):
    """The acting model curates the retrieved pairs into a sheet for this task. If it fails, they stay as they are."""

    def __init__(self, pairs: Sequence[Pair], opening: Opening, room: int) -> None:
        super().__init__(_as_turns(pairs), opening)
        self._input, self._fits = opening.input, bool(pairs) and opening.count(opening.input) <= room

    def prepare(self, ask: Ask) -> Job[None]:
        if self._fits:
            messages = as_messages(PROMPTS.turns("synthesise", cases=self._guidance.cases, input=self._input))
            request = Request(messages, "synthesise", SYNTHESIS_TOKENS, schema=schema_of(Curated))
            written = read(request, (yield request), Curated)
            self._guidance = self._guidance if isinstance(written, Fault) else _as_sheet(written.entries)
