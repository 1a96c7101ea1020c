import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import LEARNER, cli, evogate, rows, scripted, write_csv

from evogate import api


def evolve(*arguments, parts=(LEARNER,)):
    write_csv(Path("tasks.csv"), rows())
    return cli("evolve", "rsea", "--tasks", "tasks.csv", "--model", scripted(Path.cwd(), *parts), *arguments)


def test_a_run_shows_each_decision_and_says_what_it_decided():
    done = evolve()
    assert done.exit_code == 0
    assert "can detect a gain of about" in done.stderr
    assert "best_update" in done.stderr
    assert "Confirmed: the evolved context beats the starting agent" in done.stdout
    assert cli("show", "r1").stdout == done.stdout
    assert cli("runs").stdout.splitlines()[1].split()[:4] == ["r1", "rsea", "finished", "confirmed"]
    assert cli("log", "r1").stdout.splitlines()[-1].split()[1:4] == ["TEST", "confirm", "CONFIRMED"]


def test_json_is_one_document_even_when_the_model_prints():
    result = json.loads(evolve("--json", parts=(LEARNER, "def before(request): print('noise')")).stdout)
    assert {"run", "method", "status", "outcome", "context", "test", "calls", "tokens"} <= result.keys()
    assert {"tasks", "empty", "evolved", "p"} <= result["test"].keys()
    assert json.loads(cli("show", "r1", "--json").stdout) == json.loads(cli("resume", "--json").stdout) == result
    assert json.loads(cli("runs", "--json").stdout) == [result]
    assert {"seq", "source", "trigger", "target", "evidence"} <= json.loads(cli("log", "r1", "--json").stdout)[0].keys()
    assert json.loads(cli("methods", "--json").stdout)[0]["name"] == "auto"


def test_export_gives_the_context_and_never_overwrites_the_ledger():
    evolve()
    context = api.show("r1").context
    assert cli("export", "r1").stdout == context + "\n"
    cli("export", "r1", "-o", "context.txt")
    assert Path("context.txt").read_text() == context + "\n"
    assert cli("export", "r1", "-o", "evogate.db").exit_code == 2
    assert api.show("r1").context == context


def test_an_honest_no_is_a_success_with_nothing_to_export():
    done = evolve(parts=["def act(request): return 'north'"])
    assert (done.exit_code, "No context is handed out" in done.stdout) == (0, True)
    assert cli("export", "r1").stdout == ""


def test_a_pause_exits_1_and_says_how_to_go_on():
    done = evolve("--json", "--db", "my runs.db", parts=["def act(request): raise OSError('unplugged')"])
    assert done.exit_code == 1
    assert "unplugged" in done.stderr
    assert "evogate resume r1 --db 'my runs.db'" in done.stderr
    assert json.loads(done.stdout)["status"] == "paused"
    assert cli("export", "r1", "--db", "my runs.db").exit_code == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_settings_read_as_people_save_them(encoding, end):
    lines = ["# Réglages pour le modèle français, à vérifier", "", "Context-Tokens = 500 ", '\tcases_as="text"']
    Path("s.toml").write_bytes(end.join(lines).encode(encoding))
    assert api.read_settings("s.toml") == {"context_tokens": 500, "cases_as": "text"}


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("My settings\ncases = 2", "line 1"),
        ("cases = 2\nCases = 3", "two spellings"),
        ("a = " + "[" * 100_000, "50 levels"),
        ("a" + ".a" * 60 + " = 1", "50 levels"),
        ("#" * 2**21, "limit of 1 MB"),
    ],
    ids=["title", "twice", "arrays", "tables", "large"],
)
def test_settings_that_cannot_be_read_get_their_cause_named(content, named):
    Path("s.toml").write_text(content)
    with pytest.raises(api.InputError, match=named):
        api.read_settings("s.toml")


def test_settings_come_from_a_file_and_the_command_line():
    Path("s.toml").write_text('generations = 1\nlessons = 2\nlayers = ["skills"]\n', encoding="utf-8-sig")
    evolve("--config", "s.toml", "--set", "lessons=3", "--no-reuse")
    config = api.show("r1").config
    assert [config.settings[key] for key in ("generations", "lessons", "layers")] == [1, 3, ["skills"]]
    assert not config.reuse
    evolve()
    assert api.show("r2").config.reuse


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--answer-column", "label"], "no column 'label'"),
        (["--tasks", "gone.csv"], "No such file"),
        (["--split", "10,10,3"], "Too few tasks"),
        (["--split", "10,10"], "three counts"),
        (["--split", "a,b,c"], "'split' cannot be"),
        (["--model", "gone.gguf"], "Cannot read the model"),
        (["--model", "tasks.csv"], "not a GGUF file"),
        (["--model", "py:model.py:nothing"], "no function or class 'nothing'"),
        (["--model", "hf:nonsense"], "hf:ORG/NAME"),
        (["--set", "generatons=2"], "Did you mean 'generations'"),
        (["--set", "generations=0"], "greater than or equal to 1"),
        (["--set", "layers=memory"], "'strategy', 'skills' or 'playbook'"),
        (["--set", "generations"], "KEY=VALUE"),
        (["--config", "tasks.csv"], "not valid TOML"),
        (["--window", "64"], "past the model's window"),
        (["--db", "tasks.csv"], "not an evogate ledger"),
        (["--db", "no/folder.db"], "no folder"),
        (["--db", "."], "Cannot open"),
        (["--name", "a b"], "letters, digits"),
        (["--max-calls", "20"], "cannot pay for the test"),
    ],
    ids=str,
)
def test_bad_input_exits_2_with_its_cause_and_stores_nothing(arguments, message):
    done = evolve(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert not Path("evogate.db").exists()


def test_a_dry_run_estimates_without_a_call_or_a_ledger():
    planned = json.loads(evolve("--dry-run", "--json", parts=["def before(request): raise AssertionError"]).stdout)
    assert not Path("evogate.db").exists()
    done = evolve("--no-reuse")
    assert f"at most {planned['calls']} model calls" in done.stderr
    assert 0.8 * planned["calls"] < api.show("r1").calls <= planned["calls"]
    assert 0.5 < planned["tokens"] / api.show("r1").tokens < 2


def test_unknown_names_list_the_known_ones():
    evolve()
    assert "Its latest runs: r1" in cli("show", "r9").stderr
    assert "Choose from: auto, rsea" in cli("diagram", "magic").stderr


def test_a_tasks_escape_codes_never_reach_the_terminal(tmp_path):
    api.evolve("rsea", [row | {"input": "\x1b]0;x\x07" + row["input"]} for row in rows()], scripted(tmp_path, LEARNER))
    shown = cli("show", "r1").stdout
    assert "]0;x" in shown
    assert "\x1b" not in shown


def test_help_loads_nothing_heavy():
    code = "import sys, evogate.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "sqlalchemy", "numpy", "llama_cpp", "rich"} & set(loaded)
    assert "evolve" in evogate("--help").stdout
