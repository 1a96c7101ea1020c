"""A context as a row of pieces, any of which can be left out."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from evogate.core.placeholders import list_placeholders
from evogate.engine.context import Case, Guidance
from evogate.machines.common.prompt import Prompt

_BREAK = re.compile(r"(?<=[^\d\s][.!?]) +(?=[^a-z])|(?<=[\u3002\uff01\uff1f])|[ \t]*\n\s*")
Span = tuple[int, int]


class Piece(NamedTuple):
    """A sentence, a line or a worked case."""

    part: Literal["prompt", "text", "cases"]
    content: str | Case
    gap: str = ""
    """The space that follows it."""

    @property
    def is_fixed(self) -> bool:
        """Whether it holds a placeholder, and so must stay."""
        return self.part == "prompt" and bool(list_placeholders(str(self.content)))

    @property
    def size(self) -> int:
        """Its length in characters."""
        return len(self.content) if isinstance(self.content, str) else len(self.content.input + self.content.reply)


def divide(guidance: Guidance) -> list[Piece]:
    """Return the pieces of a context's guidance, in order."""
    cases = [Piece("cases", case) for case in guidance.cases]
    return [*_divide_text("prompt", guidance.prompt or ""), *_divide_text("text", guidance.text), *cases]


def _divide_text(part: Literal["prompt", "text"], text: str) -> list[Piece]:
    pairs = zip(_BREAK.split(text), [*_BREAK.findall(text), ""], strict=True)
    return [Piece(part, content, gap) for content, gap in pairs if content]


def assemble(pieces: Sequence[Piece], dropped: Collection[int]) -> Prompt:
    """Return the context without the pieces in those places. Of the gaps that meet, the widest stays."""
    texts, gaps = {"prompt": "", "text": ""}, {"prompt": "", "text": ""}
    for place, (part, content, gap) in enumerate(pieces):
        if isinstance(content, str) and place in dropped:
            gaps[part] = max(gaps[part], gap, key=lambda own: own.count("\n"))
        elif isinstance(content, str):
            texts[part], gaps[part] = texts[part] + gaps[part] + content, gap
    cases = tuple(own for place, (_, own, _) in enumerate(pieces) if isinstance(own, Case) and place not in dropped)
    has_prompt = any(piece.part == "prompt" for piece in pieces)
    return Prompt(prompt=texts["prompt"].strip() if has_prompt else None, text=texts["text"].strip(), cases=cases)


def loose(pieces: Sequence[Piece], span: Span) -> list[int]:
    """Return the places in a span whose pieces may go."""
    return [place for place in range(*span) if not pieces[place].is_fixed]


def halve(pieces: Sequence[Piece], span: Span) -> list[Span]:
    """Divide a span near its middle, between paragraphs if it can, or else between lines."""
    places = loose(pieces, span)
    if len(places) < 2:
        return []
    start, end = places[0], places[-1] + 1

    def merit(cut: int) -> tuple[int, int]:
        before, after = (sum(piece.size for piece in half) for half in (pieces[start:cut], pieces[cut:end]))
        return min(2, pieces[cut - 1].gap.count("\n")), -abs(before - after)

    cut = max(range(start + 1, end), key=merit)
    return [(start, cut), (cut, end)]
