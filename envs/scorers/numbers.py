"""Reading which of a reply's numbers is its answer."""

import re
from fractions import Fraction

from evogate.envs.protocol import Task
from evogate.envs.scorers import notation
from evogate.envs.scorers.grade import UNREADABLE, Grade
from evogate.envs.scorers.notation import NUMBER, SCALES, Number, evaluate, read_whole, read_words, to_plain
from evogate.envs.scorers.options import find_options
from evogate.envs.scorers.wrappers import NEAR, clean, find_result, find_statements, peel, strip_markup

ASIDE_CHARS = 32
_OPERATOR = r"[-+×x*·⋅/÷^±]"  # noqa: RUF001
_OPERAND_BEFORE = re.compile(rf"\b[a-z] ?[+/<>≤≥] ?\Z|(?:[\d)π] ?{_OPERATOR} ?\(?|\d:|[√^±] ?\(?|\d to |\)/|\d\.)\$?\Z")
_OPERAND_AFTER = re.compile(rf" ?{_OPERATOR} ?\(?\$?[\dπ√]|[:/^]\(|:\d|\)/| ?[π√]|\.√|,? \d+,? or \d|\^| to \$?\d")
_OR = re.compile(r"[ ,(]+(?:or|and)(?: maybe| perhaps| possibly)? +", re.IGNORECASE)
_ASIDE = re.compile(
    r"(?:(?:\bnot|n't)(?: think[\w' ]*)?|\bneither|\bnor|\brather than|\binstead of|\d out of|confidence:) \Z",
    re.IGNORECASE,
)
_DENIED = re.compile(r"\)? is (?:wrong|incorrect|not (?:right|correct))|,? or (?:maybe )?not\b", re.IGNORECASE)
_REMARK = re.compile(r"(\d[^\d\n()=+*/×-]{0,30} )\([^()\n]{0,100}\)(?=[.! ]*$)", re.MULTILINE)  # noqa: RUF001
_OPENING = re.compile(r"[\s(]*(?:(?:about|approximately|around|roughly|exactly|therefore|\w ?=|[=≈~]) *)?[$ ]{0,3}")
_REASON = re.compile(r"(?: [a-z]+)?[\s.,%*(]+(?:(?:because|since)\b.*\Z|explanation|reason)", re.IGNORECASE)
_OWN_LINE = re.compile(
    r"[.%)]? *\n\s*[^\W\d](?!.*(?:=|\b(?:wait|actually|so|therefore|total)\b))", re.IGNORECASE | re.DOTALL
)
_LIST = re.compile(r"1[.)] .*\n+2[.)] ")
_WORKING = re.compile(rf"[ )]*(?:[a-z]+ ){{0,2}}{_OPERATOR}(?![a-z])(?:(?![.,;] )[^\n]){{1,200}}[=≈]")
_CIRCUMSTANCE = re.compile(
    r"\b(?:for|in|after|over|within|during|across|among|per|those|these|the|all|every) \Z", re.IGNORECASE
)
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
    """Compare a reply's number with the answer. With ``comma`` a point may still mark decimals, as models write it."""
    readings = [read_number(reply, comma, task.input)]
    if comma and not re.search(r"\d\{?,\}?\d", reply):
        readings.append(read_number(reply, question=task.input))
    if readings[0] is None and (options := find_options(task.input)) and (letter := options.read(reply)):
        readings = [read_number(options.texts[letter], comma)]
    wanted = number_in(task.answer_text, comma)
    stated, given = _find_currencies(task.answer_text), _find_currencies(reply)
    same_money = not stated or not given or stated & given
    if wanted and same_money and any(number and _is_same(number, wanted, task.input) for number in readings):
        return Grade(1.0, answer=str(wanted))
    return Grade(0.0, answer=str(readings[0])) if readings[0] else UNREADABLE


def _find_currencies(text: str) -> set[str]:
    """Dollar signs in pairs may be LaTeX's, and so name no currency."""
    return set(re.findall(r"[€£¥₹$]" if text.count("$") % 2 else "[€£¥₹]", text))


def _is_same(given: Number, wanted: Number, question: str) -> bool:
    """25% is both 25 and 0.25. And 1.5 million is 1.5 where the question counts in millions."""
    if given.value == wanted.value:
        return True
    if given.percent != wanted.percent:
        percent, share = (given, wanted) if given.percent else (wanted, given)
        return abs(share.value) < 1 and percent.value == 100 * share.value
    units = re.findall(r"\b([a-z]{3,}?)s?\b", question.lower())
    return given.value == wanted.value * given.scale and given.scale in map(SCALES.get, units)


def read_number(reply: str, comma: bool = False, question: str = "") -> Number | None:
    """Return the number that a reply marks as its answer, or else its last one."""
    text = clean(reply)
    for statement in find_statements(text):
        marked = re.sub(r"\A- +", "-", statement.text) if statement.enclosed else statement.text
        plain = _flatten(to_plain(marked))
        numbers = [] if _LIST.match(plain) else _find_numbers(plain)
        if numbers and (statement.enclosed or _OPENING.fullmatch(plain[: numbers[0].start()][:NEAR])):
            return _read_first(plain, numbers, comma, statement.enclosed)
        first = re.split(r"[.,\n]", plain)[0]
        number = _read_words(first) if statement.enclosed or len(first.split()) <= 2 else read_words(first)
        if number or statement.enclosed:
            return number
        if statement.is_binding:
            text = statement.text
            break
    plain = _REMARK.sub(r"\1", to_plain(text))
    bold = _BOLD.findall(plain.strip().rpartition("\n")[2][-notation.MAX_NUMBER_CHARS :])
    plain = _flatten(bold[0] if len(bold) == 1 and _is_stressed_result(plain, bold[0]) else plain)
    numbers = _find_numbers(plain)
    if not numbers:
        return _read_words(plain)
    is_explained = _REASON.match(plain, numbers[0].end()) or _OWN_LINE.match(plain, numbers[0].end())
    if is_explained and _OPENING.fullmatch(plain[: numbers[0].start()][:NEAR]):
        return _read_at(plain, numbers, 0, comma)
    return _read_at(plain, numbers, _find_last(plain, numbers, question), comma)


def _find_last(text: str, numbers: list[re.Match[str]], question: str) -> int:
    """Find the last number, but pass over one that repeats the question, as in "She pays $64 for 16 glasses"."""
    last = len(numbers) - 1
    if last and _CIRCUMSTANCE.search(text, max(0, numbers[last].start() - ASIDE_CHARS), numbers[last].start()):
        earlier, final = numbers[-2:]
        asked = {found["digits"] for found in NUMBER.finditer(question)}
        one_clause = not re.search(r"[.,;:=\n]|\b(?:is|are|so)\b", text[earlier.end() : final.start()])
        if one_clause and final["digits"] in asked and earlier["digits"] not in asked:
            return last - 1
    return last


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
    numbers = (found for found in NUMBER.finditer(text) if not _DENIED.match(text, found.end()))
    return [found for found in numbers if not _ASIDE.search(text, max(0, found.start() - ASIDE_CHARS), found.start())]


def _read_first(text: str, numbers: list[re.Match[str]], comma: bool, enclosed: bool) -> Number | None:
    """Read the number that a statement opens with or, if that begins a sum, the sum's result."""
    working = _WORKING.match(text, numbers[0].end()) or re.compile(r" ?[=≈]").match(text, numbers[0].end())
    index = next((at for at, found in enumerate(numbers) if found.start() >= working.end()), 0) if working else 0
    if enclosed and numbers[index + 1 :] and not re.match(r"\D*(?:\(|\bor\b)", text[numbers[index].end() :]):
        return None  # such as a list, or hours and minutes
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
        is_sum = _OPERAND_BEFORE.search(text, max(0, first.start() - ASIDE_CHARS), first.start())
        if _OR.fullmatch(gap) and not is_sum and not (rival and _is_same(rival, number, "")):
            return None
    return number


def _read_words(text: str) -> Number | None:
    """Read a reply that is a number in words, or a sentence with just one. A lone "one" there is often no number."""
    if re.search(r"\d", text):
        return None
    if number := read_words(peel(text)[-1]):
        return number
    digits = to_plain(notation.to_digits(strip_markup(text), "en", 2)) if len(text) <= 2 * NEAR else ""
    numbers = _find_numbers(digits)
    if len(numbers) != 1 or re.search(r"\d(?:st|nd|rd|th)|\b(?:or|half|thirds?|quarters?|fifths?)\b", digits):
        return None
    return evaluate(numbers[0], comma=False)
