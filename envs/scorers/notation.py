"""The ways in which models and locales write a number."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

MAX_NUMBER_CHARS = 400
MAX_WORDS_CHARS = 120
LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl")
SCALES = {
    "hundred": 10**2,
    **dict.fromkeys(["thousand", "k", "千"], 10**3),
    **dict.fromkeys(["万", "萬"], 10**4),
    **dict.fromkeys(["lakh", "lakhs"], 10**5),
    **dict.fromkeys(["million", "millions", "millionen", "millones", "mio", "m"], 10**6),
    **dict.fromkeys(["crore", "crores"], 10**7),
    **dict.fromkeys(["億", "亿"], 10**8),
    **dict.fromkeys(["billion", "milliard", "milliards", "milliarde", "milliarden", "mrd", "bn", "b"], 10**9),
    "trillion": 10**12,
}
_SCALE_WORDS = "|".join(word for word in SCALES if len(word) > 1)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|INR|JPY|Rs\.?)"
_DIGITS = r"(?:[1-9]\d{0,2}(?:[ '_]\d{3}(?!\d))+(?!/\d)|\d+)(?:[.,]\d+)*"
NUMBER = re.compile(
    rf"(?:(?<![a-zA-Z\d)])(?P<sign>[-+]|(?<!\d )(?i:minus|negative) ))?"
    rf"(?:(?P<currency>{_CURRENCY}) ?(?P<late_sign>-)?|(?<![a-zA-Z\d]))"
    r"(?:(?P<whole>\d+) (?:and )?(?=\d+/\d))?"
    rf"(?P<digits>{_DIGITS}|(?<!\.)\.\d+)"
    rf"(?: ?/ ?(?P<divisor>-?{_DIGITS}))?"
    r"(?:(?:[eE]| ?[×x*·⋅] ?10\^)(?P<exponent>[-+]?\d{1,3})(?!\d)|\^(?P<power>-?\d{1,3})(?!\d))?"  # noqa: RUF001
    rf"(?: ?(?P<scale>(?ai:{_SCALE_WORDS})\b|[千万萬億亿]|(?<=\d)(?(currency)[kKmMB]|k)\b))?"
    r"(?P<percent> ?(?:%|per ?cent\b))?"
)
_WHOLE = re.compile(rf"{NUMBER.pattern}(?: ?{_CURRENCY})?")
_PLAIN = re.compile(r"[-$0-9.,/%]*")
_SIMPLE_FRACTION = re.compile(r"\A\\frac\{(\d+)\}\{(\d+)\}\Z")
"""These two are most answers, and spare a large file the slower steps."""
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}")
_MARKS = str.maketrans(
    {**dict.fromkeys("\u2212\u2013\u2012\u2010", "-"), **dict.fromkeys("\u2044\u2215", "/")}
    | {"\u066b": ".", "\u066c": "'", "\u066a": "%", "\u2019": "'", "\u02bc": "'"}
    | dict.fromkeys("\u200b\u200e\u200f\u2060\u061c`", "")
)
_REWRITES = [
    (re.compile(r"\^[({]([-+]?\d+)[)}]"), r"^\1"),
    (re.compile(r"(?<=[a-zA-Z)])\^-?\d|\^?[∘°]"), ""),  # the 2 of cm^2, and degrees
    (re.compile(r"(?<=\d)\{([,.])\}(?=\d)"), r"\1"),
    (re.compile(r"(?<=\d) {2}(?=\d+/\d)|(?<=\d)~(?=\d{3})"), " "),
    (re.compile(r"(=|\bis) ?- {1,2}(?=\d)|(?<!\S)- (?=\d+/\d)"), r"\1 -"),
    (re.compile(r"(?<=\d) and a half\b"), " 1/2"),
]
_LATEX_REWRITES = [
    (re.compile(r"(?<!\\)[%$&#]"), r"\\\g<0>"),  # in prose a % begins no comment, and a $ may be money
    (re.compile(r"\\(?:[()\[\]]|(?:begin|end)\{\w+\*?\})"), " "),
    (re.compile(r"\\(?:[dtc]|nice)frac"), r"\\frac"),
    (re.compile(r"(?<=\d)(?=\{?\\frac)"), " "),  # or two and a half would be 21/2
    (re.compile(r"\\over\b"), "/"),
    (re.compile(r"(?<=\d,)\\,|(?<=-)\\,"), ""),
    (re.compile(r"\\(?:overline|bar|dot)\b"), r"\\sqrt"),  # digits that repeat are no plain number either
]
_PARTS = {"half": 2, "halves": 2, "third": 3, "thirds": 3, "quarter": 4, "quarters": 4, "fifth": 5, "fifths": 5}


class Number(NamedTuple):
    """The exact value of a number in a text, with what its notation adds."""

    value: Fraction
    percent: bool = False
    scale: int = 1
    """The factor of a word such as "million", which the value includes."""

    def __str__(self) -> str:
        decimal = Decimal(self.value.numerator) / self.value.denominator
        return f"{decimal:f}" if Fraction(decimal) == self.value else str(self.value)


def to_plain(text: str) -> str:
    """Rewrite LaTeX and Unicode so that `NUMBER` finds each number whole."""
    if _PLAIN.fullmatch(text):
        return text
    text = _SIMPLE_FRACTION.sub(r" \1/\2", text)
    if "\\" in text:
        text = _from_latex(text)
    if not text.isascii():
        text = re.sub("[⁺⁻]?[⁰¹²³⁴-⁹]+", r"^\g<0>", re.sub("[₀-₉]", "", text))
        text = unicodedata.normalize("NFKC", re.sub("(?<=\\d)(?=[¼-¾⅐-⅞])", " ", text)).translate(_MARKS)
        text = re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _from_latex(text: str) -> str:
    """Return no text for LaTeX that cannot be read."""
    for pattern, replacement in _LATEX_REWRITES:
        text = pattern.sub(replacement, text)
    try:
        return str(_latex_reader().latex_to_text(text))
    except (RecursionError, ValueError, LookupError, TypeError, AttributeError):  # as on a macro without its arguments
        return ""


@cache
def _latex_reader() -> Any:
    from pylatexenc import latex2text

    def write_fraction(node: Any, l2tobj: Any) -> str:
        parts = [l2tobj.nodelist_to_text([part]).strip() for part in node.nodeargd.argnlist]
        return "/".join(part if NUMBER.fullmatch(part) else f"({part})" for part in parts)

    context = latex2text.get_default_latex_context_db()
    macros = [latex2text.MacroTextSpec("frac", write_fraction)]
    context.add_context_category("numbers", macros=macros, prepend=True)
    return latex2text.LatexNodes2Text(context, strict_latex_spaces=True)


def evaluate(match: re.Match[str], comma: bool) -> Number | None:
    """Return the value of a match of `NUMBER`. ``comma`` says that 1,250 is 1.25, and 1.250 is 1250."""
    if len(match[0]) > MAX_NUMBER_CHARS:
        return None
    value, divisor = _read_digits(match["digits"], comma), _read_digits(match["divisor"] or "1", comma)
    if value is None or not divisor:
        return None
    if match["power"]:
        if match["divisor"] or not value or len(match["digits"]) > 3:
            return None
        value **= int(match["power"])
    scale = SCALES[match["scale"].casefold()] if match["scale"] else 1
    value = (int(match["whole"] or 0) + value / divisor) * Fraction(10) ** int(match["exponent"] or 0) * scale
    negative = match["late_sign"] or match["sign"] not in (None, "+")
    return Number(-value if negative else value, bool(match["percent"]), scale)


def _read_digits(digits: str, comma: bool) -> Fraction | None:
    """Return None for what only looks like a number, such as 1.2.3."""
    sign, digits = (-1, digits[1:]) if digits.startswith("-") else (1, digits)
    whole, fraction = re.sub("[ '_]", "", digits), ""
    marks = re.findall("[.,]", whole)
    only_groups = _GROUPED.fullmatch(digits) and (len(marks) > 1 or marks == ["." if comma else ","])
    if marks and not only_groups:
        whole, _, fraction = whole.rpartition(marks[-1])
        if len(marks) > 1 and (marks[-1] in whole or not _GROUPED.fullmatch(whole)):
            return None
    return sign * Fraction(int(re.sub("[.,]", "", whole) + fraction), 10 ** len(fraction))


def read_whole(text: str, comma: bool = False) -> Number | None:
    """Return the number that the text is, in digits or in English words."""
    if len(text) > MAX_NUMBER_CHARS:
        return None
    match = _WHOLE.fullmatch(to_plain(text).strip())
    return evaluate(match, comma) if match else read_words(text, LANGUAGES[:1])


def read_words(text: str, languages: tuple[str, ...] = LANGUAGES) -> Number | None:
    """Return the number that the text spells out, such as "minus forty-two" or "two thirds"."""
    if len(text) > MAX_WORDS_CHARS or not text[:1].isalpha() or re.search(r"\d", text):
        return None
    words = re.sub(r"^an? ", "one ", text.lower())
    count, _, part = words.replace("-", " ").rpartition(" ")
    words, divisor = (count or "one", _PARTS[part]) if part in _PARTS and " and a " not in words else (words, 1)
    for language in languages:
        match = NUMBER.fullmatch(to_plain(to_digits(words, language, 0)))
        if match and (number := evaluate(match, comma=language != "en")):
            return number._replace(value=number.value / divisor)
    return None


def to_digits(text: str, language: str, least: int) -> str:
    """Write a text's number words in digits, except for lone ones under ``least``."""
    from text_to_num import alpha2digit

    return str(alpha2digit(text, language, least))
