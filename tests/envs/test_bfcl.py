"""BFCL's questions, and its way of matching calls."""

import json

import pytest
from scripted.toolkits import write_bfcl
from support import public_data, scripted

from evogate import api
from evogate.core.calls import read_calls, write_calls
from evogate.core.errors import InputError
from evogate.core.messages import Tool
from evogate.envs.protocol import Task
from evogate.envs.scorers.calls import score_calls, teach_calls
from evogate.envs.taskfiles.bfcl import load_questions


@pytest.mark.parametrize("category", ["simple_python", "multiple", "parallel", "live_simple"])
def test_every_gold_answer_passes_and_its_near_misses_fail(category):
    file = public_data("bfcl") / f"BFCL_v4_{category}.json"
    tasks = load_questions(f"bfcl:{file}").tasks
    lines = (file.parent / "possible_answer" / file.name).read_text(encoding="utf-8").splitlines()
    assert [task.answer for task in tasks] == [json.loads(line)["ground_truth"] for line in lines]
    for task in tasks:
        first, *others = calls = read_calls(teach_calls(task))
        assert score_calls(task, write_calls(calls)).score == 1
        changes = [{"name": "other"}, {"arguments": first.arguments | {"extra": 1}}]
        changes += [{"arguments": first.arguments | {name: "?!"}} for name in first.arguments]
        misses = [others, [first, *calls], *([first.model_copy(update=own), *others] for own in changes)]
        assert {score_calls(task, write_calls(miss)).score for miss in misses} == {0}


TYPES = {"n": "integer", "x": "number", "s": "string", "on": "boolean", "d": "object", "list": "array"}
PROPERTIES = {name: {"type": kind} for name, kind in TYPES.items()} | {
    "list": {"type": "array", "items": {"type": "integer"}}
}
ALLOWED = {
    "n": [1],
    "x": [2.0, ""],
    "s": ["New York, NY", ""],
    "on": [True, ""],
    "d": [{"k": ["a", "b"], "o": [1, ""]}, ""],
    "list": [[1, 2], ""],
}


@pytest.mark.parametrize(
    ("arguments", "score"),
    [
        ({"x": 2}, 1), ({"n": 1.0}, 0), ({"n": "1"}, 0), ({"n": True}, 0), ({"on": 1}, 0),
        ({"s": "new-york ny"}, 1), ({"s": "New York"}, 0),
        ({"list": [1, 2]}, 1), ({"list": [2, 1]}, 0), ({"list": [1]}, 0),
        ({"d": {"k": "B"}}, 1), ({"d": {"o": 1}}, 0), ({"d": {"k": "a", "z": 1}}, 0),
    ],
)  # fmt: skip
def test_values_are_matched_by_the_benchmarks_rules(arguments, score):
    tools = (Tool(name="f", parameters={"properties": PROPERTIES, "required": ["n"]}),)
    task = Task(id="t", input="?", answer=[{"f": ALLOWED}], tools=tools)
    assert score_calls(task, f"f({json.dumps({'n': 1} | arguments)})").score == score


def test_parallel_calls_pass_in_any_order_and_irrelevance_passes_without_one():
    task = load_questions(f"bfcl:{public_data('bfcl')}/BFCL_v4_parallel.json").tasks[0]
    assert score_calls(task, write_calls(reversed(read_calls(teach_calls(task))))).score == 1
    loaded = load_questions(f"bfcl:{public_data('bfcl')}/BFCL_v4_irrelevance.json")
    assert loaded.environment.calling.least == 0
    assert [score_calls(loaded.tasks[0], reply).score for reply in ("I cannot.", "f({})")] == [1, 0]


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("calls.json", "a,b", "no file of BFCL"),
        ("calls.json", '{"id": "q0"}', "question 1"),
        ("calls.json", '{"id": "q0", "question": [[], []]}', "several turns"),
        ("possible_answer/calls.json", '{"id": "q0", "ground_truth": [{"other": {}}]}', "question 1"),
        ("possible_answer/calls.json", None, "needs its answers"),
    ],
)
def test_a_file_that_is_not_bfcls_is_refused(file, text, said, tmp_path):
    spec = write_bfcl(tmp_path)
    (tmp_path / file).write_text(text) if text else (tmp_path / file).unlink()
    with pytest.raises(InputError, match=said):
        load_questions(spec)


def test_the_users_own_agent_is_given_the_tools_and_answers_with_calls(tmp_path):
    def agent(task):
        day, topic = int(task["input"].split()[-1][:-1]), task["input"].split(" of ")[0].split()[-1]
        assert f"{topic}.get" in [tool["name"] for tool in task["tools"]]
        return {"calls": [{"name": f"{topic}.get", "arguments": {"day": day, "hourly": "hourly" in task["input"]}}]}

    assert api.evolve("static", write_bfcl(tmp_path), scripted(tmp_path), agent=agent).test.empty == 1
