"""The manual covers the product, and its examples run."""

import importlib
import re
import shlex
from pathlib import Path

import click
import pytest
from support import LEARNER, cli, rows, scripted, sql, write_csv

from evogate import api
from evogate.cli.main import main
from evogate.machines.registry import METHODS

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def example(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


@pytest.mark.parametrize("name", main.commands)
def test_every_command_and_option_is_documented(name):
    assert f"`evogate {name}" in page("commands")
    for option in main.commands[name].params:
        assert not isinstance(option, click.Option) or re.search(rf"{option.opts[0]}\b", page("commands"))


def test_every_method_has_its_diagram_departures_and_settings():
    for method in api.methods():
        assert example(method.name, "mermaid").strip() == api.diagram(method.name)
        assert "\n## Departures\n" in page(method.name) or method.name == "static"
        for setting in method.settings:
            default = ",".join(setting.default) if isinstance(setting.default, list) else setting.default
            assert f"| `{setting.name}` | `{default}` | {setting.description} |" in page(method.name)


def test_the_tests_that_the_manual_names_exist():
    written = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    named = re.findall(r"`(test_\w+)`", page("reliability"))
    assert (len(named) > 11, [name for name in named if f"def {name}(" not in written]) == (True, [])


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", text):
            target = (path.parent / file if file else path).read_text(encoding="utf-8", errors="replace")
            headings = [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                for heading in re.findall(r"(?m)^#+ (.*)", target)
            ]
            assert not anchor or anchor in headings, (path.name, file, anchor)


def commands(text):
    """The words after `evogate`, in each line of a shell block."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^evogate (.*)", blocks)]


def test_every_command_in_the_manual_is_one_that_evogate_takes():
    found = [words for text in PAGES.values() for words in commands(text)]
    assert len(found) > 40
    for name, *words in found:
        main.commands[name].make_context(name, words)


@pytest.mark.parametrize("name", ["../README", "uce"])
def test_the_commands_on_a_task_file_run(name, tmp_path):
    write_csv(tmp_path / "tasks.csv", rows(40))
    model = scripted(tmp_path, "def act(request): return LABELS[0]")
    for words in commands((ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")):
        words += ["--gate", "none"] * (words[0] == "evolve")
        assert cli(*(model if word.startswith("hf:") else word for word in words)).exit_code == 0, words


def test_the_guides_method_is_short_and_works(tmp_path, monkeypatch):
    code = example("new-method", "python")
    (tmp_path / "shots.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(METHODS, "shots", importlib.import_module("shots").SHOTS)
    model = scripted(tmp_path, "def act(request): return reply(request, len(request['messages']) > 2)")
    assert (len(code.splitlines()) < 80, api.compare(["shots"], rows(40), model, seeds=1).rows[1].gated) == (True, 1)
    assert len(api.export("s1.shots.0").messages) == 1 + 2 * 8
    assert (api.why("s1.shots.0", 3).trigger, api.verify("s1.shots.0", replay=True)[0].fault) == ("best_update", None)


def test_the_examples_of_studies_run(tmp_path):
    write_csv(tmp_path / "tasks.csv", rows(60))
    model, real = scripted(tmp_path, LEARNER), "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
    for words in commands(page("comparing").replace(real, model)):
        assert cli(*words).exit_code == 0, words
    (tmp_path / "study.toml").write_text(example("comparing", "toml").replace(real, model))
    assert api.compare(**api.read_study("study.toml")).rows[-1].name == "rsea, unselected"


def test_the_examples_run(tmp_path):
    write_csv(tmp_path / "tasks.csv", rows())
    thinks = "def act(r, own=act): return own(r) if r['messages'][-1]['content'][-1].isdigit() else 'Hm.'"
    model = scripted(tmp_path, LEARNER, thinks)
    names = {}
    exec(example("commands", "python").replace('"hf:HuggingFaceTB/SmolLM2-360M-Instruct"', repr(model)), names)
    assert "LESSON" in names["messages"][0]["content"]
    test = names["result"].test
    assert [score for *_, score in sql(example("ledger", "sql"))] == pytest.approx([test.empty, test.evolved])
    for view, columns in re.findall(r"(?m)^\| `(\w+s)` \| [^|]* \| (`.*) \|$", page("ledger")):
        assert [name for (name,) in sql("SELECT name FROM pragma_table_info(?)", view)][1:] == re.findall(
            r"\w+", columns
        )

    task = api.why("r1", 4).contest.tasks[0].task
    write_csv(tmp_path / "more.csv", rows(200))
    write_csv(tmp_path / "new.csv", rows(200)[120:])
    (tmp_path / "old.txt").write_text("Sort.")
    (tmp_path / "new.txt").write_text("LESSON")
    ours = {"15": "11", "12": "8", "t119": task}
    for line in re.findall(r"(?m)^evogate (.*)", page("audit") + page("using")):
        words = [model if re.search(r"^hf:|gguf$", w) else ours.get(w, w) for w in shlex.split(line, comments=True)]
        if "t119" in line:
            words[2] = "4"
        assert cli(*words).exit_code == 0, line
    exec(example("using", "python").replace("my parcel?", "parcel 5"), loaded := {})
    assert loaded["messages"][:-1] == names["messages"][:-1]

    (tmp_path / "brief.py").write_text(example("scorers", "python"))
    assert api.evolve("rsea", "tasks.csv", model, scorer="py:brief.py:score").test.empty == 1

    (tmp_path / "guess.py").write_text(example("environments", "python"))
    model = scripted(tmp_path, "def act(request): return str(int(chance(request['messages']) * 100))")
    assert 0 < api.evolve("rsea", "py:guess.py:Guess", model, workers=2, settings={"generations": 1}).test.empty < 0.3
