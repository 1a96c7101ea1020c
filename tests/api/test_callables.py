"""Runs from a Python program or a notebook: callables in every role, and tables as tasks."""

import functools
import json
import threading

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from support import LABELS, cli, rows, sql

from evogate import api
from evogate.core import callables
from evogate.core.options import FileOptions
from evogate.envs.taskfiles.tasks import load_tasks


def truth(text):
    return LABELS[int(text.split()[-1]) % 4]


def make_model(calls, stop_at=None):
    lock = threading.Lock()  # which no other process could be sent

    def model(request):
        with lock:
            calls.append(request)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return truth(request["messages"][-1]["content"]) if len(request["messages"]) > 2 else LABELS[0]

    return model


def embed(texts):
    return [[len(text), sum(map(ord, text)) % 7, 1] for text in texts]


def is_right(item):
    return item["reply"] == item["answer"]


def test_every_role_takes_a_callable():
    written, scored = [], []

    def writer(request):
        written.append(request)
        return json.dumps(dict.fromkeys(request["schema"]["properties"], "LESSON"))

    result = api.evolve(
        "uce",
        rows(),
        make_model([]),
        writer=writer,
        embedder=embed,
        scorer=lambda item: scored.append(item) or is_right(item),
    )
    assert (result.outcome, bool(written), len(scored) > 100) == ("confirmed", True, True)


@pytest.mark.parametrize(("workers", "on_main_thread"), [(None, {True}), (4, {False})])
def test_an_agent_may_be_a_closure(workers, on_main_thread):
    threads = set()

    def agent(task):
        threads.add(threading.current_thread() is threading.main_thread())
        return truth(task["input"]) if task["context"] else LABELS[0]

    result = api.evolve("fewshot", rows(), lambda request: "", agent=agent, workers=workers)
    assert (result.outcome, threads) == ("confirmed", on_main_thread)


def test_answers_are_never_reused_for_a_callable():
    label = ["north"]

    def model(request):
        return label[0]

    api.evolve("static", rows(), model)
    label[0] = "neither"
    second = api.evolve("static", rows(), model)
    assert (second.reused_calls, second.test.empty) == (0, 0)


def test_a_fork_asks_its_new_writer_although_that_has_the_same_code():
    def make_writer(asked):
        return lambda request: asked.append(request) or json.dumps(dict.fromkeys(request["schema"]["properties"], "x"))

    model, first, second = make_model([]), [], []
    api.evolve("rsea", rows(), model, writer=make_writer(first))
    api.fork("r1", 0, writer=make_writer(second))
    assert second == first != []


def test_a_study_of_callables_is_never_taken_for_an_earlier_one():
    model = make_model([])
    assert [api.compare(["fewshot"], rows(), model, seeds=1).study for _ in range(2)] == ["s1", "s2"]


def test_a_study_of_callables_stays_in_its_process():
    with pytest.raises(api.InputError, match="cannot leave this process"):
        api.compare(["fewshot"], rows(), make_model([]), jobs=2)


@pytest.fixture
def stopped(monkeypatch):
    """A run that was stopped in another process, with the calls that it had made."""
    calls = []
    with pytest.raises(KeyboardInterrupt):
        api.evolve("fewshot", rows(), make_model(calls, stop_at=30), scorer=is_right, full_test=True)
    monkeypatch.setattr(callables, "_held", {})
    return calls


def test_a_run_resumes_when_it_is_handed_its_callables_again(stopped):
    later = []
    result = api.resume("r1", model=make_model(later), scorer=is_right)
    assert (result.outcome, len(stopped) - 1 + len(later)) == ("confirmed", result.calls)


@pytest.mark.usefixtures("stopped")
def test_the_command_line_says_that_only_python_can_resume():
    refused = cli("resume", "r1")
    assert (refused.exit_code, "from Python" in refused.output, "model=..., scorer=..." in refused.output) == (
        2,
        True,
        True,
    )
    assert "api.resume('r1', model=..., scorer=...)" in cli("show", "r1").output


@pytest.mark.usefixtures("stopped")
def test_resume_refuses_another_callable():
    with pytest.raises(api.InputError, match=r"The model .* changed"):
        api.resume("r1", model=lambda request: "north", scorer=is_right)


def test_callables_differ_by_the_texts_bound_to_them():
    def ask(name, request):
        return name

    prints = [callables.fingerprint(functools.partial(ask, name)) for name in ("small", "small", "large")]
    assert (prints[0] == prints[1], prints[0] == prints[2]) == (True, False)


@pytest.mark.parametrize("role", ["scorer", "agent"])
def test_a_callable_that_raises_pauses_the_run(role):
    with pytest.raises(api.Paused, match="ZeroDivisionError"):
        api.evolve("static", rows(), make_model([]), **{role: lambda _: 1 / 0})
    assert sql("SELECT count(*) FROM episode") == [(0,)]


def test_an_async_callable_is_refused():
    async def model(request):
        return "north"

    with pytest.raises(api.InputError, match="is async"):
        api.evolve("static", rows(), model)


def test_a_result_is_asked_and_exported_with_its_callables(tmp_path):
    model = make_model([])
    api.evolve("nearest", rows(), model, embedder=embed)
    assert api.ask("r1", "parcel 6", model=model, embedder=embed).reply == "east"
    (tmp_path / "out.json").write_text(api.export("r1").model_dump_json())
    assert len(api.load("out.json", embedder=lambda texts: embed(texts)).render("parcel 6")) == 10


def hugging_face(records):
    import datasets

    return datasets.Dataset.from_list(records).class_encode_column("answer")


TABLES = {
    "pandas": pandas.DataFrame,
    "pandas with an index": lambda records: pandas.DataFrame(records).set_index("input"),
    "polars": polars.DataFrame,
    "lazy polars": polars.LazyFrame,
    "arrow": pyarrow.Table.from_pylist,
    "hugging face": hugging_face,
    "generator": lambda records: (record for record in records),
    "columns": lambda records: {key: [record[key] for record in records] for key in records[0]},
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_reads_as_its_rows(table):
    assert load_tasks(table(rows(40)), FileOptions()).tasks == load_tasks(rows(40), FileOptions()).tasks


def test_a_dict_of_tables_gives_the_splits():
    tasks = load_tasks({"train": rows(40)[:30], "test": pandas.DataFrame(rows(40)[30:])}, FileOptions()).tasks
    assert [task.split for task in tasks] == ["evolve"] * 30 + ["test"] * 10


def test_a_frames_own_numbers_stay_numbers():
    frame = pandas.DataFrame({"input": ["a", "b"], "answer": [{"n": np.int64(1)}, {"n": np.int64(2)}]})
    assert load_tasks(frame, FileOptions()).tasks[0].answer == '{"n": 1}'


def test_what_is_no_table_is_refused():
    with pytest.raises(api.InputError, match="and no int"):
        api.evolve("static", 5, make_model([]))


def test_a_notebook_shows_a_results_text_as_text():
    tasks = [row | {"input": f"<script>{row['input']}"} for row in rows()]
    page = api.evolve("fewshot", tasks, make_model([]))._repr_html_()
    assert ("<script>" in page, "&lt;script&gt;" in page, "100.0%" in page) == (False, True, True)


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame])
def test_records_go_into_a_frame(frame):
    result = api.evolve("fewshot", rows(), make_model([]), full_test=True)
    assert len(frame(api.records("r1"))["score"]) == 2 * result.test.tasks
    assert list(frame(api.records("r1", "transitions"))["trigger"]) == ["finish", "nominate", "confirm"]


def test_eval_takes_the_scorer_again_and_a_method_lives_as_long_as_its_object():
    class Client:
        def ask(self, request):
            return make_model([])(request)

    client = Client()
    api.evolve("fewshot", rows(), client.ask, scorer=lambda item: is_right(item))
    assert api.evaluate("r1", scorer=is_right).test.evolved == 1
