"""tau-bench against its own gold actions and recorded episodes."""

import json
from collections import Counter

import pytest
from scripted.toolkits import CUSTOMER_AND_CLERK, write_retail
from support import RECORDING, public_data, recorded, scripted

from evogate import api
from evogate.core.calls import call_from
from evogate.core.errors import InputError
from evogate.core.messages import Reply, ToolCall
from evogate.envs.protocol import Observation, Split
from evogate.envs.tools.tau.game import STOP, TauBench


def heard(awaited, text=""):
    """Returns an observation, for which the user says that text."""
    if isinstance(awaited, Observation):
        return awaited
    next(awaited)
    with pytest.raises(StopIteration) as done:
        awaited.send(Reply(text))
    return done.value.value


@pytest.mark.parametrize(("domain", "count"), [("retail", 635), ("airline", 50)])
def test_the_gold_actions_of_every_task_score_1(domain, count):
    game, scores = TauBench(str(public_data("tau-bench") / domain)), []
    for task in (task for name in game._files for task in game._read_tasks(name, None)):
        heard(game.reset(task, 0))
        seen = heard(game.act(" ".join(task.data["outputs"])))
        for call in task.answer:
            seen = seen if seen.done else game.act(call_from(call))
        scores.append((seen if seen.done else heard(game.act("Bye."), STOP)).score)
    assert scores == [1] * count


def same_day(flights, pairs):
    """The episodes predate a fix: a second leg after midnight had the seats and prices of the day before."""
    return [[first, second | flights[second["flight_number"]]["dates"][first["date"]]] for first, second in pairs]


def test_the_recorded_episodes_are_reproduced():
    folder = public_data("tau-bench")
    game, replies, rewards = TauBench(str(folder / "airline")), Counter(), []
    for episode in json.loads((folder / "traces" / "gpt-4o-airline.json").read_bytes()):
        seen, turns = heard(game.reset(game._task("t", episode["info"]["task"], None), 0)), episode["traj"][2:]
        for turn, after in zip(turns[::2], turns[1::2], strict=True):
            if not turn.get("tool_calls"):
                seen = heard(game.act(turn["content"]), after["content"])
            elif (seen := game.act(call_from(turn["tool_calls"][0]))).text == after["content"]:
                replies["the same"] += 1
            elif seen.text == after["content"].replace('"province"', '"state"'):
                replies["a field renamed in the data"] += 1
            elif json.loads(seen.text) == json.loads(after["content"]):
                replies["keys in another order"] += 1
            else:
                assert same_day(game._stored["flights"], json.loads(seen.text)) == json.loads(after["content"])
                replies["the next day's fares"] += 1
        rewards.append(seen.score == episode["reward"])
    assert replies == {
        "the same": 1035,
        "a field renamed in the data": 120,
        "keys in another order": 2,
        "the next day's fares": 7,
    }
    assert rewards == [True] * 200


def test_no_user_is_in_two_splits_and_the_whole_test_is_kept():
    tasks = TauBench(str(public_data("tau-bench") / "retail")).tasks({})
    test = [task for task in tasks if task.split is Split.TEST]
    assert (len(test), sum(task.idle_score for task in test)) == (115, 7)
    assert len({(task.group, task.split) for task in tasks}) == len({task.group for task in tasks})


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("2 * (3 + 4.005) / 1", "14.01"),
        ("9**9**9**9", "Error"),
        ("1/0", "Error"),
        ("()", "Error"),
        ("...", "Error"),
        ("-" * 999 + "1", ""),
        ("__import__('os')", "Error"),
    ],
)
def test_the_calculator_is_bounded(expression, result, tmp_path):
    game = TauBench(write_retail(tmp_path).removeprefix("tau:") + ",user=none")
    game.reset(game.tasks({})[0], 0)
    assert game.act(ToolCall(name="calculate", arguments={"expression": expression})).text.startswith(result)


@pytest.mark.parametrize(
    ("ending", "said"),
    [(",user=bob", "user=none"), (",trials=0", "trials=1"), (",k=2", "no setting 'k'"), ("/..", "no domain")],
)
def test_a_wrong_spec_is_refused(ending, said, tmp_path):
    with pytest.raises(InputError, match=said):
        TauBench(write_retail(tmp_path).removeprefix("tau:") + ending)


def test_the_user_is_a_role_and_trials_give_pass_k(tmp_path):
    (folder := tmp_path / "user").mkdir()
    agent, user = (scripted(own, CUSTOMER_AND_CLERK, RECORDING) for own in (tmp_path, folder))
    result = api.evolve("static", write_retail(tmp_path) + ",trials=2", agent, roles={"user": user}, workers=1)
    assert [{call["purpose"] for call in recorded(own)} for own in (tmp_path, folder)] == [{"act"}, {"user"}]
    trial = api.log("r1")[-1].evidence
    both = sum(trial["empty"][f"test{n}-1"] * trial["empty"][f"test{n}-2"] for n in range(8)) / 8
    assert [trial["measures"][f"pass^{k}"]["empty"] for k in (1, 2)] == [result.test.empty, both]
    assert ("doing nothing 0%" in result.explanation, "not tau-bench" in result.explanation) == (True, False)


def test_the_variant_without_a_user_says_that_it_is_not_the_benchmark(tmp_path):
    result = api.evolve(
        "static", write_retail(tmp_path) + ",user=none", scripted(tmp_path, CUSTOMER_AND_CLERK), workers=1
    )
    assert "not tau-bench as published" in result.explanation
