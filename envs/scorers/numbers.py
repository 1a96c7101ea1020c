"""Reading which of a reply's numbers is its answer."""

import re
from fractions import Fraction

from evogate.envs.protocol import Task
from evogate.envs.scorers import notation
from evogate.envs.scorers.grade import UNREADABLE, Grade
from evogate.envs.scorers.options import find_options
from evogate.envs.scorers.notation import NUMBER, SCALES, Number, evaluate, read_whole, read_words, to_plain
from evogate.envs.scorers.wrappers import NEAR, clean, find_result, find_statements, peel, strip_markup

ASIDE_CHARS = 32
_OPERATOR = r"[-+×x*·⋅/÷^±]"  # noqa: RUF001
_OPERAND_BEFORE = re.compile(rf"\b[a-z] ?[+/<>≤≥] ?\Z|(?:[\d)π] ?{_OPERATOR} ?\(?|\d:|[√^±] ?\(?|\d to |\)/|\d\.)\$?\Z")
_OPERAND_AFTER = re.compile(rf" ?{_OPERATOR} ?\(?\$?[\dπ√]|[:/^]\(|:\d|\)/| ?[π√]|\.√|\^| to \$?\d")
_OR = re.compile(r"[ ,(]+(?:or|and)(?: maybe| perhaps| possibly)? +", re.IGNORECASE)
_ASIDE = re.compile(
    r"(?:(?:\bnot|n't)(?: think[\w' ]*)?|\bneither|\bnor|\brather than|\binstead of|\d out of) \Z", re.IGNORECASE
)
_DENIED = re.compile(r"\)? is (?:wrong|incorrect|not (?:right|correct))|,? or (?:maybe )?not\b", re.IGNORECASE)
_REMARK = re.compile(r"(\d[^\d\n()=+*/×-]{0,30} )\([^()\n]{0,100}\)(?=[.! ]*$)", re.MULTILINE)  # noqa: RUF001
_OPENING = re.compile(r"[\s(]*(?:(?:about|approximately|around|roughly|exactly|therefore|\w ?=|[=≈~]) *)?[$ ]{0,3}")
_REASON = re.compile(r"[^\d\n]{0,20}?\s+\(?(?:because|since|explanation|reason(?:ing)?)\b", re.IGNORECASE)
_BOLD = re.compile(r"\*\*([^*\n]*\d[^*\n]*)(?<!:)\*\*(?!:)")
_AMBIGUOUS_COMMA = re.compile(r"[-+]?(?:\d+,(?!\d{3}\Z)|0,|\d{4,},)\d+")


def number_in(answer: str, comma: bool = False) -> Number | None:
    """Return the number that an answer is. Unless ``comma`` marks decimals, 3,10 is none: it may be a list."""
    result = find_result(answer)
    if result.isascii() and result.isdigit() and len(result) <= notation.MAX_NUMBER_CHARS:
        return Number(Fraction(int(result)))
    result = peel(result, brackets=False)[-1]
    return None if not comma and _AMBIGUOUS_COMMA.fullmatch(result) else read_whole(result, comma)


def score_number(task: Task, reply: str, comma: bool = False) -> Grade:
    """With ``comma`` a point may still mark decimals, since models often write one whatever the language."""
    readings = [read_number(reply, comma)]
    if comma and not re.search(r"\d\{?,\}?\d", reply):
        readings.append(read_number(reply))
    if readings[0] is None and (options := find_options(task.input)) and (letter := options.read(reply)):
        readings = [read_number(options.texts[letter], comma)]
    wanted = number_in(task.answer, comma)
    if wanted and any(number and _is_same(number, wanted, task.input) for number in readings):
        return Grade(1.0, answer=str(wanted))
    return Grade(0.0, answer=str(readings[0])) if readings[0] else UNREADABLE


def _is_same(given: Number, wanted: Number, question: str) -> bool:
    """25% is both 25 and 0.25. And 1.5 million is 1.5 where the question asks for millions."""
    if given.value == wanted.value:
        return True
    if given.percent != wanted.percent:
        percent, share = (given, wanted) if given.percent else (wanted, given)
        return abs(share.value) < 1 and percent.value == 100 * share.value
    units = re.findall(r"\b(?:in|how many) (\w+?)s?\b", question.lower())
    return given.value == wanted.value * given.scale and given.scale in map(SCALES.get, units)


def read_number(reply: str, comma: bool = False) -> Number | None:
    """Return the number that a reply marks as its answer, or else its last one."""
    text = clean(reply)
    for statement in find_statements(text):
        marked = re.sub(r"\A- +", "-", statement.text) if statement.enclosed else statement.text
        plain = _flatten(to_plain(marked))
        numbers = _find_numbers(plain)
        if numbers and (statement.enclosed or _OPENING.fullmatch(plain[: numbers[0].start()][:NEAR])):
            return _read_first(plain, numbers, comma, statement.enclosed)
        number = _read_words(re.split(r"[.,\n]", plain)[0])
        if number or statement.is_binding:
            return number
    plain = _REMARK.sub(r"\1", to_plain(text))
    bold = _BOLD.findall(plain.strip().rpartition("\n")[2][-notation.MAX_NUMBER_CHARS :])
    plain = _flatten(bold[0] if len(bold) == 1 and _is_stressed_result(plain, bold[0]) else plain)
    numbers = _find_numbers(plain)
    if not numbers:
        return None if re.search(r"\d", plain) else _read_words(plain)
    if _OPENING.fullmatch(plain[: numbers[0].start()][:NEAR]) and _REASON.match(plain, numbers[0].end()):
        return _read_at(plain, numbers, 0, comma)
    return _read_at(plain, numbers, len(numbers) - 1, comma)


def _flatten(text: str) -> str:
    return re.sub(r"\*\*|`|(?<=\d)\$", "", text)


def _is_stressed_result(text: str, bold: str) -> bool:
    """Tell "**18** in 2 days" from a heading, or from a bold figure that is then worked with."""
    before, _, after = text.rpartition(f"**{bold}**")
    is_heading = re.match(r"\W*(?:step|part|case)\b", bold, re.IGNORECASE)
    goes_on = re.search(r"=|[.,;!] .*\d|\b(?:or|is|are|so)\b", after[: notation.MAX_NUMBER_CHARS])
    return not (is_heading or goes_on or re.search(r"\b(?:or|not) \Z", before[-NEAR:]))


def _find_numbers(text: str) -> list[re.Match[str]]:
    """Leave out what a reply sets aside, as in "17, not 18" and "4 out of 5"."""
    numbers = (own for own in NUMBER.finditer(text) if not _DENIED.match(text, own.end()))
    return [own for own in numbers if not _ASIDE.search(text, max(0, own.start() - ASIDE_CHARS), own.start())]


def _read_first(text: str, numbers: list[re.Match[str]], comma: bool, enclosed: bool) -> Number | None:
    """Read the number that a statement opens with or, if that begins a sum, the sum's result."""
    index = 0
    for following in range(1, len(numbers)):
        gap = text[numbers[following - 1].end() : numbers[following].start()]
        if re.fullmatch(r"[ )]*(?:[a-z]+ )?[=≈][ (]*", gap):
            index = following
        elif not re.fullmatch(rf"[ )]*(?:[a-z]+ )?{_OPERATOR}?[ (]*", gap) or re.search(r"[a-wyz] *\Z", gap):
            if enclosed and "(" not in gap:  # such as a list, or hours and minutes
                return None
            break
    is_algebra = enclosed and re.match(r"[ixyz]\b", text[numbers[index].end() :])
    return None if is_algebra else _read_at(text, numbers, index, comma)


def _read_at(text: str, numbers: list[re.Match[str]], index: int, comma: bool) -> Number | None:
    """Read one number, unless it is only a part of an expression, a range or a pair of guesses."""
    match = numbers[index]
    number = evaluate(match, comma)
    before = text[max(0, match.start() - NEAR) : match.start()]
    is_change = re.search(r"\bfrom \S+ to \Z", before)
    if number is None or (_OPERAND_BEFORE.search(before) and not is_change) or _OPERAND_AFTER.match(text, match.end()):
        return None
    for other in [*numbers[max(0, index - 1) : index], *numbers[index + 1 : index + 2]]:
        first, second = sorted([match, other], key=re.Match.start)
        gap, rival = text[first.end() : second.start()], evaluate(other, comma)
        if rival and first["scale"] and not gap.strip(" "):  # as in 1万2000
            return Number(number.value + rival.value)
        if _OR.fullmatch(gap) and not (rival and _is_same(rival, number, "")):
            return None
    return number


def _read_words(text: str) -> Number | None:
    """Read a reply that is a number in words, or a sentence with just one. A lone "one" there is often no number."""
    if number := read_words(peel(text)[-1]):
        return number
    digits = to_plain(notation.to_digits(strip_markup(text), "en", 2)) if len(text) <= 2 * NEAR else ""
    numbers = _find_numbers(digits)
    if len(numbers) != 1 or re.search(r"\d(?:st|nd|rd|th)|\b(?:or|half|thirds?|quarters?|fifths?)\b", digits):
        return None
    return evaluate(numbers[0], comma=False)
