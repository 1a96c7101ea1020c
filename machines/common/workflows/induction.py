"""From detour-free wins to workflows."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evogate.core.values import Frozen, digest_of
from evogate.engine.episode import Episode
from evogate.machines.common.workflows.tracker import instances
from evogate.machines.common.workflows.verbs import Verbs
from evogate.machines.common.workflows.wordings import Values, fill, generalise, is_slot, slot
from evogate.machines.common.workflows.words import Words, find, holds, kind_of, split
from evogate.machines.common.workflows.workflow import Plan, Step, Workflow

CLOSE = 0.1
"""Of the plans for one wording that score within this of the best, the shortest is kept."""


class Course(Frozen):
    """What is needed of an episode to induce from it."""

    task: str
    goal: str
    actions: tuple[str, ...]
    scores: tuple[float, ...]
    """After each action."""

    @classmethod
    def of(cls, episode: Episode) -> "Course":
        """Return an episode's course, up to its last gain if it has one."""
        steps = episode.steps_to_score() if episode.score > episode.start_score else episode.steps
        actions, scores = tuple(step.action for step in steps), tuple(step.score for step in steps)
        return cls(task=episode.task, goal=goal_of(episode), actions=actions, scores=scores)

    def deeds(self, verbs: Verbs) -> list[str]:
        """Return the actions without those that only searched. One that scored is a deed, whatever its verb."""
        gains = [after > before for before, after in itertools.pairwise((0, *self.scores))]
        return [action for action, gain in zip(self.actions, gains, strict=True) if gain or not verbs.searches(action)]


def goal_of(episode: Episode) -> str:
    """Return the text from which an episode's slots are filled."""
    return episode.goal or episode.observations()[0].text


class Example(NamedTuple):
    """One win, with the words that its goal and its deeds share made slots."""

    course: Course
    goal: Words
    deeds: list[str]
    wording: Words
    values: Values
    steps: list[Step]


@dataclass
class Draft:
    """A plan for one wording, with the wins that it came from and its scores since."""

    wording: Words
    examples: list[Example]
    plan: Plan
    scores: dict[str, float] = field(default_factory=dict)
    """By task, where it was followed."""

    @property
    def key(self) -> str:
        return digest_of(self.wording, self.plan.shape, [step.needed for step in self.plan.steps])[:12]

    @property
    def longest(self) -> int:
        return max((len(value) for example in self.examples for value in example.values.values()), default=1)

    @property
    def sources(self) -> list[str]:
        """The tasks that were won before it was followed."""
        return [own.course.task for own in self.examples if own.course.task not in self.scores]

    @property
    def promise(self) -> float:
        """Its mean score, with its best win counted as one try."""
        return (sum(self.scores.values()) + self.best_score) / (len(self.scores) + 1)

    @property
    def best_score(self) -> float:
        return max(example.course.scores[-1] for example in self.examples)

    def supersedes(self, other: "Draft") -> bool:
        """Say whether it gets further than another, is doing better, and is for all of that one's goals."""
        better = self.best_score > other.best_score and self.promise > other.promise
        return better and all(fill(self.wording, own.goal, self.longest) is not None for own in other.examples)


def abstract(course: Course, verbs: Verbs) -> Example:
    """Make a slot of the longest part of each argument that the goal has too."""
    goal, deeds = verbs.read_goal(course.goal), course.deeds(verbs)
    slots: dict[Words, str] = {}
    steps, wording = [], goal
    for deed in deeds:
        words = split(deed)
        for argument in verbs.arguments(deed):
            if (value := _shared(argument, goal)) and (value in slots or holds(wording, value)):
                name = slots.setdefault(value, slot(len(slots)))
                words, wording = (words[0], *_replace(words[1:], value, name, 1)), _replace(wording, value, name)
        steps.append(Step(words=(*words[:1], *kind_of(words[1:])) or ("",)))
    return Example(course, goal, deeds, wording, {name: value for value, name in slots.items()}, steps)


def _shared(argument: Words, goal: Words) -> Words:
    """A number alone is shared only where it is the whole argument."""
    parts = (argument[start:end] for start, end in itertools.combinations(range(len(argument) + 1), 2))
    return max(
        (part for part in parts if holds(goal, part) and (kind_of(part) or part == argument)), key=len, default=()
    )


def _replace(words: Words, value: Words, name: str, times: int = -1) -> Words:
    while times and (at := find(value, words)) is not None:
        words, times = (*words[:at], name, *words[at + len(value) :]), times - 1
    return words


def make_drafts(wins: Sequence[Course], misses: Sequence[Course], verbs: Verbs) -> list[Draft]:
    """Return a draft for each way in which each wording was won. ``misses`` followed a plan, and scored nothing."""
    examples = _join_wordings([abstract(win, verbs) for win in wins])
    groups: list[list[Example]] = []
    # A word may be shared by chance, so a win joins one with fewer slots if that explains it.
    for example in sorted(examples, key=lambda example: sum(len(step.slots) for step in example.steps)):
        for group in groups:
            if recast := _recast(example, group[0]):
                group.append(recast)
                break
        else:
            groups.append([example])
    drafts = [Draft(group[0].wording, group, _merge(group, period, verbs)) for group, period in _fold_repeats(groups)]
    missed = [abstract(miss, verbs) for miss in misses]
    for draft in drafts:
        failures = [_recast(miss, draft.examples[0]) for miss in missed]
        draft.plan = _heed(draft.plan, [failure.deeds for failure in failures if failure])
    return drafts


def _join_wordings(examples: Sequence[Example]) -> list[Example]:
    """Give the wins that take the same steps one wording, where their goals differ in words that no step uses."""
    known, places = defaultdict[tuple[Words, ...], list[Words]](list), []
    for example in examples:
        wordings = known[Plan(steps=tuple(example.steps)).shape]
        joined = ((at, generalise(own, example.wording, len(example.values))) for at, own in enumerate(wordings))
        at, wording = next(((at, own) for at, own in joined if own is not None), (len(wordings), example.wording))
        wordings[at : at + 1] = [wording]
        places.append((wordings, at))
    return [
        _recast(example, example._replace(wording=wordings[at])) or example
        for example, (wordings, at) in zip(examples, places, strict=True)
    ]


def _recast(own: Example, like: Example) -> Example | None:
    """Return an example as a case of another, if its goal has that one's wording and its deeds fit those steps."""
    if len(own.deeds) != len(like.steps):
        return None
    values = fill(like.wording, own.goal, len(own.goal))
    if values is None or not all(step.fits(deed, values) for step, deed in zip(like.steps, own.deeds, strict=True)):
        return None
    return own._replace(wording=like.wording, values=values, steps=like.steps)


def _fold_repeats(groups: list[list[Example]]) -> Iterator[tuple[list[Example], int]]:
    """Join the groups of one wording that take the same steps a different number of times."""
    joined = defaultdict(list)
    for group in groups:
        shape = Plan(steps=tuple(group[0].steps)).shape
        period = next(size for size in range(1, len(shape) + 1) if shape == shape[:size] * (len(shape) // size))
        joined[group[0].wording, shape[:period]].append(group)
    for (_, unit), alike in joined.items():
        yield [example for group in alike for example in group], len(unit) if len(alike) > 1 else 0


def _merge(examples: Sequence[Example], period: int, verbs: Verbs) -> Plan:
    """Keep of each step what all wins agree on. With a ``period``, the plan is that many steps, which repeat."""
    steps = examples[0].steps[: period or None]
    words = [set(step.words) for step in steps]
    same, other = [set[str]() for _ in steps], [set[str]() for _ in steps]
    fresh: list[list[int]] = [[] for _ in steps]
    for example in examples:
        things, used = dict[str, Words](), defaultdict[str, list[tuple[Words, ...]]](list)
        for number, deed in enumerate(example.deeds):
            step = steps[at := number % len(steps)]
            words[at] &= {*split(deed), *step.slots, step.verb}
            own = instances(verbs, step, deed, example.values)
            for name in own.keys() & things.keys():
                (same if own[name] == things[name] else other)[at].add(name)
            arguments = verbs.arguments(deed)
            sizes = range(1, max(1, len(arguments)) + 1)
            fresh[at].append(next((n for n in sizes if all(old[:n] != arguments[:n] for old in used[step.verb])), 0))
            things |= own
            used[step.verb].append(arguments)
    merged = [
        Step(
            words=tuple(word for word in step.words if word in words[at]),
            same=tuple(sorted(same[at] - other[at])),
            fresh=max(fresh[at]) if all(fresh[at]) else 0,
        )
        for at, step in enumerate(steps)
    ]
    return Plan(steps=tuple(merged), repeats=bool(period))


def _heed(plan: Plan, failures: Sequence[list[str]]) -> Plan:
    """A word that every win has is needed, if the plan was taken to its end without it and failed."""
    steps = []
    for at, step in enumerate(plan.steps):
        needed = tuple(hint for hint in step.hints if any(hint not in split(deeds[at]) for deeds in failures))
        steps.append(step.model_copy(update={"needed": needed}))
    return plan.model_copy(update={"steps": tuple(steps)})


def best_drafts(drafts: Sequence[Draft]) -> list[Draft]:
    """Return the best draft of each wording, however its slots are numbered."""
    by_wording = defaultdict(list)
    for draft in (draft for draft in drafts if not any(other.supersedes(draft) for other in drafts)):
        by_wording[tuple(is_slot(word) or word for word in draft.wording)].append(draft)
    best = []
    for rivals in by_wording.values():
        close = [draft for draft in rivals if draft.promise >= max(rival.promise for rival in rivals) - CLOSE]
        best.append(min(close, key=lambda draft: (len(draft.plan.steps), -len(draft.scores), -draft.promise)))
    return best


def make_workflows(drafts: Sequence[Draft], verbs: Verbs) -> tuple[Workflow, ...]:
    """Merge the best drafts that agree, and keep those that have won on more than one task."""
    agreeing = defaultdict(list)
    for draft in best_drafts([draft for draft in drafts if not draft.scores or any(draft.scores.values())]):
        agreeing[draft.plan.shape, draft.plan.repeats, tuple(step.needed for step in draft.plan.steps)].append(draft)
    workflows: list[Workflow] = []
    for (shape, repeats, needed), own in sorted(agreeing.items(), key=lambda item: (len(item[0][0]), item[0])):
        examples = [example for draft in own for example in draft.examples]
        if len({example.course.task for example in examples}) < 2:
            continue
        steps = _merge(examples, len(shape) if repeats else 0, verbs).steps
        scores = [score for draft in own for score in draft.scores.values()]
        workflow = Workflow(
            id=f"w{len(workflows) + 1}",
            steps=tuple(step.model_copy(update={"needed": words}) for step, words in zip(steps, needed, strict=True)),
            repeats=repeats,
            wordings=tuple(sorted(draft.wording for draft in own)),
            longest=max(draft.longest for draft in own),
            sources=tuple(sorted({task for draft in own for task in draft.sources})),
            tries=len(scores),
            credit=sum(scores),
        )
        workflows.append(workflow)
    return tuple(workflows)
