"""Checking and wording what a writer has learned."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set

from evogate.core.messages import Request
from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.engine.writer import Fault

NOTHING_USABLE = "The writer gave nothing usable"
"""What a report says where `Method.starved` holds."""


class Replies(Frozen):
    """How the writer did."""

    asked: int = 0
    unusable: dict[Fault, int] = {}

    def plus(self, results: Sequence[object]) -> "Replies":
        faults = Counter(result for result in results if isinstance(result, Fault))
        return Replies(asked=self.asked + len(results), unusable=dict(Counter(self.unusable) + faults))

    @property
    def starved(self) -> bool:
        """Whether the writer was asked, and no reply was usable."""
        return 0 < self.asked == sum(self.unusable.values())

    def sentence(self) -> str:
        """It begins with a space, and is empty when all went well."""
        if warning := nothing_usable(self.asked, self.unusable):
            return f" {warning}"
        return f" Of {self.asked} replies of the writer, {counted(self.unusable)}." * bool(self.unusable)


def nothing_usable(asked: int, unusable: Mapping[Fault, int]) -> str:
    """A warning if every reply was unusable, and else empty."""
    failed = asked and asked == sum(unusable.values())
    return f"{NOTHING_USABLE} ({counted(unusable)}): try a stronger --writer." if failed else ""


def long_words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.casefold()))


def copies_example(lesson: str, request: Request, things: Set[str]) -> bool:
    """Whether it names things of the prompt's example, which small writers carry over into lessons on others."""
    return bool(long_words(lesson) & things - long_words(request.messages[-1].content))


def retells_a_task(lesson: str, episodes: Sequence[Episode], instruction: str) -> bool:
    """Whether it borrows words that only one task uses. Small writers often answer a task in place of advising."""
    seen = {episode.task: set[str]() for episode in episodes}
    for episode in episodes:
        seen[episode.task] |= long_words(" ".join([episode.goal, *(step.observation for step in episode.steps)]))
    uses = Counter(word for task in seen.values() for word in task)
    rare = {word for word in long_words(lesson) - long_words(instruction) if uses[word] == 1}
    return any(len(rare & task) >= 2 for task in seen.values())


def if_then(when: str, then: str) -> str:
    return f"If {when.removeprefix('If ').removeprefix('if ').rstrip('.')}, {then}"


def counted(faults: Mapping[Fault, int]) -> str:
    return " and ".join(f"{count} {'was' if count == 1 else 'were'} {fault}" for fault, count in faults.items())
