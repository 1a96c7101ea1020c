"""The starting agent's test episodes, which the runs of a study share."""

from evogate.db.recorder import Recorder
from evogate.engine.config import RunConfig
from evogate.engine.ending import FINAL
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Split


def borrow_baseline(setup: Setup, recorder: Recorder, seq: int) -> None:
    """Put them into the test's journal, which then answers for that arm. Without its baseline, a run plays its own."""
    history, membership = recorder.history, setup.config.study
    # A server or an agent may have a bad minute, which must not fall on one arm alone.
    lender = history.sibling(membership.baseline) if membership and setup.model.reuse_key else None
    if not membership or not lender or history.call_keys(seq) or history.played(seq, seq):
        return
    theirs, last = RunConfig.model_validate_json(lender.run.config).study, lender.last_transition()
    if theirs and theirs.plan == membership.plan and last and last.target in FINAL:
        recorder.borrow(lender, {f"1{setup.change}/{task.id}" for task in setup.tasks(Split.TEST)}, seq)
