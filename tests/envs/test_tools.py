"""The user's own functions as tools."""

import json
import textwrap

import pytest
from support import RECORDING, cli, episodes, recorded, scripted, sql

from evogate import api
from evogate.core.errors import InputError
from evogate.core.messages import ToolCall
from evogate.envs.tools.own import OwnTools

KIT = """
import datetime, enum, os
from pathlib import Path
from typing import Annotated, Literal
from pydantic import BaseModel, Field

HERE = Path(__file__).parent

class Guest(BaseModel):
    name: str
    age: int = Field(ge=0)

class Kit:
    tasks = [{"input": f"Book table {n}."} for n in range(12)]

    def book(self, day: datetime.date, guests: list[Guest], json: Literal["a", "b"] = "a",
             note: Annotated[str | None, Field(description="For the cook")] = None):
        "Book a table."
        return {"weekday": day.weekday(), "first": guests[0], "json": json}

    def check(self, task, reply):
        return reply == "Booked."
"""
BOOKING = {"day": "2027-01-04", "guests": [{"name": "Ada", "age": 3}]}


def kit(folder, *members):
    (folder / "kit.py").write_text(KIT + "\n".join(textwrap.indent(textwrap.dedent(own), "    ") for own in members))
    return f"{folder / 'kit.py'}:Kit"


def result_of(argument, name, arguments):
    game = OwnTools(argument)
    game.reset(game.tasks({})[0], 0)
    return game.act(ToolCall.read(name, arguments))


def test_a_signature_gives_the_schema_and_the_function_gets_its_own_types(tmp_path):
    (tool,) = OwnTools(kit(tmp_path)).rules.tools
    assert (tool.name, tool.description, tool.parameters["required"]) == ("book", "Book a table.", ["day", "guests"])
    assert tool.parameters["properties"]["note"]["description"] == "For the cook"
    returned = json.loads(result_of(kit(tmp_path), "book", BOOKING).text)
    assert returned == {"weekday": 0, "first": {"name": "Ada", "age": 3}, "json": "a"}


def test_plain_and_async_functions_can_be_listed(tmp_path):
    argument = kit(tmp_path, "async def _double(n: int): return 2 * n\n_double.__name__ = 'double'\ntools = [_double]")
    assert result_of(argument, "double", {"n": 4}).text == "8"


@pytest.mark.parametrize(
    ("value", "text", "failed"),
    [
        (
            "[b'\\xff', float('nan'), type('T', (), {'__init__': lambda self: setattr(self, 'a', 1)})()]",
            '["_w==", "NaN", {"a": 1}]',
            False,
        ),
        ("{'ok': False, 'error': 'no funds'}", '{"ok": false, "error": "no funds"}', True),
        ("{'error': ''}", '{"error": ""}', False),
        ("'Error rate: 3'", "Error rate: 3", False),
    ],
)
def test_any_result_is_a_text_and_an_error_in_it_is_seen(value, text, failed, tmp_path):
    result = result_of(kit(tmp_path, f"def get(self): return {value}"), "get", {})
    assert (result.text, result.failed) == (text, failed)


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("check", {"task": {}, "reply": "Booked."}, "Unknown action check"),
        ("__init__", {}, "Unknown action __init__"),
        ("book", "{", "not a JSON object"),
        ("book", {"day": "2027-01-04"}, "'guests' (Field required)"),
        ("book", BOOKING | {"day": "soon"}, "wrong argument 'day'"),
        ("book", BOOKING | {"tip": 1}, "wrong argument 'tip'"),
        ("book", BOOKING | {"guests": []}, "Error: list index out of range"),
    ],
)
def test_an_agents_mistake_comes_back_as_a_result(name, arguments, said, tmp_path):
    result = result_of(kit(tmp_path), name, arguments)
    assert (said in result.text, result.failed, result.done) == (True, True, False)


@pytest.mark.parametrize(
    ("member", "said"),
    [
        ("def pay(self, *amounts): pass", "pay cannot be a tool"),
        ("def pay(self, to: os.DirEntry): pass", "pay cannot be a tool"),
        ("def pay(self, to: 'Nobody'): pass", "pay cannot be a tool"),
        ("def pay(self, to): pass", "to has no type"),
        ("def close(self, ticket: str): pass", "rename a tool"),
        ("tools = [lambda: 1]", "a name of its own"),
        ("tasks = [{'text': 'Book.'}]", "no 'input'"),
        ("tasks = [{'input': 'Book.', 'calls': [{'name': 'pay'}]}]", "wrong 'calls'"),
        ("max_steps = 0", "max_steps"),
        ("del check", "no 'check'"),
        ("def __init__(self, path): pass", "takes arguments"),
    ],
)
def test_a_class_that_cannot_work_is_refused_with_the_cause(member, said, tmp_path):
    with pytest.raises(InputError, match=said):
        OwnTools(kit(tmp_path, member)).tasks({})


CALLS_TWICE = """
def act(request):
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    assert len(results) < 2 or (HERE / "mended").exists()
    return "Booked." if len(results) == 2 else {"name": "mail", "arguments": {"number": len(results)}}
"""
MAILS = """
def mail(self, number: int):
    with open(HERE / "sent", "a") as sent:
        sent.write(str(number % 10))
"""


def test_resume_names_each_call_that_it_repeats_and_asks_the_model_nothing_twice(tmp_path):
    model = scripted(tmp_path, CALLS_TWICE, RECORDING)
    with pytest.raises(api.Paused):
        api.evolve("static", f"tools:{kit(tmp_path, MAILS)}", model, reuse=False)
    assert (tmp_path / "sent").read_text() == "01"
    (tmp_path / "mended").touch()
    (tmp_path / "calls.jsonl").unlink()
    told = 'are made again: mail({"number":0}), mail({"number":1}).'
    assert told in " ".join(cli("resume").stderr.split())
    assert sql("SELECT detail FROM event WHERE kind = 'restarted'")[0][0].endswith(told)
    assert len(recorded(tmp_path)) == 3 * api.show("r1").test.tasks - 2


def test_tools_that_may_have_effects_are_called_by_the_agent_alone(tmp_path):
    (tmp_path / "mended").touch()
    api.evolve("rsea", f"tools:{kit(tmp_path, MAILS)}", scripted(tmp_path, CALLS_TWICE), settings={"generations": 1})
    ((asked,),) = sql("SELECT count(*) FROM call JOIN text ON text.hash = reply WHERE text.body LIKE '%tool_calls%'")
    assert len((tmp_path / "sent").read_text()) == asked


@pytest.mark.parametrize(
    ("member", "said"),
    [
        ("def mail(self, number: int): raise ConnectionError('no mail server')", "no mail server"),
        ("def mail(self, number: int): __import__('json').loads('<html>')", "JSONDecodeError.* on mail"),
        (f"{MAILS}\ndef check(self, task, reply): pass", "from check"),
    ],
    ids=["tool", "its source", "check"],
)
def test_a_broken_host_pauses_the_run_and_is_no_score(member, said, tmp_path):
    (tmp_path / "mended").touch()
    with pytest.raises(api.Paused, match=said):
        api.evolve("static", f"tools:{kit(tmp_path, member)}", scripted(tmp_path, CALLS_TWICE))
    assert episodes() == []


def test_half_a_call_is_not_shown_to_the_agent_again(tmp_path):
    model = scripted(
        tmp_path, "def act(request): return 'x' * 10**6 if len(request['messages']) == 2 else 'Booked.'", RECORDING
    )
    assert api.evolve("static", f"tools:{kit(tmp_path)}", model).test.empty == 1
    assert recorded(tmp_path)[-1]["messages"][2]["content"] == "..."


MANY = """
def _make(topic):
    def tool(item: str): return "ok"
    tool.__name__, tool.__doc__ = f"get_{topic}", f"Return all that is known of a {topic}, at some length. " * 3
    return tool
tools = list(map(_make, [a + b + c for a in "bcdfg" for b in "aeiou" for c in "lmn"] + ["table"]))
briefing = "Be kind." + "".join(f"\\n\\nAbout each {t}: " + "take care. " * 40 for t in ["roof", "door", "table"])
"""


def test_only_the_relevant_tools_and_policy_are_shown_when_all_would_not_fit(tmp_path):
    model = scripted(tmp_path, "def act(request): return 'Booked.'", RECORDING)
    api.evolve("static", f"tools:{kit(tmp_path, MANY)}", model, window=1100)
    request = recorded(tmp_path)[0]
    names, policy = [tool["name"] for tool in request["tools"]], request["messages"][0]["content"]
    assert ("get_table" in names, len(names) < 5) == (True, True)
    assert [part in policy for part in ("Be kind.", "each table", "each door")] == [True, True, False]
