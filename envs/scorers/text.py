"""The scorers that compare a reply with its answer as text, as JSON or as a label."""

import re
from collections.abc import Sequence
from functools import lru_cache

from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import UNREADABLE, Grade, compare
from evogate.envs.scorers.labels import Labels
from evogate.envs.scorers.notation import read_whole
from evogate.envs.scorers.numbers import number_in, read_number
from evogate.envs.scorers.options import Options, find_options
from evogate.envs.scorers.spelling import fold_words, folded, label_key
from evogate.envs.scorers.values import find_values, json_in
from evogate.envs.scorers.wrappers import NEAR, clean, find_fenced, find_result, find_statements, peel

_LETTER = re.compile(r"\(?[A-J]\)?")
_BARE_LETTERS = Options(dict.fromkeys("ABCDEFGHIJ", ""))
_ABOUT_CASE = re.compile(r"(?:upper|lower|title|camel|pascal|sentence|swap)[ -]?case|capitali[sz]|case.sensitive", re.I)
_LATEX_LAYOUT = re.compile(r"\\(?:left|right|[,;! ])|(?<=\\)[dt](?=frac)|\s")
_QUANTITY = re.compile(r"-?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d*[1-9])?")
_CODE = re.compile(r"\A0\d|\.\d*[1-9]0+\Z")
_BREAK = re.compile(r"\.\s+|\n\s*| [-\u2013\u2014] |,? (?=(?:because|since)\b)| \((?=(?:because|since)\b)", re.I)
_REASON = re.compile(r"[*(]*(?:because|since|explanation|reason|reasoning|it|this|that)\b", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(
    r"\A\W*or\b|\b(?:maybe|perhaps|possibly|actually|wait|could|might|wrong|incorrect)\b", re.I
)
_NOT = re.compile(r"\bnot\W*\Z")
MAX_HEAD_WORDS = 8


def score_exact(task: Task, reply: str, cased: tuple[str, ...] = ()) -> Grade:
    """Compare a reply with the answer as text, or as a value where the answer is JSON."""
    result = find_result(task.answer_text)
    if wanted := json_in(task.answer_text) or json_in(peel(result, brackets=False)[-1]):
        return Grade(1.0, answer=wanted) if reply.strip() == result else compare(read_json(reply, wanted[0]), wanted)
    answer = peel(clean(result), brackets=False)[-1]
    keeps_case = label_key(answer) in cased or _is_about_case(task.input, answer)
    readings = _find_readings(clean(reply))
    key = _make_key(answer, keeps_case)
    if any(_make_key(reading, keeps_case) == key or _is_same_number(reading, answer) for reading in readings):
        return Grade(1.0, answer=key)
    options = find_options(task.input) or (_BARE_LETTERS if _LETTER.fullmatch(answer) else None)
    if options and not keeps_case and (right := options.find(answer)):
        return compare(options.read(reply), right)
    if not task.answer_text and (value := read_json(reply)):
        return Grade(0.0, answer=value)
    return Grade(0.0, answer=_make_key(readings[-1], keeps_case)) if readings[-1] else UNREADABLE


def _make_key(text: str, keeps_case: bool) -> str:
    if re.search(r"\\(?:[dt]?frac|sqrt|left|pi)(?![a-z])", text):
        return _LATEX_LAYOUT.sub("", text)
    return " ".join(text.split()) if keeps_case else fold_words(text)


def _is_about_case(question: str, answer: str) -> bool:
    """Tell whether the task is to change the case of its own text."""
    letters, asked = (re.sub(r"[\W_]", "", folded(text)) for text in (answer, question))
    return bool(letters) and (letters == asked or (letters in asked and bool(_ABOUT_CASE.search(question))))


def _is_same_number(reading: str, answer: str) -> bool:
    """Let 1,200 be 1200 and 2.5 be 2,5, while codes and versions such as 007 and 1.10 stay text."""
    if re.fullmatch(r"-?\d+,\d\d?", answer):
        return reading == answer.replace(",", ".")
    wanted = read_whole(answer) if _QUANTITY.fullmatch(answer) else None  # None too if it is too long to be read
    return wanted is not None and not _CODE.search(reading) and read_whole(reading) == wanted


def _find_readings(text: str) -> list[str]:
    """List what a reply may be taken to say, from all of it to the barest part."""
    statements = find_statements(text)
    parts = [text, *find_fenced(text), *(statement.text for statement in statements[:1])]
    for gap in _BREAK.finditer(parts[-1], 0, NEAR):
        head, rest = parts[-1][: gap.start()], parts[-1][gap.end() :]
        stands_out = (statements or head.endswith("**")) and len(rest.partition("\n")[0].split()) > 2
        if (stands_out or _REASON.match(rest)) and len(head.split()) <= MAX_HEAD_WORDS:
            if not _SECOND_THOUGHT.search(rest):
                parts.append(head)
            break
    return [layer for part in parts for layer in peel(part)]


def read_json(reply: str, openings: str = "{[") -> str | None:
    """Return a reply's one object or array, in canonical form. Of several, it must mark one as its answer."""
    text = reply.rpartition("</think>")[2]
    marked = [statement.text for statement in find_statements(text)[:1] if not statement.text[0].isalpha()]
    for part in [text, *marked, *find_fenced(text)]:
        if (whole := json_in(part.strip())) and whole[0] in openings:
            return whole
        found = [value for value in find_values(part) if value.canonical[0] in openings]
        values = {value.canonical for value in found if not _NOT.search(part[max(0, value.start - NEAR) : value.start])}
        if len(values) == 1:
            return values.pop()
    return None


class LabelScorer:
    """Finds the label that a reply chooses, and compares it with the answer's."""

    def __init__(self, labels: Sequence[str], cased: tuple[str, ...]) -> None:
        self._labels, self._cased = Labels(labels, cased), cased
        self._by_value = {value: label for label in labels if (value := json_in(label))}
        numbers = {number.value: label for label in labels if (number := number_in(label)) and not _CODE.search(label)}
        self._by_number = numbers if len(numbers) == len(labels) else {}
        self.spell = lru_cache(maxsize=1024)(self._spell)
        """Returns an answer in its label's spelling."""
        self._grade = lru_cache(maxsize=1024)(self._grade_plainly)

    def _spell(self, answer: str) -> str:
        return self._by_value.get(json_in(answer) or "") or self._labels.find(answer) or answer

    def __call__(self, task: Task, reply: str) -> Grade:
        if not self._by_number and not find_options(task.input, numbered=True):  # so the question plays no part
            return self._grade(task.answer_text, reply)
        return self._grade_fully(task, reply)

    def _grade_plainly(self, answer: str, reply: str) -> Grade:
        return self._grade_fully(Task(id="", input="", answer=answer), reply)

    def _grade_fully(self, task: Task, reply: str) -> Grade:
        wanted = self.spell(task.answer_text)
        if self._by_value and (label := self._read_value(reply, wanted)):
            return compare(label, wanted)
        if json_in(wanted):
            return UNREADABLE
        options = find_options(task.input, numbered=True)
        right = options.find(clean(wanted)) if options else None
        if options and right and (key := options.read(reply)):
            label = self._labels.find(key) or self._labels.find(options.texts[key]) or key
            return Grade(float(key == right), answer=label)
        if not self._labels.find(wanted):  # an alternative answer, which is not on offer
            return Grade(1.0, answer=wanted) if score_exact(task, reply, self._cased).score else UNREADABLE
        label = self._read(reply, task.input)
        # A reply that is unclear among the options may look clear among the labels, which can lack some letters.
        return UNREADABLE if right and label == wanted and not self._labels.find(reply) else compare(label, wanted)

    def _read_value(self, reply: str, wanted: str) -> str | None:
        value = json_in(reply.strip()) or read_json(reply, wanted[0] if json_in(wanted) else "{[")
        return self._by_value.get(value or "")

    def _read(self, reply: str, question: str) -> str | None:
        if not self._by_number:
            return self._labels.read(reply)
        opening = re.match(r"\W*\d+(?:\W*\Z|[*)]|[,/?\n]|[.:] (?!.*\n+\W*\d)| [-(\u2013\u2014])", reply)
        if label := self._labels.find(reply) or (opening and "=" not in reply and self._labels.read(reply)):
            return label
        is_unclear = opening and not find_statements(reply) and len(self._labels.find_claims(reply).made) > 1
        number = None if is_unclear and "=" not in reply else read_number(reply, question=question)
        return self._by_number.get(number.value) if number else None
