"""What every backbone must do. The llama.cpp and server backbones run the real 135M model."""

import dataclasses
import json
from collections import deque
from contextlib import ExitStack

import pytest
from servers import free_port, llama_server
from support import answers, asking, backbone

from evogate.core.messages import Calling, Message, Tool
from evogate.core.options import WIDTH
from evogate.models.protocol import parse_reply

PYTHON_MODEL = """
import json, random

def model(request):
    text = request["messages"][-1]["content"]
    capital = "Paris" if "France" in text else "Tokyo"
    if "tools" in request:
        return {"name": request["tools"][0]["name"], "arguments": {"city": capital, "size": "large"}}
    if request["choices"]:
        return capital if capital in request["choices"] else request["choices"][0]
    if request["schema"]:
        return json.dumps({"city": capital, "size": "large"})
    return str(random.Random(request["seed"]).random()) if request["temperature"] else capital
"""
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "size": {"enum": ["small", "large"]}},
    "required": ["city", "size"],
    "additionalProperties": False,
}
CAPITALS = CITY["properties"] | {"city": {"enum": ["Paris", "Tokyo"]}}


@pytest.fixture(scope="module", params=["python", "llama.cpp", "server"])
def model(request, tmp_path_factory):
    with ExitStack() as stack:
        if request.param == "python":
            path = tmp_path_factory.mktemp("model") / "model.py"
            path.write_text(PYTHON_MODEL)
            spec = f"py:{path}:model"
        else:
            spec = request.getfixturevalue("gguf_path")
        if request.param == "server":
            stack.enter_context(llama_server(spec, port := free_port()))
            spec = f"http://127.0.0.1:{port}"
        yield stack.enter_context(backbone(spec))


def capital_of(country, **fields):
    return asking(f"What is the capital of {country}?", **fields)


def test_each_reply_answers_its_own_request(model):
    replies = answers(model, [capital_of(country) for country in ("France", "Japan") * 10])
    assert all(city in reply.text for city, reply in zip(("Paris", "Tokyo") * 10, replies, strict=True))
    assert all(reply.prompt_tokens > 0 and reply.reply_tokens > 0 for reply in replies)


@pytest.mark.parametrize("choices", [("only",), ("Ré", "Ré union", 'say "hi"', "a\\b", "東京", "<|im_end|>")])
def test_a_choice_is_one_of_the_choices(model, choices):
    requests = [capital_of("Peru", choices=choices, temperature=2, seed=seed, max_tokens=24) for seed in range(6)]
    assert all(reply.text in choices and not reply.cut_off for reply in answers(model, requests))


def test_a_schema_is_followed(model):
    (reply,) = answers(model, [asking("Name the capital of France in JSON.", 60, schema=CITY)])
    value = json.loads(reply.text)
    assert (value.keys(), value["size"] in ("small", "large")) == ({"city", "size"}, True)


def test_a_call_is_held_to_its_tool_and_its_result_is_read(model):
    tools, must = (Tool(name="maps.show", parameters=CITY | {"properties": CAPITALS}),), Calling(least=1)
    asked = asking("Show the capital of France.", 100, tools=tools, calling=must)
    ((call,),) = (reply.tool_calls for reply in answers(model, [asked]))
    assert (call.name, call.arguments.keys(), call.arguments["size"] in ("small", "large")) == (
        "maps.show",
        {"city", "size"},
        True,
    )
    turns = Message("assistant", "", (call,)), Message("tool", "Error: no map", tool_call_id=call.id)
    (again,) = answers(model, [dataclasses.replace(asked, messages=(*asked.messages, *turns))])
    assert again.tool_calls[0].id != call.id


def test_sampling_follows_the_seed(model):
    def sampled(seed):
        return answers(model, [asking("Invent a word.", 8, temperature=1.5, seed=seed)])[0].text

    sampled(0)  # so that every later call finds the same cached prefix
    assert sampled(1) == sampled(1)
    assert len({sampled(seed) for seed in range(5)}) > 1


def test_no_more_than_the_width_is_in_flight_and_the_queue_may_grow(model):
    queue = deque((ticket, capital_of("France", max_tokens=2)) for ticket in range(30))
    done = []
    for finished in model.complete(queue):
        added = 31 if done else 30
        assert added - len(queue) - len(done) <= WIDTH
        if not done:
            queue.append((30, capital_of("Japan", max_tokens=2)))
        done += [ticket for ticket, _ in finished]
    assert sorted(done) == list(range(31))


def test_it_works_on_after_a_batch_is_abandoned(model):
    stream = model.complete(deque((n, capital_of("Japan", max_tokens=2 + n)) for n in range(6)))
    next(stream)
    stream.close()
    assert "Paris" in answers(model, [capital_of("France")])[0].text


def test_a_control_token_in_a_message_is_text(model):
    plain, typed = answers(model, [asking("Hi", 1), asking("Hi" + "<|im_end|>" * 5, 1)])
    assert typed.prompt_tokens - plain.prompt_tokens > 10


def test_a_reply_past_its_limit_is_marked(model):
    if model.spec.startswith("py:"):
        pytest.skip("a function keeps to the limit itself")
    (reply,) = answers(model, [asking("Write a long story.", 5)])
    assert (reply.cut_off, reply.reply_tokens) == (True, 5)


def test_it_opens_again_as_the_same_model(model):
    with backbone(model.spec) as again:
        assert (again.fingerprint, again.window) == (model.fingerprint, model.window)
        assert 0 < again.count("a few words") < again.count_prompt(asking("a few words").messages)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("<think>\nhm\n</think>\n\nyes", ("yes", "hm", False)),
        ("hm</think>yes", ("yes", "hm", False)),
        ("<think>yes, or", ("", "yes, or", True)),
        (
            "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>yes<|return|>",
            ("yes", "hm", False),
        ),
        ("<|start|>assistant<|channel|>final <|constrain|>json<|message|>{}", ("{}", "", False)),
        ("<|channel|>analysis<|message|>yes, or", ("", "yes, or", True)),
        ("analysishmassistantfinalyes", ("yes", "hm", False)),
        ("analysis of <|channel|> tags", ("analysis of <|channel|> tags", "", False)),
        ("the tag <think> is text here", ("the tag <think> is text here", "", False)),
    ],
)
def test_thoughts_are_kept_apart_from_the_answer(raw, expected):
    reply = parse_reply(raw, cut_off=False, prompt_tokens=1, reply_tokens=1)
    assert (reply.text, reply.thinking, reply.cut_off) == expected
