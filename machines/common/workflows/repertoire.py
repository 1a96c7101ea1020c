"""All that is learned of a game, as part of a context, and the choice of a workflow from a goal's text."""

from difflib import SequenceMatcher

from pydantic import Field, JsonValue

from evogate.core.values import Frozen, digest_of
from evogate.engine.context import Context, Pilot
from evogate.engine.machine import Row, Table
from evogate.envs.protocol import Observation
from evogate.machines.common.learned import describe_workflow, outline_workflow
from evogate.machines.common.routines.routine import Routines
from evogate.machines.common.workflows.places import Places
from evogate.machines.common.workflows.tracker import Tracker
from evogate.machines.common.workflows.verbs import Verbs
from evogate.machines.common.workflows.whereabouts import Whereabouts
from evogate.machines.common.workflows.wordings import MOST_GOAL_WORDS, Values, fill, fixed_words, is_slot
from evogate.machines.common.workflows.words import Words
from evogate.machines.common.workflows.workflow import Workflow

ALIKE = 0.6
"""A goal in new words takes the workflow of the wording that is most like it, from this similarity on."""
KINDS_SHOWN = 3


class Repertoire(Frozen):
    """Workflows, the skill of searching that they share, and where things tend to be."""

    workflows: tuple[Workflow, ...]
    verbs: Verbs
    whereabouts: Whereabouts

    def choose(self, first: Observation) -> tuple[Workflow, Values] | None:
        """Return the workflow for an episode's goal with the values of its slots, if one fits."""
        goal = self.verbs.read_goal(first.goal or first.text)
        worded = [(wording, workflow) for workflow in self.workflows for wording in workflow.wordings]
        worded.sort(key=lambda pair: -fixed_words(pair[0]))
        fixed = {word for wording, _ in worded for word in wording}
        for longest in (0, len(goal)):
            for wording, workflow in worded:
                values = fill(wording, goal, longest or workflow.longest)
                # A value that is longer than any before may have swallowed a word that tells goals apart.
                if values is not None and (not longest or fixed.isdisjoint(sum(values.values(), ()))):
                    return workflow, values
        return self._most_alike(goal, worded, fixed, first) if len(goal) <= MOST_GOAL_WORDS else None

    def _most_alike(
        self, goal: Words, worded: list[tuple[Words, Workflow]], fixed: set[str], first: Observation
    ) -> tuple[Workflow, Values] | None:
        """The words that no wording has fill the slots in order. If there are too many, the known names do."""
        new = [word for word in goal if word not in fixed]
        names = self.verbs.names(first.choices or ()) | set(self.verbs.nouns)
        found = []
        for wording, workflow in worded:
            slots = list(dict.fromkeys(filter(is_slot, wording)))
            fillers = new if len(new) == len(slots) else [word for word in new if word in names]
            if len(fillers) == len(slots):
                values = dict(zip(slots, fillers, strict=True))
                alike = SequenceMatcher(None, [values.get(word, word) for word in wording], goal, False).ratio()
                found.append((alike, workflow, {name: (value,) for name, value in values.items()}))
        most = max([ALIKE, *(alike for alike, _, _ in found)])
        best = {workflow.id: (workflow, own) for alike, workflow, own in found if alike == most}
        return next(iter(best.values())) if len(best) == 1 else None

    def pilot(self, first: Observation) -> Pilot | None:
        """Return what follows the goal's workflow through an episode, if one fits."""
        if (chosen := self.choose(first)) is None:
            return None
        workflow, values = chosen
        notes: JsonValue = {workflow.id: {name: " ".join(value) for name, value in values.items()}}
        return Tracker(workflow, values, Places(self.verbs), self.whereabouts, first, notes)

    def outline(self) -> list[str]:
        """Return a line for each workflow, for the search, and for each thing whose whereabouts are known."""
        lines = list(map(outline_workflow, self.workflows))
        if search := self._describe_search():
            lines.append(f"search (skill): {search}")
        return lines + [f"where (memory) is {thing}: {self._describe_places(thing)}" for thing in self.whereabouts]

    def tables(self) -> list[Table]:
        """Return the same for `show`, with each workflow's record."""
        workflows = list(map(describe_workflow, self.workflows))
        search: list[Row] = [{"skill": text} for text in [self._describe_search()] if text]
        things: list[Row] = [{"thing": thing, "places": self._describe_places(thing)} for thing in self.whereabouts]
        parts = {"Workflows with slots": workflows, "Search": search, "Where things tend to be": things}
        return [Table(title=title, rows=rows) for title, rows in parts.items() if rows]

    def _describe_search(self) -> str:
        verbs = self.verbs
        uses = {"to get elsewhere": verbs.moves, "to see more": verbs.uncover, "to clear a way": verbs.unblock}
        parts = [f"{' or '.join(own)} {purpose}" for purpose, own in uses.items() if own]
        return f"Until a step is on offer, use {', and '.join(parts)}." if parts else ""

    def _describe_places(self, thing: str) -> str:
        return ", ".join(f"{kind} {chance:.0%}" for kind, chance in list(self.whereabouts[thing].items())[:KINDS_SHOWN])


class Following(Context):
    """A context that may also have a repertoire, which code follows for as long as it has a step to take."""

    repertoire: Repertoire | Routines | None = Field(default=None, exclude_if=lambda repertoire: repertoire is None)

    @property
    def pilots(self) -> bool:
        return self.repertoire is not None

    def pilot(self, first: Observation) -> Pilot | None:
        return self.repertoire.pilot(first) if self.repertoire else None

    def procedures(self) -> list[str]:
        return self.repertoire.outline() if self.repertoire else []

    def id(self) -> str:
        return self._with_repertoire(super().id())

    def _with_repertoire(self, id: str) -> str:
        """Return the id of the whole, given that of the rest."""
        return digest_of(id, self.repertoire.model_dump())[:16] if self.repertoire else id
