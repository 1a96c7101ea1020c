"""A message's wording, apart from its punctuation, its identifiers and its greetings."""

import html
import re
import unicodedata
from typing import NamedTuple

END_CHARS = 1500
"""Of a longer text, this much of each end is compared."""

_CLAUSE_MARKS = ".,;:!?\n\r()[]|\u2013\u2014\u3001\u3002\u060c\u061f\u0964"
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_IDENTIFIER = re.compile(
    r"#[\w-]+|(?<![a-z\d])(?:(?:https?://|www\.)\S+|(?:[\w.+-]{0,64}@|(?:[a-z]{1,12}[-_]){0,3}[a-z]*\d)[a-z\d]*"
    r"(?:[-_./:,@][a-z]*\d[a-z\d]*|[-_.][a-z]+)*)"
)
_TAG = re.compile(r"</?(?:a|b|i|u|p|br|div|span|em|strong|font|ul|li|html|body)(?: [\w-]+=[^<>]{0,200})? ?/?>")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|"
    r"(?:nov|dec)(?:ember)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day,? )?(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})\b"
)
_INTRODUCTION = re.compile(r"\b(?:(?:my|our|the) )?[a-z]{3,12} (?:number|no\.?|id)(?: is|:)? (?=#|[a-z-]{0,8}\d)")
_NAME = re.compile(r"(?<=[a-zß-ÿ])(?: [A-ZÀ-Þ][\w-]+)+")
_CODE_CHARS = 4
_COURTESIES = (
    "hi|hello|hey|hiya|dear|greetings|good (?:morning|afternoon|evening|day)|re|fwd?|urgent|sorry|excuse me|"
    "hallo|guten (?:tag|morgen|abend)|bonjour|bonsoir|salut|hola|buen[oa]s (?:dias|tardes)|ola|ciao|buongiorno|"
    "please|pls|plz|(?:many )?thanks?|thx|cheers|(?:(?:kind|best|warm) )?regards|sincerely|asap|"
    "to whom it may concern|quick question|sent from my (?:iphone|ipad|phone|android)|"
    "danke|vielen dank|bitte|merci|gracias|por favor|obrigad[oa]|grazie|"
    "dzien dobry|dziekuje|merhaba|tesekkurler|hoi|bedankt|hej|tack|halo|terima kasih|xin chao|cam on|"
    "здравствуите|привет|добрыи день|спасибо|пожалуиста|مرحبا|السلام عليكم|شكرا|שלום|תודה|नमस्ते|धन्यवाद|"
    "[你您] 好|请 问|[谢謝] [谢謝]|こ ん に ち は|す み ま せ ん|안녕하세요|감사합니다"
)
_COMPLEMENTS = "there|all|team|support|everyone|guys|folks|sir|madam|you|(?:so|very) much|a lot|in advance"
_COURTESY = unicodedata.normalize("NFKD", rf"(?:(?:{_COURTESIES})(?: (?:{_COMPLEMENTS})){{0,3}})")
_OPENING = re.compile(rf"(?:{_COURTESY} ){{1,4}}")
_CLOSING = re.compile(rf"(?: {_COURTESY}){{1,4}}$")
_CLOSING_CHARS = 80
_FILLER = re.compile(r" (?:please|pls|plz|kindly|bitte|por favor|пожалуиста)(?= )")


class Wording(NamedTuple):
    clauses: tuple[str, ...]
    """Each holds its words in lower case, with single spaces and without accents."""
    identifiers: tuple[str, ...]
    """The numbers, codes and addresses that were taken out of them."""


class _Characters(dict[int, str]):
    """A table for `str.translate` that leaves words, spaces, and a line break after each clause."""

    def __missing__(self, code: int) -> str:
        character, category = chr(code), unicodedata.category(chr(code))
        if character in _CLAUSE_MARKS:
            plain = "\n"
        elif character in "'\u2019" or 0x300 <= code < 0x370 or 0xFE00 <= code < 0xFE10 or category == "Cf":
            plain = ""
        elif category[0] not in "LMN":
            plain = " "
        elif unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
            plain = f" {character} "
        else:
            plain = character
        self[code] = plain
        return plain


_CHARACTERS = _Characters()


def read_wording(text: str) -> Wording:
    """Split a text into plain clauses and identifiers."""
    if len(text) > 2 * END_CHARS:
        text = f"{text[:END_CHARS]}\n{text[-END_CHARS:]}"
    text = _TAG.sub(" ", unicodedata.normalize("NFKD", html.unescape(text)).casefold())
    identifiers: tuple[str, ...] = ()
    if re.search(r"[\d@#]|://|www\.", text):
        identifiers = (*_IDENTIFIER.findall(text), *_DATE.findall(text))
    if identifiers:
        text = _IDENTIFIER.sub(_replace_identifier, _INTRODUCTION.sub("\n", _DATE.sub("\n", text)))
    clauses = (" ".join(clause.split()) for clause in text.replace(" - ", "\n").translate(_CHARACTERS).split("\n"))
    return Wording(tuple(filter(None, clauses)), identifiers)


def _replace_identifier(found: re.Match[str]) -> str:
    """A code ends a clause, as in "Ticket 4711 my card is lost". A small number is part of one."""
    return "\n" if len(found[0]) >= _CODE_CHARS else " "


def mask_names(text: str) -> str:
    """Drop the capitalised words within sentences, which are mostly names and codes."""
    return _NAME.sub("", text) if len(text) <= 2 * END_CHARS else text


def strip_courtesies(words: str) -> str:
    """Drop the common greetings and thanks from both ends, where no punctuation sets them apart, and any "please"."""
    if opening := _OPENING.match(words):
        words = words[opening.end() :]
    closing = _CLOSING.search(words, max(0, len(words) - _CLOSING_CHARS))
    return _FILLER.sub("", words[: closing.start()] if closing else words)
