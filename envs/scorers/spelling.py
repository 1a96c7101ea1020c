"""Which spellings stand for the same answer."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

_UNIT = re.compile(r"(?=[mnμpMGT])(?<![^\W\d])(m(?:Wh?|[AJMNSVΩ]|Hz|Pa|eV)|[nμ]M|pA|M[gm]|[MGT]b|[MGT]Bps)(?![^\W\d])")
"""These symbols become other units when their case is folded: mW is not MW, nor Mb MB."""
_LETTER = re.compile(r"\(?([A-Za-z])\)")
_SHORT_WORDS = ("no", "ok", "na", "ja", "si")


def folded(text: str) -> str:
    """Return the text without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def fold_words(text: str) -> str:
    """Fold the text, except for the units whose case is their meaning."""
    parts = _UNIT.split(" ".join(unicodedata.normalize("NFC", text).split()))
    parts[::2] = [part.casefold() for part in parts[::2]]
    return "".join(parts)


@lru_cache(maxsize=2**17)
def label_key(text: str, cased: tuple[str, ...] = ()) -> str:
    """Return what all spellings of a label share. The labels whose keys are in ``cased`` keep their case."""
    spelling = _trim(text)
    key = fold_words(spelling)
    return spelling if key in cased else key


def _trim(label: str) -> str:
    """Spellings may differ in letter width, a closing full stop, and the brackets of an option's letter."""
    label = unicodedata.normalize("NFKC", label).strip()
    label = label.rstrip(". ") or label
    letter = _LETTER.fullmatch(label)
    return letter[1] if letter else label


def find_cased(answers: Iterable[str]) -> tuple[str, ...]:
    """Find the keys of the symbols that a file tells apart by case alone, such as Co and CO.

    Both spellings must be in steady use, in a file that is not careless with case elsewhere.
    """
    counts = Counter(answers)
    if not any(len(_trim(answer)) <= 2 and answer.lower() != answer for answer in counts if len(answer) < 8):
        return ()
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for answer, count in counts.items():
        groups[label_key(answer)][_trim(answer)] += count
    varied = {key: uses for key, uses in groups.items() if len(uses) > 1}
    letters = [key for key in varied if len(key) == 1]
    if len(letters) > 1 or any(len(key) > 2 or key in _SHORT_WORDS for key in varied):
        return ()
    return tuple(sorted(key for key, uses in varied.items() if _are_symbols(uses)))


def _are_symbols(uses: Counter[str]) -> bool:
    (_, most), (_, second) = uses.most_common(2)
    return 2 * second >= most and any(
        len(spelling) == 1 or spelling not in (spelling.lower(), spelling.upper()) for spelling in uses
    )
