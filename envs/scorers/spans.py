"""The scorer ``f1``, for spans and short answers: the overlap of their words, as SQuAD has it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import NOTHING_READ, Grade, grade_in_part
from evogate.envs.scorers.options import find_options
from evogate.envs.scorers.spelling import fold_words, folded
from evogate.envs.scorers.text import score_exact

ARTICLES = ("a", "an", "the")
EDGES = ".,;:!?\"'()[]*`\u2018\u2019\u201c\u201d\u3001\u3002"
"""Stripped from a word's ends. Other signs tell words apart, as those of C++ and -5 do."""
SAMPLE = 500
_SYLLABLE = re.compile("([\u3040-\u30ff\u3400-\u9fff])")


def split_words(text: str) -> list[str]:
    """Return a text's words without case, punctuation or English articles. Each Chinese character is one."""
    words = (
        word.strip(EDGES) for word in _SYLLABLE.sub(r" \1 ", fold_words(unicodedata.normalize("NFKC", text))).split()
    )
    kept = [word for word in words if word]
    return [word for word in kept if word not in ARTICLES] or kept


def score_overlap(task: Task, reply: str) -> Grade:
    """Return the F1 of the reply's words against the answer's. A reply that ``exact`` accepts scores 1."""
    exact = score_exact(task, reply)
    if exact.answer is None:
        return NOTHING_READ
    wanted, given = Counter(split_words(task.answer_text)), Counter(split_words(exact.answer))
    shared = (wanted & given).total()
    score = exact.score or 2 * shared / max(1, wanted.total() + given.total())
    feedback = "It has more words than the answer needs." if score < 1 and shared == wanted.total() > 0 else ""
    return grade_in_part(score, feedback, exact.answer)


def look_like_spans(tasks: Sequence[Task]) -> bool:
    """Say whether nearly every answer is a small part of its own input, and many have several words."""
    sample = tasks[:: len(tasks) // SAMPLE + 1]
    spans = [
        task
        for task in sample
        if 2 * len(task.answer_text) <= len(task.input)
        and folded(task.answer_text) in folded(task.input)
        and not find_options(task.input)
    ]
    phrases = [task for task in spans if sum(word.isalpha() for word in split_words(task.answer_text)) > 1]
    return len(spans) >= 0.9 * len(sample) and 4 * len(phrases) >= len(spans)
