"""Putting a result to use: export, load, ask, and gate."""

import csv
import io
import json
from pathlib import Path

import pytest
import skills_ref
from support import LEARNER, LEARNING, RECORDING, cli, mark, recorded, rows, scripted, sql, write_csv

from evogate import api
from evogate.api.exports.files import write_folder

every_method = pytest.mark.parametrize("method", LEARNING)


@every_method
def test_an_export_renders_without_its_ledger_and_carries_its_evidence(finished, method):
    assert cli("export", "r1", "--json", "-o", "context.json").exit_code == 0
    expected = api.export("r1", input="parcel 7", type="a").messages
    Path("evogate.db").unlink()
    loaded = api.load("context.json")
    assert loaded.render("parcel 7", type="a") == expected
    assert (mark(method) in json.dumps(expected), expected[-1]["content"].endswith("parcel 7")) == (True, True)
    assert (loaded.head, loaded.test, len(loaded.evidence.nominee)) == (
        finished.head,
        finished.test,
        finished.test.tasks,
    )


@pytest.mark.parametrize("content", ["Just a prompt.", "[]", '{"format": 2}'])
def test_what_is_no_export_is_refused(content):
    Path("context.json").write_text(content)
    with pytest.raises(api.InputError, match="no export that this evogate reads"):
        api.load("context.json")


@every_method
def test_a_skill_is_valid_by_the_specification(finished, method):
    assert cli("export", "r1", "--skill", "skills/sort-parcels").exit_code == 0
    folder = Path("skills/sort-parcels")
    assert skills_ref.validate(folder) == []
    assert skills_ref.read_properties(folder).metadata["chain-head"] == finished.head
    assert mark(method) in "".join(path.read_text() for path in folder.rglob("*.md"))
    for name, named in [("skills/sort-parcels", "not empty"), ("My Skill", "such as my-skill")]:
        done = cli("export", "r1", "--skill", name)
        assert (done.exit_code, named in done.stderr) == (2, True)


def test_an_unconfirmed_nominee_is_exported_only_on_request_and_marked(tmp_path):
    instruction = '---\nname: "x" \\ \x85 # {a: b} 😀 ----- ' + "word " * 300
    model = scripted(tmp_path, "def act(request): return reply(request, taught(request) and number(request) % 3 == 0)")
    assert api.evolve("rsea", rows(), model, split=(20, 30, 6), instruction=instruction).outcome == "empty"
    assert (cli("export", "r1", "--skill", "skill").exit_code, Path("skill").exists()) == (2, False)
    assert "LESSON" not in cli("export", "r1", "--json").stdout
    assert "UNCONFIRMED" in cli("export", "r1", "--nominee", "--skill", "skill").stderr
    assert skills_ref.validate(Path("skill")) == []
    properties = skills_ref.read_properties(Path("skill"))
    assert properties.description.startswith("UNCONFIRMED")
    assert '--- name: "x" \\ # {a: b} 😀 -----' in properties.description
    assert json.loads(cli("export", "r1", "--nominee", "--json").stdout)["outcome"] == "unconfirmed"


def test_records_keep_a_models_text_as_text(tmp_path):
    said = '=1+1,"two"\nlines'
    api.evolve("rsea", rows(40), scripted(tmp_path, f"def act(request): return {said!r}"))
    episodes = [json.loads(line) for line in cli("export", "r1", "--records", "episodes").stdout.splitlines()]
    assert [(len(episodes),)] == sql("SELECT count(*) FROM episode")
    assert {row["action"] for row in episodes} == {said} == {row["episode"]["steps"][0]["action"] for row in episodes}
    cli("export", "r1", "--records", "episodes", "-o", "episodes.CSV")
    with open("episodes.CSV", newline="", encoding="utf-8") as file:
        assert [row["action"] for row in csv.DictReader(file)] == [f"'{said}"] * len(episodes)
    text = cli("export", "r1", "--records", "transitions", "--format", "csv").stdout
    assert [json.loads(row["evidence"]) for row in csv.DictReader(io.StringIO(text))] == [
        e.evidence for e in api.log("r1")
    ]


@pytest.mark.parametrize("method", ["rsea"])
def test_no_output_replaces_a_ledger_or_leaves_its_folder(finished):
    api.copy("r1", "other.db")
    for target in ("evogate.db", "other.db", "evogate.db-wal", "~no/such.html"):
        for command in (["report"], ["export"], ["export", "--records", "episodes"]):
            assert cli(*command, "r1", "-o", target).exit_code == 2
    assert api.show("r1", db="other.db") == finished
    with pytest.raises(api.InputError, match="outside"):
        write_folder(Path("memory"), {"a.md": "", "../b.md": ""})
    assert not Path("b.md").exists()


@pytest.mark.parametrize("method", ["rsea", "uce"])
def test_ask_sends_the_exported_prompt_and_stores_nothing(finished, tmp_path):
    model, before = (
        scripted(tmp_path, "def act(request): return reply(request, taught(request))", RECORDING),
        Path("evogate.db").read_bytes(),
    )
    assert cli("ask", "r1", "-", "--model", model, input="a new parcel 1002\n").stdout == "east\n"
    (call,) = recorded(tmp_path)
    assert call["messages"] == api.export("r1", input="a new parcel 1002").messages
    assert Path("evogate.db").read_bytes() == before
    assert cli("ask", "r1").exit_code == 2


@pytest.mark.parametrize("method", ["apex", "rsiagent"])
def test_ask_plays_an_episode_in_an_environment(finished):
    won = next(pair for pair in api.why("r1", finished.transitions).contest.tasks if pair.change > 0)
    assert api.ask("r1", task=won.task).score == 1
    answer = api.ask("r1", "This one is number 1002")
    assert ([step.action for step in answer.steps], answer.score) == (["ring", "east"], None)


@pytest.fixture
def gate(tmp_path):
    write_csv(tmp_path / "tasks.csv", rows(250))
    Path("old.txt").write_text("Sort parcels.\n")
    Path("new.txt").write_text("Sort parcels.\r\nA LESSON: {{ mind }} the number.\r\n", encoding="utf-16")
    model = scripted(tmp_path, LEARNER, RECORDING)
    return lambda *arguments: cli("gate", *arguments, "--tasks", "tasks.csv", "--model", model, "--json")


def test_gate_confirms_a_better_prompt_on_all_tasks_and_fails_a_check_otherwise(gate, tmp_path):
    done = gate("old.txt", "new.txt", "--check", "--full-test")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["outcome"], result["test"]["tasks"]) == (0, "confirmed", 250)
    assert {call["messages"][0]["content"].split("\n\n")[1] for call in recorded(tmp_path)} == {
        "Sort parcels.",
        "Sort parcels.\nA LESSON: {{ mind }} the number.",
    }
    assert gate("new.txt", "old.txt").exit_code == 0
    assert gate("new.txt", "old.txt", "--check").exit_code == gate("old.txt", "old.txt", "--check").exit_code == 1
    assert api.show("r2").context == result["context"]
    assert "+A LESSON: {{ mind }} the number." in api.why("r1", 3).diff
    assert api.evaluate("r1", limit=60).outcome == "confirmed"
    assert api.ask("r1", "parcel 4").reply in ("north", "south")
    assert "old.txt" in api.report("r1")


def test_gate_cuts_no_prompt_to_fit(gate):
    Path("long.txt").write_text("A line of the prompt.\n" * 100)
    done = gate("old.txt", "long.txt", "--window", 300)
    assert (done.exit_code, "long.txt does not fit" in done.stderr) == (2, True)
    assert gate("old.txt", "gone.txt").exit_code == 2
    assert not Path("evogate.db").exists()


def test_gate_and_ask_need_no_model_beside_your_own_agent(gate):
    Path("agent.py").write_text(
        "def run(task):\n"
        "    return 'north south east west'.split()[int(task['input'].split()[-1]) % 4 * ('LESSON' in task['context'])]"
    )
    assert api.gate("old.txt", "new.txt", "tasks.csv", agent="py:agent.py:run", limit=20).outcome == "confirmed"
    assert api.ask("r1", "parcel 7").reply == "west"


def test_no_export_overwrites_a_runs_task_file(tmp_path):
    tasks = write_csv(tmp_path / "tasks.csv", rows(20))
    api.evolve("static", tasks, scripted(tmp_path, "def act(request): return 'north'"))
    before = tasks.read_bytes()
    for words in (["report", "r1"], ["export", "r1", "--records", "episodes"]):
        assert "holds a run's tasks" in cli(*words, "-o", "./tasks.csv").stderr
    assert tasks.read_bytes() == before
