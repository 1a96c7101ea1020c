"""The test of a nominee, look by look. Playing it and verifying it are this one procedure."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

from evogate.engine.config import RunConfig
from evogate.engine.episode import Episode
from evogate.engine.gate.diagnostics import Arm, find_labels, may_abandon
from evogate.engine.gate.looks import FUTILE, Look, Stage, chance_to_confirm, plan_stages
from evogate.engine.gate.statistics import ALPHA, compare
from evogate.engine.gate.trial import Trial, score_test
from evogate.envs.protocol import Task
from evogate.envs.scorers import label_key

Play = Callable[[Sequence[Task]], Sequence[Arm]]
"""Gives the episodes of some tasks, without the nominee and with it. It leaves out those that were skipped."""


def stages_of(config: RunConfig, tasks: Sequence[Task]) -> list[Stage]:
    """Return the stages of a run's test, of which a full test has one."""
    if config.full_test:
        return [Stage(list(tasks), 1.0, 1.0)]
    return plan_stages(tasks, by_answer=bool(_labels(config, tasks)), least_units=config.least_units)


def run_test(config: RunConfig, tasks: Sequence[Task], tried: int, play: Play, rules: int) -> Trial:
    """Play stage after stage, until the gain is clear, confirming has become unlikely, or no task is left."""
    stages = stages_of(config, tasks)
    if len(stages) == 1:
        return score_test(config, tasks, tried, *play(tasks), rules=rules)
    without, within = dict[str, Episode](), dict[str, Episode]()
    reached, looks = list[Task](), list[Look]()
    for stage in stages:
        for arm, new in zip((without, within), play(stage.tasks), strict=True):
            arm |= new
        reached += stage.tasks
        trial = score_test(config, reached, tried, without, within, rules=rules, share=stage.share)
        looks.append(_look(trial, stage, stages[-1], _labels(config, tasks)))
        if looks[-1].decision != "go on":
            break
    return trial.model_copy(update={"looks": tuple(looks), "unplayed": len(tasks) - len(reached)})


def _look(trial: Trial, stage: Stage, last: Stage, labels: Mapping[str, str]) -> Look:
    test = trial.comparison
    assert test is not None
    seen = {"tasks": len(trial.empty), "gain": test.gain, "share": stage.share, "p": test.p}
    if stage is last:
        return Look.model_validate(seen | {"chance": None, "decision": "end"})
    sums = [sum(unit, Fraction()) for unit in trial.differences()]
    chance = chance_to_confirm(sums, stage.fraction, test.alpha * last.share)
    decision = "go on"
    if trial.proves_gain and _spares_labels(trial, labels):
        decision = "clear gain"
    elif chance < FUTILE * stage.fraction and test.p > test.alpha:
        decision = "futile"
    return Look.model_validate(seen | {"chance": chance, "decision": decision})


def _spares_labels(trial: Trial, labels: Mapping[str, str]) -> bool:
    """A few tasks say little about a rare label, so an early stop needs proof where the last look needs no loss."""
    if not labels:
        return True
    assert trial.nominee is not None
    counts = Counter(labels.values())
    weighed = [
        [difference / counts[labels[id]] for id, difference in zip(unit, differences, strict=True)]
        for unit, differences in zip(trial.units, trial.differences(), strict=True)
    ]
    return not may_abandon(trial.empty, trial.nominee, labels) and compare(weighed, ALPHA, trial.seed).p <= ALPHA


def _labels(config: RunConfig, tasks: Sequence[Task]) -> Mapping[str, str]:
    """Return each task's label, as far as that is known before it is played."""
    if config.labels:
        return {task.id: label_key(task.answer_text) for task in tasks}
    return find_labels({task.id: task.answer_text for task in tasks})
