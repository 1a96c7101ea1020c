import hashlib
import json
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support import LEARNER, command, rows, scripted, sql, write_csv

from evogate import api
from evogate.db.ledger import Ledger
from evogate.db.recorder import Recorder
from evogate.db.records import genesis_hash, journal_hash
from evogate.db.rows import Rows

TABLES = ["text", "message", "run", "task", "transition", "call", "episode", "trial", "basis", "seal"]


@pytest.fixture
def finished(tmp_path):
    return api.evolve("rsea", rows(), scripted(tmp_path, LEARNER))


def test_history_cannot_be_changed_or_deleted(finished):
    for table in TABLES:
        column = sql(f"SELECT name FROM pragma_table_info('{table}')")[-1][0]
        for statement in (f'DELETE FROM "{table}"', f'UPDATE "{table}" SET {column} = {column}'):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                sql(statement)


def test_the_chain_recomputes_from_the_stored_records_and_covers_them(finished):
    with Ledger(Path("evogate.db")) as ledger:
        history = ledger.run("r1")
        head = genesis_hash(history.run.config, history.tasks())
        for record in history.whole_transitions():
            assert record.journal == journal_hash(history.calls(record.seq), history.episodes(record.seq))
            for field in ("trigger", "evidence", "memory", "journal"):
                assert record._replace(**{field: "other"}).chained(head).hash != record.hash
            head = record.chained(head).hash
    assert head == finished.head == api.export("r1").head


def test_a_text_is_stored_once_under_its_hash(finished):
    texts = sql("SELECT hash, body FROM text")
    assert all(hashlib.sha256(body.encode()).hexdigest()[:32] == hash for hash, body in texts)
    assert sql("SELECT count(*) FROM message")[0][0] < 1.3 * finished.calls


def test_a_transition_and_its_memory_commit_together_or_not_at_all(tmp_path, monkeypatch):
    insert, transition = Rows.insert, Recorder.transition

    def failing_insert(self, connection):
        insert(self, connection)
        raise RuntimeError("before the commit")

    def third_fails(self, record, basis):
        with monkeypatch.context() as patch:
            if record.seq == 3:
                patch.setattr(Rows, "insert", failing_insert)
            transition(self, record, basis)

    model = scripted(tmp_path, LEARNER)
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "transition", third_fails)
        with pytest.raises(RuntimeError):
            api.evolve("rsea", rows(), model)
    assert len(api.log("r1")) == 2
    assert sql("""SELECT count(*) FROM text WHERE body LIKE '%"candidate":{%'""") == [(0,)]
    assert api.resume().head == api.evolve("rsea", rows(), model, db="calm.db").head


@pytest.mark.parametrize("content", [b"input,answer\n" * 50, b"\n", None], ids=["text", "one byte", "another database"])
def test_a_file_that_is_not_a_ledger_is_refused_and_untouched(content, tmp_path):
    path = tmp_path / "other.db"
    if content:
        path.write_bytes(content)
    else:
        sql("CREATE TABLE run (id)", db=path)
    before = path.read_bytes()
    for attempt in (lambda: api.runs(db=path), lambda: api.evolve("rsea", rows(), "py:none.py:model", db=path)):
        with pytest.raises(api.InputError, match="not an evogate ledger"):
            attempt()
    assert path.read_bytes() == before


@pytest.mark.tampers
def test_a_newer_format_is_refused(finished):
    sql("PRAGMA user_version=99")
    with pytest.raises(api.InputError, match=r"format 99.*Upgrade"):
        api.runs()


def test_reading_creates_no_ledger():
    with pytest.raises(api.InputError, match="no ledger"):
        api.runs()
    assert not Path("evogate.db").exists()


def test_a_taken_name_is_refused(finished, tmp_path):
    with pytest.raises(api.InputError, match="already has a run named 'r1'"):
        api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), name="r1")
    assert api.runs() == [finished]


def test_an_open_viewer_does_not_stop_a_run(finished, tmp_path):
    with closing(sqlite3.connect("evogate.db", isolation_level=None)) as viewer:
        viewer.execute("BEGIN")
        viewer.execute("SELECT * FROM call").fetchone()
        assert api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), seed=1).status == "finished"


def test_eight_runs_that_start_together_share_a_new_ledger_with_readers(tmp_path):
    tasks, model = write_csv(tmp_path / "tasks.csv", rows()), scripted(tmp_path, LEARNER)
    arguments = command("evolve", "rsea", "--tasks", tasks, "--model", model, "--json", "--seed")
    processes = [subprocess.Popen([*arguments, str(seed)], stdout=subprocess.PIPE) for seed in range(8)]
    seen = set()
    while any(process.poll() is None for process in processes):
        time.sleep(0.1)
        with suppress(api.InputError):  # until the first run is stored
            seen |= {result.status for result in api.runs()}
    assert "running" in seen
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert sorted(result["run"] for result in results) == [f"r{number}" for number in range(1, 9)]
    assert sorted(result["test"]["alpha"] for result in results) == [
        0.05 / max(1, k * (k - 1)) for k in range(8, 0, -1)
    ]


def test_a_lone_surrogate_in_a_reply_is_stored(tmp_path):
    assert api.evolve("rsea", rows(), scripted(tmp_path, r"def act(request): return 'a\ud800\0'")).test.empty == 0
