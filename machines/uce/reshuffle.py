"""The reshuffle test: would a unit still be true if its task were laid out anew?"""

import re
from collections import Counter
from collections.abc import Sequence

from evogate.engine.episode import Episode
from evogate.engine.writer import Fault
from evogate.machines.common.lessons import long_words, retells_a_task

ENOUGH_TASKS = 8
_WHEREABOUTS = re.compile(
    r"(?i)\b(?:is|are|was|were|lies?|sits?|can be)(?: (?:always|usually|found|located|hidden|kept|stored))*"
    r" (?:in|on|at|under|behind|inside|beside|near) (?:the \w+|\w+ \d+)"
)
_CONDITION = re.compile(r"(?i)\b(?:if|when|whenever|while|until|unless|once|after|before)\b[^,.;]*")
_NUMBERED = re.compile(r"\b[^\W\d]{3,} \d+\b")


def layout_fault(text: str, episodes: Sequence[Episode], instruction: str, interactive: bool) -> Fault | None:
    """Find fault with a text that says where a thing is, names a numbered thing, or retells one task.

    A place inside a condition claims nothing, as in "the fridge cools what is put in while it is closed".
    """
    seen = " ".join(
        f"{episode.goal} {episode.last_observation} {step.observation} {step.action}"
        for episode in episodes
        for step in episode.steps
    )
    claim = _WHEREABOUTS.search(_CONDITION.sub("", text))
    if not interactive:  # a question has no layout, and its facts are full of numbers and places
        return Fault.LAYOUT if claim and claim[0][-1].isdigit() else _retold(text, episodes, instruction)
    numbered = set(_NUMBERED.findall(text.casefold())) & set(_NUMBERED.findall(seen.casefold()))
    if claim or numbered - set(_NUMBERED.findall(instruction.casefold())):
        return Fault.LAYOUT
    return Fault.SPECIFIC if _names_one_layouts_thing(text, episodes) else _retold(text, episodes, instruction)


def _retold(text: str, episodes: Sequence[Episode], instruction: str) -> Fault | None:
    return Fault.SPECIFIC if retells_a_task(text, episodes, instruction) else None


def _names_one_layouts_thing(text: str, episodes: Sequence[Episode]) -> bool:
    """Say whether the text has a word from only one task's opening. Openings differ only in their layouts."""
    openings = {episode.task: long_words(episode.input) for episode in episodes}
    uses = Counter(word for words in openings.values() for word in words)
    return len(openings) >= ENOUGH_TASKS and any(uses[word] == 1 for word in long_words(text))
