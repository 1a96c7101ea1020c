"""The manual covers the product, and its examples run."""

import importlib
import re
import shlex
from pathlib import Path

import pytest
from support import LEARNER, cli, rows, scripted, sql, write_csv

from evogate import api
from evogate.cli.main import main
from evogate.engine.ending import BUDGET_SPENT, Ending
from evogate.machines.registry import METHODS

ROOT = Path(__file__).resolve().parent.parent
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
REAL_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
PAPERS = ["auto", "rsea", "uce", "apex", "rsiagent"]


def page(name):
    return PAGES[(ROOT / "docs" / f"{name}.md").resolve()]


def example(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


def method_text(name):
    """Return the method's own page, or else its section of the baselines' page."""
    if (ROOT / "docs" / "methods" / f"{name}.md").exists():
        return page(f"methods/{name}")
    section = re.search(rf"(?ms)^## {name}$(.*?)(?=^## |\Z)", page("methods/baselines"))
    assert section, f"Describe {name} in docs/methods/{name}.md, or under '## {name}' in docs/methods/baselines.md."
    return section[1]


def diagram_parts(method):
    """Return the lines of a method's diagram that are its own, and those of the shared ending."""
    header, *lines = api.diagram(method).splitlines()
    own, ending = [header], [header]
    for line in lines:
        if line.split()[0] in Ending.__members__:
            ending.append(line)
        elif not line.endswith(f": {BUDGET_SPENT}"):
            own.append(line)
    return own, ending


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_its_python_function_named(name):
    assert f"`evogate {name}`" in page("reference/commands")


def test_the_python_functions_that_the_manual_names_exist():
    cells = "".join(re.findall(r"(?m)^\| `evogate \w+` \|(.*)", page("reference/commands")))
    named = set(re.findall(r"`(\w+)`", cells))
    assert len(named) > 20
    assert named - set(dir(api)) == set()


@pytest.mark.parametrize("method", PAPERS)
def test_a_papers_page_draws_the_methods_own_edges(method):
    own, _ = diagram_parts(method)
    assert example(f"methods/{method}", "mermaid").splitlines() == own


@pytest.mark.parametrize("method", METHODS)
def test_the_gates_page_draws_every_methods_ending(method):
    _, ending = diagram_parts(method)
    assert example("reference/gate", "mermaid").splitlines() == ending


@pytest.mark.parametrize("method", [name for name in METHODS if name != "static"])
def test_every_method_states_its_departures(method):
    assert "Departures" in method_text(method)


@pytest.mark.parametrize("method", api.methods(), ids=lambda method: method.name)
def test_every_setting_is_listed_with_its_default(method):
    for setting in method.settings:
        default = ",".join(setting.default) if isinstance(setting.default, list) else setting.default
        assert f"`{setting.name}={default}`" in method_text(method.name)


def test_the_tests_that_the_manual_names_exist():
    written = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    named = re.findall(r"`(test_\w+)`", page("reference/reliability"))
    assert len(named) > 11
    assert [name for name in named if f"def {name}(" not in written] == []


def test_links_lead_somewhere():
    changelog = ROOT / "CHANGELOG.md"
    for path, text in {**PAGES, changelog: changelog.read_text(encoding="utf-8")}.items():
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", text):
            target = (path.parent / file if file else path).read_text(encoding="utf-8", errors="replace")
            headings = [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                for heading in re.findall(r"(?m)^#+ (.*)", target)
            ]
            assert not anchor or anchor in headings, (path.name, file, anchor)


def test_the_readme_links_to_every_page():
    linked = {ROOT / file for file in re.findall(r"\]\((docs/[^#)]*)", page("../README"))}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def commands(text):
    """Return the words after `evogate`, in each line of a shell block."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^evogate (.*)", blocks)]


def test_every_command_in_the_manual_is_one_that_evogate_takes():
    found = [words for text in PAGES.values() for words in commands(text)]
    assert len(found) > 40
    for name, *words in found:
        main.commands[name].make_context(name, words)


@pytest.mark.parametrize("name", ["../README", "methods/uce"])
def test_the_commands_on_a_task_file_run(name, tmp_path):
    write_csv(tmp_path / "tasks.csv", rows(40))
    model = scripted(tmp_path, "def act(request): return LABELS[0]")
    for words in commands(page(name)):
        if words[0] == "evolve":
            words += ["--gate", "none"]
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
    model = scripted(tmp_path, LEARNER)
    for words in commands(page("guides/compare").replace(REAL_MODEL, model)):
        assert cli(*words).exit_code == 0, words
    (tmp_path / "study.toml").write_text(example("guides/compare", "toml").replace(REAL_MODEL, model))
    assert api.compare(**api.read_study("study.toml")).rows[-1].name == "rsea, unselected"


@pytest.fixture
def model(tmp_path):
    """A scripted learner that can also think aloud, with a task file beside it."""
    write_csv(tmp_path / "tasks.csv", rows())
    thinks = "def act(r, own=act): return own(r) if r['messages'][-1]['content'][-1].isdigit() else 'Hm.'"
    return scripted(tmp_path, LEARNER, thinks)


@pytest.fixture
def first_run(model):
    """The names that the Python API's example defines, after it has made the run r1."""
    names = {}
    exec(example("reference/commands", "python").replace(f'"{REAL_MODEL}"', repr(model)), names)
    return names


def test_the_python_example_exports_what_was_learned(first_run):
    assert "LESSON" in first_run["messages"][0]["content"]


def test_the_sql_example_gives_both_arms_scores(first_run):
    test = first_run["result"].test
    scores = [score for *_, score in sql(example("reference/ledger", "sql"))]
    assert scores == pytest.approx([test.empty, test.evolved])


@pytest.mark.usefixtures("first_run")
def test_the_views_have_the_columns_that_the_manual_lists():
    listed = dict(re.findall(r"(?m)^\| `(\w+s)` \| (`.*) \|$", page("reference/ledger")))
    assert len(listed) == 5
    for view, columns in listed.items():
        stored = [name for (name,) in sql("SELECT name FROM pragma_table_info(?)", view)]
        assert stored == ["run", *re.findall(r"\w+", columns)]


def test_an_export_renders_as_the_guide_says(first_run):
    assert cli(*commands(page("guides/use"))[1]).exit_code == 0
    exec(example("guides/use", "python").replace("my parcel?", "parcel 5"), loaded := {})
    assert loaded["messages"][:-1] == first_run["messages"][:-1]


@pytest.mark.usefixtures("first_run")
@pytest.mark.parametrize("guide", ["evolve", "use", "audit"])
def test_the_commands_of_a_guide_run(guide, model, tmp_path):
    write_csv(tmp_path / "more.csv", rows(200))
    write_csv(tmp_path / "new.csv", rows(200)[120:])
    (tmp_path / "old.txt").write_text("Sort.")
    (tmp_path / "new.txt").write_text("LESSON")
    ours = {"15": "11", "12": "8", "t119": api.why("r1", 4).contest.tasks[0].task}
    for typed in commands(page(f"guides/{guide}")):
        words = [model if re.search(r"^hf:|gguf$", word) else ours.get(word, word) for word in typed]
        if "t119" in typed:
            words[2] = "4"
        if words == ["resume"]:
            words.append("r1")
        assert cli(*words).exit_code == 0, typed


def test_the_example_scorer_runs(model, tmp_path):
    (tmp_path / "brief.py").write_text(example("reference/scorers", "python"))
    assert api.evolve("rsea", "tasks.csv", model, scorer="py:brief.py:score").test.empty == 1


def test_the_example_environment_runs(tmp_path):
    (tmp_path / "guess.py").write_text(example("reference/environments", "python"))
    model = scripted(tmp_path, "def act(request): return str(int(chance(request['messages']) * 100))")
    assert 0 < api.evolve("rsea", "py:guess.py:Guess", model, workers=2, settings={"generations": 1}).test.empty < 0.3


def test_the_example_tools_are_learned(tmp_path):
    (tmp_path / "shop.py").write_text(example("guides/tools", "python"))
    model = scripted(tmp_path, "def act(request): return 'I cannot.'")
    assert api.evolve("auto", "tools:shop.py:Shop", model, workers=1, split=(12, 4, 8)).test.evolved == 1
