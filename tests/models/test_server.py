import itertools
import threading
import time
from pathlib import Path

import pytest
from servers import completion, free_port, llama_server, stand_in
from support import answers, asking, backbone, rows, sql

from evogate import api
from evogate.core.errors import Breakdown
from evogate.core.options import ModelOptions
from evogate.models.server import client

SHORT = {"split": (6, 2, 5), "settings": {"generations": 1, "lessons": 1}}


def test_a_real_server_killed_in_mid_run_pauses_it_and_the_run_resumes(gguf_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("EVOGATE_API_KEY", "sesame-123")
    with llama_server(gguf_path, port, "--api-key", "sesame-123") as server:

        class Killer(api.Watcher):
            def progress(self, doing, done, total, seconds_left=None):
                if doing.startswith("rollout") and done == 1:
                    server.kill()

        with pytest.raises(api.Paused, match="the server at"):
            api.demo(method="rsea", model=f"http://127.0.0.1:{port}/v1", watcher=Killer(), **SHORT)
    before = sql("SELECT * FROM call")
    assert len(before) >= 3
    with pytest.raises(api.EvogateError, match="Start the server"):
        api.resume()
    with llama_server(gguf_path, port, "--api-key", "sesame-123"):
        result = api.resume()
    assert result.status == "finished"
    assert sql("SELECT * FROM call")[: len(before)] == before
    assert "propose" in [entry.trigger for entry in api.log("r1")]
    assert b"sesame" not in Path("evogate.db").read_bytes()


def test_requests_are_at_the_server_together():
    barrier = threading.Barrier(16, timeout=30)
    with stand_in(lambda *_: completion(str(barrier.wait()))) as url, backbone(url) as model:
        assert len({reply.text for reply in answers(model, [asking("?")] * 16)}) == 16


@pytest.mark.parametrize(
    ("owner", "field", "said"),
    [
        ("vllm", "structured_outputs", "b"),
        ("llamacpp", "grammar", "b"),
        ("library", "response_format", '{"answer": "b"}'),
    ],
)
def test_choices_are_asked_for_in_each_servers_own_terms(owner, field, said):
    expected = {
        "structured_outputs": {"choice": ["a", "b"]},
        "grammar": 'root ::= "a" | "b"',
        "response_format": {"answer": {"type": "string", "enum": ["a", "b"]}},
    }
    bodies = []
    models = [{"id": "m", "owned_by": owner}]
    with stand_in(lambda body, _: bodies.append(body) or completion(said), models) as url, backbone(url) as model:
        assert answers(model, [asking("?", choices=("a", "b"))])[0].text == "b"
    (body,) = bodies
    assert body.keys() & expected.keys() == {field}
    sent = body[field]["json_schema"]["schema"]["properties"] if field == "response_format" else body[field]
    assert sent == expected[field]


def test_one_of_several_models_must_be_named():
    models = [{"id": "a:latest"}, {"id": "b", "max_model_len": 999}]
    with stand_in(lambda body, _: completion(body["model"]), models) as url:
        with pytest.raises(api.InputError, match=r"#NAME\. It has: a:latest, b"):
            backbone(url)
        with backbone(f"{url}#a") as first, backbone(f"{url}/v1/#b") as second:
            assert (answers(first, [asking("?")])[0].text, second.window) == ("a:latest", 999)


def test_a_key_that_the_server_echoes_reaches_neither_message_nor_ledger(monkeypatch):
    monkeypatch.setenv("EVOGATE_API_KEY", "sesame-123")
    with stand_in(lambda _, headers: (401, {"error": f"bad {headers['Authorization']}"})) as url:
        with pytest.raises(api.Paused, match=r"HTTP 401.*bad Bearer \*\*\*"):
            api.evolve("rsea", rows(), url, **SHORT)
        with pytest.raises(api.InputError, match="may hold no secret") as refused:
            api.evolve("rsea", rows(), url.replace("//", "//me:sesame-123@"))
    assert "sesame" not in str(refused.value)
    assert b"sesame" not in Path("evogate.db").read_bytes()


def test_a_token_that_the_server_quotes_is_hidden_before_its_message_is_cut_short():
    said = "no " * 90 + "Ab1" * 12
    with stand_in(lambda *_: (403, {"error": said})) as url, backbone(url) as model, pytest.raises(Breakdown) as error:
        answers(model, [asking("?")])
    assert "no ***" in str(error.value)


def test_retries_are_bounded_and_what_succeeded_is_kept():
    seen = []

    def answer(body, _):
        seen.append(asked := body["messages"][-1]["content"])
        return (500, {}) if asked == seen[0] else completion("north")

    with stand_in(answer) as url, pytest.raises(api.Paused, match="HTTP 500"):
        api.evolve("rsea", rows(), url, split=(8, 8, 16))
    assert (seen.count(seen[0]), len(seen), api.show("r1").calls) == (4, 11, 7)


def test_a_server_that_hangs_times_out():
    released = threading.Event()
    with stand_in(lambda *_: released.wait(30) and completion("late")) as url, backbone(url, timeout=1) as model:
        with pytest.raises(Breakdown, match="Timeout"):
            answers(model, [asking("?")])
        released.set()


def test_a_servers_answers_are_not_carried_to_another_run():
    with stand_in(lambda *_: completion("north")) as url:
        first, second = (api.evolve("rsea", rows(), url, **SHORT) for _ in range(2))
    assert second.calls == first.calls


def test_the_timeout_bounds_a_response_that_drips():
    drops = (time.sleep(0.02) or b" " for _ in itertools.count())
    with (
        stand_in(lambda *_: (200, drops)) as url,
        backbone(url, timeout=1) as model,
        pytest.raises(Breakdown, match="no whole response in 1 s"),
    ):
        answers(model, [asking("?")])


def test_a_response_without_end_is_a_breakdown(monkeypatch):
    monkeypatch.setattr(client, "MAX_RESPONSE_MB", 1)
    with (
        stand_in(lambda *_: (200, itertools.repeat(b" " * 2**16))) as url,
        backbone(url) as model,
        pytest.raises(Breakdown, match="past the limit of 1 MB"),
    ):
        answers(model, [asking("?")])


def loaded(**fields):
    return {"/api/ps": {"models": [{"name": "m", **fields}]}, "/api/generate": {}}


@pytest.mark.parametrize(
    ("owner", "pages"),
    [
        ("", {"/v1/models": [{"id": "m", "context_length": 777}]}),
        ("llamacpp", {"/props?model=m": {"default_generation_settings": {"n_ctx": 777}}}),
        ("someone", loaded(context_length=777)),
        ("library", loaded() | {"/api/show": {"parameters": "top_k 4\nnum_ctx      777"}}),
    ],
)
def test_the_window_is_found_where_each_server_keeps_it(owner, pages):
    with stand_in(None, [{"id": "m", "owned_by": owner}], pages) as url, backbone(url) as model:
        assert model.window == 777


def test_a_window_past_ollamas_own_is_refused():
    with (
        stand_in(None, pages=loaded(context_length=777)) as url,
        pytest.raises(api.InputError, match=r"777 tokens.*OLLAMA_CONTEXT_LENGTH"),
    ):
        backbone(url, window=778)


def test_a_socks_proxy_is_taken_and_an_unusable_one_is_named(monkeypatch):
    def open_client(proxy):  # which connects to nothing until it is asked something
        monkeypatch.setenv("all_proxy", proxy)
        client.Client("http://models.invalid", ModelOptions()).close()

    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    open_client("socks5://127.0.0.1:1")
    with pytest.raises(api.InputError, match="ALL_PROXY") as refused:
        open_client("socks4://sesame@127.0.0.1:1")
    assert "sesame" not in str(refused.value)
