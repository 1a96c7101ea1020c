"""What a test's mean scores hide: labels that were lost, and replies that failed for their form."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from math import comb
from statistics import fmean

from pydantic import Field

from evogate.core.values import Frozen, exact, total
from evogate.engine.episode import Episode, Flaw
from evogate.envs.protocol import Task
from evogate.envs.scorers import label_key
from evogate.envs.scorers.wrappers import find_result

Arm = Mapping[str, Episode]
"""One side of a test, by task id."""

RARE_SHARE = 0.75
"""A label is rare when it has less than this much of an even share of the tasks."""
ABANDONED_WINS = 5
"""To go from this many right replies to none is beyond chance (p < 0.05)."""
TASKS_PER_ANSWER = 10
"""Exact answers that stand this often on average are weighed as labels are."""
OTHER_ANSWERS = "any other answer"
"""The one label of all the rest, where most tasks share an answer such as "none"."""
NEARLY_ALL = 0.9
LEAST_TASKS = 10
ANSWER_CHARS = 60
MAX_MEASURES = 20


class LabelScore(Frozen):
    label: str
    tasks: int
    empty: float
    nominee: float
    """Each arm's points on those tasks."""


class LabelBalance(Frozen):
    """The test with every label given the same weight."""

    empty: float
    nominee: float
    """The mean over labels of each label's mean score."""
    worse: tuple[LabelScore, ...]
    """The labels on which the nominee is worse, by the largest drop first."""
    abandoned: tuple[str, ...]
    """Rare labels that the starting agent often got right, and the nominee never."""
    margin: float = Field(default=0, exclude_if=lambda margin: not margin)

    @property
    def holds(self) -> bool:
        """Whether the nominee gives up no labels for its gain."""
        return self.nominee + self.margin >= self.empty and not self.abandoned


class FlawCounts(Frozen):
    cut_off: int
    unreadable: int


class Form(Frozen):
    """Replies that failed for their form, whatever they meant."""

    empty: FlawCounts
    nominee: FlawCounts | None = None
    gain: float = 0.0
    """The part of the gain that comes from tasks where either arm gave such a reply."""


class Wordy(Frozen):
    """Replies that scored 0 although they hold the right answer among other words."""

    empty: int
    nominee: int
    gain: float
    """The part of the gain that comes from tasks where either arm gave such a reply."""


class Measure(Frozen):
    """The mean of one of the scorer's further figures, in each arm whose episodes have it."""

    empty: float | None = None
    nominee: float | None = None


class UsualAnswer(Frozen):
    """What the starting agent said to nearly everything."""

    answer: str
    tasks: int


def find_labels(answers: Mapping[str, str]) -> Mapping[str, str]:
    """Return each task's label where free answers fall into a few kinds, and else nothing."""
    results = {id: find_result(answer) for id, answer in answers.items()}
    counts = Counter(results.values())
    if not counts or "" in counts:
        return {}
    if len(counts) * TASKS_PER_ANSWER <= len(results):
        return results
    ((usual, count),) = counts.most_common(1)
    if count < LEAST_TASKS or 2 * count <= len(results):
        return {}
    return {id: usual if result == usual else OTHER_ANSWERS for id, result in results.items()}


def weigh_labels(
    without: Arm, within: Arm, labels: Mapping[str, str], margin: float = 0, excused: Collection[str] = ()
) -> LabelBalance:
    """Compare the arms label by label. ``labels`` has each task's, and those ``excused`` cannot be abandoned."""
    by_label = defaultdict(list)
    for id, label in labels.items():
        by_label[label].append(id)
    scores = [
        LabelScore(label=label, tasks=len(ids), empty=_points(without, ids), nominee=_points(within, ids))
        for label, ids in sorted(by_label.items())
    ]
    worse = [own for own in scores if own.nominee < own.empty]
    rare = [own for own in worse if own.label not in excused and _is_rare(own.tasks, len(without), len(scores))]
    return LabelBalance(
        empty=float(sum(exact(own.empty) / own.tasks for own in scores) / len(scores)),
        nominee=float(sum(exact(own.nominee) / own.tasks for own in scores) / len(scores)),
        worse=tuple(sorted(worse, key=lambda own: (own.nominee - own.empty) / own.tasks)),
        abandoned=tuple(own.label for own in rare if own.empty >= ABANDONED_WINS and not own.nominee),
        margin=margin,
    )


def find_habits(arm: Arm, labels: Mapping[str, str]) -> set[str]:
    """Return the labels that an arm gives to most tasks of other labels too. To be right with one takes no skill."""
    given = {id: _given_label(episode) for id, episode in arm.items()}
    wrongly = Counter(given[id] for id, label in labels.items() if given[id] != label_key(label))
    return {
        label
        for label, tasks in Counter(labels.values()).items()
        if 2 * wrongly[label_key(label)] > len(labels) - tasks
    }


def _given_label(episode: Episode) -> str:
    return label_key(episode.steps[-1].answer or episode.steps[-1].action)


def _is_rare(tasks: int, all_tasks: int, labels: int) -> bool:
    return tasks < RARE_SHARE * all_tasks / labels


def may_abandon(empty: Mapping[str, float], nominee: Mapping[str, float], labels: Mapping[str, str]) -> bool:
    """Say whether a rare label could yet turn out abandoned. Only ``labels`` has the tasks that are still unplayed."""
    counts, best_case = Counter(labels.values()), defaultdict[str, float](float)
    for id, label in labels.items():
        best_case[label] += empty.get(id, 1.0)
    answered = {labels[id] for id, score in nominee.items() if score}
    return any(
        _is_rare(counts[label], len(labels), len(counts)) and best_case[label] >= ABANDONED_WINS
        for label in counts.keys() - answered
    )


def _points(arm: Arm, ids: list[str]) -> float:
    return float(total(arm[id].score for id in ids))


def count_flaws(without: Arm, within: Arm | None, tasks: int) -> Form | None:
    """Return None if every reply was whole and readable. ``tasks`` counts those that were skipped too."""
    arms = [without] if within is None else [without, within]
    flawed = {id for arm in arms for id, episode in arm.items() if any(step.flaw for step in episode.steps)}
    if not flawed:
        return None
    if within is None:
        return Form(empty=_count(without))
    return Form(empty=_count(without), nominee=_count(within), gain=_gain_on(flawed, without, within, tasks))


def average_measures(without: Arm, within: Arm | None) -> dict[str, Measure]:
    """Return the means of the scorer's further figures, by name."""
    means: dict[str, dict[str, float]] = defaultdict(dict)
    for side, arm in {"empty": without, "nominee": within or {}}.items():
        for name in sorted({name for episode in arm.values() for name in episode.measures})[:MAX_MEASURES]:
            means[name][side] = fmean(own.measures[name] for own in arm.values() if name in own.measures)
    return {name: Measure(**sides) for name, sides in means.items()}


def measure_reliability(tasks: Sequence[Task], without: Arm, within: Arm | None) -> dict[str, Measure]:
    """Return pass^k, the chance that k trials of a task all succeed, for each k that all played tasks allow."""
    trials = defaultdict(list)
    for task in tasks:
        if task.trial_of and task.id in without:
            trials[task.trial_of].append(task.id)

    def chance(arm: Arm, k: int) -> float:
        return fmean(comb(sum(arm[id].score == 1 for id in ids), k) / comb(len(ids), k) for ids in trials.values())

    ks = range(1, min(map(len, trials.values()), default=0) + 1)
    return {f"pass^{k}": Measure(empty=chance(without, k), nominee=chance(within, k) if within else None) for k in ks}


def count_wordy(without: Arm, within: Arm, tasks: int) -> Wordy | None:
    """Return None if no whole reply failed for the words around its answer."""
    before, after = ({id for id, episode in arm.items() if _is_wordy(episode)} for arm in (without, within))
    if not before | after:
        return None
    return Wordy(empty=len(before), nominee=len(after), gain=_gain_on(before | after, without, within, tasks))


def _is_wordy(episode: Episode) -> bool:
    step, answer = episode.steps[-1], label_key(episode.expected)
    if episode.score or step.flaw or not answer:
        return False
    return bool(re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", label_key(step.action)))


def _gain_on(ids: set[str], without: Arm, within: Arm, tasks: int) -> float:
    return float(sum((exact(within[id].score) - exact(without[id].score) for id in ids), Fraction(0)) / tasks)


def _count(arm: Arm) -> FlawCounts:
    flaws = Counter(step.flaw for episode in arm.values() for step in episode.steps)
    return FlawCounts(cut_off=flaws[Flaw.CUT_OFF], unreadable=flaws[Flaw.UNREADABLE])


def find_usual_answer(arm: Arm) -> UsualAnswer | None:
    """Return the answer that an arm gave to nearly every question, unless that was always right."""
    answers = Counter(_given_label(episode) for episode in arm.values())
    if len(arm) < LEAST_TASKS:
        return None
    answer, count = answers.most_common(1)[0]
    if count < NEARLY_ALL * len(arm) or all(own.score == 1 for own in arm.values()):
        return None
    return UsualAnswer(answer=answer[:ANSWER_CHARS], tasks=count)
