import json

import openpyxl
import pytest

from evogate.core.errors import Breakdown, InputError
from evogate.core.options import FileOptions
from evogate.envs.protocol import Task
from evogate.envs.taskfiles.environment import Questions, QuestionsConfig
from evogate.envs.taskfiles.tasks import load_tasks

PAIRS = [("Où est mon colis, s'il vous plaît ?", "007"), ('He said "später"\nand left; twice', "1.10")]
CSV = 'input,answer\n"Où est mon colis, s\'il vous plaît ?",007\n"He said ""später""\nand left; twice",1.10\n'
OBJECTS = [{"input": input, "answer": answer} for input, answer in PAIRS]


def load(tmp_path, content, name="tasks.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_tasks(path, FileOptions(**options))


def pairs(loaded):
    return [(task.input, task.answer) for task in loaded.tasks]


def separated(separator):
    return CSV.replace('",', f'"{separator}').replace("input,", f"input{separator}")


SAVED = {
    "clean.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.txt": separated("\t").encode("utf-16"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "semicolons.csv": separated(";"),
    "tabs.tsv": separated("\t"),
    "sep-line.CSV": "sep=;\n" + separated(";"),
    "header.csv": CSV.replace("input,answer", " Input , ANSWER,"),
    "title.csv": "Tasks, March\n\n" + CSV.replace("007\n", "007\n,\n\n") + " , \n",
    "list.json": json.dumps(OBJECTS).replace('"1.10"', "1.10"),
    "wrapped.json": json.dumps({"name": "x", "tasks": OBJECTS}, indent=2),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)).replace('"input"', '"Input"'),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name, tmp_path):
    assert pairs(load(tmp_path, SAVED[name], name)) == PAIRS


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Title"], [], ["Input", "Answer"], [PAIRS[0][0], 7], [PAIRS[1][0], 1.1]):
        sheet.append(row)
    sheet["B4"].number_format, sheet["B5"].number_format = "000", "0.00"
    book.save(tmp_path / "tasks.xlsx")
    assert pairs(load_tasks(tmp_path / "tasks.xlsx", FileOptions())) == PAIRS


def test_merged_cells_hold_for_each_row_and_a_second_sheet_of_tasks_is_not_dropped(tmp_path):
    book = openpyxl.Workbook()
    for row in (["input", "answer", "group"], ["a", "x", "g"], ["b", "y"]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(path := tmp_path / "tasks.xlsx")
    assert [task.group for task in load_tasks(path, FileOptions()).tasks] == ["g", "g"]
    book.copy_worksheet(book.active)
    book.save(path)
    with pytest.raises(InputError, match="sheets 'Sheet' and 'Sheet Copy'"):
        load_tasks(path, FileOptions())


def test_nested_json_stays_as_it_was_written(tmp_path):
    answer = '{"sizes": [1, 2.50, "3"], "ok": true, "note": null}'
    assert pairs(load(tmp_path, f'[{{"input": "a", "answer": {answer}}}]', "t.json")) == [("a", answer)]


def test_an_unquoted_tsv_keeps_its_quotation_marks(tmp_path):
    assert pairs(load(tmp_path, 'input\tanswer\n"Hi" she said\ta\n', "t.tsv")) == [('"Hi" she said', "a")]


def test_other_columns_can_be_named_and_the_answer_is_never_the_type(tmp_path):
    loaded = load(tmp_path, "My Text,type\nhello,a\n", input_column="my text", answer_column="Type")
    assert loaded.tasks == [Task(id="t1", input="hello", answer="a")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "input;label\na;b\n", "no column 'answer'. Its columns: input, label. .*--answer-column"),
        ("t.csv", "text,label\na,b\n", "no column 'input' or 'answer'. Its columns: text, label"),
        ("t.csv", "", "no column"),
        ("t.csv", "input,answer\n", "no tasks"),
        ("t.csv", "input,answer\na,b\nc,\n", "row 3 has no answer"),
        ("t.csv", "input,answer\nwell, then,b\n", "row 2 has more cells"),
        ("t.csv", "input,answer,,\nwell, then,b\n", "row 2 has more cells"),
        ("t.tsv", 'input\tanswer\n"open\ta\nplain\tb\nit is 15"\tc\n', "row 2: a quoted cell runs over"),
        ("t.csv", 'input,answer\na,b\n"open,c\nd,e\n', "row 3.*quotation marks"),
        ("t.csv", "input,answer,Answer\na,b,c\n", "two columns named 'answer'"),
        ("t.csv", "input,answer,split\na,b,test\nc,d,later\n", "row 3 has the split 'later'"),
        ("t.csv", "input,answer\n" + "x" * 1_000_001 + ",b\n", "limit"),
        ("t.csv", "input,answer" + ",x" * 20_000 + "\na,b\n", "16,384 columns"),
        ("t.json", '[{"answer": "a", "input": ' + "[" * 60 + "]" * 60 + "}]", "50 levels"),
        ("t.jsonl", '{"input": "a", "answer": "b"}\n{"input": \n', "not valid JSON.*line 3"),
        ("t.json", "[" * 100_000, "not valid JSON"),
        ("t.json", "[1, 2]", "item 1 is not an object"),
        ("t.xlsx", "input,answer\n", "not a readable xlsx"),
        ("t.xls", "", "Save t.xls as CSV or xlsx"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_cannot_be_used_gets_its_cause_named(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, name)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(2**34)
    with pytest.raises(InputError, match="limit of 200 MB"):
        load_tasks(tmp_path / "t.csv", FileOptions())


def test_conflicting_duplicates_are_named_with_their_rows(tmp_path):
    warnings = load(tmp_path, "input,answer\nHi,a\nother,a\nhi ,b\n").warnings
    assert warnings == ["tasks.csv, row 2 and row 4 have the same input and different answers."]


def test_a_label_that_stands_once_is_named(tmp_path):
    content = "input,answer\n" + "".join(f"{n},{'spam' if n % 2 else 'ham'}\n" for n in range(20)) + "x,spma\n"
    (warning,) = load(tmp_path, content).warnings
    assert warning.startswith("tasks.csv, row 22 alone has the label 'spma'")


@pytest.mark.parametrize(
    ("answers", "scorer", "choices"),
    [
        (["Yes", "no", "Yes", "yes. ", "NO", "no"], "label", ("no", "Yes")),
        (["1", "2", "3"] * 5, "label", ("1", "2", "3")),
        ([str(n % 30) for n in range(200)], "numeric", None),
        (["1,200", "$3.50", "so 4 #### -4"], "numeric", None),
        (["007", "008", "9"], "exact", None),
        (["Paris", "Rome", "Oslo", "Paris"], "exact", None),
    ],
)
def test_the_scorer_is_chosen_by_the_answers(answers, scorer, choices):
    loaded = load_tasks([{"input": n, "answer": answer} for n, answer in enumerate(answers)], FileOptions())
    assert (loaded.environment.scorer, loaded.environment.choices) == (scorer, choices)


def play(scorer, answer, reply):
    config = QuestionsConfig(scorer=scorer, choices=(answer, "C", "ok!") if scorer == "label" else None, reply_tokens=9)
    return Questions(config).world(Task(id="t", input="?", answer=answer), 0).step(reply)


@pytest.mark.parametrize(
    ("scorer", "answer", "right", "wrong"),
    [
        ("label", "C++", ["c++", "**C++**.", "Answer: C++"], ["C", "not C++", ""]),
        ("label", "ok", ["OK", "ok."], ["ok!"]),
        ("exact", "New York", ['"new  york".', "The answer is New York"], ["York", "New York or Paris"]),
        ("exact", "1.5", ["1.5."], ["15", "-1.5"]),
        ("numeric", "1200", ["So 3 x 400 = $1,200.00.", "1.2e3"], ["1200 or 13", "-1200", "none"]),
        ("numeric", "-5", ["It is -5", "\u22125"], ["5", "10-5"]),
        ("numeric", "0.5", ["1/2", r"\frac{1}{2}", "0.50 cm^2"], ["2", "\u20130.5", "1/0"]),
        ("exact", "As 3 + 4 = 7\n#### seven", ["Seven"], ["7"]),
        ("regex", r"\bcolou?r\b", ["a color here"], ["colors"]),
    ],
)
def test_scorers(scorer, answer, right, wrong):
    assert [play(scorer, answer, reply).score for reply in right + wrong] == [1] * len(right) + [0] * len(wrong)


def test_a_python_scorer_gives_a_grade_and_feedback_and_needs_no_answers(tmp_path):
    (tmp_path / "s.py").write_text("def score(item): return len(item['reply']) / 4, 'Longer.'")
    scorer = load_tasks([{"input": "a"}], FileOptions(scorer="py:s.py:score")).environment.scorer
    observation = play(scorer, "", "abc")
    assert (observation.score, observation.feedback) == (0.75, "Longer.")


@pytest.mark.parametrize(
    ("scorer", "message"),
    [("numeric", "item 1.*not a number"), ("regex", "item 1.*not a regular"), ("fuzzy", "no scorer 'fuzzy'")],
)
def test_answers_that_do_not_suit_the_scorer_are_refused(scorer, message):
    with pytest.raises(InputError, match=message):
        load_tasks([{"input": "a", "answer": "(x"}], FileOptions(scorer=scorer))


def graded(loaded, reply, task=0):
    return Questions(loaded.environment).world(loaded.tasks[task], 0).step(reply)


@pytest.mark.parametrize(
    ("separator", "answers", "right", "wrong"),
    [
        (";", ["1,250", "1,125"], ["1,25", "So it is 1.25."], "1250"),
        (",", ["1,250", "1,125"], ["1250", "1,250.0"], "1.25"),
        (",", ["3,10", "2,5"], ["3,10"], "3,1"),
        (",", ["-0,125", "1,125"], ["-0,125"], "-125"),
        (";", ["1.250", "1,5"], ["1250", "1.250"], "1,25"),
        (";", ["1,125", "1,5"], ["1.125"], "1125"),
        (",", ["2.5", "2.50", *[f"{n}.75" for n in range(15)] * 5], ["2.50"], "2.75"),
        (",", ["word", "no"], ["Hm.\n#### Answer:\nword"], "Hm.\nword"),
        (";", ["1.234,5", "7"], ["1234,50", "1234.5"], "5"),
        (";", ["1,234.5", "7"], ["1234.5"], "1.234"),
        (",", ["東京", "大阪"], ["東京。", "「東京」"], "京都。"),
        (",", ["it's", "no"], ["It\u2019s!"], "its"),
        (",", ["One\n#### Sum\nFine", "no"], ["One\n#### Sum\nFine"], "Two\n#### Sum\nFine"),
        (",", ["1.10", *[f"1.{n}" for n in range(1, 16)] * 5], ["1.10"], "1.1"),
    ],
)
def test_answers_are_read_as_their_writer_meant_them(separator, answers, right, wrong, tmp_path):
    lines = [f'q{number}{separator}"{answer}"' for number, answer in enumerate(answers)]
    loaded = load(tmp_path, "\n".join([f"input{separator}answer", *lines]))
    assert [graded(loaded, reply).score for reply in [*right, wrong]] == [1] * len(right) + [0]


@pytest.mark.parametrize(
    ("answers", "note"),
    [
        ([*map(str, range(20)), "N/A"], "since that of the task list, item 21 is no number"),
        ([*"ab" * 20, *"cdefghijkl"], "10 stand only once. If they are labels, add --scorer label"),
        ([f"{n},5" for n in range(20)], "add --scorer decimal-comma"),
        ([*"ab" * 20, "#N/A", "#N/A"], "item 41 has a spreadsheet's error, #N/A"),
    ],
)
def test_answers_that_look_like_a_slip_get_a_note(answers, note):
    tasks = [{"input": f"q{number}", "answer": answer} for number, answer in enumerate(answers)]
    assert note in load_tasks(tasks, FileOptions()).warnings[0]


def test_a_missing_value_is_no_answer(tmp_path):
    with pytest.raises(InputError, match="item 1 has no answer"):
        load_tasks([{"input": "a", "answer": float("nan")}], FileOptions())
    book = openpyxl.Workbook()
    for row in [("input", "answer"), ("a", "None"), ("b", "#N/A")]:
        book.active.append(row)
    book.save(tmp_path / "tasks.xlsx")
    with pytest.raises(InputError, match=r"row 3 has no answer.*formula"):
        load_tasks(tmp_path / "tasks.xlsx", FileOptions())


@pytest.mark.parametrize(("rule", "taught"), [("len(reply.split()) == int(answer)", False), ("reply == answer", True)])
def test_answers_that_the_users_scorer_fails_are_neither_choices_nor_taught(rule, taught, tmp_path):
    (tmp_path / "s.py").write_text(f"def score(item): return eval({rule!r}, item)")
    loaded = load_tasks(
        [{"input": f"q{n}", "answer": 3 + n % 2} for n in range(20)], FileOptions(scorer="py:s.py:score")
    )
    assert (bool(loaded.environment.choices), graded(loaded, "a b c").expected) == (taught, "3" * taught)


def test_the_users_scorer_gets_the_other_columns_and_its_fault_names_its_line(tmp_path):
    (tmp_path / "s.py").write_text("def score(item):\n    return item['must_say'] in item['reply'] or 1 / 0")
    loaded = load(tmp_path, "input,Must say\nIt broke.,sorry\nFine.", scorer="py:s.py:score")
    assert graded(loaded, "Good.", task=1).score == 1
    assert (graded(loaded, "So sorry.").score, graded(loaded, "So sorry.").expected) == (1, "")
    with pytest.raises(Breakdown, match=r"the scorer .* raised ZeroDivisionError.*\(s.py, line 2\)"):
        graded(loaded, "No.")
