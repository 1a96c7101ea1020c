"""What the writer contributes: edits, forks, diagnoses and lessons. The map checks each edit itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from pydantic import Field

from evogate.core.messages import Request
from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Line, fit_form
from evogate.machines.apex.atlas import PROMPTS
from evogate.machines.apex.forks import Option, add_fork, situations
from evogate.machines.apex.milestones import Editor, Milestone, StrategyMap
from evogate.machines.apex.settings import Settings
from evogate.machines.apex.tracking import same
from evogate.machines.common.asking import ask_forms

F = TypeVar("F", bound=Frozen)
Numbered = Sequence[tuple[int, Episode]]

LINE_TOKENS = 48
EDIT_TOKENS = 160
EXAMPLE_THINGS = {"hive", "hives", "bees", "smoker", "honey", "frame"}
"""Of the prompts' examples."""


class Proposal(Frozen):
    op: Literal["none", "add", "correct", "prune"]
    id: Line
    description: Line
    actions: tuple[Line, ...] = Field(max_length=12)
    prerequisites: tuple[Line, ...] = Field(max_length=6)


class Action(Frozen):
    action: Line


class Lesson(Frozen):
    lesson: Line


class Writer:
    """Asks the writer for one step, and counts its unusable replies."""

    def __init__(self, tools: Tools[Settings]) -> None:
        self._tools = tools
        self.asked = 0
        self.unusable: Counter[Fault] = Counter()

    def edit(self, editor: Editor, episodes: Numbered) -> None:
        """Ask for one edit for each episode. Key actions must have been seen, and no reward's milestone may be lost."""
        seen = {a for _, episode in episodes for step in episode.steps for a in (step.action, *step.choices)}
        asked = [("edit", [episode], {"map": editor.map}) for _, episode in episodes]
        for (number, _), new in zip(episodes, self._ask(Proposal, asked, EDIT_TOKENS), strict=True):
            if new is None or new.op == "none":
                continue
            cause, known = f"the writer proposed it after episode {number}", editor.map.by_id.get(new.id)
            fields = new.model_dump(include={"description", "actions", "prerequisites"})
            unseen = [action for action in new.actions if action not in seen | set(known.actions if known else ())]
            if new.op != "prune" and unseen:
                editor.refuse(new.op, new.id, cause, f"no episode saw the action {unseen[0]!r}")
            elif new.op == "add":
                editor.add(cause, **fields)
            elif known is None:
                editor.refuse(new.op, new.id, cause, f"there is no milestone {new.id}")
            elif known.reward and not _stays_rewarded(editor.map, known, new):
                editor.refuse(new.op, new.id, cause, "the map would lose a reward that was seen")
            elif new.op == "correct":
                editor.correct(known, cause, **fields)
            else:
                editor.prune(new.id, cause)

    def pick_forks(self, editor: Editor, options: Sequence[Option], count: int) -> None:
        """Deal the options into as many lists as there are to be forks, and have the writer take one of each."""
        lists = [options[start::count] for start in range(min(count, len(options)))]
        asked = [("pick", offered, {"task": editor.map.task}) for offered in lists]
        for offered, picked in zip(lists, self._ask(Action, asked), strict=True):
            option = next((option for option in offered if picked and same(option.action, picked.action)), None)
            if option:
                add_fork(editor, option, f"episode {option.number} saw it untried, and the writer picked it")
            elif picked:
                editor.refuse("add", "", "the writer picked it", f"{picked.action!r} is not an untried option")

    def invent_forks(self, editor: Editor, latest: Numbered, earlier: Numbered, count: int) -> None:
        """Ask what was left untried, which only the writer can say where the environment lists no actions."""
        tried = {step.action for _, episode in earlier for step in episode.steps} | {a for _, a in editor.map.forked}
        spots = {
            step.observation: (number, at)
            for number, episode in reversed(latest)
            for at, step in reversed(list(situations(editor.map, episode, by_text=True))[:-1])
        }
        chosen = sorted(spots, key=len, reverse=True)[:count]  # a long description has most to try
        asked = [("invent", [scene], {"task": editor.map.task, "tried": sorted(tried)[-20:]}) for scene in chosen]
        for scene, new in zip(chosen, self._ask(Action, asked), strict=True):
            number, at = spots[scene]
            cause = f"the writer saw it untried in episode {number}"
            if new and any(same(new.action, action) for action in tried):
                editor.refuse("add", "", cause, f"{new.action!r} has been tried")
            elif new:
                tried.add(new.action)
                add_fork(editor, Option(new.action, at, number), cause)

    def diagnoses(self, stuck: Sequence[tuple[Milestone, Episode]]) -> list[str]:
        """Ask for advice on each stuck milestone. An unusable reply gives an empty text."""
        asked = [("diagnosis", [episode], {"milestone": milestone}) for milestone, episode in stuck]
        return [written.lesson if written else "" for written in self._ask(Lesson, asked)]

    def lessons(self, pairs: Sequence[tuple[Episode, Episode]]) -> list[str]:
        """Ask for a lesson from each worse episode beside a better one."""
        return [written.lesson for written in self._ask(Lesson, [("lesson", p, {}) for p in pairs]) if written]

    def _ask(
        self,
        form: type[F],
        asked: Sequence[tuple[str, Sequence[object], Mapping[str, object]]],
        tokens: int = LINE_TOKENS,
    ) -> list[F | None]:
        """Ask the writer for each entry: a template, the items to show as far as they fit, and its other values."""

        def request(template: str, items: Sequence[object], values: Mapping[str, object]) -> Request | None:
            return fit_form(
                self._tools,
                "rewrite",
                form,
                tokens,
                lambda shown: PROMPTS.turns(template, items=shown, **values),
                items,
            )

        results = ask_forms(self._tools, [request(*one) for one in asked], form, EXAMPLE_THINGS)
        self.asked += len(results)
        self.unusable.update(result for result in results if isinstance(result, Fault))
        return [None if isinstance(result, Fault) else result for result in results]


def _stays_rewarded(map: StrategyMap, known: Milestone, new: Proposal) -> bool:
    twins = [m for m in map.milestones if m.reward and m.id != known.id and m.actions[-1] == known.actions[-1]]
    return bool(twins) if new.op == "prune" else new.actions[-1:] == known.actions[-1:]
