"""Which words call for what: a decision list, which a person can read and which can say that it does not know."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from evogate.machines.common.routines.spans import MOST_CHARS, TOKEN, generalise

Cues = tuple[tuple[str, str], ...]
"""Pairs of a word or two and a label. The first whose words a text has decides."""
LEAST_CASES, PRECISION, MOST_CUES = 2, 0.9, 200
LEAST_OPENINGS, NAMED = 3, 2
_SENTENCE_END = r"(?<=[.!?])\s+|\n+"


@lru_cache(maxsize=4096)
def _list_terms(text: str) -> frozenset[str]:
    words = [generalise(token) for token in TOKEN.findall(text[:MOST_CHARS]) if token[0].isalnum()]
    return frozenset([*words, *map(" ".join, pairwise(words))])


def decide(cues: Cues, text: str) -> str | None:
    """Return a text's label, or None if it has no cue."""
    terms = _list_terms(text)
    return next((label for cue, label in cues if cue in terms), None)


def learn_cues(examples: Sequence[tuple[str, str]], unknown: Iterable[str] = (), names: Mapping[str, str] = {}) -> Cues:
    """Take the cue that settles most of the texts that are left, until none does.

    One that texts of other labels have, or the ``unknown`` ones, counts for less: it would also fit what is new.
    One that is in its label's name, by ``names``, counts for more.
    """
    left = [(_list_terms(text), label) for text, label in examples]
    uses = Counter(term for terms in [*(terms for terms, _ in left), *map(_list_terms, unknown)] for term in terms)
    rightly = Counter((term, label) for terms, label in left for term in terms)
    cues: list[tuple[str, str]] = []
    while len(cues) < MOST_CUES:
        labels: dict[str, Counter[str]] = defaultdict(Counter)
        for terms, label in left:
            for term in terms:
                labels[term][label] += 1
        ranked = [
            (
                count * (rightly[term, label] / uses[term]) ** 2 * _weigh(term, names.get(label, "")),
                -term.count(" "),
                len(term),
                term,
                label,
            )
            for term, own in labels.items()
            for label, count in own.most_common(1)
            if count >= PRECISION * own.total() and rightly[term, label] >= LEAST_CASES
        ]
        if not ranked:
            break
        *_, term, label = max(ranked)
        cues.append((term, label))
        left = [pair for pair in left if term not in pair[0]]
    return tuple(cues)


def _weigh(term: str, name: str) -> float:
    """A number or an id says less of what is wanted than a word does."""
    return NAMED if term in name.split() else 1 if re.search(r"[^\W\d]{2}", term) else 1 / NAMED**2


def find_openers(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the words, in capitals, with which sentences tend to begin."""
    firsts = Counter(part.partition(" ")[0] for text in texts for part in re.split(_SENTENCE_END, text))
    return tuple(sorted(word for word, count in firsts.items() if count >= LEAST_OPENINGS and word.istitle()))


def split_sentences(text: str, openers: Collection[str]) -> list[str]:
    """Return a text's sentences. One may also begin after a semicolon, with one of the openers."""
    opening = rf"|(?<=;)\s+(?=(?:{'|'.join(map(re.escape, openers))}) )" if openers else ""
    return [part for part in re.split(_SENTENCE_END + opening, text) if _list_terms(part)]
