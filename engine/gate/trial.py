"""The final test's evidence, and how it follows from the two arms' episodes."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from pydantic import Field

from evogate.core.options import Gate
from evogate.core.values import derive_seed, digest_of, exact
from evogate.db.migrations import gate as old_gate
from evogate.engine.actors.verifier.agreement import Agreement, agreement
from evogate.engine.config import RunConfig
from evogate.engine.gate.diagnostics import (
    Arm,
    Form,
    LabelBalance,
    Measure,
    UsualAnswer,
    Wordy,
    average_measures,
    count_flaws,
    count_wordy,
    find_habits,
    find_labels,
    find_usual_answer,
    measure_reliability,
    weigh_labels,
)
from evogate.engine.gate.judging import JudgeCheck
from evogate.engine.gate.looks import Look
from evogate.engine.gate.margin import compare_within
from evogate.engine.gate.splits import units
from evogate.engine.gate.statistics import Comparison, compare, level_of_tries
from evogate.engine.machine import Evidence
from evogate.engine.runtime.step import Scores
from evogate.engine.selection import mean
from evogate.envs.protocol import Task

RULES = 3
"""The gate's rules today."""


class Trial(Evidence):
    """The evidence of the final test: each task's scores, and what follows from them."""

    gate: Gate
    empty: Scores
    nominee: Scores | None = None
    skipped: tuple[str, ...] = ()
    """Each counts against the nominee: 0 for it, and 1 for the empty context."""
    units: tuple[tuple[str, ...], ...] = ()
    """The tasks of each independent unit, in the order tested."""
    nominees_tried: int = 1
    seed: int = 0
    comparison: Comparison | None = None
    verifier: Agreement | None = None
    """Over both arms, where there is one."""
    rules: int = old_gate.RULES
    labels: LabelBalance | None = None
    form: Form | None = None
    wordy: Wordy | None = None
    usual_answer: UsualAnswer | None = None
    looks: tuple[Look, ...] = ()
    """There are none in a test that could not stop early."""
    unplayed: int = 0
    """Test tasks that it stopped before."""
    measures: dict[str, Measure] = Field(default={}, exclude_if=lambda measures: not measures)
    judge: JudgeCheck | None = Field(default=None, exclude_if=lambda check: check is None)
    alternatives: dict[str, Scores] = Field(default={}, exclude_if=lambda alternatives: not alternatives)
    """What each cheap alternative scored on the tasks that were played."""

    @property
    def proves_gain(self) -> bool:
        """Whether p reaches its level, and no labels were given up for that."""
        test = self.comparison
        return test is not None and test.p <= test.alpha and (self.labels is None or self.labels.holds)

    def played(self, tasks: Sequence[Task]) -> list[Task]:
        """Return those of the test's tasks that were played."""
        return [task for task in tasks if task.id in self.empty and task.id not in self.skipped]

    def differences(self) -> list[list[Fraction]]:
        """Return the nominee's score less the starting agent's, for each task of each unit."""
        assert self.nominee is not None
        return [[exact(self.nominee[id]) - exact(self.empty[id]) for id in unit] for unit in self.units]

    def summary(self) -> str:
        of = f" of {len(self.empty) + self.unplayed}" if self.unplayed else ""
        start = f"On {len(self.empty)}{of} test tasks the starting agent scored {mean(self.empty):.0%}"
        if self.nominee is None or self.comparison is None:
            return f"{start}."
        test = self.comparison
        loss = f" for a loss of {test.margin * 100:g} points" if test.margin else ""
        digits = 3 if test.alpha >= 0.001 else 6
        return (
            f"{start} and the nominee {mean(self.nominee):.0%}: {test.gain * 100:+.1f} points "
            f"({100 - 200 * test.alpha:.{digits}g}% interval {test.low * 100:+.1f} to {test.high * 100:+.1f}; "
            f"{self.tally()}; p = {test.p:.2g}{loss})."
        )

    def tally(self) -> str:
        """Say how many tasks were won and lost, and how many groups where the test counts those."""
        test, nominee = self.comparison, self.nominee
        assert test is not None
        assert nominee is not None
        if test.units == len(self.empty):
            return f"{test.wins} won, {test.losses} lost"
        changes = [exact(nominee[id]) - exact(score) for id, score in self.empty.items()]
        return (
            f"{sum(change > 0 for change in changes)} tasks won, {sum(change < 0 for change in changes)} lost; "
            f"of {test.units} groups, {test.wins} won, {test.losses} lost"
        )


def score_test(
    config: RunConfig,
    tasks: Sequence[Task],
    tried: int,
    without: Arm,
    within: Arm | None = None,
    *,
    rules: int = RULES,
    share: float = 1.0,
) -> Trial:
    """Work out all that follows from these tasks' episodes, at a ``share`` of the level. A task without was skipped."""
    empty = {id: episode.score for id, episode in without.items()}
    if within is None:
        trial = Trial(gate=config.gate, empty=empty, verifier=agreement(without.values()))
    else:
        skipped = tuple(task.id for task in tasks if task.id not in without)
        empty |= dict.fromkeys(skipped, 1.0)
        evolved = {id: episode.score for id, episode in within.items()} | dict.fromkeys(skipped, 0.0)

        # Seeds that turn out to give the very same pair of episodes are one piece of evidence.
        repeats = {id: digest_of(without[id].course(), within[id].course()) for id in without}
        ids = tuple(tuple(task.id for task in unit) for unit in units(tasks, repeats))
        seed = derive_seed(config.seed, "sign flips")
        together = config.study.nominees if config.study else 1
        level = old_gate.level(tried) if rules == old_gate.RULES else level_of_tries(tried - together, together)
        trial = Trial(
            gate=config.gate,
            empty=empty,
            nominee=evolved,
            skipped=skipped,
            units=ids,
            nominees_tried=tried,
            seed=seed,
            verifier=agreement([*without.values(), *within.values()]),
        )
        if config.margin:
            comparison = compare_within(trial.differences(), level, config.margin)
        else:
            comparison = compare(trial.differences(), level, seed, share)
        trial = trial.model_copy(update={"comparison": comparison})
    if rules == old_gate.RULES:
        return trial
    labels = _labels(config, tasks, without)
    habits = set() if rules == old_gate.RULES_WITHOUT_HABITS else find_habits(without, labels)
    found = {
        "rules": rules,
        "labels": weigh_labels(without, within, labels, config.margin, habits) if within and labels else None,
        "measures": average_measures(without, within) | measure_reliability(tasks, without, within),
        "form": count_flaws(without, within, len(empty)),
        "usual_answer": None if config.environment.interactive else find_usual_answer(without),
    }
    if within and config.environment.spec == "exact":  # the other scorers look for the answer among the words
        return trial.model_copy(update=found | {"wordy": count_wordy(without, within, len(empty))})
    return trial.model_copy(update=found)


def _labels(config: RunConfig, tasks: Sequence[Task], arm: Arm) -> Mapping[str, str]:
    """An episode lacks the answer where that is no reply to imitate, as a pattern is not."""
    answers = {task.id: arm[task.id].expected or task.answer_text for task in tasks if task.id in arm}
    return answers if config.labels else find_labels(answers)
