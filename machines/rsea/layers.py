"""RSEA's context: a strategy, skills and a playbook."""

from collections import Counter
from collections.abc import Callable

from pydantic import Field

from evogate.core.values import Frozen
from evogate.engine.context import Case, Guidance, ToolNote
from evogate.machines.common.workflows.repertoire import Following


class Skill(Frozen):
    topic: str = ""
    """What it is about. A later skill on the same topic replaces it."""
    text: str


class Walkthrough(Frozen):
    """An interactive episode, a case for each step."""

    cases: tuple[Case, ...]
    score: float


class Play(Frozen):
    topic: str = ""
    how: Case | Walkthrough | str
    """A procedure in words. For small models, it is a worked case or a whole episode."""

    @property
    def cases(self) -> tuple[Case, ...]:
        """Return the entry as turns. A procedure in words has none."""
        return () if isinstance(self.how, str) else (self.how,) if isinstance(self.how, Case) else self.how.cases


class Layers(Following):
    """RSEA's context: a strategy, skills and a playbook."""

    kind = "rsea"

    strategy: str = ""
    skills: tuple[Skill, ...] = ()
    playbook: tuple[Play, ...] = ()
    """Oldest first."""
    cases_as_turns: bool = True
    tools: dict[str, ToolNote] = Field(default={}, exclude_if=lambda tools: not tools)
    """The skills that belong to one tool each, with the oldest first."""

    def guidance(self) -> Guidance:
        lists = {
            "Skills": [skill.text for skill in self.skills],
            "Playbook": [play.how for play in self.playbook if isinstance(play.how, str)],
        }
        sections = ["\n- ".join([f"{title}:", *lines]) for title, lines in lists.items() if lines]
        guidance = Guidance(
            text="\n\n".join([self.strategy, *sections]).strip(),
            cases=tuple(case for play in self.playbook for case in play.cases),
        )
        guidance = guidance if self.cases_as_turns else Guidance(text=guidance.as_text())
        return guidance.model_copy(update={"tools": self.tools})

    def within(self, tokens: int, count: Callable[[str], int]) -> "Layers":
        """Leave out entries until the rest fit: spare cases first, then the oldest of the longer layer."""
        skills, playbook, layers = list(self.skills), list(self.playbook), self
        while (skills or playbook) and layers.guidance().tokens(count) > tokens:
            sizes = Counter(play.topic for play in playbook)
            fullest = max(playbook, key=lambda play: sizes[play.topic], default=None)
            if fullest and (sizes[fullest.topic] > 1 or len(playbook) > 2 * len(skills)):
                playbook.remove(fullest)
            else:
                skills.pop(0)
            layers = self.model_copy(update={"skills": tuple(skills), "playbook": tuple(playbook)})
        while layers.tools and layers.guidance().tokens(count) > tokens:
            layers = layers.model_copy(update={"tools": dict(list(layers.tools.items())[1:])})
        return layers
