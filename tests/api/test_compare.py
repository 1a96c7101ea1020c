"""Studies: a fair comparison, its table, and its ways of running."""

import csv
import io
import json
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from support import COIN, LEARNER, RECORDING, SWITCHED, cli, command, corridor, recorded, rows, scripted, source, sql

from evogate import api
from evogate.engine.gate.statistics import holm

METHODS = ["rsea:generations=1", "memory:episodes=3", "gepa:iterations=2"]
TEST_EPISODES = (
    "SELECT task, score, episode FROM episodes WHERE run = ? AND split = 'test' AND kind = 'empty' ORDER BY 1"
)


def figures(study):
    """All but what depends on which run asked a question first."""
    return [row.model_dump(exclude={"seconds"}) for row in study.rows]


def until(happened, process):
    deadline = time.monotonic() + 120
    while not happened():
        assert (process.poll(), time.monotonic() < deadline) == (None, True)
        time.sleep(0.01)


def test_a_study_names_the_rows_whose_writer_gave_nothing_usable(tmp_path):
    model = scripted(tmp_path, LEARNER, "def write(request): return ''")
    study = api.compare(["rsea:generations=1", "memory:episodes=3"], rows(40), model, seeds=1)
    assert "The writer gave nothing usable in runs of: rsea generations=1." in study.explanation


def test_holms_procedure():
    corrected, levels = zip(*holm([0.04, 0.01, 0.03, 0.005], 4), strict=True)
    assert corrected == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert levels == pytest.approx([0.05 / 2, 0.05 / 3, 0.05 / 2, 0.05 / 4])
    assert holm([0.02], 3) == [pytest.approx((0.06, 0.05 / 3))]


def test_every_row_meets_the_same_baseline_which_is_played_once(tmp_path):
    model = scripted(tmp_path, LEARNER, RECORDING)
    study = api.compare(METHODS, rows(), model, seeds=2, temperature=0.5, reuse=False, max_calls=400)
    static, *others = study.rows
    assert [row.name for row in study.rows] == [
        "static",
        "rsea generations=1",
        "memory episodes=3",
        "gepa iterations=2",
    ]
    tests = {
        json.loads(body)["input"]
        for (body,) in sql("SELECT text.body FROM task JOIN text ON hash = task.body WHERE split = 'test'")
    }
    untaught = [call for call in recorded(tmp_path) if call["messages"][-1]["content"] in tests]
    assert Counter(call["messages"][0]["content"].count("\n") == 1 for call in untaught)[True] == 2 * 60
    for row in others:
        results = [api.show(run.run) for run in row.runs]
        assert [sql(TEST_EPISODES, run.run) for run in row.runs] == [sql(TEST_EPISODES, run.run) for run in static.runs]
        assert row.score == row.gated == pytest.approx(sum(result.test.evolved for result in results) / 2)
        assert (row.verdict, row.gain) == ("confirmed", pytest.approx(row.score - static.score))
        assert 0 < row.interval[0] < row.gain < row.interval[1]
        assert row.calls == sum(result.calls + result.reused_calls for result in results) / 2
        assert {(result.test.alpha, result.config.budget.calls) for result in results} == {(0.05 / 6, 400)}
    assert study.calls == len(recorded(tmp_path))


def test_the_table_shows_what_the_gate_saved(tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, not taught(request) and number(request) % 5)")
    static, rsea, memory = api.compare(METHODS[:2], rows(), model, seeds=1).rows
    assert (memory.verdict, memory.score, memory.gated) == ("worse", 0, static.score)
    assert (rsea.verdict, rsea.score, rsea.gain, rsea.p) == ("no nominee", static.score, 0, None)


def test_repeating_a_task_under_more_seeds_is_no_more_evidence(tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, taught(request) and number(request) % 20 == 0)")
    one, five = (api.compare(METHODS[1:2], rows(), model, seeds=n, db=f"{n}.db").rows[1] for n in (1, 5))
    assert (five.gain, five.verdict) == (pytest.approx(one.gain), "unproved")
    assert 0.05 < one.p == pytest.approx(five.p, abs=0.01)


def test_identical_episodes_of_one_game_count_once_under_any_number_of_seeds(tmp_path):
    same = """
        def reset(self, task, seed):
            return {"text": "A door."}

        def step(self, action):
            return {"text": "Done.", "score": action == "open", "done": True}
    """
    model = scripted(tmp_path, "def act(request): return 'open' if 'That failed' in json.dumps(request) else 'wait'")
    row = api.compare(["memory:episodes=1"], corridor(tmp_path, same), model, seeds=2, workers=1).rows[1]
    assert (row.gain, row.p, row.verdict) == (1, 0.5, "unproved")


def test_useless_rows_are_corrected_for_their_number_and_for_earlier_nominees(tmp_path):
    model, methods = scripted(tmp_path, COIN), [f"memory:episodes={count}" for count in range(1, 7)]
    api.evolve("memory", rows(40), model)
    study = api.compare(methods, rows(40), model, seeds=1)
    ps = [row.p for row in study.rows[1:]]
    assert min(row.p_holm for row in study.rows[1:]) == pytest.approx(min(1, 7 * min(ps)))
    assert "1 nominees that these test tasks had met before" in study.explanation
    assert api.evolve("memory", rows(40), model, seed=9).test.alpha == 0.05 / (7 * 8)
    assert api.fork(study.rows[1].runs[0].run, 1, settings={"episodes": 7}).test.alpha == 0.05 / (8 * 9)
    assert api.fork(study.rows[1].runs[0].run, 4).test.alpha == 0.05 / 7


def test_an_environment_that_cannot_replay_shares_its_baseline_too(tmp_path):
    game = corridor(tmp_path, "replayable = False\ndef during(self, action): open(HERE / 'steps', 'a').write('.')")
    study = api.compare(["memory:episodes=1"], game, scripted(tmp_path, "def act(request): return 'go'"), seeds=1)
    assert len((tmp_path / "steps").read_text()) == 3 * (2 * study.test_tasks + 1)


def test_a_methods_need_of_a_verifier_gives_it_to_all(tmp_path):
    (tmp_path / "fuse").write_text("0")
    with pytest.raises(api.Paused):
        api.compare(["rsiagent", "rsea"], source("rsiagent"), scripted(tmp_path, LEARNER, SWITCHED), seeds=1)
    (actor,) = {result.config.actor for result in api.runs()}
    assert actor.verify


def test_a_study_file_with_ablations_in_every_format(tmp_path):
    (tmp_path / "study").mkdir()
    source("rsea").rename(tmp_path / "study" / "tasks.csv")
    scripted(tmp_path / "study", LEARNER)
    text = """
        tasks = "tasks.csv"
        model = "py:model.py:model"
        seeds = 4
        max-calls = 900
        methods = ["rsea"]
        settings = { generations = 1, rsea.cases = 2, rsea.episodes = 9 }

        [[rows]]
        name = "=no | <b>playbook"
        method = "RSEA"
        gate = "paper"
        settings = { layers = ["strategy", "skills"], cases = 1 }
    """
    (tmp_path / "study" / "my.toml").write_text(text, encoding="utf-16")
    done = cli("compare", "study/my.toml", "memory", "--seeds", 1, "--set", "episodes=2", "--json")
    study = json.loads(done.stdout)
    own = [(row["settings"].get("cases"), row["settings"].get("episodes")) for row in study["rows"]]
    assert own == [(None, None), (2, 2), (1, 2), (None, 2)]
    assert [run["outcome"] for row in study["rows"] for run in row["runs"]][1:3] == ["confirmed", "unconfirmed"]

    table = list(csv.DictReader(io.StringIO(cli("show", "s1", "--format", "csv").stdout)))
    assert [float(row["score"]) for row in table] == [row["score"] for row in study["rows"]]
    assert table[2]["name"] == "'=no | <b>playbook"
    markdown = cli("show", "s1", "--format", "markdown").stdout.splitlines()
    assert ({line.replace("\\|", "").count("|") for line in markdown}, "<b>" in markdown[4]) == ({10}, False)
    assert f"{study['rows'][1]['score']:.1%}" in cli("show", "s1").stdout
    assert cli("report", "s1").exit_code == 0
    page = Path("s1.html").read_text()
    assert (page.count('<g class="point'), "<b>play" in page, str(tmp_path) in page) == (4, False, False)
    assert "LESSON" in cli("export", study["rows"][1]["runs"][0]["run"]).stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "Name from 1 to"),
        (["rsea", "nothing"], "no method 'nothing'"),
        (["rsea", "apex"], "apex needs tasks"),
        (["rsea", "RSEA"], "Two rows"),
        (["rsea:generations"], "KEY=VALUE"),
        (["rsea:generation=2"], "Did you mean"),
        (["rsea", "--set", "cycles=2"], "No method of this study"),
        (["rsea", "--seeds", 0], "'seeds' cannot be 0"),
        (["rsea", "--embedder", "x.gguf"], "no effect"),
        (["rsea", "--jobs", 2, "--cluster", "nowhere"], "Leave one out"),
        (["rsea", "--max-calls", 5], "cannot pay"),
        (["cheatsheet:replies=right"], "needs variant=retrieval"),
        (["format.toml"], "to the command line"),
        (["none.toml"], "none.toml"),
        (["bad.toml"], "no key of a row 'actor'"),
    ],
)
def test_a_study_that_makes_no_sense_stores_nothing(arguments, named, tmp_path):
    Path("format.toml").write_text('format = "csv"')
    Path("bad.toml").write_text('[[rows]]\nmethod = "rsea"\nactor = "react"')
    done = cli("compare", *arguments, "--tasks", source("rsea"), "--model", scripted(tmp_path, LEARNER))
    assert (done.exit_code, named in done.stderr, Path("evogate.db").exists()) == (2, True, False)


def test_a_paused_study_goes_on_by_resume_or_by_the_same_command(tmp_path):
    model, fuse, tasks = scripted(tmp_path, LEARNER, SWITCHED), tmp_path / "fuse", source("rsea")
    calm = api.compare(METHODS, tasks, model, seeds=2, db="calm.db")
    again = ["compare", *METHODS, "--tasks", tasks, "--model", model, "--seeds", 2, "--json"]
    for arguments in (again, again, ["resume", "--json"]):
        fuse.write_text("150")
        done = cli(*arguments)
        assert (done.exit_code, json.loads(done.stdout)["status"], "resume s1" in done.stderr) == (1, "paused", True)
    assert "unfinished" in cli("show", "s1").stdout
    assert cli("evolve", "rsea", "--tasks", tasks, "--model", model, "--name", "s1").exit_code == 2
    fuse.unlink()
    tasks.unlink()
    study = api.resume_study("s1")
    assert (figures(study), study.calls, api.list_studies()) == (figures(calm), calm.calls, ["s1"])


def test_what_befalls_a_study_in_mid_course_shows_in_its_table(tmp_path):
    model, fuse = scripted(tmp_path, LEARNER, SWITCHED), tmp_path / "fuse"
    fuse.write_text("150")
    with pytest.raises(api.Paused):
        api.compare([f"memory:episodes={count}" for count in (2, 3, 4)], rows(), model, seeds=1)
    first, (task,) = api.show_study("s1").rows[1], sql("SELECT id FROM task WHERE split = 'test'")[0]
    with pytest.raises(api.Paused):
        api.resume_study("s1", skip=[task])
    fuse.unlink()
    for seed in (1, 2, 3):
        api.evolve("memory", rows(), model, seed=seed, settings={"episodes": 1})
    (tmp_path / "model.py").write_text((tmp_path / "model.py").read_text() + "# mended")
    study = api.resume_study("s1", accept_change=True)
    assert all(words in study.explanation for words in (f"Skipped: {task}", "own baseline", "3 nominees that"))
    assert api.show(study.rows[3].runs[0].run).test.alpha == 0.05 / (3 * 6)
    for row in study.rows[1:]:
        assert row.gain == pytest.approx(((row.score - study.rows[0].score) * 59 - 1) / 60)
    assert study.rows[1].gain < first.gain


def test_a_run_copied_in_from_another_study_leaves_this_one_whole(tmp_path):
    model = scripted(tmp_path, LEARNER)
    study = api.compare(["memory:episodes=1"], rows(40), model, seeds=1)
    api.compare(["memory:episodes=2"], rows(40), model, seeds=1, db="other.db")
    api.copy("s1.memory-episodes=2.0", "evogate.db", db="other.db")
    assert (api.show_study("s1"), api.latest()) == (study, "s1.memory-episodes=2.0")


def test_jobs_give_the_same_table_and_die_with_the_study(tmp_path):
    model, tasks, log = scripted(tmp_path, LEARNER, SWITCHED), source("rsea"), tmp_path / "calls.jsonl"
    calm = api.compare(METHODS, tasks, model, seeds=2, db="calm.db")
    log.unlink()
    log.touch()
    arguments = command("compare", *METHODS, "--tasks", tasks, "--model", model, "--seeds", 2, "--jobs", 2)
    with subprocess.Popen(arguments, env=os.environ | {"CALL_SECONDS": "0.02"}) as process:
        try:
            until(lambda: log.read_bytes().count(b"\n") > 130, process)
            until(lambda: sum(result.status == "running" for result in api.runs()) == 2, process)
        finally:
            process.kill()
    assert cli("resume", "--jobs", 2).exit_code == 0
    assert figures(api.show_study("s1")) == figures(calm)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setenv("EVOGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CALL_SECONDS", "0.003")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


def test_a_cluster_survives_a_killed_worker_and_brings_every_run_home(cluster, tmp_path):
    model, tasks, log = scripted(tmp_path, LEARNER, SWITCHED), source("rsea"), tmp_path / "calls.jsonl"
    address, fuse = cluster.scheduler.address, tmp_path / "fuse"
    calm = api.compare(METHODS[:2], tasks, model, seeds=1, db="calm.db")
    fuse.write_text("20")
    with pytest.raises(api.Paused, match="the model is down"):
        api.compare(METHODS[:2], tasks, model, seeds=1, cluster=address)
    assert (api.show("s1.static.0").status, api.show("s1.static.0").calls) == ("paused", 20)
    fuse.unlink()
    log.write_text("")

    with subprocess.Popen(command("resume", "--cluster", address)) as process:
        try:
            until(lambda: log.read_bytes().count(b"\n") > 60, process)
            busy = [worker for worker, keys in cluster.processing().items() if keys]
            for pid in cluster.run(os.getpid, workers=busy).values():
                os.kill(pid, signal.SIGKILL)
            assert (bool(busy), process.wait(120)) == (True, 0)
        finally:
            process.kill()
    study = api.show_study("s1")
    assert figures(study) == figures(calm)
    assert len(recorded(tmp_path)) <= study.calls - 20 + 16 * len(busy)
    assert list((tmp_path / "cache" / "cluster").iterdir()) == []
    assert api.evolve("memory", tasks, model, seed=5, settings={"episodes": 1}).test.alpha == 0.05 / (2 * 3)


def test_a_study_files_command_finds_its_script_beside_it(tmp_path):
    (folder := tmp_path / "my study").mkdir()
    for name in ("agent.py", "test"):
        (folder / name).touch()
    (folder / "study.toml").write_text('agent = "cmd:python agent.py test"')
    assert api.read_study(folder / "study.toml")["agent"] == f"cmd:python '{folder / 'agent.py'}' test"
