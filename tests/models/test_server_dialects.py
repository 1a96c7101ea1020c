"""Requests that a server refuses as they are, and models that think first."""

import itertools
import json

import pytest
from servers import completion, gate, right_label, stand_in
from support import LABELS, answers, asking, backbone

from evogate import api
from evogate.core.errors import Breakdown
from evogate.core.messages import Message, Request

HOSTED = [{"id": "m", "owned_by": "system"}]


def format_of(body):
    return body.get("response_format", {})


def roles_of(body):
    return [message["role"] for message in body["messages"]]


class Picky:
    """It refuses a request by the first rule that holds, and otherwise gives the right label."""

    def __init__(self, *rules, status=400):
        self.rules, self.status, self.refused, self.accepted = rules, status, 0, []

    def __call__(self, body, _):
        for holds, message in self.rules:
            if holds(body):
                self.refused += 1
                return self.status, {"error": {"message": message, "input": body}}
        self.accepted.append(body)
        return completion(right_label(body))


MAX_TOKENS = (lambda body: "max_tokens" in body, "Use 'max_completion_tokens' instead of 'max_tokens'.")
TEMPERATURE = (lambda body: "temperature" in body, "'temperature' can only be 1.")
SEED = (lambda body: "seed" in body, 'Unknown name "seed".')
SCHEMA = (lambda body: "json_schema" in format_of(body), "That response_format type is unavailable.")


@pytest.mark.parametrize(
    ("owner", "rule", "said"),
    [
        ("system", MAX_TOKENS, "max_completion_tokens"),
        ("system", TEMPERATURE, "refused the temperature"),
        ("system", SEED, "refused seed"),
        ("system", (SEED[0], "Bad request."), "refused seed"),
        ("system", SCHEMA, "refused json_schema"),
        ("system", (format_of, "No response_format here."), "refused response_format"),
        ("system", (lambda body: "strict" in format_of(body)["json_schema"], "No strict."), "without strict"),
        ("system", (lambda body: "system" in roles_of(body), "System role not supported"), "a system message"),
        ("system", (lambda body: roles_of(body)[0] != "user", "Roles must alternate"), "a system message"),
        ("library", (lambda body: "reasoning_effort" in body, "invalid think value"), "refused reasoning_effort"),
        ("vllm", (lambda body: "chat_template_kwargs" in body, "chat_template_kwargs?"), "chat_template_kwargs"),
        ("llamacpp", (lambda body: "grammar" in body, "No grammar."), "a list of choices"),
    ],
)
def test_a_refused_request_is_put_another_way_and_the_result_says_so(owner, rule, said):
    server, notes = Picky(rule), []
    watcher = api.Watcher()
    watcher.note = notes.append
    with stand_in(server, [{"id": "m", "owned_by": owner}]) as url:
        result = gate(url, watcher=watcher)
    (note,) = [note for note in notes if note.startswith("The server of")]
    assert (said in note, result.explanation.count(note)) == (True, 1)
    assert (result.test.empty, len(server.accepted)) == (1, 40)
    assert server.refused <= 16 + 3


def test_a_resumed_run_and_a_fork_start_from_what_was_learned():
    server = Picky(MAX_TOKENS, TEMPERATURE, SEED, SCHEMA)
    with stand_in(lambda *request: (401, {}) if len(server.accepted) == 5 else server(*request), HOSTED) as url:
        with pytest.raises(api.Paused):
            gate(url, concurrency=1)
        server.accepted.append(None)
        server.refused = 0
        results = [api.resume(), api.fork("r1", 2)]
    assert server.refused == 0
    assert [result.explanation.count("The server of") for result in results] == [4, 4]


def test_each_test_on_a_server_is_another_try():
    with stand_in(Picky(TEMPERATURE, SEED), HOSTED) as url:
        first, second = gate(url), gate(url)
    assert second.test.alpha < first.test.alpha


@pytest.mark.parametrize("rule", [SCHEMA, (format_of, "No response_format here.")])
def test_what_is_no_longer_enforced_is_said_in_the_prompt(rule):
    server, schema = Picky(rule), {"type": "object", "properties": {"lesson": {"type": "string"}}}
    with stand_in(server, HOSTED) as url, backbone(url, concurrency=1) as model:
        answers(model, [asking("1", system="Route it.", choices=LABELS), asking("2", schema=schema)])
    choosing, writing = (body["messages"][0]["content"] for body in server.accepted)
    assert all(word in choosing for word in ("Route it.", *LABELS))
    assert json.loads(writing[writing.index("{") :]) == schema


def test_neighbours_of_one_role_are_joined_for_a_template_that_fails_on_them():
    server = Picky((lambda body: roles_of(body) != ["user"], "Roles must alternate"), status=500)
    messages = (Message("system", "a"), Message("user", "b"), Message("user", "3"))
    with stand_in(server, HOSTED) as url, backbone(url) as model:
        answers(model, [Request(messages, "act", 8)])
    assert server.accepted[0]["messages"] == [{"role": "user", "content": "a\n\nb\n\n3"}]


def test_a_passing_refusal_changes_nothing():
    count = itertools.count()
    server = Picky((lambda _: next(count) == 0, "seed service failed"))
    with stand_in(server, HOSTED) as url, backbone(url) as model:
        answers(model, [asking("1")])
    assert "seed" in server.accepted[0]


def test_a_refusal_that_nothing_mends_pauses_the_run_and_changes_nothing():
    with stand_in(Picky((bool, "No.")), HOSTED) as url, pytest.raises(api.Paused, match=r"HTTP 400.*No\."):
        gate(url, concurrency=1)
    assert "The server of" not in api.show("r1").explanation


def test_a_schema_is_strict_and_a_template_gets_the_runs_date():
    server = Picky()
    with stand_in(server, [{"id": "m", "owned_by": "vllm"}]) as url, backbone(url, date="2020-02-03") as model:
        answers(model, [asking("1", schema={"type": "object"})])
    assert format_of(server.accepted[0])["json_schema"]["strict"]
    assert server.accepted[0]["chat_template_kwargs"]["date_string"] == "03 Feb 2020"


STARVED = {
    "apart": completion("", "length", reasoning="hm"),
    "inline": completion("<think>hm", "length"),
    "harmony": completion("<|channel|>analysis<|message|>hm", "length"),
    "hidden": completion(None, "length", {"completion_tokens_details": {"reasoning_tokens": 9}}),
    "in the total": completion("n", "length", {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 50}),
    "in an error": (400, {"error": "Stopped, as max_tokens or model output limit was reached."}),
}


def thinker(tokens, starved, cut, can_skip=False):
    def answer(body, _):
        if can_skip and body.get("reasoning_effort") == "none":
            return completion(right_label(body))
        if body["max_tokens"] <= tokens:
            cut.append(body["max_tokens"])
            return starved
        return completion(right_label(body), usage={"completion_tokens": tokens})

    return answer


@pytest.mark.parametrize("starved", STARVED)
def test_a_thinking_model_is_given_room_once_for_the_run(starved):
    cut = []
    with stand_in(thinker(5000, STARVED[starved], cut), HOSTED) as url:
        result = gate(url, concurrency=1)
    assert (result.test.empty, result.test.evolved, len(cut)) == (1, 1, 2)
    assert "up to 8,192 more tokens" in result.explanation


@pytest.mark.parametrize(("owner", "most_cut"), [("library", 0), ("system", 3)])
def test_a_model_that_can_skip_its_thoughts_is_asked_to(owner, most_cut):
    cut = []
    with stand_in(thinker(10**6, STARVED["apart"], cut, can_skip=True), [{"id": "m", "owned_by": owner}]) as url:
        assert gate(url, concurrency=1, window=4096).test.empty == 1
    assert len(cut) == most_cut


def test_thoughts_that_outgrow_the_window_are_a_breakdown():
    cut = []
    with (
        stand_in(thinker(5000, STARVED["apart"], cut)) as url,
        backbone(url) as model,
        pytest.raises(Breakdown, match="cut off while still thinking"),
    ):
        answers(model, [asking("1")])
    assert 3900 < max(cut) < 4096


def test_an_answer_that_is_too_long_by_itself_stays_cut_off():
    with stand_in(lambda *_: completion("word " * 3000, "length", reasoning="hm")) as url, backbone(url) as model:
        assert answers(model, [asking("?")])[0].cut_off
