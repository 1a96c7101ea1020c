"""What can befall a run's process, its disk and its pipes. Kills at random are in test_every_method.py."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import LEARNER, SWITCHED, command, recorded, rows, scripted, source, write_csv

from evogate import api

HANGS = """
def act(request, own=act):
    if os.environ.get("HANG") and len((HERE / "calls.jsonl").read_text().splitlines()) >= 30:
        (HERE / "hanging").touch()
        time.sleep(600)
    return own(request)
"""


@pytest.fixture
def calm(tmp_path):
    """An undisturbed run, and the command that repeats it."""
    tasks, model = source("rsea"), scripted(tmp_path, LEARNER, SWITCHED, HANGS)
    result = api.evolve("rsea", tasks, model, db="calm.db")
    (tmp_path / "calls.jsonl").unlink()
    return result, command("evolve", "rsea", "--tasks", tasks, "--model", model)


def stopped(arguments, by, **environment):
    """In its 30th call."""
    with subprocess.Popen(arguments, env=os.environ | {"HANG": "1"} | environment, stderr=subprocess.PIPE) as process:
        while not Path("hanging").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(by)
        return process.communicate(timeout=60)[1].decode(), process.returncode


def test_sigterm_stops_a_run_as_ctrl_c_does_and_an_edited_task_file_changes_nothing(calm):
    errors, status = stopped(calm[1], signal.SIGTERM)
    assert (status, "evogate resume r1" in errors, api.show("r1").calls) == (130, True, 29)
    write_csv(Path("tasks.csv"), [row | {"answer": "other"} for row in rows(50)])
    assert api.resume().head == calm[0].head


def test_a_killed_runs_ledger_moves_without_its_log(calm, tmp_path):
    stopped(calm[1], signal.SIGKILL, CALL_SECONDS="0.1")
    shutil.move("evogate.db", "moved.db")
    Path("evogate.db-wal").unlink()
    assert api.show("r1", db="moved.db").calls >= 29 - 6
    assert api.resume(db="moved.db").head == calm[0].head


@pytest.mark.parametrize("kilobytes", [16, 400, 900])
def test_a_full_disk_gets_a_message_and_loses_nothing(calm, kilobytes, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1024,) * 2)

    (tmp_path / "calls.jsonl").symlink_to(os.devnull)
    done = subprocess.run(calm[1], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, "check the disk" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    again = command("resume") if "Run r1" in done.stderr else calm[1]
    assert subprocess.run(again, capture_output=True).returncode == 0
    assert api.show("r1").head == calm[0].head


def test_a_run_outlives_the_reader_of_its_output(calm, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run(calm[1], stdout=writer, stderr=writer)
    assert (api.show("r1").head, len(recorded(tmp_path))) == (calm[0].head, calm[0].calls)
    assert subprocess.run(command("log", "r1"), stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)
    with open("/dev/full", "w") as full:
        done = subprocess.run(command("log", "r1"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode > 0, "disk is full" in done.stderr, "Traceback" in done.stderr) == (True, True, False)
