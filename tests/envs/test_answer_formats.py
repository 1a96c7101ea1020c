"""Answers as evaluation sets give them: options, lists of accepted answers, and true or false."""

import csv
import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from evogate.core.errors import InputError
from evogate.core.options import FileOptions
from evogate.envs.taskfiles.environment import Questions
from evogate.envs.taskfiles.tasks import load_tasks

NAMES = ["amber, dark", "it's basalt", "cobalt", "dune"]
RIGHT = [2, 0, 3, 1]
ONE, OTHER = {"input": "q0", "choices": ["x", "y", "z"]}, {"input": "q1", "choices": ["u", "v", "w"]}


def options(row):
    return [f"{name} {row}" for name in NAMES]


def save(rows, path):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


def load(rows, **given):
    return load_tasks(rows, FileOptions(**given))


def scores(loaded, replies, task=0):
    return [Questions(loaded.environment).world(loaded.tasks[task], 0).step(reply).score for reply in replies]


LAYOUTS = {
    "list.jsonl": lambda texts: {"choices": texts},
    "list.parquet": lambda texts: {"endings": texts},
    "json.csv": lambda texts: {"Options": json.dumps(texts)},
    "python.csv": lambda texts: {"choices": texts},
    "numpy.csv": lambda texts: {"choices": np.array(texts)},
    "numpy-items.csv": lambda texts: {"choices": list(np.array(texts))},
    "bars.csv": lambda texts: {"choices": " | ".join(texts)},
    "numbered.csv": lambda texts: {f"choice{n}": text for n, text in enumerate(texts, 1)},
    "by-column.parquet": lambda texts: {"choices": {"text": texts, "label": list("ABCD")}},
    "by-column.csv": lambda texts: {"choices": {"text": np.array(texts, object), "label": np.array(list("ABCD"))}},
    "by-row.jsonl": lambda texts: {"choices": [{"label": k, "text": t} for k, t in zip("ABCD", texts, strict=True)]},
    "dict.jsonl": lambda texts: {"options": dict(zip("ABCD", texts, strict=True))},
    "prefixed.jsonl": lambda texts: {"options": [f"{k}){t}" for k, t in zip("ABCD", texts, strict=True)]},
    "typed.csv": lambda texts: {"options": " , ".join(f"{k} ) {t}" for k, t in zip("abcd", texts, strict=True))},
    "letters.csv": lambda texts: dict(zip("ABCDE", [*texts, ""], strict=True)),
    "named.csv": lambda texts: {f"Option {k}": text for k, text in zip("ABCD", texts, strict=True)},
}
ANSWERS = {
    "from-0": (lambda row: RIGHT[row], "0123"),
    "from-1": (lambda row: RIGHT[row] + 1, "1234"),
    "letter": (lambda row: "ABCD"[RIGHT[row]], "ABCD"),
    "wrapped-letter": (lambda row: f"({'abcd'[RIGHT[row]]})", "ABCD"),
    "text": (lambda row: options(row)[RIGHT[row]], "ABCD"),
}


@pytest.mark.parametrize("form", ANSWERS)
@pytest.mark.parametrize("name", LAYOUTS)
def test_options_are_shown_and_the_right_one_scores_however_it_is_named(name, form, tmp_path):
    answer, keys = ANSWERS[form]
    rows = [{"input": f"q{row}", **LAYOUTS[name](options(row)), "answer": answer(row)} for row in range(4)]
    loaded = load(save(rows, tmp_path / name))
    shown = [f"({key}) {text}" for key, text in zip(keys, options(0), strict=True)]
    assert loaded.tasks[0].input.split("\n") == ["q0", "Options:", *shown]
    assert loaded.environment.choices == tuple(keys)
    assert scores(loaded, [keys[2], "C", "cobalt 0"]) == [1] * 3
    assert scores(loaded, [keys[1], keys[3], "B", "dune 0"]) == [0] * 4
    assert len(loaded.warnings) == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [ONE | {"answer": 1}, OTHER | {"answer": 2}],
            "counted from 0 or numbers counted from 1. Write them as letters",
        ),
        ([ONE | {"answer": 0}, OTHER | {"answer": 3}], "item 2: the answer '3' is not one of the 3 options"),
        ([ONE | {"answer": "x"}, OTHER | {"answer": "t"}], "item 2: .*Other answers are the options' text"),
        ([ONE | {"answer": [0, 1]}], "item 1: the answer '.0, 1.' is not one"),
        ([{"input": "q", "choices": [5, 0, 7], "answer": 0}], "counted from 0 or the options' text"),
        ([ONE | {"answer": 0}, {"input": "q", "choices": "['u', 'v", "answer": 1}], "item 2: the options .* no list"),
        ([{"input": "q", "answer": {"text": [], "answer_start": []}}], "item 1 has an empty list of answers"),
    ],
)
def test_answers_that_name_no_one_option_stop_the_run(rows, message):
    with pytest.raises(InputError, match=message):
        load(rows)


def test_a_reply_that_is_a_key_is_not_taken_for_an_options_text():
    loaded = load([{"input": "q", "choices": [1, 8, 9], "answer": 0}, OTHER | {"answer": 2}])
    assert scores(loaded, ["0", "1"]) == [1, 0]


def test_rows_with_other_labels_get_the_same_letters():
    rows = [
        {"input": "q0", "choices": {"text": ["x", "y"], "label": ["1", "2"]}, "answer": "1"},
        {"input": "q1", "choices": {"text": ["u", "v"], "label": ["A", "B"]}, "answer": "B"},
    ]
    loaded = load(rows)
    assert (loaded.environment.choices, scores(loaded, ["A", "1", "B", "2"])) == (("A", "B"), [1, 1, 0, 0])


def test_options_that_all_tasks_share_are_the_labels():
    loaded = load([ONE | {"answer": "y"}, ONE | {"input": "q1", "answer": "z"}])
    assert (loaded.environment.choices, scores(loaded, ["y", "B", "x"])) == (("x", "y", "z"), [1, 1, 0])


def test_a_right_option_that_never_moves_is_named():
    assert "always has the same place" in load([ONE | {"answer": "x"}, OTHER | {"answer": "u"}]).warnings[0]


def test_a_scorer_that_the_user_names_gets_the_files_own_answer():
    task = load([{"input": "q", "choices": [10, 20], "answer": 20}], scorer="numeric").tasks[0]
    assert (task.input, task.answer) == ("q\nOptions:\n(A) 10\n(B) 20", "20")


def test_columns_that_hold_no_options_are_named_and_not_shown():
    loaded = load([{"input": f"q{n}", "a": n, "b": 5, "answer": n + 5, "empty": "", "type": "t"} for n in (3, 4)])
    assert loaded.tasks[0].input == "q3"
    assert [warning.partition(".")[0] for warning in loaded.warnings] == ["The columns 'a', 'b' are not used"]


CITY = ["New York", "The Big Apple, as those who love that city call it"]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@pytest.mark.parametrize(
    "cells",
    [
        {"answers": CITY},
        {"answers": {"text": CITY, "answer_start": [3, 9]}},
        {"answer": {"text": CITY}},
        {"answer": [{"text": text, "answer_start": 3} for text in CITY]},
        {"answer": {"value": CITY[0], "normalized_value": "new york", "aliases": CITY[1:]}},
        {"answer": CITY[0], "aliases": CITY[1:]},
    ],
)
def test_any_accepted_answer_is_right(cells, suffix, tmp_path):
    loaded = load(save([{"input": "q", **cells}], tmp_path / f"t{suffix}"), answer_column=next(iter(cells)))
    assert (loaded.tasks[0].answer, scores(loaded, [*CITY, "York"])) == ("New York", [1, 1, 0])
    assert loaded.environment.reply_tokens > len(CITY[1])


def test_a_word_among_numbers_is_accepted_too():
    loaded = load([{"input": "q", "answers": np.array(["4", "four"])}], answer_column="answers")
    assert scores(loaded, ["4", "four", "5"]) == [1, 1, 0]


def test_a_list_with_no_sign_of_alternatives_is_one_value():
    loaded = load([{"input": "q", "answer": ["ham", "egg"]}])
    assert scores(loaded, ['["ham", "egg"]', "ham"]) == [1, 0]
    assert "must give the whole list" in loaded.warnings[0]


def test_true_is_also_yes():
    loaded = load([{"input": f"q{n}", "answer": n % 2 == 0} for n in range(10)])
    assert scores(loaded, ["True", "Yes.", "false", "no"]) == [1, 1, 0, 0]


def test_a_parquet_files_class_numbers_are_read_as_their_names(tmp_path):
    features = {"answer": {"_type": "ClassLabel", "names": ["ham", "spam"]}}
    table = pyarrow.table({"input": ["a", "b"], "answer": [1, 0]})
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    assert [task.answer for task in load(tmp_path / "t.parquet").tasks] == ["spam", "ham"]


def test_a_task_without_alternatives_is_stored_as_it_always_was():
    assert "alternatives" not in load([{"input": "q", "answer": "a"}]).tasks[0].model_dump()


def test_options_with_their_scores_are_a_multiple_choice_question():
    rows = [{"input": f"q{n}", "target_scores": {f"red {n}": n % 2, f"blue {n}": 1 - n % 2}} for n in range(4)]
    loaded = load(rows, answer_column="target_scores")
    assert loaded.tasks[0].input.splitlines()[-2:] == ["(A) red 0", "(B) blue 0"]
    assert scores(loaded, ["B", "blue 0", "A"]) == [1, 1, 0]
    with pytest.raises(InputError, match="exactly one"):
        load([*rows, {"input": "q", "target_scores": {"x": 1, "y": 1}}], answer_column="target_scores")
