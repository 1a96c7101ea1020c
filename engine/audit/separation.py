"""Checking that the splits were kept apart."""

from collections.abc import Iterable

from evogate.db.records import EpisodeRecord
from evogate.engine.audit.stored import StoredRun, require
from evogate.engine.ending import Ending
from evogate.engine.gate.splits import forbidden_keys, leak_keys
from evogate.envs.protocol import Split

TESTING = (Ending.TEST.name, Ending.TEST_EMPTY.name)


class Separation:
    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._test = {task.id for task in stored.splits[Split.TEST]}

    def check_tasks(self) -> None:
        """Check that no task gives away one in another split."""
        splits, bars = self._stored.splits, forbidden_keys(self._stored.config.seen)
        ids = [task.id for tasks in splits.values() for task in tasks]
        require(len(ids) == len(set(ids)), "Two tasks have one id.")
        owners: dict[str, tuple[Split, str]] = {}
        for split, tasks in splits.items():
            for task, key in [(own, key) for own in tasks for key in leak_keys(own)]:
                other_split, other = owners.setdefault(key, (split, task.id))
                require(
                    other_split is split,
                    f"The {split} task {task.id} repeats the {other_split} task {other}, or shares its group.",
                )
                require(key not in bars[split], f"An earlier run's context has seen the {split} task {task.id}.")

    def check_step(self, state: str, episodes: Iterable[EpisodeRecord]) -> None:
        """Check that test tasks were played in the test, and only there."""
        for episode in episodes:
            if state in TESTING:
                require(episode.task in self._test, f"The test played {episode.task}, which is no test task.")
            else:
                require(episode.task not in self._test, f"The test task {episode.task} was played before the test.")
