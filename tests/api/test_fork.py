"""Runs made from runs: forks, copies, and evolving from an earlier context."""

import json
from pathlib import Path

import pytest
from support import COIN, LEARNER, LEARNING, RECORDING, SWITCHED, cli, recorded, rows, scripted, source, sql

from evogate import api
from evogate.db import tables

every_method = pytest.mark.parametrize("method", LEARNING)
CHANGES = {
    "rsea": [{"generations": 4, "cases_as": "text"}, {"generations": 1}],
    "uce": [{"cycles": 5, "memories": 1}, {"cycles": 1}],
    "apex": [{"episodes": 20, "policy": "ucb"}, {"episodes": 1}],
    "rsiagent": [{"targets": 2, "reading": "listing"}, {"projects": 1, "targets": 0}],
    **{name: [{"episodes": 12, "context_tokens": 500}, {"episodes": 1}] for name in LEARNING[4:] if name != "gepa"},
    "gepa": [{"iterations": 6, "minibatch": 2}, {"iterations": 1}],
}


def rows_of_r1():
    own = {table.__tablename__: "id" if table is tables.Run else "run" for table in (*tables.OF_A_RUN, tables.Seal)}
    return {table: sql(f'SELECT * FROM "{table}" WHERE {column} = 1') for table, column in own.items()}


def steps(run, **options):
    return [(entry.trigger, entry.evidence) for entry in api.log(run, **options)]


@every_method
def test_an_unchanged_fork_ends_the_same_at_no_cost_and_leaves_its_parent_alone(finished):
    before, last = rows_of_r1(), finished.transitions
    for at in (0, last // 2, last - 1, last):
        fork = api.fork("r1", at)
        assert (steps(fork.run), fork.context, fork.calls) == (steps("r1"), finished.context, 0)
        assert f"a fork of run r1 at transition {at}" in fork.explanation
    assert fork.config.lineage[-1].hash == finished.head
    assert rows_of_r1() == before


@every_method
def test_a_fork_follows_its_new_settings_from_that_point_on(finished, method):
    more, fewer = CHANGES[method]
    at = finished.transitions // 2
    fork = api.fork("r1", at, settings=more)
    assert steps("r2")[:at] == steps("r1")[:at]
    assert fork.transitions > finished.transitions
    assert fork.config.settings == finished.config.settings | more
    assert api.fork("r2", at + 2, settings=fewer).transitions <= finished.transitions
    assert [parent.run for parent in api.fork("r3", 1).config.lineage] == ["r1", "r2", "r3"]
    api.copy("r3", "alone.db")
    assert [(result.fault, result.replayed) for result in api.verify(db="alone.db", replay=True)] == [(None, True)]


@pytest.mark.parametrize(
    ("method", "setting", "stored"), [("uce", {"margin": 0.123}, '"margin":0.123'), ("apex", {"c": 0.123}, '"c":0.123')]
)
def test_a_setting_that_a_context_holds_changes_too(setting, stored, finished):
    api.fork("r1", 7, settings=setting)
    assert sql("SELECT 1 FROM episode JOIN text ON hash = context WHERE run = 2 AND instr(text.body, ?)", stored)


@pytest.mark.parametrize("method", ["rsea"])
def test_a_fork_with_another_writer_asks_it_and_its_new_nominee_counts_as_a_try(finished, tmp_path):
    other = "def write(request, own=write): return own(request).replace('LESSON', 'LESSON of mine')"
    fork = api.fork("r1", 2, writer=scripted(tmp_path, LEARNER, other, RECORDING))
    assert ("of mine" in fork.context, fork.test.alpha) == (True, 0.025)
    assert {call["purpose"] for call in recorded(tmp_path)} == {"rewrite"}


@pytest.mark.parametrize("method", ["rsea"])
def test_a_fork_that_makes_no_sense_stores_nothing(finished, tmp_path):
    for arguments, named in [
        (["--at", 16], "no transition 16"),
        (["--at", 15, "--set", "generations=5"], "fork --at 12"),
        (["--at", 14, "--gate", "paper"], "search is over"),
        (["--at", 3, "--set", "select_on=evolve"], "fork --at 0"),
        (["--at", 3, "--set", "generation=5"], "Did you mean 'generations'"),
        (["--at", 3, "--max-calls", 130], "cannot pay for the shared steps and the test"),
        (["--at", 3, "--name", "r1"], "already has a run"),
        (["--at", 3, "--model", scripted(tmp_path, COIN)], "The model"),
    ]:
        done = cli("fork", "r1", *arguments)
        assert (done.exit_code, named in done.stderr) == (2, True)
    assert api.runs() == [finished]
    assert json.loads(cli("fork", "r1", "--at", 12, "--set", "generations=5", "--json").stdout)["transitions"] == 23


@every_method
def test_a_copy_is_whole_and_holds_nothing_of_other_runs(finished, tmp_path):
    secret = [row | {"input": f"secret {row['input']}"} for row in rows(30)]
    for db in ("evogate.db", "busy.db"):
        api.evolve("rsea", secret, scripted(tmp_path, LEARNER), db=db)
    assert api.copy("r1", "new.db") == finished
    assert b"secret" not in Path("new.db").read_bytes()
    assert cli("copy", "r1", "busy.db").exit_code == cli("copy", "r1", "evogate.db", "--name", "x").exit_code == 2
    assert cli("copy", "r1", "busy.db", "--name", "guest").exit_code == 0
    assert api.log("guest", db="busy.db") == api.log("r1")
    assert [result.fault for result in api.verify(db="busy.db", replay=True)] == [None, None]


def test_a_paused_run_resumes_from_its_copy_as_it_would_have_at_home(tmp_path):
    model = scripted(tmp_path, LEARNER, SWITCHED)
    api.evolve("rsea", rows(), model)
    (tmp_path / "fuse").write_text("70")
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), model, seed=1)
    (tmp_path / "fuse").unlink()
    assert api.copy("r2", "away.db").status == "paused"
    away, home = api.resume(db="away.db"), api.resume()
    assert (away.head, away.calls, away.test.alpha) == (home.head, home.calls, 0.025)
    assert api.evolve("rsea", rows(), model, seed=2, db="away.db").test.alpha == 0.05 / (2 * 3)
    assert [result.fault for result in api.verify(db="away.db", replay=True)] == [None, None]


def test_copies_do_not_make_worn_test_tasks_new(tmp_path):
    model, options = scripted(tmp_path, LEARNER, SWITCHED), {"temperature": 0.7, "settings": {"generations": 1}}
    calm = api.evolve("rsea", rows(), model, db="calm.db", **options)
    (tmp_path / "fuse").write_text(str(calm.calls - 30))
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), model, **options)
    (tmp_path / "fuse").unlink()
    for tries, name in enumerate(["r1", "again", "once-more"], 1):
        api.copy("r1", "away.db", name=name)
        assert api.resume(name, db="away.db").test.alpha == 0.05 / max(1, tries * (tries - 1))
    api.copy("r1", "third.db", db="away.db")
    assert api.fork("r1", 2, db="third.db").test.alpha == 0.05 / (3 * 4)


@pytest.mark.tampers
@pytest.mark.parametrize("method", ["rsea"])
def test_neither_a_copy_nor_a_fork_hides_damage(finished):
    sql("DROP TRIGGER no_update_call")
    sql("UPDATE call SET seconds = 9 WHERE seq = 2")
    for arguments in (["copy", "r1", "new.db"], ["fork", "r1", "--at", 5]):
        done = cli(*arguments)
        assert (done.exit_code, "damaged at step 2" in done.stderr) == (1, True)
    assert not Path("new.db").exists()


@every_method
def test_from_makes_an_earlier_context_the_one_to_beat_and_keeps_it_otherwise(finished, method):
    tasks = source(method, [row | {"type": "ab"[number // 4 % 2]} for number, row in enumerate(rows())])
    later = api.evolve(method, tasks, finished.config.model, start="r1", settings=finished.config.settings, seed=1)
    assert later.test.empty == pytest.approx(finished.test.evolved, abs=0.15)
    assert (later.outcome, later.context) == ("empty", finished.context)
    assert "The context of run r1 stays" in later.explanation
    kept, first = api.export("r2"), api.export("r1")
    assert (kept.outcome, kept.messages, kept.files) == ("confirmed", first.messages, first.files)
    assert kept.proved_by == finished.head != kept.head
    assert sql("SELECT count(*) FROM episodes WHERE run = 'r2' AND kind = 'empty'") == [(0,)]


BETTER_WRITER = """
def act(request):
    told = json.dumps(request["messages"])
    return reply(request, chance(told) < (0.95 if "LESSON 2.0" in told else 0.5 if taught(request) else 0.1))
"""


@pytest.mark.parametrize("second", ["rsea", "uce"])
def test_a_better_context_replaces_it_and_is_tested_on_nothing_that_either_has_seen(second, tmp_path):
    model = scripted(tmp_path, BETTER_WRITER)
    writer = scripted(tmp_path, "def write(r, own=write): return own(r).replace('LESSON', 'LESSON 2.0')", name="w.py")
    api.evolve("rsea", rows(200), model, instruction="Sort parcels.")
    later = api.evolve(second, rows(300), model, start="r1", writer=writer, split_seed=7)
    assert (later.outcome, "2.0" in later.context, later.config.actor.instruction) == (
        "confirmed",
        True,
        "Sort parcels.",
    )
    api.evaluate("r2", rows(400))

    def inputs(run, *splits):
        found = sql(
            "SELECT split, json_extract(text.body, '$.input') FROM task JOIN text ON hash = task.body WHERE run = ?",
            run,
        )
        return {input for split, input in found if split in splits}

    assert len(inputs(2, "test")) == 150
    assert not inputs(1, "evolve") & inputs(2, "validate")
    assert not inputs(1, "evolve", "validate") & (inputs(2, "test") | inputs(3, "test"))


def test_from_claims_no_more_than_was_proved(tmp_path):
    model = scripted(tmp_path, LEARNER)
    api.evolve("rsea", rows(), model)
    api.evolve("rsea", rows(), scripted(tmp_path, "def act(request): return 'north'", name="other.py"), start="r1")
    assert (api.export("r2").context, api.export("r2").outcome) == (api.export("r1").context, "unconfirmed")
    api.evolve("rsea", rows(), model, gate="none")
    assert "itself unconfirmed" in api.evolve("rsea", rows(), model, start="r3", gate="none", seed=1).explanation


def test_from_needs_a_context(tmp_path):
    model = scripted(tmp_path, "def act(request): return 'north'")
    api.evolve("rsea", rows(), model)
    with pytest.raises(api.InputError, match="handed out no context"):
        api.evolve("rsea", rows(), model, start="r1")


@pytest.mark.parametrize("method", ["rsea"])
def test_a_context_keeps_its_labels_on_tasks_that_use_only_some(finished, tmp_path):
    model, later = scripted(tmp_path, "def act(request): return 'north'", name="flat.py"), rows(240)[120:]
    same = {"model": finished.config.model, "start": "r1", "max_calls": 30, "split": (2, 2, 15)}
    api.evolve("rsea", [row for row in later if row["answer"] == "north"], **same)
    assert (api.export("r2").messages, api.export("r2").outcome) == (api.export("r1").messages, "confirmed")
    wider = [row | {"answer": "up"} if row["answer"] == "east" else row for row in later if row["answer"] != "west"]
    assert api.evolve("rsea", wider, **same).config.labels == ("east", "north", "south", "up", "west")
    assert api.export("r3").outcome == "unconfirmed"
    assert len(api.evaluate("r1", later[::4], model).config.labels) == 4
    other = [row | {"answer": row["answer"][:2]} for row in later]
    assert api.evaluate("r1", other, model).config.labels == ("ea", "no", "so", "we")
