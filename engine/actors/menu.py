"""Which of the valid actions an agent is shown."""

from collections import Counter
from collections.abc import Sequence

from evogate.core.text import words

WHOLE_MENU = 12
PARTIAL_MENU = 5


def choose_relevant(choices: Sequence[str], goal: str) -> list[str]:
    """Return a short list whole, and of a long one the actions that share most words with the goal.

    A model whose reply is only held to the valid actions does not know their wording, and a small one picks
    nearly at random from a long list. Words that most actions have tell nothing.
    """
    if len(choices) <= WHOLE_MENU:
        return list(choices)
    uses = Counter(word for choice in choices for word in words(choice))
    wanted = {word for word in words(goal) if uses[word] <= len(choices) / 2}
    shared = {choice: len(words(choice) & wanted) for choice in choices}
    return sorted((choice for choice in choices if shared[choice]), key=lambda choice: -shared[choice])[:PARTIAL_MENU]
