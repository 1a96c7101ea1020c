"""The scorers of evogate 0.5.0 and earlier. Only their stored runs use these, so no behaviour here may change."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import Grade, Scorer
from evogate.envs.scorers.spelling import folded

_DIGITS = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_NUMBER = re.compile(rf"(?:(?<![\w)])([-+]))?[$€£]?({_DIGITS})(?:/(0*[1-9]\d*))?")
_WITH_COMMA = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3})+(?!\d)(?:,\d+)?|\d+,\d+)")
_UNIT_POWER = re.compile(r"(?<=[a-zA-Z}])\^\{?\d\}?")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_LEAD = re.compile(r"^(?:the )?(?:final )?answer(?: is:?|:) ?")
_WRAPPING = "\"'`*\u201c\u201d\u2018\u2019 "
_MARKS = str.maketrans("\u3002\uff01\uff1f\uff0c\u2018\u2019\u201c\u201d\u300c\u300d", '.!?,\'\'""""')


def choose_scorer(name: str, labels: Sequence[str] | None, wide_marks: bool) -> Scorer:
    if wide_marks:
        return exact_text
    return label(labels) if labels else {"exact": exact, "numeric": numeric, "decimal-comma": decimal_comma}[name]


def spell(answer: str, labels: Sequence[str]) -> str:
    return next((label for label in labels if label_key(label) == label_key(answer)), answer)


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


def exact_text(task: Task, reply: str) -> Grade:
    """As `exact`, but curly and wide marks count as plain ones, and ``####`` with lines after it is a heading."""
    texts = [text.translate(_MARKS) for text in (task.answer, reply)]
    if "#### " in task.answer and "\n" in final_part(task.answer):
        return Grade(float(_bare(texts[0]) == _bare(texts[1])))
    return exact(task.model_copy(update={"answer": texts[0]}), texts[1])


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


def decimal_comma(task: Task, reply: str) -> Grade:
    """In a reply a point may also mark decimals, since models often write one whatever the language."""
    own = task.model_copy(update={"answer": with_points(task.answer)})
    readings = [with_points(reply), *[reply] * (not re.search(r"\d,\d", reply))]
    return max(numeric(own, reading) for reading in readings)


def with_points(text: str) -> str:
    """With 1.234,5 as 1234.5."""
    return _WITH_COMMA.sub(lambda number: number[0].replace(".", "").replace(",", "."), text)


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
