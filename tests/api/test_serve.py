"""The endpoint, through OpenAI's own client."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import openai
import pytest
from servers import serving
from support import LABELS, LEARNER, SMALL_MODEL, command, corridor, rows, scripted

from evogate import api


def complete(client, text, system="My old prompt.", **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return client.chat.completions.create(model="any", messages=messages, **fields)


def streamed(client, text):
    return [chunk.choices[0].delta.content or "" for chunk in complete(client, text, stream=True)]


@pytest.fixture
def calls():
    """The requests of a finished run's model, which it keeps alive."""

    def model(request):
        made.append(request)
        number = int(re.findall(r"\d+", request["messages"][-1]["content"])[-1])
        return LABELS[number % 4] if len(request["messages"]) > 2 else "north"

    made = []
    api.evolve("nearest", rows(), model)
    yield made  # noqa: PT022


def test_it_asks_the_model_just_what_ask_does(calls):
    reply = api.ask("r1", "parcel 7").reply
    with serving() as client:
        completion = complete(client, "parcel 7", temperature=1.5)
        assert "".join(streamed(client, "parcel 7")) == reply
    assert (completion.choices[0].message.content, completion.usage.prompt_tokens > 50) == (reply, True)
    assert calls[-1] == calls[-2] == calls[-3]


def test_the_export_has_all_of_that_request(calls):
    api.ask("r1", "parcel 7")
    assert api.export("r1").request("parcel 7") == {
        key: own for key, own in calls[-1].items() if key not in ("purpose", "seed")
    }


@pytest.mark.usefixtures("calls")
def test_it_lists_the_run_as_its_model():
    with serving() as client:
        assert [model.id for model in client.models.list()] == [client.models.retrieve("r1").id] == ["r1"]


@pytest.mark.usefixtures("calls")
def test_each_of_many_clients_gets_its_own_reply_and_a_failure_is_one_clients_alone():
    def status(number):
        try:
            return complete(client, f"parcel {'x' if number == 20 else number}").choices[0].message.content
        except openai.APIStatusError as error:
            return error.status_code

    with serving() as client, ThreadPoolExecutor(16) as pool:
        assert list(pool.map(status, range(48))) == [502 if n == 20 else LABELS[n % 4] for n in range(48)]


@pytest.mark.usefixtures("calls")
@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ({"content": b"{"}, 400),
        ({"json": []}, 400),
        ({"json": {"messages": [{"role": "system", "content": "Hi"}]}}, 400),
        ({"json": {"messages": [{"role": "user", "content": "parcel 1"}], "tools": [{}]}}, 400),
        ({"json": {"messages": [{"role": "user", "content": "1 " * 60_000}], "stream": True}}, 400),
        ({"content": b" " * 200_001}, 413),
        ({"content": (b" " * 1000 for _ in range(201))}, 413),
        ({"json": {}, "headers": {"Host": "shop.example"}}, 403),
        ({"content": b"{}", "headers": {"Origin": "null", "Content-Type": "text/plain"}}, 415),
    ],
)
def test_a_bad_request_is_refused_and_the_next_is_answered(sent, status):
    with serving(max_bytes=200_000) as client:
        response = httpx.post(f"{client.base_url}chat/completions", **sent)
        assert (response.status_code, bool(response.json()["error"]["message"])) == (status, True)
        assert complete(client, "parcel 1").choices[0].message.content == "south"


@pytest.mark.usefixtures("calls")
def test_another_host_needs_a_key(monkeypatch):
    monkeypatch.delenv("EVOGATE_SERVE_KEY", raising=False)
    with pytest.raises(api.InputError, match="needs a key"):
        api.serve("r1", host="0.0.0.0")


@pytest.mark.usefixtures("calls")
def test_a_key_is_checked(monkeypatch):
    monkeypatch.setenv("EVOGATE_SERVE_KEY", "open sesame")
    with serving(api_key="open sesame") as client:
        assert complete(client, "parcel 1").choices
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="open").models.list()


def test_a_program_may_go_on_sending_its_old_prompt():
    asked = []
    Path("prompt.txt").write_text("A long story. Another one.\nSort: {input}\nThanks.")
    api.evolve("auto", rows(), model := lambda request: asked.append(request) or "north", prompt="prompt.txt", margin=5)
    with serving(model=model) as client:
        complete(client, "A long story. Another one.\nSort: parcel 1\nThanks.")
    assert asked[-1]["messages"][-1]["content"] == "Sort: parcel 1"


def test_a_system_message_that_was_part_of_the_tasks_reaches_the_model():
    asked, turns = [], ("system", "user", "assistant")
    chats = [{"messages": [{"role": role, "content": f"{role} {n}"} for role in turns]} for n in range(20)]
    api.evolve("static", chats, model := lambda request: asked.append(request) or "x")
    with serving(model=model) as client:
        complete(client, "Hi", system="Policy 2")
    assert asked[-1]["messages"][-1]["content"] == "System: Policy 2\nUser: Hi"


def test_a_game_is_not_served(tmp_path):
    api.evolve("static", corridor(tmp_path), lambda request: "go", split=(1, 1, 5))
    with pytest.raises(api.InputError, match="interactive"):
        api.serve("r1", port=0)


@pytest.mark.usefixtures("gguf_path")
def test_a_real_model_streams_the_reply_that_ask_gives():
    tasks = [{"input": f"Say {n}", "answer": f"word{n}"} for n in range(12)]
    api.evolve("static", tasks, SMALL_MODEL, split=(1, 1, 5), reply_tokens=12)
    answer = api.ask("r1", "Count from one to fifty.")
    with serving() as client:
        pieces = streamed(client, "Count from one to fifty.")
        finish = complete(client, "Count from one to fifty.").choices[0].finish_reason
    assert ("".join(pieces), len(pieces) > 5, finish) == (answer.reply, True, "length" if answer.cut_off else "stop")


def test_the_command_serves_until_it_is_stopped(tmp_path):
    api.evolve("static", rows(), scripted(tmp_path, LEARNER))
    with subprocess.Popen(command("serve", "r1", "--port", 0), stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://127\.0\.0\.1:\S+", line)))
            assert (
                complete(openai.OpenAI(base_url=url, api_key="none"), "parcel 1").choices[0].message.content in LABELS
            )
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.wait(30), "Traceback" in process.stderr.read()) == (130, False)
