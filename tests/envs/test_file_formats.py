"""A workbook's formats, stray quotation marks, totals, packed files and encodings."""

import csv
import datetime as dt
import gzip
import io
import json
import sys

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from evogate import api
from evogate.core.errors import InputError
from evogate.core.options import FileOptions
from evogate.envs.taskfiles import sheets
from evogate.envs.taskfiles.tasks import load_tasks
from evogate.envs.workspace.listing import list_tasks

DAY, MOMENT = dt.date(2024, 3, 1), dt.datetime(2024, 3, 1, 21, 5, 45)
CELLS = [
    (10.7 / 3, '"$"#,##0.00', "$3.57"),
    (-1234567.891, "[$€-407]#,##0.00", "-€1,234,567.89"),
    (-1234.5, "#,##0_);[Red](#,##0)", "(1,235)"),
    (-5, openpyxl.styles.numbers.BUILTIN_FORMATS[44], "$(5.00)"),
    (0, '0.0;-0.0;"none"', "none"),
    (-0.001, "0.00", "0.00"),
    (2.5, "0", "3"),
    (-2.5, "0", "-3"),
    (2.675, "0.00", "2.68"),
    (0.285, "0%", "29%"),
    (0.125, "0.0 %", "12.5 %"),
    (0.5, "#.0#", ".5"),
    (2134, "00000", "02134"),
    (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
    (1234567, '0.0,,"M"', "1.2M"),
    (12.5, '0.0" days"', "12.5 days"),
    (99999, "0.00E+00", "1.00E+05"),
    (0.00012, "##0.0E+0", "120.0E-6"),
    (2.75, "# ?/?", "2 3/4"),
    (0.7, "?/?", "2/3"),
    (0.5, "# ?/8", "4/8"),
    (2.99, "# ?/?", "3"),
    (10 / 3, "General", "3.333333333"),
    (0.1 + 0.2, "General", "0.3"),
    (1.5e-12, "General", "1.5E-12"),
    (4006381333931, "General", "4006381333931"),
    (True, "General", "TRUE"),
    ("A1", '"no. "@', "no. A1"),
    ("a_x000D_b", "0.00", "a\rb"),
    (DAY, "mmm-yy", "Mar-24"),
    (DAY, "dd.mm.yyyy", "01.03.2024"),
    (DAY, r"[$-F800]dddd\,\ mmmm\ dd\,\ yyyy", "Friday, March 1, 2024"),
    (MOMENT, "mm-dd-yy", "2024-03-01"),
    (MOMENT, "m/d/yyyy h:mm AM/PM", "3/1/2024 9:05 PM"),
    (dt.time(9, 30), "h:mm", "9:30"),
    (dt.time(0, 1, 2, 340_000), "mmss.0", "01:02.3"),
    (dt.timedelta(hours=26), "[h]:mm", "26:00"),
    (dt.timedelta(minutes=90, seconds=5), "[mm]:ss", "90:05"),
]


def load(tmp_path, content, name="tasks.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_tasks(tmp_path / name, FileOptions(**options))


def pairs(loaded):
    return [(task.input, task.answer) for task in loaded.tasks]


def workbook(value, code):
    book = openpyxl.Workbook()
    book.active.append(["input", "answer"])
    book.active.append(["q", value])
    book.active["B2"].number_format = code
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(("value", "code", "shown"), CELLS)
def test_a_cell_is_what_excel_shows(value, code, shown, tmp_path):
    assert pairs(load(tmp_path, workbook(value, code), "t.xlsx")) == [("q", shown)]


def typed(rows, separator=","):
    return "".join(f"{input}{separator}{answer}\n" for input, answer in [("input", "answer"), *rows])


def labelled(count=40):
    return [(f"question {n}", ("sales", "help")[n % 2]) for n in range(count)]


def with_strays(rows, span):
    rows[3], rows[3 + span] = ('"Urgent he said', rows[3][1]), ('the wheel is 26"', rows[3 + span][1])
    return rows


@pytest.mark.parametrize("span", [1, 2, 21])
@pytest.mark.parametrize("separator", [*sheets.SEPARATORS, ", "])
def test_stray_quotation_marks_between_labelled_rows_are_text(separator, span, tmp_path):
    rows = with_strays(labelled(), span)
    loaded = load(tmp_path, typed(rows, separator))
    assert pairs(loaded) == rows
    assert f"row 5 has a stray quotation mark, and so has row {5 + span}" in loaded.warnings[0]


@pytest.mark.parametrize("span", [1, 21])
@pytest.mark.parametrize("separator", [*sheets.SEPARATORS, ", "])
def test_stray_quotation_marks_that_may_be_a_cell_stop_the_run(separator, span, tmp_path):
    rows = with_strays([(f"question {n}", f"answer {n}") for n in range(40)], span)
    with pytest.raises(InputError, match=f"row 5: a quoted cell runs over .* {span + 1} in all"):
        load(tmp_path, typed(rows, separator))


def test_ditto_marks_are_not_one_cell(tmp_path):
    with pytest.raises(InputError, match="row 42: a quoted cell runs over"):
        load(tmp_path, typed([*labelled(), ("one more", '"'), ("another", '"')]))


@pytest.mark.parametrize("rows", [labelled(), [(f"well, {n}", f"answer {n}") for n in range(40)]])
@pytest.mark.parametrize(
    "cell",
    [
        "Hello,\nmy order, a bell, is late.\nThanks,\nKim",
        "Hello, I paid\nand it is late, again\nthanks",
        "It was 1,200\nwhy",
        "name,price\nbell,3\nseat,9\nWhich is dearer?",
    ],
)
def test_a_cell_of_several_lines_stays_one(cell, rows, tmp_path):
    rows = [*rows, (cell, "help")]
    csv.writer(file := io.StringIO()).writerows([("input", "answer"), *rows])
    assert pairs(load(tmp_path, file.getvalue())) == rows


def test_a_file_of_small_tables_is_read(tmp_path):
    rows = [(f"a,{n}\nb,2\nc,3\nd,4\nSum?", str(n + 9)) for n in range(20)]
    csv.writer(file := io.StringIO()).writerows([("input", "answer"), *rows])
    assert pairs(load(tmp_path, file.getvalue())) == rows


SUMS = [(f"{n} times 100", str(100 * n)) for n in range(1, 11)]


@pytest.mark.parametrize(
    ("rows", "closing"),
    [
        (SUMS, [("Total", "5500")]),
        (SUMS, [("Grand total:", '"$5,500.00"')]),
        (SUMS, [("SUM", "=SUM(B2:B11)"), ("Average", "550")]),
        (labelled(), [("Total", "40")]),
        (labelled(), [("Total: 40 rows", "")]),
        (labelled(), [("", "Total")]),
    ],
)
def test_a_closing_total_is_left_out_with_a_note(rows, closing, tmp_path):
    loaded = load(tmp_path, typed(rows + closing))
    assert pairs(loaded) == rows
    assert loaded.warnings[0].startswith(f"tasks.csv, row {len(rows) + 2} sums up the rows above it")


@pytest.mark.parametrize(
    "rows",
    [[*labelled(), ("Total", "sales")], [*SUMS, ("Total", "5")], [*SUMS, ("Total of 1 to 10, times 100", "5500")]],
)
def test_a_task_about_a_total_stays(rows, tmp_path):
    assert pairs(load(tmp_path, typed(rows, ";"))) == rows


def parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


ROW = {"input": "é", "answer": "007"}
PACKED = {
    "t.csv.gz": gzip.compress("input;answer\né;007".encode()),
    "t.JSONL.GZ": gzip.compress(json.dumps(ROW | {"tags": ["a"]}).encode()),
    "t.json": json.dumps({"keywords": ["a"], "examples": [ROW]}),
    "t.parquet": parquet([ROW]),
}


@pytest.mark.parametrize("name", PACKED)
def test_packed_and_wrapped_files_are_read(name, tmp_path):
    assert pairs(load(tmp_path, PACKED[name], name)) == [("é", "007")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv.gz", PACKED["t.csv.gz"][:-9], "Cannot unpack"),
        ("t.csv.gz", "input,answer", "Cannot unpack"),
        ("t.parquet", PACKED["t.parquet"][:-9], "not a readable Parquet"),
        ("t.zip", "", "Unpack t.zip"),
    ],
    ids=range(4),
)
def test_a_damaged_file_is_named(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, name)


def test_the_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch):
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"x" * 2**21))
    with pytest.raises(InputError, match="1 MB once unpacked"):
        sheets.read_text(tmp_path / "t.gz", max_mb=1)
    monkeypatch.setattr(sheets, "MAX_FILE_MB", 1)
    with pytest.raises(InputError, match="1 MB unpacked"):
        load(tmp_path, parquet([{"input": "x" * 2000, "answer": "a"}] * 1000), "t.parquet")


def test_parquet_without_its_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"extra 'parquet'.*pip install pyarrow"):
        load(tmp_path, PACKED["t.parquet"], "t.parquet")


def test_gaias_parquet_file_is_read_and_never_given_to_the_agent(tmp_path):
    row = {"Question": "q", "Level": "1", "Final answer": "7", "file_name": "", "Annotator Metadata": {"Steps": "s"}}
    (tmp_path / "metadata.parquet").write_bytes(parquet([row]))
    (task,) = list_tasks(tmp_path)
    assert (task.input, task.answer, task.type, task.data["gaia"]) == ("q", "7", "1", True)
    (tmp_path / "metadata.parquet").write_bytes(parquet([row | {"file_name": "metadata.parquet"}]))
    with pytest.raises(InputError, match="which judges it"):
        list_tasks(tmp_path)


@pytest.mark.parametrize(
    "text", ["use ~{name~} here", "a +AGE- b", "+/v8 x", "\x1b$B$3$s\x1b(B", '<meta charset="windows-1251">é', "Ã©", ""]
)
def test_utf8_is_never_taken_for_anything_else(text, tmp_path, caplog):
    (tmp_path / "t").write_bytes(text.encode())
    assert (sheets.read_text(tmp_path / "t"), caplog.messages) == (text, [])


@pytest.mark.parametrize(("encoding", "text"), [("cp932", "東京"), ("cp1251", "Москва"), ("cp1250", "Dvořák")])
def test_a_guess_is_shown_and_the_option_replaces_it(encoding, text, tmp_path):
    content = typed([(text, "sales"), *labelled()]).encode(encoding)
    assert "--encoding" in load(tmp_path, content).warnings[0]
    named = load(tmp_path, content, encoding=encoding)
    assert (named.tasks[0].input, named.warnings) == (text, [])


def test_a_guess_is_shown_for_a_file_of_settings_too(tmp_path, caplog):
    (tmp_path / "s.toml").write_bytes('text = "Où est le café ?"'.encode("cp1252"))
    assert api.read_settings(tmp_path / "s.toml") == {"text": "Où est le café ?"}
    assert "s.toml is not UTF-8" in caplog.text
