"""Finding the texts that hold a task's words inside others, as a log does whose program wraps each input."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile

from evogate.envs.protocol import Task

SHINGLE = 3
QUOTED = 0.6
"""A text quotes a task when it has this share of its runs of words, and of those that set it apart."""
RARE_IN = 3
"""A run that more tasks have is their template's, and sets none apart."""
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
Shingle = tuple[str, ...]


def find_quoting(texts: Sequence[str], held: Sequence[Task], others: Sequence[Task]) -> set[int]:
    """Return the places of the texts that quote a held task, in whatever layout. ``others`` show what is common."""
    uses = Counter(shingle for task in (*held, *others) for shingle in _shingles_of(task))
    wholes = list(map(_shingles_of, held))
    marks = [{shingle for shingle in whole if uses[shingle] <= RARE_IN} or whole for whole in wholes]
    owners = defaultdict(list)
    for number, own in enumerate(marks):
        for shingle in own:
            owners[shingle].append(number)
    found = set()
    for place, text in enumerate(texts):
        shingles = _shingle(_ESCAPE.sub(lambda escape: chr(int(escape[1] or "20", 16)), text))
        for number, hits in Counter(number for shingle in shingles for number in owners.get(shingle, ())).items():
            if hits >= QUOTED * len(marks[number]) and len(wholes[number] & shingles) >= QUOTED * len(wholes[number]):
                found.add(place)
    return found


def unwrap(texts: Sequence[str]) -> list[str]:
    """Return the texts without the words that all of them begin and end with."""
    words = [text.split() for text in texts]
    start = _count_shared(words)
    end = _count_shared([own[start:][::-1] for own in words])
    return [" ".join(own[start : len(own) - end]) for own in words]


def _count_shared(lists: Sequence[Sequence[str]]) -> int:
    """Count the first words that several lists all have."""
    return len(list(takewhile(lambda column: len(set(column)) == 1 < len(column), zip(*lists, strict=False))))


def _shingles_of(task: Task) -> set[Shingle]:
    """Only the user's own text counts, without the names and options that evogate lays out around it."""
    fields = task.parts.values() or [task.input.partition("\nOptions:\n")[0]]
    return set().union(*map(_shingle, fields))


def _shingle(text: str) -> set[Shingle]:
    words = re.findall(r"[\u3040-\u30ff\u3400-\u9fff]|\w+", text.casefold())
    return {tuple(words[at : at + SHINGLE]) for at in range(len(words) - SHINGLE + 1)}
