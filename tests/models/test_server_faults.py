"""Servers that send nothing, are busy, or cut a prompt. None of it may become a score."""

import itertools
import json
import os
import threading
from contextlib import closing

import pytest
from servers import completion, gate, right_label, stand_in
from support import answers, asking, backbone, sql

from evogate import api
from evogate.core.errors import Breakdown
from evogate.core.messages import Message, Request
from evogate.core.options import ModelOptions
from evogate.models.registry import open_embedder
from evogate.models.server import backbone as server_backbone
from evogate.models.server import throttle

NOTHING = [
    completion(None),
    completion(" \n"),
    completion([]),
    completion(["x"]),
    completion("", "length"),
    completion("<think>hm</think>"),
    completion("nor", "content_filter"),
    completion("nor", "abort"),
    (200, {"error": {"message": "upstream failed"}}),
    (200, []),
]
PROSE = "The van log notes nothing out of the ordinary. "


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr(server_backbone, "EMPTY_WAIT_SECONDS", 0)
    monkeypatch.setattr(throttle, "FIRST_WAIT_SECONDS", 0)


@pytest.mark.parametrize("response", NOTHING)
def test_a_response_that_is_no_reply_is_a_breakdown(response, monkeypatch):
    monkeypatch.setattr(server_backbone, "MOST_EMPTY_REPLIES", 1)
    with stand_in(lambda *_: response) as url, backbone(url) as model, pytest.raises(Breakdown):
        answers(model, [asking("?")])


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_bad_start_changes_no_score(concurrency):
    faults = iter(NOTHING * 4)
    with stand_in(lambda body, _: next(faults, None) or completion(right_label(body))) as url:
        result = gate(url, concurrency=concurrency)
    assert (result.test.empty, result.test.evolved) == (1, 1)
    assert "thinks" not in result.explanation


def test_a_task_that_never_gets_content_pauses_the_run_and_is_named():
    def answer(body, _):
        return completion(None if body["messages"][-1]["content"].endswith(" 7") else right_label(body))

    with stand_in(answer) as url, pytest.raises(api.Paused, match=r"on task t8.*no content"):
        gate(url)
    assert sql("SELECT min(score) FROM episodes") == [(1,)]


def test_content_in_parts_is_read():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    parts = [thought, {"type": "text", "text": "y"}, {"type": "text", "text": "es"}]
    with stand_in(lambda *_: completion(parts)) as url, backbone(url) as model:
        (reply,) = answers(model, [asking("?")])
    assert (reply.text, reply.thinking) == ("yes", "hm")


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_takes_two_at_once_is_soon_sent_no_more(status):
    seats, refused, full = threading.Semaphore(2), [], threading.Event()
    arrivals, together = itertools.count(), threading.Barrier(16, timeout=30)

    def answer(*_):
        if next(arrivals) < 16:
            together.wait()
        if not seats.acquire(blocking=False):
            refused.append(1)
            if len(refused) == 14:
                full.set()
            return status, {}
        full.wait(30)
        seats.release()
        return completion("yes")

    with stand_in(answer) as url, backbone(url) as model:
        assert [reply.text for reply in answers(model, [asking("?")] * 40)] == ["yes"] * 40
    assert 14 <= len(refused) < 30


def test_concurrency_bounds_the_requests_at_a_server():
    barrier, seats, excess = threading.Barrier(3, timeout=30), threading.Semaphore(3), []

    def answer(*_):
        excess.append(not seats.acquire(blocking=False))
        barrier.wait()
        seats.release()
        return completion("yes")

    with stand_in(answer) as url, backbone(url, concurrency=3) as model:
        answers(model, [asking("?")] * 24)
    assert excess == [False] * 24


def test_the_limit_rises_again_up_to_the_concurrency():
    limiter = throttle.Throttle(3)
    with limiter.slot():
        limiter.back_off(None)
    assert limiter.limit == 1
    for _ in range(100):
        limiter.count_success()
    assert limiter.limit == 3


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "1", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Mon, 03 Feb 2020 10:00:30 GMT", "date": "Mon, 03 Feb 2020 10:00:00 GMT"}, 30),
        ({"retry-after": "Mon, 03 Feb 2020 10:00:30 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_a_wait_is_read_in_each_of_its_forms(headers, seconds):
    assert throttle.read_retry_after(headers) == seconds


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((429, {"error": {"code": "insufficient_quota"}}), "quota is used up"),
        ((402, {}), "quota is used up"),
        ((429, {}, {"Retry-After": "7200"}), "a wait of 7,200 s"),
    ],
)
def test_a_spent_quota_pauses_the_run_at_once(response, cause):
    asked = []
    with stand_in(lambda *_: asked.append(1) or response) as url, pytest.raises(api.Paused, match=cause):
        gate(url, concurrency=1)
    assert len(asked) == 1


def test_a_server_that_stays_busy_pauses_the_run(monkeypatch):
    monkeypatch.setattr(throttle, "PATIENCE_SECONDS", 0.05)
    with stand_in(lambda *_: (429, {})) as url, pytest.raises(api.Paused, match="stays busy"):
        gate(url)


def test_an_embedder_waits_for_a_busy_server():
    refusals = iter([(429, {}, {"retry-after-ms": "1"})] * 9)
    with (
        stand_in(lambda *_: next(refusals, (200, {"data": [{"index": 0, "embedding": [0, 2]}]}))) as url,
        closing(open_embedder(url, ModelOptions(), api.Watcher())) as embedder,
    ):
        assert embedder.embed(["a"]).tolist() == [[0, 1]]


def tokens(messages):
    """A digit is a token, and so are four other characters."""
    text = "".join(message["content"] for message in messages)
    return (len(text) + 3 * sum(map(str.isdigit, text))) // 4


def cutting(messages):
    """As Ollama does it: old turns go first, and then half of what is left."""
    while tokens(messages) > 4096 and len(messages) > 2:
        messages = messages[:1] + messages[2:]
    return tokens(messages) if tokens(messages) <= 4096 else 2050


def reporting(count):
    return stand_in(lambda body, _: completion("yes", usage={"prompt_tokens": count(body["messages"])}))


def dialogue(*texts):
    turns = zip(itertools.cycle(["user", "assistant"]), texts)
    return Request((Message("system", "Be brief."), *itertools.starmap(Message, turns)), "act", 8)


@pytest.mark.parametrize(
    "request_",
    [
        dialogue(PROSE * 400),
        dialogue("1234567890" * 420),
        dialogue(PROSE * 20, "yes", PROSE * 340),
        dialogue(PROSE * 400, "yes", "And now?"),
    ],
)
def test_a_prompt_that_the_server_cut_is_a_breakdown(request_):
    with reporting(cutting) as url, backbone(url, window=16384) as model:
        assert answers(model, [dialogue(PROSE * 300)])[0].text == "yes"
        with pytest.raises(Breakdown, match=r"cut a prompt.*OLLAMA_CONTEXT_LENGTH"):
            answers(model, [request_])


@pytest.mark.parametrize("counting", ["whole", "dense", "uncached", "constant", "last message"])
def test_a_low_count_alone_is_no_cut_and_is_seldom_probed(counting):
    seen = [""]

    def count(messages):
        text = json.dumps(messages)
        uncached = len(text) - max(len(os.path.commonprefix([text, before])) for before in seen)  # noqa: RUF071
        seen.append(text)
        counts = {"whole": len(text) // 4, "dense": len(text) // 16, "uncached": 1 + uncached // 4, "constant": 700}
        return counts.get(counting, tokens(messages[-1:]))

    requests = [dialogue(PROSE * 300, "yes", f"And {number}?") for number in range(10, 30)]
    with reporting(count) as url, backbone(url, window=16384, concurrency=1) as model:
        assert [reply.text for reply in answers(model, requests)] == ["yes"] * 20
    assert len(seen) - 1 <= 20 + 3


def test_a_prompt_that_the_server_calls_too_long_changes_no_parameter():
    asked = []
    refusal = (400, {"error": "This model's maximum context length is 512 tokens. Lower max_tokens."})
    with (
        stand_in(lambda *_: asked.append(1) or refusal) as url,
        pytest.raises(api.Paused, match=r"on task t\d+:.*a larger window"),
    ):
        gate(url, concurrency=1)
    assert len(asked) == 1
