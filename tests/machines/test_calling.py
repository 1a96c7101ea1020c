"""What methods learn from tool calls, and how it is handed out."""

import json

import openai
import pytest
from scripted import toolkits
from servers import serving
from support import EXAMPLES, RECORDING, cli, recorded, rows, scripted

from evogate import api
from evogate.core.messages import Tool
from evogate.engine.context import Case
from evogate.machines.common.narrowing import Narrowing
from evogate.machines.common.routines.rows import choose_row, list_leaves

DEPOT = f"tools:{toolkits.__file__}:Depot"
IDLE = "def act(request): return 'I cannot.'"
TWO = "Hello. Send order 12 to Buenos Aires urgently. Send order 13 to Oslo when convenient."
UNFAMILIAR = [
    "Hello. Send order 12 to Oslo urgently. Burn the rest.",
    "Do not send order 12 to Oslo urgently.",
    "Send order 12 and 13 to Oslo urgently.",
    "Send order 1,5 to Oslo urgently.",
    "Hello, and burn the rest. Send order 12 to Oslo urgently.",
]
TO_OSLO = {"parcel": "PX84", "city": "Oslo", "express": True}
SENT = [
    {"name": "find", "arguments": {"order": 12}},
    {"name": "send", "arguments": {"parcel": "PX84", "city": "Buenos Aires", "express": True}},
    {"name": "find", "arguments": {"order": 13}},
    {"name": "send", "arguments": {"parcel": "PX91", "city": "Oslo", "express": False}},
]


def depot_says(call):
    depot = toolkits.Depot()
    depot.reset(None)
    return getattr(depot, call["name"])(**call["arguments"]) or "null"


def followed(export, request, result=depot_says):
    follower, seen, actions = export.follow(), request, []
    while isinstance(action := follower.next_action(seen), dict):
        follower.took(action)
        actions, seen = [*actions, action], result(action)
    return [*actions, action]


@pytest.mark.parametrize("method", ["uce", "awm"])
def test_reference_calls_give_workflows_to_each_method_that_explores(method, tmp_path):
    result = api.evolve(method, DEPOT, scripted(tmp_path, IDLE), split=(16, 6, 8))
    assert (result.outcome, result.test.evolved) == ("confirmed", 1)


def test_first_wins_are_found_without_a_model_or_reference_calls(tmp_path):
    result = api.evolve(
        "auto",
        f"tools:{EXAMPLES / 'clinic.py'}:Desk",
        scripted(tmp_path, IDLE),
        split=(36, 6, 14),
        workers=1,
        full_test=True,
    )
    assert result.test.evolved >= 0.9


def test_an_export_and_serve_follow_the_workflow_and_leave_the_rest_to_the_model(tmp_path):
    api.evolve("auto", DEPOT, scripted(tmp_path, IDLE), split=(24, 6, 8))
    cli("export", "r1", "--json", "-o", "context.json")
    export = api.load("context.json")
    assert followed(export, TWO) == [*SENT, "Done."]
    for request in UNFAMILIAR:
        *calls, last = followed(export, request)
        assert ({call["name"] for call in calls} <= {"find"}, last) == (True, None), request
    assert followed(export, "Send order 12 to Oslo urgently. " * 2).count(SENT[1] | {"arguments": TO_OSLO}) == 2
    assert followed(export, TWO, lambda call: "Error: closed") == [SENT[0], None]

    with serving() as client:
        messages, calls = [{"role": "assistant", "content": "Hi!"}, {"role": "user", "content": TWO}], []
        while (said := client.chat.completions.create(model="r1", messages=messages).choices[0].message).tool_calls:
            (call,) = said.tool_calls
            calls.append({"name": call.function.name, "arguments": json.loads(call.function.arguments)})
            messages += [said.model_dump(), {"role": "tool", "tool_call_id": call.id, "content": depot_says(calls[-1])}]
        assert (calls, said.content) == (SENT, "Done.")
        with client.chat.completions.stream(model="r1", messages=messages[:2]) as stream:
            assert stream.get_final_completion().choices[0].message.tool_calls[0].function.name == "find"
        for wrong in (
            {"messages": [*messages[:3], messages[1]]},
            {"messages": messages[:2], "tools": [{"name": "find"}]},
            {
                "messages": messages[:2],
                "tools": [{"name": name, "parameters": {"anyOf": 3}} for name in ("find", "send")],
            },
        ):
            with pytest.raises(openai.BadRequestError):
                client.chat.completions.create(model="r1", **wrong)


QUESTIONS = """
class Kit:
    replayable, workers = True, 1
    tasks = [{"input": text.format(f"m{n}@example.com"), "n": n} for n in range(20)
             for text in ("Which plan has {}?", "Stop the plan of {}.")]
    tasks = [task | {"calls": [{"name": "look", "arguments": {"email": task["input"].split()[-1][:-1]}}]}
             if "?" in task["input"] else task for task in tasks]
    stopped = None

    def look(self, email: str):
        return f"That member has plan P{int(email[1:].split('@')[0]) * 13} until May."

    def stop(self, plan: str) -> None:
        self.stopped = plan

    def check(self, task, reply):
        plan = f"P{task['n'] * 13}"
        return self.stopped == plan if "Stop" in task["input"] else reply == plan and not self.stopped
"""


def test_values_are_found_within_sentences_and_reference_calls_may_lack_the_answer(tmp_path):
    (tmp_path / "kit.py").write_text(QUESTIONS)
    assert (
        api.evolve("auto", "tools:kit.py:Kit", scripted(tmp_path, IDLE), split=(16, 4, 12), full_test=True).test.evolved
        == 1
    )


def test_a_small_budget_keeps_steps_for_trying_the_workflows_out(tmp_path):
    result = api.evolve(
        "rsea", DEPOT, scripted(tmp_path, IDLE), split=(24, 6, 8), settings={"explore_steps": 170, "generations": 1}
    )
    assert "found 1 workflow" in result.explanation


SHIRTS = json.dumps(
    [
        {"id": n, "size": size, "lined": lined, "zip": zip}
        for n, (size, lined, zip) in enumerate([("S", "yes", "no"), ("L", "yes", "no"), ("L", "no", "yes")])
    ]
)


@pytest.mark.parametrize(
    ("text", "last", "id"),
    [
        ("size S to size L, lined: yes", True, 1),
        ("size S to size L", False, 0),
        ("L with lined: no, zip: yes", False, 2),
        ("an L", False, None),
    ],
)
def test_a_row_is_chosen_by_what_the_request_says_and_never_by_chance(text, last, id):
    row = choose_row([leaf for leaf in list_leaves(SHIRTS) if leaf.path == ("*", "id")], text, last, {})
    assert (row and row.value) == id


HEEDS_ITS_TOOLS = """
import re

def act(request):
    "It sends only once it has seen that done, or is told to by the tool."
    messages = request["messages"]
    order = re.findall(r"order (\\d+) to ([\\w ]+) (urgently|when)", json.dumps(messages))[-1]
    if messages[-1]["role"] == "tool":
        return "Done."
    knows = "LESSON" in request["tools"][1]["description"] or chance(order) < 0.4
    arguments = {"parcel": f"PX{int(order[0]) * 7}", "city": order[1], "express": order[2] == "urgently"}
    return {"name": "send", "arguments": arguments if knows else {}}

def write(request, own=write):
    if "description" in request["schema"]["properties"]:
        assert "wrong argument 'parcel'" in request["messages"][-1]["content"]
        return json.dumps({"description": "Send a parcel by its code.", "rule": "LESSON"})
    return own(request)
"""


def test_a_tool_gets_a_description_and_rules_and_worked_cases_keep_their_calls(tmp_path):
    model, settings = scripted(tmp_path, HEEDS_ITS_TOOLS, RECORDING), {"explore_steps": 0, "generations": 1}
    assert api.evolve("rsea", DEPOT, model, settings=settings, full_test=True).outcome == "confirmed"
    export = api.export("r1")
    assert export.tools[1].description == "Send a parcel by its code. LESSON"
    tested = next(
        own
        for own in reversed(recorded(tmp_path))
        if "LESSON" in json.dumps(own["tools"]) and own["messages"][-1]["role"] == "user"
    )
    request = export.request(tested["messages"][-1]["content"])
    assert (request["messages"], request["tools"]) == (tested["messages"], tested["tools"])
    called, result = request["messages"][2:4]
    assert (called["tool_calls"][0]["name"], result["tool_call_id"]) == ("send", called["tool_calls"][0]["id"])


def test_worked_cases_keep_the_calls_of_the_users_own_agent(tmp_path):
    def agent(task):
        number = int(task["input"].split()[-1])
        return {"output": "north", "calls": [{"name": "weigh", "arguments": {"parcel": number}, "result": "2 kg"}]}

    result = api.evolve("rsea", rows(40), scripted(tmp_path), agent=agent, gate="none", settings={"generations": 1})
    assert "}) -> 2 kg\nassistant\nnorth" in result.context


def test_narrowed_tools_are_tested_exported_and_served_alike(tmp_path):
    result = api.evolve("auto", toolkits.write_bfcl(tmp_path), scripted(tmp_path, toolkits.FIRST_TOOL))
    assert (result.outcome, result.test.evolved) == ("confirmed", 1)
    flag = {"properties": {"day": {"type": "integer"}, "daily": {"type": "boolean"}}}
    tools, question = [{"name": name, "parameters": flag} for name in ("sun", "wind")], "The daily wind on 7?"
    (shown,) = api.export("r1").request(question, tools=tools)["tools"]
    assert (shown["name"], shown["parameters"]["properties"]["daily"]["enum"]) == ("wind", [True])
    with serving() as client:
        wrapped = [{"type": "function", "function": tool} for tool in tools]
        reply = client.chat.completions.create(
            model="r1", messages=[{"role": "user", "content": question}], tools=wrapped
        )
    called = reply.choices[0].message.tool_calls[0].function
    assert f"{called.name}({called.arguments.replace(' ', '')})" == api.ask("r1", question, tools=tools).reply


def test_no_narrowing_is_learned_that_the_cases_do_not_bear_out():
    tools = tuple(
        Tool(name=name, parameters={"properties": {"loud": {"type": "boolean"}}}) for name in ("ring", "knock")
    )
    replies = ['ring({"loud":true})', 'knock({"loud":false})'] * 4
    assert Narrowing.learn([Case.of("A loud ring.", reply, tools) for reply in replies]) is None
