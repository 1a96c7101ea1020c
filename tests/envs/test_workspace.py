"""`workspace:DIR`: its folder, its actions, its hidden checker, and GAIA."""

import json
import re

import pytest
from games import sandboxed
from support import EXAMPLES, RECORDING, SWITCHED, recorded, scripted, write_csv

from evogate import api
from evogate.core.errors import Breakdown
from evogate.envs.workspace import gaia
from evogate.envs.workspace.actions import action_in
from evogate.envs.workspace.game import Workspace
from evogate.envs.workspace.listing import list_tasks

SOLUTIONS = {
    "stock": "larder stock {item} {count}",
    "use": "larder use {item} {count}",
    "toss": "larder toss {item} --really",
    "label": "larder label {last} {item}",
    "thaw": "larder thaw {item}; larder use {item} {count}",
}


@pytest.fixture(autouse=True)
def needs_a_sandbox():
    sandboxed()


def made(folder, contents=None, **task):
    for name, text in (contents or {}).items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text)
    write_csv(folder / "tasks.csv", [{"input": "Do it."} | task])
    game = Workspace(str(folder))
    return game, game.reset(game.tasks({})[0], 0)


def test_each_type_of_the_bundled_tasks_can_be_solved_and_none_by_doing_nothing():
    game = Workspace(str(EXAMPLES / "workspace"))
    for task in game.tasks({})[:12]:
        game.reset(task, 0)
        assert game.step("submit").score == 0
        game.reset(task, 0)
        item, count = task.data["setup"].split()[2], re.search(r"\d+|$", task.input)[0]
        if task.type == "count":
            answer = re.search(rf"{item}: (\d+)", game.step("larder list --cold").text)[1]
        else:
            answer = ""
            game.step(SOLUTIONS[task.type].format(item=item, count=count, last=task.input.split()[-1].rstrip(".")))
        assert game.step(f"submit {answer}").score == 1


def test_actions_are_shell_or_python_and_the_work_counts_without_a_submit(tmp_path):
    files = {"files/common.txt": "2", "one/own.txt": "3"}
    game, first = made(tmp_path, files, setup="echo 4 > set.txt", check="grep -q 24 out", files="one")
    assert (first.goal, first.text) == ("Do it.", "Files here: common.txt, own.txt, set.txt")
    assert [game.step(action).text for action in ("`cat own.txt`", "$ false", "true")] == [
        "3",
        "(exit status 1)",
        "(no output)",
    ]
    program = "print(int(open('common.txt').read()) * 3 * int(open('set.txt').read()), file=open('out', 'w'))"
    seen = game.step(f"Here you are:\n```python\n{program}\n```\nGood luck.")
    assert (seen.score, seen.done) == (1, False)


def test_a_probe_changes_nothing_and_the_work_is_what_differs_from_the_start(tmp_path):
    long = "".join(f"line {number}\n" for number in range(500))
    game, first = made(tmp_path, {"files/a": "1", "files/gone": "", "files/long": long}, check="grep -q 2 a")
    assert first.start.startswith("File a:\n1\nFile gone:")
    assert game.step("touch a").work == ()
    work = game.step("echo 2 > a; rm gone; sed -i 's/line 250/odd/' long; printf '\\0' > new").work
    assert work == (
        ("the file a", "2", "1"),
        ("gone was removed", None, None),
        ("the file long", "odd", "line 250"),
        ("the new file new", "(1 bytes that are not text)", None),
    )
    assert game.probe("cat a; rm a long; ls /opt").text == "2"
    assert (last := game.step("submit unasked")).score == 1
    assert last.work == work


def test_a_bare_submit_is_asked_for_its_answer_and_a_stuck_agent_is_done(tmp_path):
    game, _ = made(tmp_path, answer="7")
    assert [(seen.done, seen.score) for seen in map(game.step, ["submit", "7"])] == [(False, 0), (True, 1)]
    game, _ = made(tmp_path, check="true")
    actions = ["echo >> a", "echo >> a", "ls", "pwd", "ls", "ls"]
    assert [game.step(action).done for action in actions] == [False] * 5 + [True]


def test_the_agent_never_sees_the_checker_and_the_checker_changes_nothing(tmp_path):
    check = "#!/bin/sh\nrm -f mine; python3 -c 'import json' && echo SECRET; exit 1"
    game, _ = made(tmp_path, {"checks/judge": check, "bin/tool": "#!/bin/sh\necho hello"}, check="judge")
    assert game.step("echo 'raise SystemExit(5)' > json.py; touch mine").feedback == "SECRET"
    assert (
        game.step("tool; ls mine; grep -rl 'SECRE[T]' /opt /work /tmp; judge 2>/dev/null").text
        == "hello\nmine\n(exit status 127)"
    )


@pytest.mark.parametrize(
    "check",
    ["gone", "true && gone", "/opt/checks/gone", "python3 checks/fine.py", "if true", "python3 /opt/checks/bad.py"],
)
def test_a_checker_that_cannot_run_is_refused_at_the_start(check, tmp_path):
    with pytest.raises(api.InputError, match="The check of task t1"):
        made(tmp_path, {"checks/fine.py": "", "checks/bad.py": "def"}, check=check)


def test_checkers_work_as_people_write_them(tmp_path):
    files = {"checks/judge": "#!/usr/bin/python3\r\nimport helper\r\n", "checks/helper.py": "", "checks/bare": "true"}
    game, _ = made(tmp_path, files, check="test -f sol.py\njudge; bare; PYTHONPATH=. python3 -c 'import sol'; true")
    assert game.step("true").score == 0
    assert game.step("echo 'raise SystemExit(99)' > sol.py").score == 0
    assert game.step("echo x = 7 > sol.py").score == 1
    assert game.step("```python\nimport sol\nprint(sol.x)\n```").text == "7"


@pytest.mark.parametrize(
    ("reply", "meant"),
    [
        ("Submit.", ("",)),
        ('submit: "42"\nDone.', ("42",)),
        ("```\nsubmit a b\n```", ("a b",)),
        ("submit-job x", ("shell", "submit-job x")),
        ("submit.sh", ("shell", "submit.sh")),
        ("So:\r\n``` bash\r\n$ ls\r\n```\r\n```\nmore\n```", ("shell", "ls")),
        ("```python\nprint('```')\n```", ("python", "print('```')\n")),
        ("cat > a <<E\n```\nx\n```\nE", ("shell", "cat > a <<E\n```\nx\n```\nE")),
    ],
)
def test_a_reply_is_read_as_it_was_meant(reply, meant):
    assert action_in(reply) == meant


def test_a_misnamed_column_is_refused_and_an_answer_keeps_its_punctuation(tmp_path):
    with pytest.raises(api.InputError, match="Name it 'check'"):
        made(tmp_path, answer="1", checker="false")
    game, _ = made(tmp_path, answer="C++")
    assert [game.step(f"submit {answer}").score for answer in ("C#", "c++")] == [0, 1]


def test_a_table_without_inputs_is_refused_with_no_advice_that_is_for_task_files(tmp_path):
    (tmp_path / "tasks.csv").write_text("question,answer\nWhy?,No")
    with pytest.raises(api.InputError, match=r"Its columns: question, answer\. Rename them\.$"):
        list_tasks(tmp_path)


@pytest.mark.parametrize("task", [{"check": "echo BROKEN; exit 99"}, {"check": "true", "setup": "false; true"}])
def test_a_broken_checker_or_setup_is_no_score(task, tmp_path):
    with pytest.raises(Breakdown):
        made(tmp_path, **task)[0].step("submit")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("../outside", "not inside"),
        (".", "not inside"),
        ("linked", "is a link"),
        ("checks", "judges it"),
        ("tasks.csv", "judges it"),
        ("gone", "no file"),
    ],
)
def test_no_fixture_comes_from_outside_or_from_what_judges(files, message, tmp_path):
    (tmp_path / "outside").write_text("private")
    root = tmp_path / "root"
    (root / "linked").mkdir(parents=True)
    (root / "linked" / "file").symlink_to(tmp_path / "outside")
    with pytest.raises(api.InputError, match=message):
        made(root, {"checks/judge": ""}, check="true", files=files)


def test_a_fixture_that_changes_in_mid_run_is_noticed(tmp_path):
    game, _ = made(tmp_path, {"data.txt": "1"}, check="true", files="data.txt")
    (task,) = game.tasks({})
    (tmp_path / "data.txt").write_text("2")
    with pytest.raises(Breakdown, match="has changed"):
        game.reset(task, 0)


@pytest.mark.parametrize(
    ("answer", "truth", "right"),
    [
        ("$1,234.50", "1234.5", True),
        ("17 apples", "17", False),
        ("St. Petersburg!", "st petersburg", True),
        ("B ; a,3%", "b, a, 3", True),
        ("a, b", "b, a", False),
        ("a, b.", "a, b", False),
        ("a", "a, b", False),
    ],
)
def test_gaias_rules(answer, truth, right):
    assert gaia.is_right(answer, truth) == right


def test_a_gaia_folder_is_learned_from_with_its_attachments_and_keeps_its_answers_hidden(tmp_path):
    (folder := tmp_path / "validation").mkdir()
    lines = [
        {
            "task_id": str(n),
            "Question": f"What is in note {n}?",
            "Level": 1,
            "Final answer": f"{n}00",
            "file_name": f"{n}.txt",
        }
        for n in range(1, 14)
    ]
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for n in range(1, 14):
        (folder / f"{n}.txt").write_text(f"${n}00")
    reader = """
    def act(request):
        last = request["messages"][-1]["content"]
        informed = "cat *" if "Files here" in last else "submit " + last.split()[0]
        return informed if taught(request) else "submit none"
    """
    model = scripted(tmp_path, reader, RECORDING)
    result = api.evolve("rsea", f"workspace:{folder}", model, split=(4, 2, 7), workers=2, settings={"generations": 1})
    assert (result.outcome, result.test.empty, result.test.evolved) == ("confirmed", 0, 1)
    assert "Final answer" not in json.dumps(recorded(tmp_path))


def test_an_interrupted_episode_goes_on_from_its_last_step_though_its_programs_are_random(tmp_path):
    (folder := tmp_path / "dice").mkdir()
    tasks = [
        {"input": f"Roll die {n}.", "setup": "echo $SRANDOM > f", "check": "test $(wc -l < f) = 3"} for n in range(7)
    ]
    write_csv(folder / "tasks.csv", tasks)
    roller = 'def act(request): return "submit" if len(request["messages"]) > 5 else "echo $SRANDOM >> f; cat f"'
    model, fuse = scripted(tmp_path, roller, SWITCHED), tmp_path / "fuse"
    fuse.write_text("8")
    with pytest.raises(api.Paused):
        api.evolve("static", f"workspace:{folder}", model, split=(1, 1, 5), reuse=False)
    fuse.unlink()
    result = api.resume()
    assert (result.test.empty, result.calls) == (1, 5 * 3)
    assert [path.name for path in (tmp_path / "evogate.db-locks").iterdir() if path.is_dir()] == []
