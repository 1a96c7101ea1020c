"""The time left that a run shows."""

import itertools

from evogate.core.watch import Watcher
from evogate.db.records import Usage
from evogate.engine import meter


def test_a_batch_beyond_the_plan_still_counts_as_time_left(monkeypatch):
    shown, watcher = [], Watcher()
    watcher.progress = lambda doing, done, total, left: shown.append(left)
    monkeypatch.setattr(meter.time, "monotonic", itertools.count().__next__)
    own = meter.Meter(Usage(), watcher)
    own.begin_step("test", meter.Workload(episodes=40))
    for total, done in ((40, 40), (100, 10)):
        own.begin_batch("playing", 0, total)
        for _ in range(done):
            own.tick("episodes")
    assert shown[-1] == 90
