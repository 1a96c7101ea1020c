"""Whole runs that find workflows without a model, in games whose words evogate has never seen."""

import json
import runpy
import shutil
import signal
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from forgery import cover_up, rewrite
from support import RECORDING, cli, command, corridor, episodes, recorded, scripted, sql, triggers

from evogate import api

WORLDS = Path(__file__).parent / "scripts" / "worlds.py"
Workshop = runpy.run_path(WORLDS)["Workshop"]
LAST = "def act(request): return (request['choices'] or ['wait'])[-1]"
BRIEF = {"uce": {"cycles": 1}, "rsea": {"generations": 1}, "awm": {"episodes": 2}}


def evolve(game, method="uce", folder=".", settings=(), **options):
    model = scripted(Path(folder).absolute(), LAST, RECORDING)
    settings, options = BRIEF[method] | dict(settings), {"workers": 2, "split": (48, 8, 20)} | options
    return api.evolve(method, f"py:{WORLDS}:{game}", model, settings=settings, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("workshop")):
        evolve("Workshop")
        api.copy("r1", "copy.db")
    return folder / "copy.db"


@pytest.fixture
def workshop(finished):
    shutil.copyfile(finished, "evogate.db")
    return api.show("r1")


def explored():
    return episodes("""context IN (SELECT hash FROM text WHERE body = '{"kind":"explored"}')""")


def test_uce_goes_from_no_win_to_all_by_its_own_play(workshop):
    assert (workshop.outcome, workshop.test.empty, workshop.test.evolved) == ("confirmed", 0, 1)


@pytest.mark.parametrize(("method", "rounds"), [("uce", "cycles"), ("rsea", "generations")])
def test_the_search_ends_at_full_marks_with_the_nominee_that_a_longer_one_gives(method, rounds):
    short = evolve("Ship", method, settings={rounds: 2}, split=(24, 8, 5))
    long = evolve("Ship", method, settings={rounds: 2, "stop_when_perfect": False}, split=(24, 8, 5))
    assert "full marks" in api.log("r1")[-3].summary
    assert short.transitions < long.transitions
    assert api.export("r1", nominee=True).recipe == api.export("r2", nominee=True).recipe


def test_uce_ends_once_its_workflows_leave_no_episode_to_learn_from(monkeypatch):
    monkeypatch.setattr("evogate.machines.uce.machine.is_unbeatable", lambda *_: False)
    evolve("Ship", settings={"cycles": 3}, split=(24, 8, 5))
    assert (triggers(api.log("r1")).count("next_cycle"), "nothing to learn" in api.log("r1")[-3].summary) == (1, True)


def test_rsea_does_too():
    result = evolve("Workshop", "rsea")
    assert (result.outcome, result.test.empty, result.test.evolved) == ("confirmed", 0, 1)
    assert "grab {1} off, then stow {1} at {2}" in result.context


def test_awm_does_too():
    result = evolve("Workshop", "awm")
    assert (result.outcome, result.test.empty, result.test.evolved) == ("confirmed", 0, 1)


def test_rseas_later_candidates_keep_the_workflows():
    result = evolve("Workshop", "rsea", settings={"generations": 2, "rollout": 2}, gate="none")
    assert (triggers(api.log("r1")).count("accept_ungated"), result.test.evolved) == (2, 1)


def test_wordings_that_take_the_same_steps_are_one_workflow(workshop):
    rows = {row["goals"]: row["steps"] for row in workshop.view[0].rows}
    steps = "grab {1} off, then polish {1} using grinder, then stow {1} at {2}"
    assert rows["bring a shiny {1} to the {2} / polish a {1} and leave it at the {2}"] == steps
    assert len(rows) == 4


def test_show_says_how_to_search_and_where_things_are(workshop):
    shown = " ".join(cli("show", "r1").output.split())
    assert "use walk to get elsewhere, and unlatch to see more" in shown
    things = {row["thing"]: row["places"] for row in workshop.view[2].rows}
    assert {place.split()[0] for place in things["valve"].split(", ")} == {"locker", "rack"}


def test_the_log_says_where_a_workflow_came_from(workshop):
    assert "It was found on t" in " ".join(cli("log", "r1", "--about", "w1").output.split())


def test_why_shows_the_workflows_that_a_round_added(workshop):
    assert any(line.startswith("+w1 (workflow)") for line in api.why("r1", 2).diff)


def test_an_episodes_notes_name_its_workflow_and_what_filled_the_slots(workshop):
    played = [episode for episode in episodes(f"seq = {workshop.transitions}") if episode["score"]]
    assert len(played) == 20
    for episode in played:
        (values,) = episode["notes"].values()
        assert all(value in episode["goal"] for value in values.values())


def test_one_way_moves_shut_hatches_and_partial_scores_are_learned():
    result = evolve("Ship", split=(24, 8, 20))
    assert result.test.evolved == 1
    assert "use head to get elsewhere, and crank to clear a way" in result.context


@pytest.mark.parametrize("budget", [29, 500, 900])
def test_every_step_without_a_model_is_counted_and_none_is_past_the_budget(budget):
    evolve("DoomedWorkshop", settings={"explore_steps": budget, "collect": 1, "kinds": "workflow"}, split=(48, 1, 5))
    last = max(entry.seq for entry in api.log("r1") if entry.source == "EXPLORE")
    played = episodes(f"seq BETWEEN 2 AND {last}")
    counted = sum(episode.get("replayed", 0) for episode in played) + sum(len(own["steps"]) for own in explored())
    assert api.why("r1", last).evidence["steps"] == counted <= budget
    assert sql(f"SELECT count(*) FROM call WHERE seq BETWEEN 2 AND {last}") == [(0,)]
    assert Path("steps").stat().st_size >= counted


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("uce", {"explore_steps": 0}),
        ("uce", {"quote": False}),
        ("uce", {"kinds": "memory"}),
        ("rsea", {"layers": "skills"}),
    ],
)
def test_settings_that_rule_workflows_out_explore_nothing(method, settings):
    evolve("Workshop", method, settings=settings, split=(2, 1, 5), max_steps=2)
    assert explored() == []


def test_a_game_that_lists_no_actions_is_not_explored(tmp_path):
    api.evolve("uce", corridor(tmp_path), scripted(tmp_path, LAST), settings=BRIEF["uce"])
    assert triggers(api.log("r1"))[0] == "start"


def test_nothing_of_a_held_out_task_is_explored_or_kept():
    evolve("Marked", gate="none", settings={"explore_steps": 2000, "collect": 1}, split=(48, 2, 5))
    kept = json.dumps([api.export("r1").recipe.value, explored()])
    assert ("evolvemark" in kept, "validatemark" in kept, "testmark" in kept) == (True, False, False)


def test_a_run_that_is_killed_while_it_explores_ends_like_an_undisturbed_one(tmp_path):
    calm = evolve("DoomedWorkshop", db="calm.db", workers=1, split=(48, 1, 5))
    Path("steps").unlink()
    options = ["--split", "48,1,5", "--set", "cycles=1", "--workers", "1", "--model", calm.config.model]
    arguments = ["evolve", "uce", "--tasks", f"py:{WORLDS}:DoomedWorkshop", *options]
    for limit in (200, 900, 1700):
        process = subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        Path("doom").write_text(f"{process.pid} {limit}")
        assert process.wait(timeout=120) == -signal.SIGKILL
        assert api.log("r1")[-1].target == "EXPLORE"
        arguments = ["resume"]
    assert api.resume("r1").head == calm.head


def test_a_budget_of_calls_that_ends_the_search_still_hands_the_workflows_out():
    result = evolve("Workshop", max_calls=1800, settings={"stop_when_perfect": False})
    assert len(recorded(".")) <= 1800
    assert ("budget_spent" in triggers(api.log("r1")), result.outcome) == (True, "confirmed")


@pytest.mark.tampers
def test_verify_finds_an_action_that_the_workflow_did_not_give(workshop):
    def forge(episode):
        if episode["steps"][0].get("piloted"):
            episode["steps"][0]["action"] = "whistle"

    rewrite("episode", "body", f"seq = {workshop.transitions}", forge)
    cover_up()
    assert "an action that its workflow does not give" in api.verify("r1")[0].fault.message


def play(export, task, ask=None):
    """The loop that the manual shows."""
    game, actions = Workshop(), []
    seen, follower = game.reset(task, 0), export.follow(task["input"], ask)
    while not seen["done"] and (action := follower.next_action(seen["text"], seen["choices"])):
        follower.took(action)
        actions.append(action)
        seen = game.step(action)
    return actions, seen["score"]


def test_an_export_takes_the_very_steps_that_were_tested(workshop):
    assert cli("export", "r1", "--json", "-o", "context.json").exit_code == 0
    export, tasks = api.load("context.json"), list(Workshop().tasks())
    tested = [episode for episode in episodes(f"seq = {workshop.transitions}") if episode["score"]]
    assert (export.stepwise, len(tested)) == (True, 20)
    for episode in tested:
        taken, _ = play(export, tasks[int(episode["task"][1:]) - 1], lambda question, answers: answers[-1])
        assert taken == [step["action"] for step in episode["steps"]]


def test_a_goal_in_new_words_takes_the_workflow_that_is_most_like_it(workshop):
    task = {"input": "Polish one gear and leave it by the rack.", "kind": "polish", "part": "gear", "target": "rack"}
    assert play(api.export("r1"), task | {"layout": 500})[1] == 1


def test_a_goal_like_no_other_is_left_to_the_agent(workshop):
    assert api.export("r1").follow("Sing to the gear.").next_action("Hello.", ["whistle"]) is None


def test_the_model_is_asked_where_an_unknown_thing_is_and_is_heeded(workshop):
    asked = []
    follower = api.export("r1").follow("Bring a kettle to the rack.", lambda *question: asked.append(question) or "hob")
    assert follower.next_action("A kitchen.", ["walk to sink 1", "walk to hob 1", "walk to hob 2"]) == "walk to hob 1"
    ((question, answers),) = asked
    assert ("kettle" in question, answers) == (True, ["sink", "hob"])


def test_a_follower_that_is_not_told_what_was_done_says_so(workshop):
    follower = api.export("r1").follow("Bring a gear to the rack.")
    follower.next_action("A workshop.", ["walk to bench 1"])
    with pytest.raises(api.InputError, match="took"):
        follower.next_action("A bench.", ["walk to rack 1"])


def test_where_a_workflow_stalls_the_agent_acts_freely(workshop):
    steps = api.ask("r1", "Bring a kettle to the rack.", trust=True).steps
    assert (steps[0].piloted, steps[-1].piloted) == (True, False)
