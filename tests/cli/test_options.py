"""An option is declared once, and all else follows from that."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import cli, rows, scripted, write_csv

from evogate import api
from evogate.cli.main import main

ROOT = Path(__file__).parents[2]
MAKER = ROOT / "docs" / "make_options.py"
LAST_ACTOR_OPTION = '    """Let the agent repeat what led nowhere."""\n'
NEW_OPTION = '    patience: int = option(2, Trait.INHERITED, ge=1)\n    """How long the agent waits."""\n'


@pytest.fixture
def with_new_option(tmp_path):
    """Runs Python with a copy of core/ in which one more option is declared, and gives what it prints."""
    core = shutil.copytree(ROOT / "core", tmp_path / "patched" / "evogate" / "core")
    declarations = (core / "options.py").read_text(encoding="utf-8")
    (core / "options.py").write_text(declarations.replace(LAST_ACTOR_OPTION, LAST_ACTOR_OPTION + NEW_OPTION))
    write_csv(tmp_path / "tasks.csv", rows(40))
    scripted(tmp_path, "def act(request): return LABELS[0]")
    path = os.pathsep.join(filter(None, [str(tmp_path / "patched"), os.environ.get("PYTHONPATH")]))

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": path}
        return subprocess.check_output([sys.executable, *arguments], text=True, env=environment)

    return python


def test_a_new_option_is_a_flag(with_new_option):
    command = "-m evogate.cli evolve static --tasks tasks.csv --model py:model.py:model --patience 5 --db new.db --json"
    assert json.loads(with_new_option(*command.split()))["config"]["actor"]["patience"] == 5


def test_a_new_option_is_a_keyword(with_new_option):
    run = "api.evolve('static', 'tasks.csv', 'py:model.py:model', patience=5, db='new.db')"
    assert with_new_option("-c", f"from evogate import api; print({run}.config.actor.patience)") == "5\n"


def test_a_new_option_is_a_key_of_a_studys_file(with_new_option):
    study = ['methods = ["static"]', 'tasks = "tasks.csv"', 'model = "py:model.py:model"', "seeds = 1", "patience = 5"]
    Path("study.toml").write_text("\n".join(study))
    with_new_option("-m", "evogate.cli", "compare", "study.toml", "--db", "new.db")
    (run,) = json.loads(with_new_option("-m", "evogate.cli", "runs", "--db", "new.db", "--json"))
    assert run["config"]["actor"]["patience"] == 5


def test_a_new_option_is_an_entry_of_the_reference(with_new_option):
    page = with_new_option("-c", f"import runpy; print(runpy.run_path({str(MAKER)!r})['render']())")
    section = page.split("\n### demo, evolve, eval, gate, compare\n")[1].split("\n### ")[0]
    assert "- `--patience INTEGER` [2]: How long the agent waits." in section


def test_the_reference_is_up_to_date():
    maker = runpy.run_path(str(MAKER))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["render"](), "run: python docs/make_options.py"


@pytest.mark.parametrize("name", main.commands)
def test_the_reference_lists_every_flag_under_its_command(name):
    page = (ROOT / "docs" / "reference" / "options.md").read_text(encoding="utf-8")
    sections = re.findall(r"(?ms)^### `?(\w+(?:, \w+)*)(.*?)(?=^#|\Z)", page)
    entries = "".join(text for names, text in sections if name in names.split(", "))
    listed = re.findall(r"--?[\w-]+", " ".join(re.findall(r"(?m)^- \[?`(.*?)`", entries)))
    flags = {flag for parameter in main.commands[name].params for flag in parameter.opts if flag.startswith("-")}
    assert flags - set(listed) == {"--db", "--json"}


def test_a_studys_file_may_spell_a_key_as_its_flag():
    Path("study.toml").write_text('from = "r1"\nno-reuse = true')
    assert api.read_study("study.toml") == {"methods": [], "start": "r1", "reuse": False}


def test_an_option_that_is_the_runs_own_cannot_be_overridden(tmp_path):
    api.evolve("static", rows(40), scripted(tmp_path, "def act(request): return LABELS[0]"))
    with pytest.raises(api.InputError, match="'window' is the run's own"):
        api.fork("r1", 0, window=512)


def test_a_pair_without_its_value_is_refused():
    assert "--role takes ROLE=MODEL, not 'verifier'." in cli("ask", "r1", "--role", "verifier").stderr


def test_every_public_name_can_be_imported():
    assert [name for name in api.__all__ if not hasattr(api, name)] == []
