import shutil

import pytest
from support import LEARNER, RECORDING, corridor, recorded, rows, scripted, sql

from evogate import api
from evogate.core.usercode import load_function
from evogate.engine.actors.prompting import PromptBuilder

DOWN_FOR_LESSONS = """
def before(request):
    if request["purpose"] != "act" and not (HERE / "mended").exists():
        raise OSError("down")
"""


@pytest.fixture
def paused(tmp_path):
    model = scripted(tmp_path, LEARNER, DOWN_FOR_LESSONS)
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), model)
    (tmp_path / "mended").touch()
    return tmp_path / "model.py"


def test_a_changed_model_is_named_and_refused_until_accepted(paused):
    paused.write_text(paused.read_text() + "\n# changed\n")
    before = api.show("r1")
    with pytest.raises(api.InputError, match=r"The model \(py:.*model.py:model\) changed"):
        api.resume()
    assert api.show("r1") == before
    assert "changed after the run began" in api.resume(accept_change=True).explanation


def test_a_moved_model_and_ledger_resume(paused, tmp_path):
    paused.rename(tmp_path / "moved.py")
    shutil.move("evogate.db", "elsewhere.db")
    with pytest.raises(api.InputError, match=r"Cannot read .*model\.py"):
        api.resume(db="elsewhere.db")
    assert api.resume(db="elsewhere.db", model="py:moved.py:model").outcome == "confirmed"


def test_a_finished_run_resumes_to_its_result_without_a_model(paused):
    result = api.resume()
    paused.unlink()
    assert api.resume() == api.resume("r1") == result


def test_a_request_that_no_longer_matches_the_journal_stops_the_run(tmp_path, monkeypatch):
    failing = "def before(request): assert number(request) != 41"
    scorer = tmp_path / "scorer.py"
    scorer.write_text("def score(item): raise ValueError")
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, failing), scorer=f"py:{scorer}:score")
    monkeypatch.setattr(PromptBuilder, "preamble", lambda self, *_: ())
    with pytest.raises(api.EvogateError, match="asks for something other than what the ledger recorded"):
        api.resume()


def test_a_passing_fault_is_retried_and_leaves_no_trace(tmp_path):
    flaky = """
    seen = set()
    def before(request):
        if request["seed"] % 5 == 0 and request["seed"] not in seen:
            seen.add(request["seed"])
            raise TimeoutError
    """
    steady = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), db="calm.db")
    result = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, flaky))
    assert (result.test, result.context, result.calls) == (steady.test, steady.context, steady.calls)


@pytest.mark.parametrize("returned", ["None", "b'north'", "exit(3)"])
def test_a_model_that_gives_no_string_pauses(returned, tmp_path):
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), scripted(tmp_path, f"def act(request): return {returned}"))
    assert sql("SELECT count(*) FROM episode") == [(0,)]


@pytest.mark.parametrize("body", ["1 / 0", "float('nan')", "7", "'yes'", "None"])
def test_a_broken_scorer_pauses_and_is_never_a_zero(body, tmp_path):
    (tmp_path / "scorer.py").write_text(f"def score(item): return {body}")
    with pytest.raises(api.Paused, match="scorer"):
        api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), scorer="py:scorer.py:score")
    assert sql("SELECT count(*) FROM episode") == [(0,)]


@pytest.mark.parametrize("broken", [3, 25, 60], ids=["evolve", "validate", "test"])
def test_a_task_that_always_breaks_can_be_skipped(broken, tmp_path):
    tasks = [row | {"split": "train" if n < 20 else "dev" if n < 40 else "test"} for n, row in enumerate(rows(100))]
    act = f"""
    def act(request):
        assert not (taught(request) and number(request) == {broken})
        return reply(request, taught(request))
    """
    task = f"t{broken + 1}"
    with pytest.raises(api.Paused, match=f"--skip {task}"):
        api.evolve("rsea", tasks, scripted(tmp_path, act), full_test=True, settings={"stop_when_perfect": False})
    with pytest.raises(api.InputError, match="no task 't999'"):
        api.resume(skip=["t999"])
    result = api.resume(skip=[task])
    assert f"Skipped by the user: {task}" in result.explanation
    assert (result.test.empty, result.test.evolved) == ((1 / 60, 59 / 60) if broken == 60 else (0, 1))


def test_a_repeated_question_is_answered_from_the_ledger_and_marked(tmp_path):
    model = scripted(tmp_path, LEARNER, RECORDING)
    first = api.evolve("rsea", rows(), model)
    again = api.evolve("rsea", rows(), model)
    assert again.head == first.head
    assert {call["purpose"] for call in recorded(tmp_path)[first.calls :]} == {"rewrite"}  # these are sampled
    assert sql("SELECT count(*) FROM call WHERE run = 2 AND reused") == [(again.reused_calls,)]
    assert again.calls + again.reused_calls == first.calls + first.reused_calls


def test_nothing_is_reused_from_another_model_or_when_told_not_to(tmp_path):
    model = scripted(tmp_path, LEARNER)
    first = api.evolve("rsea", rows(), model)
    assert api.evolve("rsea", rows(), model, reuse=False).reused_calls == 0
    assert api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, "# another")).calls == first.calls


def test_a_model_that_drifts_unseen_cannot_earn_a_context(tmp_path):
    skill = tmp_path / "skill"
    model = scripted(tmp_path, "def act(request): return reply(request, (HERE / 'skill').exists())")
    api.evolve("rsea", rows(), model)
    skill.touch()
    result = api.evolve("rsea", rows(), model, seed=0, settings={"cases": 1})
    assert (result.outcome, result.test.empty, result.test.evolved) == ("empty", 1, 1)


def test_another_value_of_a_variable_that_the_model_names_reuses_nothing(tmp_path, monkeypatch):
    model = scripted(tmp_path, "def act(request): return reply(request, os.environ.get('SKILL'))")
    assert api.evolve("rsea", rows(), model).test.empty == 0
    monkeypatch.setenv("SKILL", "1")
    assert api.evolve("rsea", rows(), model).test.empty == 1


def test_after_an_accepted_change_both_arms_of_the_test_are_played_anew(tmp_path):
    tasks = [row | {"split": "train" if n < 20 else "dev" if n < 40 else "test"} for n, row in enumerate(rows(100))]
    weak = """
    def act(request):
        assert not taught(request) or number(request) < 40
        return reply(request, taught(request))
    """
    with pytest.raises(api.Paused):
        api.evolve("rsea", tasks, scripted(tmp_path, weak))
    scripted(tmp_path, "def act(request): return reply(request, True)")
    result = api.resume(accept_change=True)
    assert (result.outcome, result.test.empty, result.test.evolved) == ("empty", 1, 1)


def test_a_change_in_a_file_that_the_model_imports_is_a_change_of_model(tmp_path):
    model = scripted(tmp_path, LEARNER, "def later(): import helper")
    fingerprints = set()
    for text in ("SIZE = 1", "SIZE = 2"):
        (tmp_path / "helper.py").write_text(text)
        fingerprints.add(load_function(model).fingerprint)
    assert len(fingerprints) == 2


STOPS_IN_ROOM_TWO = """
def act(request):
    assert not request["messages"][-1]["content"].startswith("room 2") or (HERE / "mended").exists()
    with open(HERE / "calls.jsonl", "a") as log:
        log.write(json.dumps(request) + "\\n")
    return "on"
"""


@pytest.mark.parametrize("replayable", [True, False])
def test_a_half_played_episode_is_replayed_or_starts_again_as_a_new_attempt(replayable, tmp_path):
    tasks = corridor(tmp_path, f"replayable = {replayable}")
    with pytest.raises(api.Paused):
        api.evolve("rsea", tasks, scripted(tmp_path, STOPS_IN_ROOM_TWO), split=(2, 1, 5), reuse=False)
    assert len(recorded(tmp_path)) == 2
    (tmp_path / "mended").touch()
    assert api.resume().test.empty == 1
    assert sql("SELECT count(*), sum(NOT reused) FROM call WHERE seq = 1") == [(3 if replayable else 5, 3)]
    assert sql("SELECT attempt FROM episode WHERE seq = 1") == [(1 if replayable else 2,)]
    assert sql("SELECT count(*) FROM event WHERE kind = 'restarted'") == [(0 if replayable else 1,)]
