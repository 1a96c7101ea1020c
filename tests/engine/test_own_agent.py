"""The user's own agent, as a function and as a command."""

import json
import shlex
import shutil
import sys
import textwrap

import pytest
from servers import completion, stand_in
from support import EXAMPLES, LABELS, RECORDING, episodes, need, recorded, rows, scripted, sql

from evogate import api

AGENT = """
import json, os, sys, time
from pathlib import Path

HERE = Path(__file__).parent

def agent(task):
    with open(HERE / "given.jsonl", "a") as log:
        log.write(json.dumps(task) + "\\n")
    print("a framework's chatter")
    number, taught = int(task["input"].split()[-1]), "LESSON" in task["context"]
    label = ("north", "south", "east", "west")[(number + (not taught)) % 4]
{body}

if __name__ == "__main__":
    print(json.dumps(agent(json.load(sys.stdin))))
"""
SMALL = {"split": (4, 4, 6), "settings": {"generations": 1}}


@pytest.fixture(params=["py", "cmd"])
def run(request, tmp_path):
    def evolve(body, tasks=None, **options):
        (tmp_path / "my agent.py").write_text(AGENT.format(body=textwrap.indent(textwrap.dedent(body), "    ")))
        spec = "py:my agent.py:agent" if request.param == "py" else f"cmd:{shlex.quote(sys.executable)} 'my agent.py'"
        return api.evolve("rsea", tasks or rows(), scripted(tmp_path, RECORDING), agent=spec, **SMALL | options)

    return evolve


def given(tmp_path):
    return [json.loads(line) for line in (tmp_path / "given.jsonl").read_text().splitlines()]


def test_the_gain_is_proved_for_the_very_text_that_is_exported(run, tmp_path):
    result = run("return {'output': label, 'trace': ['looked it up', {'tool': 'compass'}]}", workers=2)
    assert (result.outcome, result.test.empty, result.test.evolved) == ("confirmed", 0, 1)
    assert {task["context"] for task in given(tmp_path)} == {"", api.export("r1").context}
    assert set(given(tmp_path)[0]) == {"id", "input", "type", "instruction", "context", "choices", "seed"}
    assert {call["purpose"] for call in recorded(tmp_path)} == {"rewrite"}
    assert "compass" in json.dumps(recorded(tmp_path))
    assert result.calls == len(given(tmp_path)) + len(recorded(tmp_path))


def test_an_agent_that_scores_itself_needs_no_answers(run, tmp_path):
    tasks = [{"input": f"$(touch pwned) `x` ; 'q\" {number}"} for number in range(20)]
    result = run("return {'score': 0.75 if taught else 0.25, 'feedback': 'TOO SLOW'}", tasks)
    assert (result.outcome, result.test.gain) == ("confirmed", 0.5)
    assert "TOO SLOW" in json.dumps(recorded(tmp_path))
    assert not (tmp_path / "pwned").exists()
    with pytest.raises(api.Paused, match="gave no score, and the task file has no answers"):
        run("return label", tasks)


def test_each_rerun_of_an_agent_is_another_try_on_the_test_tasks(run):
    assert [run("return label").test.alpha for _ in range(2)] == [0.05, 0.025]


def test_output_that_is_no_string_is_judged_as_json_and_a_process_left_behind_is_not_waited_for(run):
    tasks = [{"input": f"sort {number}", "answer": f"[{number}, 1]"} for number in range(20)]
    assert run("os.system('sleep 600 &'); return {'output': [number, 1]}", tasks, timeout=60).test.empty == 1


def test_an_agent_ends_in_good_order_with_its_files_flushed(run, tmp_path):
    run("agent.log = getattr(agent, 'log', None) or open(HERE / 'log', 'a'); agent.log.write('x'); return label")
    assert len((tmp_path / "log").read_text()) == len(given(tmp_path))


FAULTS = {
    "raise ConnectionError": "ConnectionError|status 1",
    "os._exit(3)": "status 3",
    "time.sleep(600)": "no answer in 4 seconds",
    "return {'score': 7}": "must be 0 to 1",
    "return {'answer': label}": "output or score",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_agent_pauses_the_run_and_nothing_is_run_twice(fault, run, tmp_path):
    body = f"""
    if len((HERE / "given.jsonl").read_text().splitlines()) > 2 and not (HERE / "mended").exists():
        {fault}
    return label
    """
    with pytest.raises(api.Paused, match=f"({FAULTS[fault]}).*--skip t"):
        run(body, timeout=4 if "sleep" in fault else 60)
    assert (len(episodes()), len(given(tmp_path))) == (2, 2 + 4)
    (tmp_path / "mended").touch()
    assert api.resume(timeout=60).outcome == "confirmed"
    assert len(given(tmp_path)) - 4 == sql("SELECT count(*) FROM call WHERE NOT reused AND key GLOB '*/t*'")[0][0]


def test_an_agent_that_is_edited_in_mid_run_is_not_mixed_with_the_old_one(run):
    with pytest.raises(api.Paused, match="was edited while the run went on"):
        run("Path(__file__).write_text('def agent(task): return str(task)'); os._exit(1)")
    assert episodes() == []


def test_a_changed_agent_is_refused_on_resume(run, tmp_path):
    with pytest.raises(api.Paused):
        run("raise OSError")
    path = tmp_path / "my agent.py"
    path.write_text(path.read_text().replace("raise OSError", "return label"))
    with pytest.raises(api.InputError, match=r"The agent \(.*\) changed"):
        api.resume()
    assert api.resume(accept_change=True).outcome == "confirmed"


@pytest.mark.parametrize("spec", ["py:{}:agent", f"cmd:{sys.executable} {{}}"])
def test_the_example_agent(spec, tmp_path, monkeypatch):
    def answer(body, headers):
        system, user = (message["content"] for message in body["messages"])
        return completion(f"It is {LABELS[(int(user.split()[-1]) + ('LESSON' not in system)) % 4]}.")

    with stand_in(answer) as url:
        monkeypatch.setenv("AGENT_URL", url)
        result = api.evolve("rsea", rows(), scripted(tmp_path), agent=spec.format(EXAMPLES / "agent.py"), **SMALL)
    assert (result.outcome, result.test.gain) == ("confirmed", 1)


def test_the_example_harness(tmp_path, monkeypatch):
    need(shutil.which("jq"), "jq")
    (tmp_path / "bench.sh").write_text('echo "playing $1"; if grep -q LESSON "$2"; then echo 1; else echo 0.5; fi')
    monkeypatch.setenv("HARNESS", "sh bench.sh")
    tasks = [{"input": f"airline {number}"} for number in range(20)]
    result = api.evolve("rsea", tasks, scripted(tmp_path), agent=f"cmd:sh {EXAMPLES / 'harness.sh'}", **SMALL)
    assert (result.outcome, result.test.gain) == ("confirmed", 0.5)
    assert episodes()[0]["trace"].startswith("playing airline")
