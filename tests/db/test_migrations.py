import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import LEARNER, rows, scripted, sql

from evogate import api
from evogate.db.records import FORMAT_VERSION
from evogate.machines.registry import METHODS


@pytest.mark.parametrize("dump", sorted(Path(__file__).parents[1].glob("ledgers/*.sql")), ids=lambda path: path.stem)
def test_a_ledger_of_each_released_format_opens_whole_and_resumes(dump, tmp_path):
    with closing(sqlite3.connect("evogate.db")) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))
    before = Path("evogate.db").read_bytes()
    finished, paused, *others = api.runs()
    assert {result.fault for result in api.verify(replay=True)} == {None}
    assert all(api.export(other.run).context == other.context != "" for other in others if other.method != "static")
    assert all(api.show_study(study).status == "finished" for study in api.list_studies())
    assert api.why("r1", finished.transitions).contest.total.after == 1
    api.estimate("rsea", rows(), scripted(tmp_path, LEARNER))
    assert Path("evogate.db").read_bytes() == before
    assert (finished.outcome, finished.test.evolved, paused.status) == ("confirmed", 1, "paused")
    assert api.log("r1")[-1].hash == finished.head
    assert api.export("r1").context == finished.context != ""
    model = scripted(tmp_path, "def act(request): return reply(request, taught(request))")
    resumed = api.resume("r2", model=model, accept_change=True)
    assert (resumed.status, resumed.test.gain) == ("finished", 1)
    assert sql("PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert sql("SELECT run, outcome, head FROM runs")[0] == ("r1", "confirmed", finished.head)
    assert api.show("r1") == finished


@pytest.mark.parametrize(("stored", "used"), [({}, False), ({"fit_budget": True}, True)])
def test_a_setting_that_a_stored_run_lacks_has_its_former_value(stored, used, tmp_path):
    config = api.evolve("static", rows(), scripted(tmp_path, LEARNER)).config
    assert METHODS["rsea"].settings_of(config.model_copy(update={"settings": stored})).fit_budget is used
