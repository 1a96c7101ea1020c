"""The text that an English Excel shows for a value under a number format (ECMA-376, part 1, 18.8.31)."""

import calendar
import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from operator import eq, ge, gt, le, lt, ne

from openpyxl.utils.datetime import from_excel

Section = list[str]
"""The tokens of one of a format's parts, which semicolons separate."""

TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL)
DATE_PART = re.compile(r"y+|m+|d+|h+|s+|\[(h+|m+|s+)\]|am/pm|a/p", re.IGNORECASE)
CONDITION = re.compile(r"\[(<>|[<>]=?|=)\s*(-?\d+\.?\d*)\]")
COMPARISONS = {"<": lt, "<=": le, "=": eq, "<>": ne, ">=": ge, ">": gt}
PADDING = {"0": "0", "?": " ", "#": ""}
"""What each placeholder shows where the number has no digit."""
SECONDS = {"h": 3600, "m": 60, "s": 1}
DAY = 86_400
GENERAL_WIDTH = 11
ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


def format_text(text: str, code: str) -> str:
    """Return a text as the format ``code`` shows it."""
    section = _sections(code)[-1]
    return "".join(text if token == "@" else _literal(token) for token in section) if "@" in section else text


def format_number(number: float, code: str) -> str:
    """Return a number as the format ``code`` shows it. A date or a time is given as Excel keeps it, in days."""
    value = Decimal(f"{number:.15g}")  # Excel keeps 15 digits, and rounds those: 2.675 is not 2.67499...
    section, signed = _choose_section([section for section in _sections(code) if "@" not in section], value)
    sign = "-" if signed and value < 0 else ""
    if any(token.lower() == "general" for token in section):
        return sign + "".join(_show_general(abs(value)) if t.lower() == "general" else _literal(t) for t in section)
    if not any(token in PADDING for token in section) or _has_subseconds(section):
        is_date = any(map(DATE_PART.fullmatch, section))
        return sign + (_show_date(abs(value), section) if is_date else "".join(map(_literal, section)))
    shown = _show_number(abs(value), section)
    return shown if shown == _show_number(Decimal(0), section) else sign + shown


@lru_cache(maxsize=256)
def _sections(code: str) -> list[Section]:
    sections: list[Section] = [[]]
    for token in TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _choose_section(sections: list[Section], value: Decimal) -> tuple[Section, bool]:
    """Return the value's section, and whether to add a minus. One for negative numbers alone shows them its own way."""
    sections = sections[:3] or [["General"]]
    defaults = {1: [], 2: ["[>=0]", "[<0]"], 3: ["[>0]", "[<0]"]}[len(sections)]
    if len(sections) == 2 and any(map(CONDITION.fullmatch, sections[0])):
        defaults = defaults[:1]
    for index, section in enumerate(sections):
        condition = next(filter(None, map(CONDITION.fullmatch, [*section, *defaults[index : index + 1]])), None)
        if not condition:
            return section, True
        if COMPARISONS[condition[1]](value, bound := Decimal(condition[2])):
            return section, not (condition[1] in ("<", "<=", "=") and bound <= 0)
    return ["General"], True


def _literal(token: str) -> str:
    if token[0] == "[":  # Only a currency shows, and no colour, condition or locale.
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return {'"': token.strip('"'), "\\": token[1:], "_": " ", "*": ""}.get(token[0], token)


def _round(value: Decimal, places: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), context=ROUNDING)


def _show_general(value: Decimal) -> str:
    """A long whole number keeps its digits. Excel hides them behind an exponent, which would make two ids one."""
    plain = f"{value.normalize():f}"
    if len(plain) <= GENERAL_WIDTH or (value == int(value) and value < 10**15):
        return plain
    if -5 < value.adjusted() < GENERAL_WIDTH:
        return f"{_round(value, max(0, GENERAL_WIDTH - 2 - max(0, value.adjusted()))).normalize():f}"
    return _show_number(value, _sections("0.#####E+00")[0]).replace(".E", "E")


def _show_number(value: Decimal, section: Section) -> str:
    value = value.scaleb(2 * section.count("%"))
    for at, token in enumerate(section):
        if token.lower() in ("e+", "e-"):
            return _show_scientific(value, section[:at], token, section[at + 1 :])
    shape = "".join(token if len(token) == 1 else " " for token in section)
    if fraction := re.search(r"([#?]|0(?=.?/[?#1-9]))+/([?#]+0*|[1-9]\d*)", shape):
        return _show_fraction(value, section[: fraction.start()], fraction[0], section[fraction.end() :])
    # A comma between placeholders groups digits, and each one after them divides by a thousand.
    value = value.scaleb(-3 * sum(map(len, re.findall(r"(?<=[0#?]),+(?![0#?,])", shape))))
    commas = {at for found in re.finditer(r"(?<=[0#?]),+", shape) for at in range(*found.span())}
    kept = [token for at, token in enumerate(section) if at not in commas]
    return _show_decimal(value, kept, grouped=bool(re.search(r"[0#?],+[0#?]", shape)))


def _split_at_point(section: Section) -> tuple[Section, Section]:
    point = section.index(".") if "." in section else len(section)
    return section[:point], section[point:]


def _places(tokens: Section) -> int:
    return sum(token in PADDING for token in tokens)


def _show_decimal(value: Decimal, section: Section, *, grouped: bool = False) -> str:
    before, after = _split_at_point(section)
    whole, _, decimals = f"{_round(value, _places(after)):f}".partition(".")
    digits = iter(decimals.rstrip("0"))
    shown = (next(digits, PADDING[token]) if token in PADDING else _literal(token) for token in after)
    return _show_whole(int(whole), before if _places(before) else [*before, "#"], grouped=grouped) + "".join(shown)


def _show_whole(number: int, tokens: Section, *, grouped: bool = False) -> str:
    """Fills the placeholders from the right. The first takes all the digits that are left."""
    digits, left, shown, count = str(number or ""), _places(tokens), [], 0
    for token in reversed(tokens):
        if token not in PADDING:
            shown.append(_literal(token))
            continue
        left -= 1
        taken, digits = (digits[-1:], digits[:-1]) if left else (digits, "")
        for digit in reversed(taken or PADDING[token]):
            shown.append(f"{digit}," if grouped and count and count % 3 == 0 and digit.isdigit() else digit)
            count += 1
    return "".join(reversed(shown))


def _show_scientific(value: Decimal, mantissa: Section, mark: str, power: Section) -> str:
    before, after = _split_at_point(mantissa)
    step = _places(before) or 1
    exponent = value.adjusted() // step * step if value else 0
    if _round(value.scaleb(-exponent), _places(after)) >= 10**step:
        exponent += step
    sign = "-" if exponent < 0 else mark[1].strip("-")
    return _show_decimal(value.scaleb(-exponent), mantissa) + mark[0] + sign + _show_whole(abs(exponent), power)


def _show_fraction(value: Decimal, before: Section, form: str, after: Section) -> str:
    below = form.partition("/")[2]
    if below.isdigit():
        numerator, denominator = int(_round(value * int(below), 0)), int(below)
    else:
        numerator, denominator = _convergent(float(value), 10 ** len(below))
    whole, numerator = divmod(numerator, denominator) if _places(before) else (0, numerator)
    tail = "".join(map(_literal, after))
    if _places(before) and not numerator:
        return (
            _show_number(Decimal(whole), ["0" if token in PADDING and not whole else token for token in before]) + tail
        )
    return f"{_show_number(Decimal(whole), before)}{numerator}/{denominator}{tail}"


def _convergent(value: float, bound: int) -> tuple[int, int]:
    """Return the continued fraction's last step with a denominator under the bound. A nearer fraction may exist."""
    earlier, last = (1, 0), (int(value), 1)
    while (rest := value % 1) > 1 / bound:
        value = 1 / rest
        following = (int(value) * last[0] + earlier[0], int(value) * last[1] + earlier[1])
        if following[1] >= bound:
            break
        earlier, last = last, following
    return last


def _has_subseconds(section: Section) -> bool:
    return bool(re.search(r"s\]?\.0", "".join(token for token in section if token[0] not in '"\\'), re.IGNORECASE))


def _show_date(days: Decimal, section: Section) -> str:
    """Seconds are rounded. Larger units are cut, as on a clock."""
    whole, _, decimals = f"{_round(days * DAY, _places(section)):f}".partition(".")
    seconds, digits = int(whole), iter(decimals)
    day = from_excel(max(1, seconds // DAY))
    assert isinstance(day, datetime.datetime)
    parts = {at: token.lower() for at, token in enumerate(section) if DATE_PART.fullmatch(token)}
    units = ["", *(part.lstrip("[")[0] for part in parts.values()), ""]
    shown = [next(digits) if token in PADDING else _literal(token) for token in section]
    hour = seconds // 3600 % 24
    for before, (at, part), after in zip(units, parts.items(), units[2:], strict=False):
        if part[0] == "[":
            shown[at] = f"{seconds // SECONDS[part[1]]:0{len(part) - 2}}"
        elif part[0] == "a":
            morning, afternoon = section[at].split("/")
            shown[at] = morning if hour < 12 else afternoon
        elif part[0] == "h":
            shown[at] = f"{(hour % 12 or 12) if 'a' in units else hour:0{min(2, len(part))}}"
        elif part[0] == "s" or (part in ("m", "mm") and (before == "h" or after == "s")):
            shown[at] = f"{seconds // SECONDS[part[0]] % 60:0{min(2, len(part))}}"
        else:
            shown[at] = _calendar_part(day, part)
    return "".join(shown)


def _calendar_part(day: datetime.date, part: str) -> str:
    if part[0] == "y":
        return f"{day.year}" if len(part) > 2 else f"{day.year % 100:02}"
    number, name = day.day, calendar.day_name[day.weekday()]
    if part[0] == "m":
        number, name = day.month, calendar.month_name[day.month]
    return name[0] if part == "mmmmm" else {1: f"{number}", 2: f"{number:02}", 3: name[:3]}.get(len(part), name)
