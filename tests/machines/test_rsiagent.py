"""RSIAgent in a real sandbox, with scripted roles: what each may see, and what reaches the memory."""

import json
import os
import re
from pathlib import Path

import pytest
from games import sandboxed
from support import (
    BRIEF,
    PARCEL_LEARNER,
    RECORDING,
    episodes,
    evogate,
    learner,
    parcels,
    recorded,
    rows,
    scripted,
    source,
    sql,
    triggers,
    write_csv,
)

from evogate import api

KINDS = ("Stow crate", "Carve statue", "Paint fence", "Whisper password", "Launch rocket", "Bake loaf")
ROLES = (Path(__file__).parent / "scripts/roles.py").read_text()
FAST = {"split": (12, 1, 6), "workers": 2}


@pytest.fixture(autouse=True)
def needs_a_sandbox():
    sandboxed()


def workspace(name="tasks", check="grep -qx $1 out || { echo GOLD; false; }"):
    """Only numbers that end in 0 are solved untaught: every project's, and no task's."""
    (folder := Path(name).absolute()).mkdir()
    (folder / "checks").mkdir()
    (folder / "checks" / "judge").write_text(check)
    splits = ["evolve"] * 12 + ["validate"] + ["test"] * 6
    table = [
        {"input": f"{KINDS[index % 6]} <{number}>", "check": f"judge {number}", "split": split}
        for index, split in enumerate(splits)
        for number in [10 * index + 11]
    ]
    write_csv(folder / "tasks.csv", table)
    return f"workspace:{folder}"


def run(*parts, tasks=None, options=None, **settings):
    model = scripted(Path.cwd(), ROLES, RECORDING, *parts)
    settings = {"projects": 4, "wave": 2, "targets": 1} | settings
    return api.evolve("rsiagent", tasks or workspace(), model, settings=settings, **FAST | (options or {}))


def prompts(purpose):
    return [call["messages"] for call in recorded(Path.cwd()) if call["purpose"] == purpose]


def deep_path():
    path = [trigger for trigger in triggers(api.log("r1")) if trigger != "reconcile"]
    return " ".join(path[path.index("attempt") + 1 : path.index("freeze")])


def test_all_three_phases_run_and_each_role_sees_only_its_own():
    result = run(options={"actor": "react", "probes": 2, "reuse": False})
    log = api.log("r1")
    assert (result.outcome, result.test.empty, result.test.evolved) == ("confirmed", 0, 1)
    assert " ".join(triggers(log)) == (
        "wave barrier reconcile next_commit reconcile next_wave " * 2
        + "go_deep attempt pass reconcile review next_target freeze nominate confirm"
    )

    acted, verified, planned = (json.dumps(prompts(role)) for role in ("act", "verifier", "curriculum"))
    assert all(word in acted for word in ("LESSON", "THOUGHT", "ACTION", "FINDING"))
    assert not re.search("LESSON|THOUGHT|ACTION", verified)
    assert not re.search("THOUGHT|ACTION", planned)
    assert "GOLD" not in json.dumps(recorded(Path.cwd()))

    # Each probe tampers with its copy. The second still finds what was submitted.
    outputs = [m["content"] for talk in prompts("verifier") for m in talk[10:] if m["content"].endswith("Verdict?")]
    assert {re.sub(r"\d+", "N", output) for output in outputs} == {"N\nVerdict?", "junk\nVerdict?"}

    # A project's prompts name itself and the waves before it, and never a project of its own wave.
    named, commits = {}, 0
    for call in recorded(Path.cwd()):
        commits += call["purpose"] == "distil"
        if call["purpose"] == "act":
            named.setdefault(commits, set()).add(frozenset(re.findall(r"<\d+>", json.dumps(call["messages"]))))
    waves = [entry.evidence["projects"] for entry in log if entry.trigger == "wave"]
    first, second = ([project["input"].split()[-1] for project in wave] for wave in waves)
    assert named[0] == {frozenset([own]) for own in first}
    assert named[2] == {frozenset([*first, own]) for own in second}

    tested = sql(f"SELECT DISTINCT context FROM episode WHERE seq = {len(log)} AND key LIKE '2/%'")
    purposes = sql(
        f"SELECT DISTINCT body ->> 'purpose' FROM call JOIN text ON hash = parameters WHERE seq = {len(log)}"
    )
    assert (len(tested), sorted(purposes)) == (1, [("act",), ("verifier",)])
    assert result.test.verifier.model_dump(exclude_defaults=True) == {"true_pass": 6, "true_fail": 12}
    assert "agreed with the true checker in 18 of 18" in result.explanation


def test_learning_is_the_same_whatever_the_checker_would_say_and_a_false_pass_is_counted():
    run()
    result = run(tasks=workspace("other", check="false"))
    learned = [[entry.evidence for entry in api.log(name)[:-1]] for name in ("r1", "r2")]
    assert learned[0] == learned[1]
    assert (result.outcome, result.test.verifier.false_pass) == ("empty", 6)
    assert {episode["score"] for episode in episodes(f"seq < {result.transitions}")} == {0}


NEVER = "def solves(request): return False"
LATE = "def solves(request): return '000>' in said(request)"
EAGER = "def decide(request): return request['choices'][-1]"


@pytest.mark.parametrize(
    ("parts", "settings", "path"),
    [
        ([LATE, EAGER], {}, "fail review project pass review ready_for_target pass next_target"),
        ([NEVER], {"target_rounds": 3}, "fail review ready_for_target fail review ready_for_target fail next_target"),
        ([NEVER, EAGER], {"target_rounds": 9}, "fail review project fail review stalled fail next_target"),
        (["solves = bool", EAGER], {}, "pass review project pass review ready_for_target pass next_target"),
        (["solves = bool", EAGER], {"policy": "verifier_pass"}, "pass next_target"),
        (["def verdict(request): return 'UNVERIFIED'"], {}, "unverified"),
    ],
)
def test_the_deep_loop(parts, settings, path):
    result = run(*parts, projects=0, attempts=1, options={"attempts": 1, "split": (12, 1, 5), "probes": 0}, **settings)
    assert deep_path() == path
    files = {row["file"]: row["text"] for table in result.view[:1] for row in table.rows}
    assert any("passed this procedure" in text for text in files.values()) == ("pass" in path)
    assert bool(files) == (path != "unverified")


@pytest.mark.parametrize(("parts", "end"), [([EAGER], "saturated"), ([NEVER, EAGER], "stalled")])
def test_the_curriculum_can_end_the_broad_phase(parts, end):
    run(*parts, projects=8, targets=0, attempts=1, options={"attempts": 1, "probes": 0})
    assert [t for t in triggers(api.log("r1")) if t in ("wave", end, "attempt")] == ["wave", end]


def test_a_wave_with_a_missing_verdict_commits_nothing():
    mute = "def verdict(request): return 'Hm.' if 'Stow' in said(request) else 'PASS'"
    result = run(mute, projects=6, wave=6, targets=0, attempts=1)
    assert triggers(api.log("r1"))[:3] == ["wave", "unverified", "go_deep"]
    assert (result.view, result.test.evolved, "5 PASS, 0 FAIL, 1 UNVERIFIED" in result.explanation) == ([], None, True)


@pytest.mark.parametrize(("purpose", "nth"), [("verifier", 5), ("distil", 2), ("act", 7)])
def test_a_kill_in_mid_wave_or_between_two_commits_loses_and_doubles_nothing(purpose, nth, tmp_path):
    killer = f"""
    def before(request, count=[0]):
        count[0] += request["purpose"] == {purpose!r}
        if count[0] == {nth} and os.environ.get("KILL"):
            os.kill(os.getpid(), 9)
    """
    tasks, model = workspace(), scripted(tmp_path, ROLES, killer)
    common = ["--tasks", tasks, "--model", model, "--workers", 2, "--attempts", 1, "--set", "targets=0"]
    assert evogate("evolve", "rsiagent", *common, "--set", "projects=4", KILL="1").returncode == -9
    assert triggers(api.log("r1"))[-1] == ("next_commit" if purpose == "distil" else "wave")
    calm = api.evolve(
        "rsiagent", tasks, model, db="calm.db", workers=2, attempts=1, settings={"targets": 0, "projects": 4}
    )
    resumed = api.resume()
    assert [entry.evidence for entry in api.log("r1")] == [entry.evidence for entry in api.log("r1", db="calm.db")]
    assert resumed.view == calm.view
    assert [row["change"][:2] for row in resumed.view[1].rows] == ["p1", "p2", "p3", "p4"]


def test_each_role_can_have_its_own_model_which_eval_keeps_and_resume_guards(tmp_path):
    tasks, roles = workspace(), {}
    for role in ("verifier", "curriculum"):
        (tmp_path / role).mkdir()
        roles[role] = scripted(tmp_path / role, ROLES, RECORDING)
    with pytest.raises(api.InputError, match="Choose from: curriculum, verifier"):
        run(tasks=tasks, options={"roles": {"judge": roles["verifier"]}})
    run(tasks=tasks, options={"roles": roles})
    api.evaluate("r1", limit=5, reuse=False)
    assert api.evaluate("r1", limit=5, verify=False).test.verifier is None
    heard = {folder: {call["purpose"] for call in recorded(tmp_path / folder)} for folder in (".", *roles)}
    assert heard == {".": {"act", "distil"}, "verifier": {"verifier"}, "curriculum": {"curriculum"}}

    broken = scripted(tmp_path / "verifier", "def model(request): raise OSError('down')", name="broken.py")
    with pytest.raises(api.Paused, match="down"):
        run(tasks=tasks, options={"roles": {"verifier": broken}})
    assert triggers(api.log("r4")) == ["wave"]
    with pytest.raises(api.InputError, match=r"The verifier .* changed"):
        api.resume(roles={"verifier": roles["verifier"]})
    assert api.resume(roles={"verifier": roles["verifier"]}, accept_change=True).status == "finished"


def test_a_memory_that_is_too_large_is_listed_and_read_by_choice():
    result = run(context_tokens=200, reads=1, targets=0)
    listings = [talk[0]["content"] for talk in prompts("act") if "Which file" in talk[0]["content"]]
    assert len(re.findall(r"procedures/.*\.md", listings[-1])) == 4
    assert {len(episode["notes"]) for episode in episodes(f"seq = {result.transitions} AND key LIKE '2/%'")} == {1}
    assert api.export("r1").messages is None


def test_the_curriculums_setup_has_no_more_rights_than_the_agent():
    looker = "def act(request): return 'submit' if 'Done?' in request['messages'][-1]['content'] else 'ls; cat seen'"
    run(looker, fixtures="written", projects=2, targets=0, attempts=1, options={"attempts": 1})
    seen = [episode["steps"][1]["observation"] for episode in episodes("task LIKE 'p%'")]
    assert seen == ["seen", "seen"]


def test_show_gives_each_versions_diff_and_export_writes_the_folder(tmp_path):
    hostile = "def write(request): return json.dumps({'name': '../../CON', 'lesson': 'LESSON {{ 1 }}'})"
    run(hostile)
    shown = evogate("show", "r1").stdout
    assert re.search(r"1 +broad +PASS +p1: .*\n +--- /dev/null\n +\+\+\+ procedures/con-note.md", shown)
    assert evogate("export", "r1", "--folder", "memory").returncode == 0
    written = {os.path.relpath(path, "memory"): path.read_text() for path in Path("memory").rglob("*.md")}
    assert written == {path: f"{text}\n" for path, text in api.export("r1").files.items()}
    assert "LESSON {{ 1 }}" in written["procedures/con-note.md"]
    again = evogate("export", "r1", "--folder", "memory")
    assert (again.returncode, "not empty" in again.stderr) == (2, True)
    assert "Version 1" in api.log("r1", about="procedures/con-note.md")[0].summary


def test_phrases_shared_with_test_tasks_are_reported_and_stay(monkeypatch):
    monkeypatch.setitem(globals(), "KINDS", ("Put the big red crate on the top shelf", *KINDS[1:]))
    result = run(projects=6, wave=6, targets=0)
    assert re.search(r"1 test tasks share 8 words in a row with procedures/[\w-]+\.md\.", result.explanation)
    assert "big red crate" in result.context


def test_procedures_that_differ_only_in_their_verb_are_both_kept(monkeypatch):
    monkeypatch.setitem(globals(), "KINDS", ("Open the big red crate", "Shut the big red crate") * 3)
    verbs = """
    def act(request, plain=act):
        verb = re.findall(r"[Tt]ask: (\\w+)", said(request))[-1].lower()
        return plain(request).replace("echo", f": {verb} && echo")
    """
    result = run(verbs, EAGER, projects=12, wave=12, targets=0, options={"attempts": 1})
    assert {re.search(r"\$ : (\w+)", row["text"])[1] for row in result.view[0].rows} == {"open", "shut"}


def test_practice_redraws_what_has_failed_and_the_test_does_not():
    stubborn = """
    def act(request, plain=act):
        able = "Done?" in request["messages"][-1]["content"] or request["temperature"] > 1
        return plain(request) if able else "false"
    """
    result = run(stubborn, projects=2, targets=0, attempts=1)
    assert [step["action"][:5] for step in episodes("task = 'p1'")[0]["steps"]] == ["false", "echo ", "submi"]
    assert {step["action"] for e in episodes(f"seq = {result.transitions}") for step in e["steps"]} == {"false"}


def test_a_probe_of_the_users_own_class_shows_no_score(tmp_path):
    tasks = parcels(tmp_path, rows(20))
    with open("parcels.py", "a") as game:
        game.write("    probe = lambda self, action: {'text': 'SEEN', 'score': 1, 'feedback': 'GOLD'}\n")
    prober = """
    def model(request, plain=model):
        if request["purpose"] == "verifier" and (request["schema"] or "PROBE" in (request["choices"] or ())):
            return "PROBE" if request["choices"] else '{"command": "look"}'
        return plain(request)
    """
    api.evolve("rsiagent", tasks, scripted(tmp_path, PARCEL_LEARNER, prober, RECORDING), settings={"targets": 0})
    assert ("SEEN" in (heard := json.dumps(recorded(tmp_path))), "GOLD" in heard) == (True, False)


def test_what_cannot_work_is_refused(tmp_path):
    model = scripted(tmp_path, ROLES)
    questions = [{"input": str(number), "answer": "a"} for number in range(20)]
    for method, tasks, options, message in [
        ("rsiagent", questions, {}, "Use workspace:DIR"),
        ("rsea", f"py:{Path(__file__).parents[2]}/examples/forks.py:tasks", {"verify": True}, "--verify needs"),
        ("rsiagent", workspace(), {"settings": {"projects": 0, "targets": 0}}, "nothing would be learned"),
        ("rsea", f"workspace:{tmp_path}/tasks", {"probes": 3}, "--verify adds"),
    ]:
        with pytest.raises(api.InputError, match=message):
            api.evolve(method, tasks, model, **options)


def test_a_token_budget_of_three_times_the_need_does_not_cut_the_search(tmp_path):
    tasks, model, settings = source("rsiagent"), learner("rsiagent", tmp_path), BRIEF["rsiagent"]
    free = api.evolve("rsiagent", tasks, model, db="free.db", settings=settings, reuse=False, full_test=True)
    bound = api.evolve(
        "rsiagent", tasks, model, settings=settings, reuse=False, full_test=True, max_tokens=3 * free.tokens
    )
    assert (bound.context, bound.tokens) == (free.context, free.tokens)


def test_a_test_that_costs_more_than_was_kept_back_pauses_within_the_budget(tmp_path, monkeypatch):
    monkeypatch.setattr("evogate.engine.runtime.setup.VERIFIED_SHARE", 0.01)
    tasks, model = source("rsiagent", rows(60)), learner("rsiagent", tmp_path)
    need = api.evolve("static", tasks, model, db="free.db", verify=True, attempts=2, reuse=False).tokens
    with pytest.raises(api.Paused, match="about to pass the budget"):
        api.evolve("static", tasks, model, verify=True, attempts=2, reuse=False, max_tokens=need - 1)
    assert api.show("r1").tokens < need
    assert api.resume().tokens == need
