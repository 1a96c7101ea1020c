"""Telling whether a lesson quotes a task, whatever its case, punctuation or script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from evogate.engine.episode import Episode
from evogate.engine.tools import Tools

SHORTEST_PART = 4
"""Words. Of a short task, two thirds are a quote if they are at least this many."""
_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
"""Chinese and Japanese, where a word has about two characters."""
_LETTERS = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Tibetan, Burmese and Khmer, where it has about four."""
_TOKEN = re.compile(rf"[{_SYLLABLES}{_LETTERS}]|[^\W_{_SYLLABLES}{_LETTERS}]+")
_IDENTIFIERS = (
    r"[a-z0-9._+-]{1,64}@[a-z0-9-]+(?:\.[a-z0-9-]+)+",  # an e-mail address
    r"(?<=://)[!-~]+",  # a URL
    r"(?<![a-z0-9])@[a-z0-9_]{4,}",  # a handle
    r"\d{4,}",
    r"\d(?:[ ().-]{0,2}\d){6,}",  # a phone or card number
    r"\b(?=[a-z-]{0,20}\d)(?=[\d-]{0,20}[a-z])[a-z\d][a-z\d-]{4,}",  # a code of letters and digits
)


def _plain(text: str) -> str:
    """Return the text in lower case, without accents, apostrophes or invisible characters."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(c for c in letters if c not in "'\u2019" and unicodedata.category(c) not in ("Mn", "Mc", "Cf"))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_plain(text))


def _in_words(token: str) -> float:
    if re.match(f"[{_LETTERS}]", token):
        return 0.25
    return 0.5 if re.match(f"[{_SYLLABLES}]", token) else 1


def _runs(tokens: Sequence[str], words: int) -> Iterator[str]:
    """Yield each run of tokens that is long enough to be a quote, without spaces, which are easily changed."""
    sizes = [_in_words(token) for token in tokens]
    enough = min(words, sum(sizes), max(SHORTEST_PART, sum(sizes) * 2 / 3))
    start, size = 0, 0.0
    for end, added in enumerate(sizes, 1):
        size += added
        while start < end and size >= enough:
            yield "".join(tokens[start:end])
            size -= sizes[start]
            start += 1


class Quotes:
    """A quote is a whole task, ``words`` words of one in a row, or an identifier from one."""

    def __init__(self, tasks: Iterable[str], public: str, words: int) -> None:
        """Index the tasks. Whatever the ``public`` text says, such as a label, does not count as a quote."""
        self._parts: set[str] = set()
        for task in tasks:
            self._parts.update(_runs(_tokens(task), words))
            plain = _plain(task)
            identifiers = (found for pattern in _IDENTIFIERS for found in re.findall(pattern, plain, re.ASCII))
            self._parts.update("".join(_tokens(identifier)) for identifier in identifiers)
        self._longest = max(map(len, self._parts), default=0)
        self._parts -= self._found_in(public)

    def _found_in(self, text: str) -> set[str]:
        tokens = [piece for token in _tokens(text) for piece in re.findall(r"\d+|\D+", token)]
        found = set()
        for start in range(len(tokens)):
            run = ""
            for end in range(start, len(tokens)):
                run += tokens[end]
                if len(run) > self._longest:
                    break
                if run in self._parts:
                    found.add(run)
        return found

    def occur_in(self, text: str) -> bool:
        """Say whether the text quotes any of the tasks."""
        return bool(self._found_in(text))


def quotes_of(tools: Tools[Any], episodes: Sequence[Episode], words: int) -> Quotes:
    """Return the quotes of all evolve tasks and of those episodes' inputs. With 0 words, nothing is a quote."""
    tasks = {task.input for task in tools.evolve_tasks.values()} | {episode.input for episode in episodes}
    return Quotes(tasks if words else (), f"{tools.instruction}\n{tools.briefing}", words)
