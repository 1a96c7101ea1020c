"""Reading which one of a closed set of answers a reply chooses."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evogate.envs.scorers.spelling import label_key
from evogate.envs.scorers.wrappers import NEAR, clean, find_statements, is_negated, peel, strip_markup

_NAMING = r"(?:(?:an?|the|answer|option|choice|letter|label|category|probably|clearly|definitely|likely|most) +)*"
_START = re.compile(rf"[\s#>•(]*(?:[-\u2013] +)?{_NAMING}\(?", re.IGNORECASE)
_CUE = re.compile(
    rf"(?:\b(?:is|it's|be|as|to|under|about|choose|pick|select|say|think|go with"
    rf"|so|thus|hence|therefore|but),? |[:→] ?)"
    rf" *{_NAMING}\(?\Z",
    re.IGNORECASE,
)
_HEDGES = r"\b(?:or|maybe|perhaps|possibly|could|might|may|also|actually|instead|alternatively|wait|mean|no(?=,))\b"
_HEDGE_IN_SENTENCE = re.compile(rf"{_HEDGES}[^.!?\n]*\Z", re.IGNORECASE)
_JUST_BEFORE = re.compile(rf"(?:{_HEDGES}|\bnot)[, ]*{_NAMING}\(?\Z", re.IGNORECASE)
_LINK = re.compile(rf"[ (),/|&+:;]*(?:(?:or|and|and/or|nor|vs\.?) +{_NAMING}\(?)?", re.IGNORECASE)
_END = re.compile(
    r" *(?:\Z|[\r\n)\u2014]|[.!:;,](?!\S)|[\u2600-\u27bf\U0001f300-\U0001faff])"
    r"| +(?:\(|[-\u2013]+ *[^\W\d]|(?:because|since|as|given|it)\b)",
    re.IGNORECASE,
)
_KIND = re.compile(r" (?:category|class|label|intent|team|department|queue|issue|sentiment)\b", re.IGNORECASE)
_AFFIRMED = re.compile(
    r"\)? (?:is (?:the )?(?:correct|right|best|answer)|is (?:also )?possible|fits best)\b", re.IGNORECASE
)
_DENIED = re.compile(
    r"\)?(?: *\?|[,. (]+or\b|[ :,(\u2013\u2014-]+(?:is |would be |seems )?(?:wrong|incorrect)(?! \w)"
    r"| (?:(?:is|are|does|would|can) ?(?:not|n't|'t)|(?:is|are) (?:also )?(?:wrong|incorrect|unlikely))\b)",
    re.IGNORECASE,
)
_CONTRADICTION = ""
"""This stands for one option's letter with another's text."""


@dataclass
class _Mention:
    """One label in a reply, or a list of them such as "A, B or C"."""

    labels: set[str]
    start: int
    end: int


class Claims(NamedTuple):
    """The labels that a text puts forward, and those that it denies."""

    made: set[str]
    denied: set[str]

    @property
    def choice(self) -> str | None:
        """The one label that is put forward, if there is just one and it is not also denied."""
        is_clear = len(self.made) == 1 and not self.made & {*self.denied, _CONTRADICTION}
        return next(iter(self.made)) if is_clear else None


class Labels:
    """A closed set of answers, which finds the one that a reply commits to."""

    def __init__(self, labels: Iterable[str], cased: tuple[str, ...] = (), texts: Mapping[str, str] = {}) -> None:
        """``texts`` gives what may follow a label that is an option's letter."""
        self._cased, self._texts = cased, texts
        self._known = {label_key(label, cased): label for label in labels}
        for key, label in list(self._known.items()):
            self._known.setdefault(key.replace("_", " "), label)
        option_text = rf"(?:[).:*\- ]{{1,6}}({_any_of(texts.values())}))?"
        self._pattern = re.compile(rf"(?<![^\W_])(?<!\w[-_'.])({_any_of(self._known)}){option_text}(?![^\W_])", re.I)

    def find(self, text: str) -> str | None:
        """Return the label that the text spells, alone or in wrappers."""
        keys = (label_key(layer, self._cased) for layer in peel(text))
        return next((self._known[key] for key in keys if key in self._known), None)

    def read(self, reply: str) -> str | None:
        """Return the label that a reply chooses. One that hedges between labels, or only denies some, chooses none."""
        text = clean(reply)
        if label := self.find(reply) or self.find(text):
            return label
        for statement in find_statements(text):
            if label := self.find(statement.text):
                return label
            claims = self.find_claims(statement.text, stated=True)
            if claims.made or statement.is_binding:
                return claims.choice
        return self.find_claims(text).choice

    def find_claims(self, text: str, stated: bool = False) -> Claims:
        """Find the labels that the text puts forward or denies. After an opening label, the rest is its reason."""
        text = unicodedata.normalize("NFKC", text)
        claims: set[str] = set()
        denied: set[str] = set()
        opened = settled = False
        for mention in self._find_mentions(text):
            before = strip_markup(text[max(0, mention.start - NEAR) : mention.start])
            after = strip_markup(text[mention.end : mention.end + NEAR])
            affirmed = _AFFIRMED.match(after)
            is_enclosed = text.startswith(("*", "`", '"', "}", "]", "$"), mention.end)
            ends = affirmed or is_enclosed or _KIND.fullmatch(after.rstrip(".")) or _END.match(after)
            begins_line = _START.fullmatch(before.rpartition("\n")[2])
            ends_line = not after.partition("\n")[0].strip(" .!)\r")
            alone = ends_line and (begins_line or before.endswith(". "))
            cued = _CUE.search(before) and (ends or _KIND.match(after))
            pointed = cued or (ends and _JUST_BEFORE.search(before))
            if _DENIED.match(after) or is_negated(before):
                if pointed or begins_line:
                    denied |= mention.labels
            elif mention.start < NEAR and _START.fullmatch(before) and (ends or len(mention.labels) > 1):
                opened, settled = True, bool(alone or stated)
                claims |= mention.labels
            elif (
                alone
                or affirmed
                or (pointed and _HEDGE_IN_SENTENCE.search(before))
                or (cued and not opened)
                or (begins_line and ends and opened and not settled)
            ):
                claims |= mention.labels
        return Claims(claims, denied)

    def _find_mentions(self, text: str) -> list[_Mention]:
        mentions: list[_Mention] = []
        for match in self._pattern.finditer(text):
            label = self._known.get(label_key(match[1], self._cased))
            is_article = match[0] in ("a", "i") and not text.startswith((")", ".", "*"), match.end())
            if label is None or is_article:
                continue
            if match[2] and label_key(match[2]) != label_key(self._texts[label]):
                label = _CONTRADICTION
            if mentions and _is_listed(text, mentions[-1], match):
                mentions[-1].labels.add(label)
                mentions[-1].end = match.end()
            else:
                mentions.append(_Mention({label}, match.start(), match.end()))
        return mentions


def _is_listed(text: str, last: _Mention, match: re.Match[str]) -> bool:
    """Tell the second item of "yes, no" from the start of a reason, as in "yes, no doubt"."""
    gap = strip_markup(text[last.end : match.start()])
    goes_on = re.match(r" (?!or\b|and\b)\w", text[match.end() : match.end() + 6])
    return len(gap) < NEAR and bool(_LINK.fullmatch(gap)) and (not goes_on or bool(re.search(r"\w|/", gap)))


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, texts), key=len, reverse=True))) or "(?!)"
