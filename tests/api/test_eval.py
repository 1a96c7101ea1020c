"""`eval`: a run's context on other tasks, or under another model or actor."""

import json
from collections import Counter

import pytest
from support import COIN, LEARNER, RECORDING, corridor, evogate, recorded, rows, scripted, sql, write_csv

from evogate import api


@pytest.fixture(params=["rsea", "uce"])
def first(request, tmp_path):
    return api.evolve(request.param, rows(), scripted(tmp_path, LEARNER, RECORDING), instruction="Sort parcels.")


def inputs(run, *splits):
    found = sql("SELECT split, text.body FROM task JOIN text ON hash = task.body WHERE run = ?", run)
    return {json.loads(body)["input"] for split, body in found if split in splits}


def test_by_default_it_repeats_the_runs_test(first):
    again = api.evaluate("r1")
    assert (again.run, again.method, again.outcome, again.calls) == ("r2", "eval", "confirmed", 0)
    assert (again.context, again.test.evolved, again.test.alpha) == (first.context, first.test.evolved, 0.05)
    assert api.export("r2", input="parcel 7").messages == api.export("r1", input="parcel 7").messages


def test_another_actor_and_model_get_the_same_context_and_count_as_another_try(first, tmp_path):
    (tmp_path / "calls.jsonl").unlink()
    thinker = "def act(request): return 'north' if request['choices'] else 'I wonder.'"
    done = evogate(
        "eval", "r1", "--actor", "react", "--model", scripted(tmp_path, thinker, RECORDING, name="m.py"), "--json"
    )
    result, calls = json.loads(done.stdout), recorded(tmp_path)
    assert (result["outcome"], result["test"]["gain"], result["test"]["alpha"]) == ("empty", 0, 0.025)
    assert all(call["messages"][0]["content"].startswith("Sort parcels.") for call in calls)
    assert Counter("LESSON" in json.dumps(call) for call in calls) == dict.fromkeys(
        (False, True), 2 * result["test"]["tasks"]
    )


def test_tasks_that_the_context_came_from_are_never_tested(first, tmp_path):
    tasks = write_csv(tmp_path / "more.csv", [row | {"input": row["input"].upper()} for row in rows(150)][::-1])
    done = evogate("eval", "r1", "--tasks", tasks)
    assert "60 tasks are left out" in done.stderr
    assert api.evaluate("r2", rows(150), limit=70, full_test=True).test.tasks == 70
    for run, size in [(2, 90), (3, 70)]:
        tested = {text.lower() for text in inputs(run, "test")}
        assert (len(tested), tested & inputs(1, "evolve", "validate")) == (size, set())


def test_it_pauses_and_resumes_like_any_run(first, tmp_path):
    fragile = "def before(request): assert not (taught(request) and (HERE / 'down').exists())"
    (tmp_path / "down").touch()
    with pytest.raises(api.Paused):
        api.evaluate("r1", model=scripted(tmp_path, LEARNER, fragile, name="other.py"))
    (tmp_path / "down").unlink()
    assert api.resume().test.evolved == first.test.evolved


def test_a_context_moves_between_questions_and_a_game(first, tmp_path):
    walker = scripted(tmp_path, "def act(request): return 'go'", name="walker.py")
    assert api.evaluate("r1", corridor(tmp_path), walker, max_steps=4).test.evolved == 1
    assert api.evaluate("r2", rows(150), walker, nominee=True, full_test=True).test.tasks == 90


def test_what_cannot_be_measured_is_refused(tmp_path):
    assert api.evolve("rsea", rows(), scripted(tmp_path, COIN)).outcome == "empty"
    refusals = {
        "add --nominee": {},
        "no effect on eval": {"nominee": True, "gate": "paper"},
        "change --limit": {"nominee": True, "limit": 3},
        "needs --tasks": {"nominee": True, "scorer": "exact"},
        "for interactive": {"nominee": True, "max_steps": 3},
    }
    for message, options in refusals.items():
        with pytest.raises(api.InputError, match=message):
            api.evaluate("r1", **options)
    assert len(api.runs()) == 1


def test_other_tasks_keep_the_runs_scorer_and_labels(tmp_path):
    model = scripted(tmp_path, LEARNER)
    api.evolve("rsea", [row | {"answer": f"{row['answer'][:3]}.*"} for row in rows()], model, scorer="regex")
    assert api.evaluate("r1", [row | {"answer": f"{row['answer'][:3]}.*"} for row in rows(200)]).outcome == "confirmed"
    api.evolve("rsea", rows(), model, name="labels")
    assert len(api.evaluate("labels", rows(200)[120::2]).config.environment.choices) == 4


def test_another_window_draws_anew_and_counts_as_another_try(first):
    assert api.evaluate("r1", window=8000).test.alpha == 0.025


def test_the_runs_own_agent_is_found_from_any_folder(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text("def agent(given): return {'score': float('LESSON' in given['context'])}")
    model = scripted(tmp_path, LEARNER)
    api.evolve("uce", rows(40), model, agent="py:own.py:agent")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert api.evaluate("r1", db="../evogate.db").test.evolved == 1
    with pytest.raises(api.InputError, match="your own agent acts"):
        api.evaluate("r1", model=model, db="../evogate.db")
