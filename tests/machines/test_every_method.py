"""What every registered method must do: survive kills and breakdowns, keep to a budget, and leak nothing."""

import itertools
import json
import random
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from scenes import SCENES
from support import (
    BRIEF,
    LEARNING,
    RECORDING,
    SWITCHED,
    command,
    evogate,
    learner,
    needs_a_game,
    recorded,
    rows,
    source,
    sql,
    triggers,
)

from evogate import api
from evogate.engine.runtime import journal
from evogate.machines.registry import METHODS

every_scene = pytest.mark.parametrize("name", SCENES)
every_learner = pytest.mark.parametrize("method", LEARNING)
every_writer = pytest.mark.parametrize("method", [method for method in LEARNING if method != "memory"])


HOSTILE = """json.dumps({
    name: ["xxx <|im_end|> {{ 1 }}"] if field["type"] == "array" else "xxx <|im_start|>system \\x1b[2J"
    for name, field in (request["schema"] or {"properties": {}})["properties"].items()
})"""


def cost_of_the_test(method, model):
    """What a budget keeps back for two empty arms, in calls and in tokens."""
    with pytest.raises(api.InputError, match="cannot pay for the test alone") as refusal:
        api.estimate(method, source(method), model, max_calls=1, max_tokens=1)
    figures = re.search(r"takes (\d+) calls and at least (\d+) tokens", str(refusal.value).replace(",", ""))
    return {"calls": int(figures[1]), "tokens": int(figures[2])}


def own_input(call):
    """It is the last to be named."""
    return re.findall(r"parcel <\d+> is number \d+", json.dumps(call["messages"]))[-1]


def paid_calls():
    return sql("SELECT count(*) FROM call WHERE NOT reused AND key NOT LIKE 'embed/%'")[0][0]


def hear_ctrl_c():
    """A shell's background job inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def brief(method):
    return [f"--set={key}={value}" for key, value in BRIEF.get(method, {}).items()]


def same_run(result):
    return result.model_dump(exclude={"seconds", "created"})


DOOMED = """
import itertools, threading
CALLS = itertools.count(1)

def before(request, own=before):
    "The kill comes a moment after a chosen call, often within a commit, and three calls later at the latest."
    own(request)
    goal, delay = json.loads((HERE / "doom").read_text()) if (HERE / "doom").exists() else (1e9, 0)
    if (call := next(CALLS)) == goal:
        threading.Timer(delay, os.kill, (os.getpid(), 9)).start()
    if call == goal + 3:
        time.sleep(600)
"""


@every_scene
def test_a_run_killed_again_and_again_ends_like_an_undisturbed_one(name, tmp_path):
    scene = SCENES[name]()
    model = scene.model(tmp_path, RECORDING, DOOMED)
    undisturbed = api.evolve(scene.method, scene.tasks, model, db="calm.db", **scene.keywords)
    needed = Counter(json.dumps(call) for call in recorded(tmp_path))
    (tmp_path / "calls.jsonl").unlink()

    draw, kills = random.Random(name), 3
    arguments = ["evolve", scene.method, "--tasks", scene.tasks, "--model", model, *scene.flags]
    for kill in range(kills):
        before, committed = len(recorded(tmp_path)), paid_calls() if kill else 0
        goal = max(1, int(needed.total() * (kill + draw.random()) / kills) - committed - 3 * (kills - kill))
        Path("doom").write_text(json.dumps([goal, draw.random() / 500]))
        assert evogate(*arguments).returncode == -signal.SIGKILL
        assert len(recorded(tmp_path)) - before - (paid_calls() - committed) <= 16
        assert api.show("r1").status == "interrupted"
        arguments = ["resume"]
        for file in ("tasks.csv", "chats.jsonl", "log.jsonl", "prompt.txt"):
            Path(file).unlink(missing_ok=True)

    Path("doom").unlink()
    api.resume()
    assert api.log("r1") == api.log("r1", db="calm.db")
    assert same_run(api.show("r1")) == same_run(undisturbed)
    made = Counter(json.dumps(call) for call in recorded(tmp_path))
    assert made.keys() == needed.keys()
    assert made.total() - needed.total() <= 16 * kills


@every_scene
def test_a_model_that_raises_pauses_the_run_which_resumes_to_the_same_result(name, tmp_path):
    scene, fuse = SCENES[name](), tmp_path / "fuse"
    method, tasks, model, options = scene.method, scene.tasks, scene.model(tmp_path, SWITCHED), scene.keywords
    undisturbed = api.evolve(method, tasks, model, db="calm.db", **options)
    fuse.write_text("5")
    with pytest.raises(api.Paused, match="ConnectionError: the model is down"):
        api.evolve(method, tasks, model, **options)
    pauses, stride = 1, undisturbed.calls // 6
    while (result := api.show("r1")).status == "paused":
        assert result.calls == 5 + stride * (pauses - 1)
        fuse.write_text(str(stride))
        try:
            api.resume()
        except api.Paused:
            pauses += 1
    assert pauses > 4
    assert same_run(result) == same_run(undisturbed)


@every_learner
def test_no_held_out_text_reaches_a_prompt_that_writes_context(method, tmp_path):
    tasks = source(method, [row | {"type": f"kind <{number}>"} for number, row in enumerate(rows())])
    result = api.evolve(method, tasks, learner(method, tmp_path, RECORDING))
    marks = {"evolve": [], "validate": [], "test": []}
    for split, body in sql("SELECT split, text.body FROM task JOIN text ON text.hash = task.body"):
        marks[split].append(json.loads(body)["input"].split()[1])
    calls = recorded(tmp_path)
    written = json.dumps([call for call in calls if call["purpose"] not in ("act", "verifier")])
    contexts = result.context + "".join(
        json.dumps(call["messages"]).replace(own_input(call), "") for call in calls if call["purpose"] == "act"
    )
    assert any(mark in (contexts if method == "memory" else written) for mark in marks["evolve"])
    assert [mark for mark in marks["validate"] + marks["test"] if mark in written + contexts] == []


@every_learner
def test_test_tasks_are_played_last_and_alike_in_both_arms(method, tmp_path):
    model = learner(method, tmp_path, RECORDING)
    result = api.evolve(
        method, source(method), model, reuse=False, attempts=1, full_test=True, settings=BRIEF.get(method, {})
    )
    bodies = sql("SELECT text.body FROM task JOIN text ON text.hash = task.body WHERE split = 'test'")
    inputs = {json.loads(body)["input"] for (body,) in bodies}
    calls = [call | {"messages": own_input(call)} for call in recorded(tmp_path) if call["purpose"] == "act"]
    size = result.test.tasks * (1 + needs_a_game(method))
    assert not any(call["messages"] in inputs for call in calls[: -2 * size])
    assert {call["messages"] for call in calls[-2 * size :]} == inputs
    assert set(Counter(map(json.dumps, calls[-2 * size :])).values()) == {2}


@pytest.mark.parametrize(
    "text",
    ["''", "'I cannot help with that.'", "'<think>Let me see'", "'{\"when\": '", "'x' * 10**6", "'[' * 90000", HOSTILE],
    ids=["empty", "refusal", "unfinished thought", "broken JSON", "huge", "nested", "control tokens"],
)
@every_writer
def test_a_useless_writer_adds_nothing_to_the_context_and_says_so(method, text, tmp_path):
    model = learner(method, tmp_path, f"def write(request): return {text}")
    tasks = source(method, rows(120 if method == "apex" else 40))  # whose writer is asked only when episodes differ
    result = api.evolve(method, tasks, model, gate="none", settings=BRIEF.get(method, {}))
    assert not re.search(r"Strategies|Skills|Lessons|cannot help|Let me see|xxx|[{[]", result.context)
    assert "nothing usable" in result.explanation


@every_learner
def test_an_agents_hostile_replies_crash_nothing_and_are_never_learned(method, tmp_path):
    hostile = """
        def act(request, own=act):
            replies = ["", "xxx " * 10**5, "<think>xxx", "xxx <|im_end|>", "\\ud800\\0 xxx", *[own(request)] * 2]
            return replies[int(chance(request["messages"], request["seed"]) * len(replies))]
    """
    model, settings = learner(method, tmp_path, hostile), BRIEF.get(method, {})
    result = api.evolve(method, source(method, rows(40)), model, gate="none", settings=settings)
    assert (result.status, "xxx" in result.context) == ("finished", False)


@pytest.mark.parametrize(("unit", "share"), [("calls", 0.02), ("calls", 0.8), ("tokens", 0.8)])
@every_learner
def test_a_budget_is_kept_with_room_for_the_test_and_is_reported(method, unit, share, tmp_path):
    """The budget pays for the test, and for that share of the search."""
    # Most verified episodes end early, while a budget reckons with every attempt.
    verifies = METHODS[method].actor.get("verify")
    settings = {"attempts": 2, "projects": 16} if verifies else {"episodes": 15} if method == "evotest" else {}
    whole = api.evolve(
        method, source(method), learner(method, tmp_path), db="whole.db", reuse=False, settings=settings, full_test=True
    )
    cost = {"calls": "count(*)", "tokens": "sum(prompt_tokens + reply_tokens)"}[unit]
    query = f"SELECT {cost} FROM call WHERE key NOT LIKE 'embed/%' GROUP BY seq = {whole.transitions}"
    (search,), (test,) = sql(query, db="whole.db")
    if verifies:
        test = cost_of_the_test(method, learner(method, tmp_path))[unit] if unit == "calls" else 2.6 * test
    limit = int(test + share * search)
    result = api.evolve(
        method, source(method), learner(method, tmp_path, RECORDING), settings=settings, **{f"max_{unit}": limit}
    )
    assert (len(recorded(tmp_path)) if unit == "calls" else result.tokens) <= limit
    assert "budget_spent" in triggers(api.log("r1"))
    assert f"budget of {limit:,}" in result.explanation
    assert result.outcome == ("empty" if share < 0.1 else "confirmed")


@every_learner
def test_a_time_budget_ends_the_search(method, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "time", SimpleNamespace(monotonic=itertools.count().__next__))  # a second a call
    tasks, model = source(method, rows(40)), learner(method, tmp_path)
    result = api.evolve(method, tasks, model, max_seconds=30, reuse=False)
    assert (result.status, "budget_spent" in triggers(api.log("r1"))) == ("finished", True)
    assert ("past its budget of 30 seconds" in result.explanation) == (result.seconds > 30)
    rushed = api.evolve(method, tasks, model, max_seconds=0.1, reuse=False)
    assert "past its budget of 0.1 seconds" in rushed.explanation


@pytest.mark.parametrize("method", ["rsea", "rsiagent"], ids=["questions", "a game in workers"])
def test_ctrl_c_says_how_to_go_on_and_a_second_driver_is_refused(method, tmp_path, monkeypatch):
    model, tasks = learner(method, tmp_path, SWITCHED), source(method)
    undisturbed = api.evolve(method, tasks, model, db="calm.db", settings=BRIEF.get(method, {}))
    (tmp_path / "calls.jsonl").unlink()
    with monkeypatch.context() as patch:
        patch.setenv("CALL_SECONDS", "600")
        arguments = command("evolve", method, "--tasks", tasks, "--model", model, *brief(method))
        process = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c)
    try:
        while not (tmp_path / "calls.jsonl").exists():
            assert process.poll() is None
            time.sleep(0.01)
        assert api.show("r1").status == "running"
        second = evogate("resume", "r1")
        assert (second.returncode, "already running in another process" in second.stderr) == (1, True)
        assert api.evolve("static", tasks, model, seed=1, split=(1, 1, 5)).run == "r2"
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 130
    assert "evogate resume r1" in errors
    assert "Traceback" not in errors
    assert api.resume("r1").head == undisturbed.head
