"""The options that a question lists, and which of them a reply chooses."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from evogate.envs.scorers.labels import Labels
from evogate.envs.scorers.spelling import label_key
from evogate.envs.scorers.wrappers import clean

_LETTER = re.compile(r"(?<!\S)[(\[]?([A-Za-z])[).:\]]\s+")
_NUMBER = re.compile(r"^\((\d)\) +", re.MULTILINE)


class Options:
    """One question's options by their keys, such as A. A reply may give an option's key, its text, or both."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._by_key = Labels(texts, texts=texts)
        uses, alike = Counter(texts.values()), list(map(label_key, texts.values()))
        self._key_of = {text: key for key, text in texts.items() if text and uses[text] == 1}
        self._by_text = Labels(self._key_of, tuple(text for text in alike if alike.count(text) > 1))

    def find(self, answer: str) -> str | None:
        """Return the key of the option that an answer is."""
        marked = _LETTER.match(answer)
        if marked and self.texts.get(marked[1].upper()) == answer[marked.end() :].rstrip("."):
            return marked[1].upper()
        return self._by_key.find(answer) or self._key_of.get(self._by_text.find(answer) or "")

    def read(self, reply: str) -> str | None:
        """Return the key of the option that a reply chooses."""
        if key := self.find(clean(reply)) or self._by_key.read(reply):
            return key
        claims = self._by_key.find_claims(clean(reply))
        key = None if claims.made else self._key_of.get(self._by_text.read(reply) or "")
        return None if key in claims.denied else key


@lru_cache(maxsize=64)
def find_options(question: str, numbered: bool = False) -> Options | None:
    """Find the last run of options A, B, ... in a question. With ``numbered``, lines (1), (2), ... count too."""
    marks = _find_run(_LETTER, question) or (_find_run(_NUMBER, question) if numbered else [])
    texts = {key: clean(text.partition("\n")[0]).rstrip(",;. ") for key, text in split_at_marks(question, marks)}
    return Options(texts) if texts else None


def split_at_marks(text: str, marks: Sequence[re.Match[str]]) -> list[tuple[str, str]]:
    """Return the key of each mark, such as A for ``(a)``, with the text from there to the next mark."""
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    return [(mark[1].upper(), text[mark.end() : end]) for mark, end in zip(marks, ends, strict=False)]


def _find_run(pattern: re.Pattern[str], question: str) -> list[re.Match[str]]:
    runs: list[list[re.Match[str]]] = []
    for mark in pattern.finditer(question):
        if runs and ord(mark[1]) == ord(runs[-1][-1][1]) + 1:
            runs[-1].append(mark)
        elif mark[1] in "Aa01":
            runs.append([mark])
    return next((run for run in reversed(runs) if len(run) > 1), [])
