"""The test that may stop early beside the full one, on simulated scores: python benchmarks/stopping.py [TESTS].

Each test has 200 tasks with 4 labels, and a seed of its own. Both procedures are the product's, on the same scores.
"""

import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import gate

from evogate.engine.config import RunConfig
from evogate.engine.episode import Episode, Step
from evogate.engine.gate.sequential import run_test
from evogate.engine.gate.trial import RULES, Trial
from evogate.envs.protocol import Task

TASKS = 200
Pairs = list[tuple[float, float]]
"""Each task's score without the nominee and with it."""


def binary(draw: random.Random, gain: float) -> Pairs:
    """A quarter of the outcomes change, or as many more as the gain needs."""
    lost = max(0.05, (0.25 - gain) / 2)
    kinds, weights = [(0.0, 1.0), (1.0, 0.0), (1.0, 1.0)], [lost + gain, lost, 1 - 2 * lost - gain]
    return draw.choices(kinds, weights, k=TASKS)


def graded(draw: random.Random, gain: float) -> Pairs:
    """Each score is the share of five parts that are right."""

    def score(chance: float) -> float:
        return sum(draw.random() < chance for _ in range(5)) / 5

    return [(score(ease := draw.uniform(0.1, 0.7)), score(ease + gain)) for _ in range(TASKS)]


def grouped(draw: random.Random, gain: float, size: int = 2) -> Pairs:
    """Most tasks of a group fare alike. `make_tasks` puts two in each."""
    own, others = binary(draw, gain), binary(draw, gain)
    return [own[n // size] if draw.random() < 0.8 else others[n] for n in range(TASKS)]


def few_groups(draw: random.Random, gain: float) -> Pairs:
    """The same, with four in each."""
    return grouped(draw, gain, 4)


GROUP_SIZES = {grouped: 2, few_groups: 4}


def make_tasks(group_size: int) -> list[Task]:
    return [
        Task(id=str(n), input=f"task {n}", answer=gate.LABELS[n // 2 % 4], group=f"group {n // group_size}")
        for n in range(TASKS)
    ]


def simulate(config: RunConfig, tasks: list[Task], pairs: Pairs) -> Trial:
    def episode(task: Task, score: float) -> Episode:
        return Episode(task=task.id, type="", steps=(Step(observation=task.input, action=task.id),), score=score)

    def play(some: list[Task]) -> list[dict[str, Episode]]:
        return [{task.id: episode(task, pairs[int(task.id)][arm]) for task in some} for arm in (0, 1)]

    return run_test(config, tasks, 1, play, RULES)


def measure(config: RunConfig, scores: Callable[[random.Random, float], Pairs], gain: float, tests: int) -> str:
    tasks, early, full = make_tasks(GROUP_SIZES.get(scores, 1)), list[Trial](), list[Trial]()
    for seed in range(tests):
        pairs = scores(random.Random(f"{scores.__name__} {gain} {seed}"), gain)
        for trials, full_test in ((early, False), (full, True)):
            trials.append(simulate(config.model_copy(update={"seed": seed, "full_test": full_test}), tasks, pairs))
    cells = [
        scores.__name__,
        f"{gain * 100:+.0f}",
        *(f"{fmean(trial.proves_gain for trial in trials):.1%}" for trials in (early, full)),
        f"{fmean(len(trial.empty) for trial in early):.0f}",
        f"{fmean(trial.comparison.low <= gain <= trial.comparison.high for trial in early):.1%}",
    ]
    return f"| {' | '.join(cells)} |"


def main(tests: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        config = gate.run_true_gain(0, Path(folder)).config
    print(
        "| Scores | True gain | Confirmed | By the full test | Tasks played | 90% interval covers |\n"
        + "|---" * 6
        + "|"
    )
    for scores, gains in ((binary, (0, 0.1, 0.2, 0.5)), (graded, (0,)), (grouped, (0,)), (few_groups, (0, 0.2, 0.8))):
        for gain in gains:
            print(measure(config, scores, gain, tests), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
