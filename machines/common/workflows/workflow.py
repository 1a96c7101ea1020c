"""A workflow: steps with slots, and the wordings of the goals that fill them."""

from evogate.core.values import Frozen
from evogate.machines.common.workflows.wordings import Values, is_slot
from evogate.machines.common.workflows.words import Words, find, split


class Step(Frozen):
    """An action with slots. One on offer fits if it has the verb, the slots' values in order, and the needed words."""

    words: Words
    """The verb, the slots, and the other words that all wins had."""
    needed: Words = ()
    """Of those other words, the ones without which the workflow was seen to fail."""
    same: Words = ()
    """The slots that stand for the very thing that they last stood for."""
    fresh: int = 1
    """This many of its first arguments must differ from those of each earlier step with its verb. 0 allows a repeat."""

    @property
    def verb(self) -> str:
        return self.words[0]

    @property
    def slots(self) -> Words:
        return tuple(filter(is_slot, self.words))

    @property
    def hints(self) -> Words:
        """The words besides the verb and the slots."""
        return tuple(word for word in self.words[1:] if not is_slot(word))

    def fits(self, action: str, values: Values) -> bool:
        """Say whether an action is this step, whichever things of their kinds it names."""
        words, start = split(action), 1
        if words[:1] != (self.verb,) or not set(self.needed).issubset(words):
            return False
        for name in self.slots:
            if (at := find(values[name], words, start)) is None:
                return False
            start = at + len(values[name])
        return True

    def text(self, values: Values | None = None) -> str:
        """Return the step for people, with its slots filled if ``values`` are given."""
        return " ".join(" ".join((values or {}).get(word, [word])) for word in self.words)


class Plan(Frozen):
    """Steps to take in order, with whatever search each needs."""

    steps: tuple[Step, ...]
    repeats: bool = False
    """Whether they start again for as long as the episode goes on."""

    @property
    def shape(self) -> tuple[Words, ...]:
        """The verbs and slots. Plans that agree in these are one."""
        return tuple((step.verb, *step.slots) for step in self.steps)

    def text(self) -> str:
        """Return the steps on one line."""
        return ", then ".join(step.text() for step in self.steps) + (", and so on" if self.repeats else "")


class Workflow(Plan):
    """A plan that has won, with the goals that it is for."""

    id: str
    wordings: tuple[Words, ...]
    longest: int
    """The most words that a slot has had."""
    sources: tuple[str, ...]
    """The evolve tasks on which exploration found it."""
    tries: int
    """On other evolve tasks."""
    credit: float
    """The summed scores of those."""

    def goals(self) -> str:
        """Return the wordings on one line."""
        return " / ".join(" ".join(wording) for wording in self.wordings)

    def record(self) -> str:
        """Say where it comes from, and how it did."""
        return (
            f"It was found on {', '.join(self.sources)}, and scored {self.credit:g} on {self.tries} other evolve tasks."
        )
