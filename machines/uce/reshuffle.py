"""The reshuffle test: would a unit still be true if its task were laid out anew?"""

import re
from collections.abc import Sequence

from evogate.engine.episode import Episode
from evogate.engine.writing import Fault
from evogate.machines.common.lessons import retells_a_task

_WHEREABOUTS = re.compile(
    r"(?i)\b(?:is|are|was|were|lies?|sits?|can be)(?: (?:always|usually|found|located|hidden|kept|stored))*"
    r" (?:in|on|at|under|behind|inside|beside|near) (?:the \w+|\w+ \d+)"
)
_CONDITION = re.compile(r"(?i)\b(?:if|when|whenever|while|until|unless|once|after|before)\b[^,.;]*")
_NUMBERED = re.compile(r"\b[^\W\d]{3,} \d+\b")


def layout_fault(text: str, episodes: Sequence[Episode], instruction: str) -> Fault | None:
    """It fails by saying where a thing is, by naming a numbered thing of its episodes, or by retelling one task.

    A place inside a condition claims nothing, as in "the fridge cools what is put in while it is closed".
    """
    seen = " ".join(
        f"{episode.goal} {episode.last_observation} {step.observation} {step.action}"
        for episode in episodes
        for step in episode.steps
    )
    numbered = set(_NUMBERED.findall(text.casefold())) & set(_NUMBERED.findall(seen.casefold()))
    if _WHEREABOUTS.search(_CONDITION.sub("", text)) or numbered - set(_NUMBERED.findall(instruction.casefold())):
        return Fault.LAYOUT
    return Fault.SPECIFIC if retells_a_task(text, episodes, instruction) else None
