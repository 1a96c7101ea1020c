"""Scoring one reply against a task's answer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, SupportsFloat

from evogate.core.errors import Breakdown
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.core.usercode import UserFunction
from evogate.core.values import storable
from evogate.envs.protocol import Task

MAX_LABELS = 500
MAX_LABEL_CHARS = 80
MAX_NUMERIC_LABELS = 12

_DIGITS = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_NUMBER = re.compile(rf"(?:(?<![\w)])([-+]))?[$€£]?({_DIGITS})(?:/(0*[1-9]\d*))?")
_UNIT_POWER = re.compile(r"(?<=[a-zA-Z}])\^\{?\d\}?")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_LEAD = re.compile(r"^(?:the )?(?:final )?answer(?: is:?|:) ?")
_WRAPPING = "\"'`*\u201c\u201d\u2018\u2019 "


class Grade(NamedTuple):
    score: float
    feedback: str = ""


Scorer = Callable[[Task, str], Grade]


def folded(text: str) -> str:
    """The text without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def label_key(text: str) -> str:
    """The same for a label's spellings: they may also differ in letter width and a closing full stop."""
    key = folded(unicodedata.normalize("NFKC", text))
    return key.rstrip(". ") or key


def _bare(text: str) -> str:
    """Without what surrounds an answer. Inner punctuation stays: 1.5 is not 15, nor C++ C."""
    text = _LEAD.sub("", folded(text).lstrip(_WRAPPING))
    return text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".!?") or text


def exact(task: Task, reply: str) -> Grade:
    return Grade(float(_bare(final_part(reply)) == _bare(final_part(task.answer))))


def label(labels: Sequence[str]) -> Scorer:
    known = {label_key(label) for label in labels}

    def score(task: Task, reply: str) -> Grade:
        if label_key(reply) in known:
            return Grade(float(label_key(reply) == label_key(task.answer)))
        return exact(task, reply)

    return score


def numeric(task: Task, reply: str) -> Grade:
    """The last number in the reply is its answer."""
    numbers = list(_NUMBER.finditer(_plain(reply)))
    return Grade(float(bool(numbers) and _value(numbers[-1]) == number_in(task.answer)))


def regex(task: Task, reply: str) -> Grade:
    return Grade(float(re.search(task.answer, reply) is not None))


def python(function: UserFunction) -> Scorer:
    def score(task: Task, reply: str) -> Grade:
        result = function.call({"input": task.input, "answer": task.answer, "type": task.type, "reply": reply})
        value, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
            raise Breakdown(f"the scorer {function.spec} returned {value!r:.80}, and must return 0 to 1")
        return Grade(float(value), storable(str(feedback or ""))[:MAX_FEEDBACK_CHARS])

    return score


def final_part(answer: str) -> str:
    """A worked solution may stand before the result, which then follows ``####``."""
    return re.split(r"(?<=\s)#### ", answer)[-1].strip().removeprefix("#### ")


def number_in(answer: str) -> Fraction | None:
    match = _NUMBER.fullmatch(_plain(final_part(answer)).rstrip("% "))
    return _value(match) if match else None


def _plain(text: str) -> str:
    """With one kind of minus and of fraction, and without the 2 of cm^2."""
    text = _LATEX_FRACTION.sub(r"\1/\2", _UNIT_POWER.sub("", text))
    return text.replace("\u2212", "-").replace("\u2013", "-")


def _value(match: re.Match[str]) -> Fraction:
    return Fraction(Decimal((match[1] or "") + match[2].replace(",", ""))) / Fraction(Decimal(match[3] or 1))


def is_closed_set(answers: Sequence[str]) -> bool:
    """Whether a new task's answer would nearly always be one of these.

    The share of answers seen only once estimates the chance that it would not (Good and Turing).
    """
    counts = Counter(map(label_key, answers))
    singles = sum(count == 1 for count in counts.values())
    return (
        2 <= len(counts) <= min(MAX_LABELS, len(answers) / 2.5)
        and singles <= max(1, len(answers) / 20)
        and all(0 < len(answer) <= MAX_LABEL_CHARS for answer in counts)
    )


def default_scorer(answers: Sequence[str]) -> str:
    # A leading zero marks a code, such as 007, which is not the number 7.
    numbers = all(number_in(answer) is not None and not re.match(r"0\d", answer) for answer in answers)
    if is_closed_set(answers) and not (numbers and len(set(answers)) > MAX_NUMERIC_LABELS):
        return "label"
    return "numeric" if numbers else "exact"
