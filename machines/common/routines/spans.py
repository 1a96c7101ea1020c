"""Finding a value in a text by its shape and by the words around it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple, Self

from evogate.core.values import Frozen

Scalar = str | int | float | bool
TOKEN = re.compile(r"(?<![\w.])[.]?\d+(?:[,.]\d+)+(?![\w@-])|(?<![\w.])[.]\d+|\w[\w@.:/+-]*\w|\w|[^\w\s]")
MOST_TOKENS, MOST_CHARS = 16, 4000
"""Of a value, and of a text that is searched."""
SURE = 4
"""The score of a known shape after a known word, and the least that a span needs among others of its shape."""


class Span(NamedTuple):
    """Some tokens in a row."""

    text: str
    start: int
    end: int
    tokens: int
    before: tuple[str, str]
    """The two words before it."""
    after: str
    """The next word or mark."""


@lru_cache(maxsize=2**16)
def shape_of(text: str) -> str:
    """Return a text with A, a and 0 for each run of capitals, of other letters and of digits."""
    marks = "".join("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text)
    return re.sub(r"([Aa0])\1+", r"\1", marks)


def generalise(token: str) -> str:
    """Return a word in lower case, and an id or a number as its shape."""
    return shape_of(token) if re.search(r"\d\d|^\d|@", token) else token.casefold()


def is_salient(text: str) -> bool:
    """Say whether a text is like an id, a number or an address, and so unlike any word."""
    return bool(re.search(r"[\d@]", text))


@lru_cache(maxsize=1024)
def list_spans(text: str, longest: int = MOST_TOKENS) -> list[Span]:
    """Return every span of up to that many tokens."""
    tokens, spans, before = list(TOKEN.finditer(text[:MOST_CHARS])), [], ("", "")
    following = [*(generalise(token[0]) for token in tokens[1:]), ""]
    for place, first in enumerate(tokens):
        for length, last in enumerate(tokens[place : place + longest], 1):
            start, end = first.start(), last.end()
            spans.append(Span(text[start:end], start, end, length, before, following[place + length - 1]))
        if first[0][0].isalnum():
            before = before[1], generalise(first[0])
    return spans


def read_number(text: str) -> int | float | None:
    """Return the number that a text is, if any."""
    with suppress(ValueError):
        if re.fullmatch(r"-?(\d{1,3}(,\d{3})+|\d{1,30})(\.\d+)?", text):
            return float(text.replace(",", "")) if "." in text else int(text.replace(",", ""))
    return None


def locate(value: Scalar, text: str) -> list[Span]:
    """Return the spans that state a value."""
    if isinstance(value, bool):
        return []
    if not isinstance(value, str):
        return [span for span in list_spans(text, 3) if read_number(span.text) == value]
    wanted = value.casefold()
    return [span for span in list_spans(text) if span.text.casefold() == wanted] if wanted in text.casefold() else []


class Pattern(Frozen):
    """What an argument's values have looked like, and what has stood around them."""

    kind: Literal["text", "number"]
    shapes: tuple[str, ...]
    before: tuple[tuple[str, str], ...]
    after: tuple[str, ...]
    known: tuple[str, ...]
    """Values that came back in several tasks, as the tool takes them."""
    longest: int

    @classmethod
    def fit(cls, examples: Iterable[tuple[Scalar, str]]) -> Self | None:
        """Return the pattern of those values that their texts state, if any does."""
        places = [(value, spans) for value, text in examples if (spans := locate(value, text))]
        if not places:
            return None
        usual = Counter(span.before[1] for _, spans in places for span in spans)
        found = [max(spans, key=lambda span: usual[span.before[1]]) for _, spans in places]
        values = Counter(value for value, _ in places if isinstance(value, str))
        return cls(
            kind="text" if values else "number",
            shapes=tuple(sorted({shape_of(span.text) for span in found})),
            before=tuple(sorted({span.before for span in found})),
            after=tuple(sorted({span.after for span in found})),
            known=tuple(sorted(value for value, count in values.items() if count > 1 and not is_salient(value))),
            longest=min(MOST_TOKENS, max(span.tokens for span in found) + 2),
        )

    def find(self, text: str, many: bool) -> list[Scalar]:
        """Return the one value that fits best, or with ``many`` each that fits. A tie finds nothing."""
        known, last = {value.casefold(): value for value in self.known}, {word for _, word in self.before}
        scored, kinds = list[tuple[float, Span]](), _list_kinds(" ".join(self.shapes))
        for span in list_spans(text, self.longest):
            has_shape = shape_of(span.text) in self.shapes
            is_alike = has_shape or (_is_whole(span.text) and _list_kinds(shape_of(span.text)) <= kinds)
            if is_alike if self.kind == "text" else read_number(span.text) is not None:
                strong = (has_shape, span.before[1] in last, span.text.casefold() in known)
                score = 2 * sum(strong) + sum((span.before in self.before, span.after in self.after))
                if score >= SURE or (has_shape and is_salient(span.text)):
                    scored.append((score, span))
        chosen = _apart(sorted(scored, key=lambda pair: (-pair[0], -pair[1].tokens)))
        if not many:
            chosen = [(score, span) for score, span in chosen if score == chosen[0][0]]
        texts = [span.text for _, span in sorted(chosen, key=lambda pair: pair[1].start)]
        if not many and len(set(texts)) > 1:
            return []
        read = [known.get(own.casefold(), own) if self.kind == "text" else read_number(own) for own in texts]
        return [value for value in read if value is not None][: None if many else 1]

    def text(self) -> str:
        """Say in a few words what it finds."""
        after = " or ".join(list(dict.fromkeys(repr(word) for _, word in self.before if word))[:3])
        return f"like {' or '.join(self.known[:3] or self.shapes[:3])}{f' after {after}' if after else ''}"


def _is_whole(text: str) -> bool:
    return text[0].isalnum() and text[-1].isalnum()


@lru_cache(maxsize=4096)
def _list_kinds(shape: str) -> frozenset[str]:
    """Return the kinds of its words: an address, an id or number, a name, or a plain word."""
    return frozenset(next((mark for mark in "@0A" if mark in word), "a") for word in shape.split())


def _apart(ranked: Sequence[tuple[float, Span]]) -> list[tuple[float, Span]]:
    kept: list[tuple[float, Span]] = []
    for score, span in ranked:
        if all(span.end <= other.start or other.end <= span.start for _, other in kept):
            kept.append((score, span))
    return kept
