"""Scorers and environments that ask a model, and tool calls on their way through the engine."""

from collections import Counter

import pytest
from support import ASKERS, ASKING, LABELS, LEARNER, RECORDING, SWITCHED, recorded, rows, scripted, sql

from evogate import api
from evogate.core.messages import Message, ToolCall

JUDGED, COUNTER, DEPOT = (f"py:{ASKERS}:{name}" for name in ("judged", "Counter", "Depot"))
CALLER = """
def act(request):
    last = request["messages"][-1]
    return {"name": "send", "arguments": {"to": last["content"]}} if last["role"] == "tool" else {"name": "look_up"}
"""


def purposes(folder):
    return Counter(call["purpose"] for call in recorded(folder))


def test_a_judges_calls_are_journaled_counted_and_shown(tmp_path):
    result = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, ASKING, RECORDING), scorer=JUDGED)
    assert result.outcome == "confirmed"
    assert result.calls == purposes(tmp_path).total()
    task = next(iter(api.log("r1")[-1].evidence["empty"]))
    shown = api.transcripts("r1", result.transitions, task)
    assert [[call.parameters["purpose"] for call in arm.calls] for arm in shown] == [["act", "judge"]] * 2


def test_a_judge_scores_as_the_plain_scorer_does(tmp_path):
    model = scripted(tmp_path, LEARNER, ASKING)
    judged, plain = (api.evolve("static", rows(), model, scorer=scorer) for scorer in (JUDGED, "label"))
    assert 0 < judged.test.empty == plain.test.empty < 1


@pytest.mark.parametrize(("tasks", "scorer", "role"), [(rows(), JUDGED, "judge"), (COUNTER, None, "user")])
def test_a_role_gets_a_model_of_its_own(tasks, scorer, role, tmp_path):
    (tmp_path / "own").mkdir()
    model, own = (scripted(folder, LEARNER, ASKING, RECORDING) for folder in (tmp_path, tmp_path / "own"))
    api.evolve("static", tasks, model, scorer=scorer, roles={role: own})
    assert (set(purposes(tmp_path)), set(purposes(tmp_path / "own"))) == ({"act"}, {role})


@pytest.mark.parametrize(("tasks", "scorer", "calls"), [(rows(), JUDGED, 420), (COUNTER, None, 520)])
def test_a_budget_covers_their_calls(tasks, scorer, calls, tmp_path):
    result = api.evolve("rsea", tasks, scripted(tmp_path, LEARNER, ASKING), scorer=scorer, max_calls=calls)
    assert "ended the search early" in result.explanation
    assert calls / 3 < result.calls + result.reused_calls <= calls


def test_a_judge_that_fails_pauses_the_run_and_scores_nothing(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "fuse").write_text("0")
    judge = scripted(tmp_path / "own", LEARNER, ASKING, SWITCHED)
    with pytest.raises(api.Paused, match="the model is down"):
        api.evolve("static", rows(), scripted(tmp_path, LEARNER), scorer=JUDGED, roles={"judge": judge})
    assert sql("SELECT count(*) FROM episode") == [(0,)]


@pytest.mark.parametrize(
    ("name", "cause"), [("undeclared", "than its model_calls declares"), ("confused", "is no request")]
)
def test_a_request_that_cannot_be_made_is_a_breakdown_with_its_cause(name, cause, tmp_path):
    with pytest.raises(api.Paused, match=cause):
        api.evolve("static", rows(), scripted(tmp_path, LEARNER, ASKING), scorer=f"py:{ASKERS}:{name}")


def test_another_judge_is_another_try(tmp_path):
    model, judge = scripted(tmp_path, LEARNER, ASKING), scripted(tmp_path, LEARNER, ASKING, "# new", name="judge.py")
    runs = [api.evolve("rsea", rows(), model, scorer=JUDGED, roles=roles) for roles in ({}, {"judge": judge})]
    assert [run.test.alpha for run in runs] == [0.05, 0.025]


def test_the_users_own_agent_is_judged_by_the_model(tmp_path):
    (tmp_path / "agent.py").write_text("def agent(task): return 'north'")
    model = scripted(tmp_path, LEARNER, ASKING)
    assert api.evolve("static", rows(40), model, scorer=JUDGED, agent="py:agent.py:agent").test.empty == 0.25


def test_a_study_gives_the_judge_its_own_model_in_every_row(tmp_path):
    (tmp_path / "own").mkdir()
    model, own = (scripted(folder, LEARNER, ASKING, RECORDING) for folder in (tmp_path, tmp_path / "own"))
    api.compare(["rsea:generations=1"], rows(20), model, seeds=1, scorer=JUDGED, roles={"judge": own})
    assert "judge" not in purposes(tmp_path)
    assert set(purposes(tmp_path / "own")) == {"judge"}


def test_eval_keeps_the_judge_only_while_a_scorer_asks_one(tmp_path):
    model, judge = scripted(tmp_path, LEARNER, ASKING), scripted(tmp_path, LEARNER, ASKING, name="judge.py")
    run = api.evolve("rsea", rows(20), model, scorer=JUDGED, roles={"judge": judge}, gate="none")
    assert api.evaluate("r1", rows(30)[20:]).config.roles == run.config.roles
    assert api.evaluate("r1", rows(30)[20:], scorer="exact").config.roles == {}


def test_the_users_own_agent_is_never_its_own_judge(tmp_path):
    (tmp_path / "agent.py").write_text("def agent(task): return 'north'")
    for name in ("old", "new"):
        (tmp_path / name).write_text(name)
    with pytest.raises(api.InputError, match="--role judge=MODEL"):
        api.gate("old", "new", rows(20), scorer=JUDGED, agent="py:agent.py:agent")


def test_ask_plays_an_environment_that_asks_a_model(tmp_path):
    api.evolve("static", COUNTER, scripted(tmp_path, LEARNER, ASKING))
    first, second = api.ask("r1", task="t8").steps
    assert (first.observation, second.observation) == ("Greet about 7", "parcel <7> is number 7")


def test_calls_and_their_results_pass_through_the_journal_and_the_audit(tmp_path):
    result = api.evolve("static", DEPOT, scripted(tmp_path, CALLER, RECORDING))
    assert result.test.empty == 1
    task = next(iter(api.log("r1")[-1].evidence["empty"]))
    (shown,) = api.transcripts("r1", result.transitions, task)
    label, look_up = LABELS[(int(task[1:]) - 1) % 4], {"name": "look_up", "arguments": {}, "id": "c00002000"}
    assert shown.calls[1].messages[2:] == [
        {"role": "assistant", "content": "", "tool_calls": [look_up]},
        {"role": "tool", "content": label, "tool_call_id": "c00002000"},
    ]
    assert shown.calls[1].messages in [call["messages"] for call in recorded(tmp_path)]
    assert [step.action for step in shown.episode.steps] == ["look_up({})", f'send({{"to":"{label}"}})']


@pytest.mark.parametrize(
    "message",
    [
        Message("user", '{"role": "tool"}'),
        Message("assistant", "", (ToolCall(name="send", arguments={"to": [1, None]}, id="c1"),)),
        Message("tool", "Sent.", tool_call_id="c1"),
    ],
)
def test_a_stored_message_comes_back_whole(message):
    assert Message.from_row(*message.to_row()) == message


def test_a_plain_request_hashes_as_it_did_in_0_5_0(tmp_path):
    api.evolve("static", rows(10), scripted(tmp_path, LEARNER))
    assert sql("SELECT min(request) FROM call") == [("62e7eed294362fc5919295a8b6d414f0",)]


def test_the_manuals_judge_works(tmp_path):
    page = (ASKERS.parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    (tmp_path / "judge.py").write_text(page.partition("```python\n")[2].partition("```")[0])
    says = """def write(request): return "yes" if request["messages"][0]["content"].count("north") == 2 else "no" """
    model = scripted(tmp_path, "def act(request): return 'north'", says)
    assert api.evolve("static", rows(40), model, scorer="py:judge.py:score").test.empty == 0.25
