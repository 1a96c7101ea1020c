"""verify catches any one change to a ledger, and a forger who recomputes the hashes.

That it passes sound runs is shown by every test of the suite: see conftest.py.
"""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from forgery import cover_up, execute, rewrite, unguarded
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from support import COIN, LEARNER, LEARNING, SWITCHED, cli, rows, scripted, sql

from evogate import api
from evogate.db import tables

pytestmark = pytest.mark.tampers

COLUMNS = [
    (name, column.name)
    for name, table in tables.Row.metadata.tables.items()
    for column in table.columns
    if name != "patch"
]  # which test_growth.py forges
TASKS = {"tasks": rows(24), "split": (8, 6, 10), "settings": {"generations": 2}}


def fault(run=None, **options):
    return next((result.fault for result in api.verify(run, **options) if result.fault), None)


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """Every table has rows: a finished run, one that paused and then met the same test tasks, and one still paused."""
    folder = tmp_path_factory.mktemp("eventful")
    options = TASKS | {"model": scripted(folder, LEARNER, SWITCHED), "db": folder / "evogate.db", "gate": "none"}
    api.evolve("rsea", **options)
    for seed in (1, 2):
        (folder / "fuse").write_text("17")
        with pytest.raises(api.Paused):
            api.evolve("rsea", seed=seed, **options)
    (folder / "fuse").unlink()
    api.resume("r2", db=options["db"])
    assert fault(db=options["db"], replay=True) is None
    return options["db"]


def other(value):
    if isinstance(value, str):
        return f"{value[:-1]}{'1' if value.endswith('0') else '0'}"
    return "0" if value is None else value + 1 if value != 1 else 0


def tamper(table, column, how, first, second):
    """Says whether the table now differs. Some changes are refused by its keys."""
    with unguarded() as connection:
        names = [row[1] for row in connection.execute(f'PRAGMA table_info("{table}")')]
        before = connection.execute(f'SELECT * FROM "{table}"').fetchall()
        one, two = (list(before[number % len(before)]) for number in (first, second))
        changed, place = [] if how == "drop" else [list(one)], names.index(column)
        if how == "alter":
            changed[0][place] = other(one[place])
        elif how == "swap":
            changed.append(list(two))
            changed[0][place], changed[1][place] = two[place], one[place]
        try:
            for row in [one, two][: 1 + (how == "swap")]:
                connection.execute(f'DELETE FROM "{table}" WHERE {" AND ".join(f"[{n}] IS ?" for n in names)}', row)
            connection.executemany(f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(names))})', changed)
        except sqlite3.IntegrityError:
            pass  # which has dropped a row
        return set(connection.execute(f'SELECT * FROM "{table}"')) != set(before)


@pytest.mark.parametrize(("table", "column"), COLUMNS)
def test_a_change_to_any_column_is_caught(table, column, eventful):
    shutil.copy(eventful, "evogate.db")
    assert tamper(table, column, "alter", -1, 0)
    assert fault()


PLACES = st.integers(-3, 10**4)
CHANGES = st.tuples(st.sampled_from(COLUMNS), st.sampled_from(["alter", "drop", "swap"]), PLACES, PLACES)


@given(CHANGES)
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_one_record_altered_dropped_or_reordered_is_caught(eventful, change):
    shutil.copy(eventful, "evogate.db")
    assume(tamper(*change[0], *change[1:]))
    assert fault()


@pytest.mark.parametrize("method", LEARNING)
def test_a_sound_run_passes_and_a_dropped_end_does_not(finished):
    done = cli("verify", "r1", "--replay", "--head", finished.head)
    assert (done.exit_code, "sound" in done.stdout, "and replayed" in done.stdout) == (0, True, True)
    assert cli("verify", "r1", "--head", "0" * 32).exit_code == 1
    execute('DELETE FROM "transition" WHERE seq = ?', finished.transitions)
    done = cli("verify", "--json")
    assert (done.exit_code, json.loads(done.stdout)["runs"][0]["fault"]["seq"]) == (1, finished.transitions)


@pytest.mark.parametrize("method", LEARNING)
def test_any_flipped_decision_is_caught_though_its_chain_was_recomputed(finished, method, finished_runs):
    edges = [line.split() for line in api.diagram(method).splitlines() if ":" in line]
    flips = {
        (entry.trigger, trigger): (entry.seq, target.rstrip(":"))
        for entry in api.log("r1")
        for source, _, target, trigger, *_ in edges
        if source == entry.source and trigger != entry.trigger
    }
    assert ("confirm", "revert_to_empty") in flips
    for (_, trigger), (seq, target) in flips.items():
        shutil.copy(finished_runs(method), "evogate.db")
        execute('UPDATE "transition" SET "trigger" = ?, target = ? WHERE seq = ?', trigger, target, seq)
        cover_up()
        found = fault("r1")
        assert (found.seq, found.check) == (seq, "edges")


def test_covering_up_nothing_changes_nothing(tmp_path):
    result = api.evolve("rsea", model=scripted(tmp_path, LEARNER), **TASKS)
    cover_up()
    assert fault("r1", replay=True, head=result.head) is None


def forged_p():
    rewrite(
        "transition", "evidence", "source = 'TEST'", lambda e: e["comparison"].update(p=0.01) or e.update(labels=None)
    )


def forged_test_scores():
    forged_p()
    rewrite("transition", "evidence", "source = 'TEST'", lambda e: e.update(nominee=dict.fromkeys(e["nominee"], 1.0)))


def forged_episode_scores():
    forged_p()
    where = "score = 0 AND seq = (SELECT max(seq) FROM episode)"
    rewrite("episode", "body", where, lambda episode: episode.update(score=1.0))
    execute(f"UPDATE episode SET score = 1 WHERE {where}")


def forged_actions():
    forged_p()
    where = "score = 0 AND seq = (SELECT max(seq) FROM episode)"
    rewrite("episode", "body", where, lambda e: e["steps"][0].update(action=e["expected"]) or e.update(score=1.0))
    execute(f"UPDATE episode SET score = 1 WHERE {where}")


def dropped_losses():
    forged_p()
    rewrite("transition", "evidence", "source = 'TEST'", lambda e: e.update(skipped=list(e["empty"])[:3]))


def another_release():
    forged_episode_scores()
    rewrite("run", "config", "1", lambda config: config.update(version="9"))


def older_rules():
    forged_p()
    rewrite("transition", "evidence", "source = 'TEST'", lambda e: e.update(rules=1))


def forged_nominee():
    rewrite("transition", "evidence", "source = 'NOMINATE'", lambda e: e["nominee"].update(text="Another."))


@pytest.mark.parametrize(
    ("forge", "named"),
    [
        (forged_p, "'comparison' does not recompute"),
        (forged_test_scores, "'nominee' does not recompute"),
        (forged_episode_scores, "its reply earns 0"),
        (another_release, "its reply earns 0"),
        (forged_actions, "an action that the model did not give"),
        (dropped_losses, "nobody skipped"),
        (older_rules, "other rules than those of the run's version"),
        (forged_nominee, "not the method's choice"),
    ],
)
def test_a_no_that_was_forged_into_a_yes_is_caught(forge, named, tmp_path):
    result = api.evolve("rsea", rows(60), scripted(tmp_path, COIN), seed=2)
    assert api.log("r1")[-1].source == "TEST"
    assert result.outcome == "empty"
    forge()
    execute("""UPDATE "transition" SET "trigger" = 'confirm', target = 'CONFIRMED' WHERE source = 'TEST'""")
    cover_up()
    assert named in fault().message
    assert (cli("report", "r1").exit_code, Path("r1.html").exists()) == (1, False)


@pytest.mark.parametrize("method", ["rsea"])
@pytest.mark.parametrize(
    ("table", "column", "where", "change", "named"),
    [
        ("transition", "evidence", "seq = 4", lambda e: e["best"].update(dict.fromkeys(e["best"], 0.0)), "it earned"),
        ("transition", "evidence", "seq = 2", lambda e: e["scores"].popitem(), "does not follow from the episodes"),
        ("transition", "memory", "seq >= 5", lambda m: m["best"]["context"].update(strategy="x"), "best context"),
        ("task", "body", "position IN (0, 119)", lambda task: task.update(group="g"), "shares its group"),
        ("run", "config", "1", lambda config: config.update(seed=5), "another task, context or seed"),
        ("run", "config", "1", lambda config: config.update(gate="none"), "--gate none"),
    ],
)
def test_forged_evidence_is_caught(table, column, where, change, named, finished):
    rewrite(table, column, where, change)
    cover_up()
    assert named in fault().message


@pytest.mark.parametrize("method", ["rsea"])
def test_a_test_task_that_was_played_early_is_caught(finished):
    ((early,), (late,)) = sql("SELECT id FROM task WHERE position IN (0, 119)")
    execute("UPDATE task SET split = iif(id = ?, 'test', 'evolve') WHERE id IN (?, ?)", early, early, late)
    cover_up()
    assert fault().message == f"The test task {early} was played before the test."


@pytest.mark.parametrize("method", ["rsea"])
def test_an_answer_to_another_question_is_caught(finished):
    first = "SELECT prompt, request, seed FROM call WHERE seq = 1"
    execute(f"UPDATE call SET (prompt, request, seed) = ({first}) WHERE seq = 15")
    cover_up()
    assert "another question" in fault().message


def test_a_change_that_was_accepted_and_undone_is_no_fault(tmp_path):
    model, mended = scripted(tmp_path, LEARNER, SWITCHED), scripted(tmp_path, COIN, SWITCHED, name="mended.py")
    calm = api.evolve("rsea", rows(), model, db="calm.db", full_test=True)
    (tmp_path / "fuse").write_text(str(calm.calls - 90))
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), model, full_test=True)
    (tmp_path / "fuse").write_text("50")
    with pytest.raises(api.Paused):
        api.resume(model=mended, accept_change=True)
    (tmp_path / "fuse").unlink()
    assert api.resume().test == calm.test
    assert fault(replay=True) is None


def test_an_uncounted_try_on_worn_test_tasks_is_caught(eventful):
    shutil.copy(eventful, "evogate.db")
    execute("DELETE FROM prior")
    cover_up()
    assert "was not counted" in fault("r2").message


@pytest.mark.parametrize("method", ["rsea"])
def test_only_the_replay_sees_a_lesson_that_the_writer_did_not_write(finished):
    with unguarded() as connection:
        connection.execute("UPDATE call SET reply = (SELECT reply FROM call WHERE seq = 1) WHERE seq = 3")
    cover_up()
    assert fault() is None
    found = fault(replay=True)
    assert (found.seq, found.check) == (3, "replay")


@pytest.mark.parametrize("method", ["rsea"])
def test_a_forged_view_is_caught(finished):
    sql("DROP VIEW runs")
    sql("CREATE VIEW runs AS SELECT 'r1' AS run, 'confirmed' AS outcome")
    assert fault("r1").message == "The view runs is not evogate's."


@pytest.mark.parametrize("method", ["rsea"])
def test_reading_a_damaged_run_points_to_verify(finished):
    execute("DELETE FROM text WHERE hash IN (SELECT evidence FROM 'transition')")
    for command in (["log", "r1"], ["why", "r1", 4], ["show", "r1"], ["runs"], ["export", "r1"]):
        done = cli(*command)
        assert (done.exit_code, "evogate verify" in done.stderr) == (1, True)


def test_reading_runs_no_code_that_a_ledger_names(tmp_path):
    trap = "from pathlib import Path\nPath(__file__).with_name('ran').touch()\n"
    (tmp_path / "scorer.py").write_text(f"{trap}def score(task): return float(task['reply'] == task['answer'])")
    api.evolve("rsea", rows(60), scripted(tmp_path, LEARNER, trap), scorer="py:scorer.py:score")
    Path("ran").unlink()
    for command in (
        ["verify", "--replay"],
        ["why", "r1", 4],
        ["report", "r1"],
        ["export", "r1"],
        ["copy", "r1", "b.db"],
    ):
        assert cli(*command).exit_code == 0
    assert not Path("ran").exists()
