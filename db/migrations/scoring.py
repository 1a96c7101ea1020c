"""The scorers of evogate 0.5.0 and earlier. Only their stored runs use these, so no behaviour here may change."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction

NAMES = ("label", "exact", "numeric", "decimal-comma")
Scorer = Callable[[str, str], bool]
"""Says whether a reply, the second text, gives an answer."""

_DIGITS = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_NUMBER = re.compile(rf"(?:(?<![\w)])([-+]))?[$€£]?({_DIGITS})(?:/(0*[1-9]\d*))?")
_WITH_COMMA = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3})+(?!\d)(?:,\d+)?|\d+,\d+)")
_UNIT_POWER = re.compile(r"(?<=[a-zA-Z}])\^\{?\d\}?")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_LEAD = re.compile(r"^(?:the )?(?:final )?answer(?: is:?|:) ?")
_WRAPPING = "\"'`*\u201c\u201d\u2018\u2019 "
_MARKS = str.maketrans("\u3002\uff01\uff1f\uff0c\u2018\u2019\u201c\u201d\u300c\u300d", '.!?,\'\'""""')


def choose_scorer(name: str, labels: Sequence[str] | None, wide_marks: bool) -> Scorer:
    """Return the scorer that a stored run's config names."""
    if wide_marks:
        return exact_text
    return label(labels) if labels else {"exact": exact, "numeric": numeric, "decimal-comma": decimal_comma}[name]


def spell(answer: str, labels: Sequence[str]) -> str:
    """Return the label that an answer spells, or else the answer."""
    return next((label for label in labels if label_key(label) == label_key(answer)), answer)


def folded(text: str) -> str:
    """Return the text with its case and spacing folded."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def label_key(text: str) -> str:
    """Return a key that a label's spellings share. They may also differ in letter width and a closing full stop."""
    key = folded(unicodedata.normalize("NFKC", text))
    return key.rstrip(". ") or key


def _bare(text: str) -> str:
    """Strip what surrounds an answer. Inner punctuation stays: 1.5 is not 15, nor C++ C."""
    text = _LEAD.sub("", folded(text).lstrip(_WRAPPING))
    return text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".!?") or text


def exact(answer: str, reply: str) -> bool:
    """Say whether the reply's final part is the answer's, apart from what surrounds it."""
    return _bare(final_part(reply)) == _bare(final_part(answer))


def exact_text(answer: str, reply: str) -> bool:
    """Score as `exact`, but curly and wide marks count as plain ones, and ``####`` before lines is a heading."""
    texts = [text.translate(_MARKS) for text in (answer, reply)]
    if "#### " in answer and "\n" in final_part(answer):
        return _bare(texts[0]) == _bare(texts[1])
    return exact(texts[0], texts[1])


def label(labels: Sequence[str]) -> Scorer:
    """Return a scorer that compares labels by their keys, and any other reply as `exact` does."""
    known = {label_key(label) for label in labels}

    def score(answer: str, reply: str) -> bool:
        if label_key(reply) in known:
            return label_key(reply) == label_key(answer)
        return exact(answer, reply)

    return score


def numeric(answer: str, reply: str) -> bool:
    """Say whether the last number in the reply is the answer."""
    numbers = list(_NUMBER.finditer(_plain(reply)))
    return bool(numbers) and _value(numbers[-1]) == number_in(answer)


def decimal_comma(answer: str, reply: str) -> bool:
    """Score with decimal commas. A reply may also use a point, as models often do whatever the language."""
    own = with_points(answer)
    return numeric(own, with_points(reply)) or (not re.search(r"\d,\d", reply) and numeric(own, reply))


def with_points(text: str) -> str:
    """Rewrite 1.234,5 as 1234.5."""
    return _WITH_COMMA.sub(lambda number: number[0].replace(".", "").replace(",", "."), text)


def final_part(answer: str) -> str:
    """Return the result, which follows ``####`` if a worked solution stands before it."""
    return re.split(r"(?<=\s)#### ", answer)[-1].strip().removeprefix("#### ")


def number_in(answer: str) -> Fraction | None:
    """Return the number that an answer consists of, or None."""
    match = _NUMBER.fullmatch(_plain(final_part(answer)).rstrip("% "))
    return _value(match) if match else None


def _plain(text: str) -> str:
    """Unify minus signs and fractions, and drop the 2 of cm^2."""
    text = _LATEX_FRACTION.sub(r"\1/\2", _UNIT_POWER.sub("", text))
    return text.replace("\u2212", "-").replace("\u2013", "-")


def _value(match: re.Match[str]) -> Fraction:
    return Fraction(Decimal((match[1] or "") + match[2].replace(",", ""))) / Fraction(Decimal(match[3] or 1))
