"""GAIA's rule for comparing answers (Mialon et al., 2023)."""

import re
import string


def is_right(answer: str, truth: str) -> bool:
    """Return whether an answer is the truth: as a number, or a list item by item. Case and spaces never count."""
    if _number(truth) is None and re.search("[,;]", truth):
        given, wanted = re.split("[,;]", answer), re.split("[,;]", truth)
        return len(given) == len(wanted) and all(_same(*pair, "") for pair in zip(given, wanted, strict=True))
    return _same(answer, truth, string.punctuation)


def _same(answer: str, truth: str, ignored: str) -> bool:
    if (number := _number(truth)) is not None:
        return _number(re.sub("[$%,]", "", answer)) == number
    dropped = str.maketrans("", "", ignored)
    return "".join(answer.lower().translate(dropped).split()) == "".join(truth.lower().translate(dropped).split())


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
