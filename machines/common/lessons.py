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
    """Counts the writer's replies, and the unusable ones by their faults."""

    asked: int = 0
    unusable: dict[Fault, int] = {}

    def plus(self, results: Sequence[object]) -> "Replies":
        """Count those replies too. Each that is no `Fault` was usable."""
        faults = Counter(result for result in results if isinstance(result, Fault))
        return Replies(asked=self.asked + len(results), unusable=dict(Counter(self.unusable) + faults))

    @property
    def starved(self) -> bool:
        """Say whether the writer was asked, and no reply was usable."""
        return 0 < self.asked == sum(self.unusable.values())

    def warnings(self) -> list[str]:
        """Return the sentence for a report if the writer is starved, and else none."""
        return (
            [f"{NOTHING_USABLE} ({describe_faults(self.unusable)}): try a stronger --writer."] if self.starved else []
        )

    def sentence(self) -> str:
        """Return a sentence that begins with a space, or nothing when all went well."""
        if self.starved:
            return f" {self.warnings()[0]}"
        return f" Of {self.asked} replies of the writer, {describe_faults(self.unusable)}." if self.unusable else ""


def long_words(text: str) -> set[str]:
    """Return a text's words of four characters or more."""
    return set(re.findall(r"\w{4,}", text.casefold()))


def copies_example(lesson: str, request: Request, things: Set[str]) -> bool:
    """Say whether a lesson names things of the prompt's example, which small writers carry over."""
    return bool(long_words(lesson) & things - long_words(request.messages[-1].content))


def retells_a_task(lesson: str, episodes: Sequence[Episode], instruction: str) -> bool:
    """Say whether a lesson has words that only one task uses. Small writers often answer, and do not advise."""
    seen = {episode.task: set[str]() for episode in episodes}
    for episode in episodes:
        seen[episode.task] |= long_words(" ".join([episode.goal, *(step.observation for step in episode.steps)]))
    uses = Counter(word for task in seen.values() for word in task)
    rare = {word for word in long_words(lesson) - long_words(instruction) if uses[word] == 1}
    return any(len(rare & task) >= 2 for task in seen.values())


def if_then(when: str, then: str) -> str:
    """Word a rule as one sentence."""
    return f"If {when.removeprefix('If ').removeprefix('if ').rstrip('.')}, {then}"


def describe_faults(faults: Mapping[Fault, int]) -> str:
    """Word counts of faults, such as "2 were empty and 1 was malformed"."""
    return " and ".join(f"{count} {'was' if count == 1 else 'were'} {fault}" for fault, count in faults.items())
