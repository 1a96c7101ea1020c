"""Environments that are slow, unsafe or broken, in their real worker processes."""

import json
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import command, corridor, episodes, evogate, scripted, sql

from evogate import api
from evogate.core.errors import Breakdown
from evogate.core.worker import Worker

WALK = "def act(request): return 'on'"
SMALL = {"split": (4, 4, 5), "settings": {"generations": 1}}


def run(tmp_path, *overrides, **options):
    return api.evolve("rsea", corridor(tmp_path, *overrides), scripted(tmp_path, WALK), **SMALL | options)


def test_a_slow_episode_does_not_hold_up_the_others(tmp_path):
    waits_for_the_rest = """
    def during(self, action):
        try:
            (HERE / "slow").touch(exist_ok=False)
        except FileExistsError:
            if self.room == 3:
                (HERE / f"finished-{self.task}").touch()
            return
        while len(list(HERE.glob("finished-*"))) < 3:
            time.sleep(0.02)
    """
    assert run(tmp_path, waits_for_the_rest, timeout=60).test.empty == 1
    assert not sql("SELECT * FROM event")
    assert sql("SELECT max(seconds) < 60 FROM call") == [(1,)]


def test_episodes_share_no_globals_and_no_thread(tmp_path):
    unsafe = """
    def reset(self, task, seed):
        global current
        current = self.task = task
        self.room = 0
        return "start"

    def during(self, action):
        import threading
        assert current == self.task and threading.current_thread() is threading.main_thread()
    """
    assert run(tmp_path, unsafe, workers=4).test.empty == 1


FAULTS = {
    "raise KeyError('lost')": "raised KeyError: 'lost'",
    "os.kill(os.getpid(), 11)": "crashed with status -11",
    "time.sleep(600)": "gave no answer in 4 seconds",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_environment_pauses_and_is_never_a_score(fault, tmp_path):
    breaks = f"""
    def during(self, action):
        if not (HERE / "mended").exists():
            {fault}
    """
    with pytest.raises(api.Paused, match=f"{FAULTS[fault]}.*--skip t"):
        run(tmp_path, breaks, timeout=4 if "sleep" in fault else 60, workers=1)
    assert episodes() == []
    (tmp_path / "mended").touch()
    assert api.resume(timeout=60).test.empty == 1


@pytest.mark.parametrize("replayable", [True, False])
def test_a_crash_now_and_then_leaves_the_result_alone(replayable, tmp_path):
    crashes_once = f"""
    replayable = {replayable}
    def during(self, action):
        if self.task % 7 == 0 and self.room == 2 and not (mark := HERE / f"crashed-{{self.task}}").exists():
            mark.touch()
            os._exit(1)
    """
    assert run(tmp_path, crashes_once, split=(7, 6, 7)).test.empty == 1
    assert len(list(tmp_path.glob("crashed-*"))) == 3
    assert {
        len(episode["steps"])
        for episode in episodes("context NOT IN (SELECT hash FROM text WHERE body LIKE '%shortened%')")
    } == {3}


@pytest.mark.parametrize("returned", ["None", "('text', 1, True)", "{'score': 5}", "{'reward': 1}", "'x' * 2_000_000"])
def test_what_is_no_observation_pauses(returned, tmp_path):
    with pytest.raises(api.Paused, match=r"returned|past the limit"):
        run(tmp_path, f"def step(self, action): return {returned}", workers=1)


def test_only_a_played_instance_is_closed_and_a_set_has_one_order_in_every_worker(tmp_path):
    game = """
    def see(self, text):
        self.log = vars(self).get("log") or open(HERE / "orders", "a")
        return {"text": text, "choices": {"on", "up", "down", "left", "right", "back"}}

    def close(self):
        self.log.write(" ".join(self.see("")["choices"]) + "\\n")
        self.log.close()
    """
    run(tmp_path, game)
    orders = (tmp_path / "orders").read_text().splitlines()
    assert (len(set(orders)), len(orders) > 10) == (1, True)


def test_a_task_that_breaks_only_while_its_detours_are_cut_can_be_skipped(tmp_path):
    game = """
    def tasks(self):
        return [{"n": n, "split": "test" if n > 4 else "dev" if n > 2 else "train"} for n in range(10)]

    def during(self, action):
        assert self.task["n"] != 1 or action != "step 1" or self.room == 2
    """
    model = scripted(tmp_path, "def act(request): return f\"step {len(request['messages']) // 2 - 1}\"")
    with pytest.raises(api.Paused, match="--skip t2"):
        api.evolve("rsea", corridor(tmp_path, game), model, settings={"generations": 1})
    assert api.log("r1")[-1].target == "REWRITE"
    assert api.resume(skip=["t2"]).status == "finished"


def test_an_environment_that_is_edited_in_mid_run_is_not_mixed_with_the_old_one(tmp_path):
    edits = "def during(self, action): Path(__file__).write_text(Path(__file__).read_text() + '#'); os._exit(1)"
    with pytest.raises(api.Paused, match="was edited while the run went on"):
        run(tmp_path, edits, workers=1)


def is_running(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout[:1] not in ("", "Z")


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_workers_and_what_they_started_end_with_the_run(ending, tmp_path):
    hangs = """
    def during(self, action):
        import subprocess
        child = subprocess.Popen(["sleep", "600"])
        (HERE / "new").write_text(f"{os.getpid()} {child.pid}")
        (HERE / "new").rename(HERE / "pids")
        time.sleep(600)
    """
    arguments = ["--tasks", corridor(tmp_path, hangs), "--model", scripted(tmp_path, WALK), "--workers", 1]
    with subprocess.Popen(command("evolve", "rsea", *arguments)) as process:
        while not Path("pids").exists():
            assert process.poll() is None
            time.sleep(0.05)
        pids = Path("pids").read_text().split()
        assert all(map(is_running, pids))
        getattr(process, ending)()
    for _ in range(600):
        if not any(map(is_running, pids)):
            return
        time.sleep(0.1)
    pytest.fail("a process outlived the run")


def test_what_an_environment_prints_stays_out_of_the_result(tmp_path):
    tasks = corridor(tmp_path, "def during(self, action): os.write(1, b'noise'); print('more')")
    done = evogate("evolve", "rsea", "--tasks", tasks, "--model", scripted(tmp_path, WALK), "--json")
    assert (json.loads(done.stdout)["status"], "noisemore" in done.stderr) == ("finished", True)


def test_a_changed_environment_is_refused_and_a_run_resumes_from_any_folder(tmp_path, monkeypatch):
    corridor(tmp_path)
    model = scripted(tmp_path, "def act(request): return 'on' if (HERE / 'mended').exists() else None")
    with pytest.raises(api.Paused):
        api.evolve("rsea", "py:corridor.py:Corridor", model, **SMALL)
    (tmp_path / "mended").touch()
    monkeypatch.chdir(tmp_path.parent)
    corridor(tmp_path, "max_steps = 2")
    with pytest.raises(api.InputError, match=r"The environment \(py:corridor.py:Corridor\) changed"):
        api.resume(db=tmp_path / "evogate.db")
    corridor(tmp_path)
    assert api.resume(db=tmp_path / "evogate.db").test.empty == 1


class Unknown:
    """Stands for a class that a worker cannot import."""


def test_a_worker_that_cannot_import_its_object_fails_without_waiting_for_the_timeout(monkeypatch):
    monkeypatch.setattr(Unknown, "__module__", "only_here")
    monkeypatch.setitem(sys.modules, "only_here", sys.modules[__name__])
    with closing(Worker("it", Unknown, folder=".", timeout=30)) as worker, pytest.raises(Breakdown, match="crashed"):
        worker.call("describe").result()
