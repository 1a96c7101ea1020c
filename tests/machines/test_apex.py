"""Whole APEX runs on the bundled game, with a scripted agent that follows advice and otherwise acts at random."""

import itertools
import json
from pathlib import Path

import pytest
from support import EXAMPLES, RECORDING, corridor, episodes, evogate, recorded, rows, scripted

from evogate import api

GAME = f"py:{EXAMPLES}/forks.py:tasks"
OBEDIENT = (Path(__file__).parent / "scripts/obedient.py").read_text()
RIDDLE = (Path(__file__).parent / "scripts/riddle.py").read_text()


@pytest.fixture
def run(tmp_path):
    def run(*parts, tasks=GAME, seed=0, name=None, max_calls=None, **settings):
        model = scripted(tmp_path, OBEDIENT, *parts)
        options = {"embedder": model.replace(":model", ":embed"), "workers": 1, "seed": seed, "name": name}
        return api.evolve("apex", tasks, model, settings=settings, max_calls=max_calls, **options)

    return run


def evidence(state, run="r1"):
    return [entry.evidence for entry in api.log(run) if entry.source == state]


def edits(run="r1"):
    return [edit for entry in api.log(run) for edit in entry.evidence.get("edits", [])]


def table(result, title):
    return next(table.rows for table in result.view if table.title == title)


def test_forks_find_the_better_branch_and_without_them_the_agent_collapses_into_the_routine(run):
    def last_five(**settings):
        return [table(run(seed=seed, **settings), "Scores")[-1] for seed in range(3)]

    full, collapsed = last_five(), last_five(forks=0)
    assert min(row["mean"] for row in full) >= 0.8
    assert sorted(row["mean"] for row in collapsed)[1] == 0.2
    assert {result.outcome for result in api.runs()} == {"confirmed"}
    assert (len(evidence("DISCOVER")), evidence("DISCOVER", "r4")) == (6, [])


def test_every_selection_is_logged_and_follows_from_its_draws_and_prerequisites(run):
    result = run()
    known, rules = {}, set()
    for entry in api.log("r1"):
        for episode in episodes(f"seq = {entry.seq}") if entry.source in ("PLAY", "TEST") else ():
            walk = episode["notes"] or {"selections": []}
            for selection in walk["selections"]:
                assert selection["chosen"] == max(selection["draws"], key=selection["draws"].get)
                assert set(selection["draws"]) <= set(selection["eligible"])
                earlier = list(walk["attempts"])[: list(walk["attempts"]).index(selection["chosen"])]
                needed = known[selection["chosen"]]
                assert all(id in earlier and walk["attempts"][id]["achieved"] for id in needed)
                rules.add((entry.source, selection["rule"]))
        for edit in entry.evidence.get("edits", []):
            assert edit["cause"]
            if edit["milestone"] and not edit["refused"]:
                known[edit["id"]] = edit["milestone"]["prerequisites"]
    assert rules == {("PLAY", "unvisited"), ("PLAY", "thompson"), ("TEST", "greedy")}
    assert api.log("r1")[-1].trigger == "confirm"
    assert result.test.evolved >= 0.8


def test_patience_ends_a_pursuit_and_a_stuck_milestone_is_diagnosed_and_then_pruned(run, tmp_path):
    run("def act(request): return 'watch the gulls'", RECORDING, episodes=20)
    # Beyond its key actions, a milestone gets 4 of the 12 steps while it is unvisited, or else 3.
    known, waits = {}, set()
    for entry in api.log("r1"):
        known |= {e["id"]: len(e["milestone"]["actions"]) for e in entry.evidence.get("edits", []) if e["milestone"]}
        for episode in episodes(f"seq = {entry.seq}") if entry.source == "PLAY" else ():
            for one, next_one in itertools.pairwise(episode["notes"]["selections"]):
                if not episode["notes"]["attempts"][one["chosen"]]["achieved"]:
                    waits.add(next_one["step"] - one["step"] - known[one["chosen"]])
    assert waits == {4, 3}
    stuck = next(edit["id"] for edit in edits() if edit["cause"] == "it stayed stuck after its diagnosis")
    story = " ".join(entry.summary for entry in api.log("r1", about=stuck))
    assert story.index("Add (") < story.index("missed it") < story.index("earned nothing") < story.index("Prune")
    assert any("Note: LESSON" in call["messages"][-1]["content"] for call in recorded(tmp_path))


def test_whatever_the_writer_proposes_is_checked_and_a_refusal_is_logged(run):
    vandal = """
    _write = write
    def write(request):
        if "op" not in request["schema"]["properties"]:
            return _write(request)
        edits = [
            ("correct", "m1", ["mend a net"], ["m1"]),
            ("add", "", ["paddle"], ["m999"]),
            ("add", "", ["fly"], []),
            ("prune", "m999", [], []),
            ("correct", "m2", ["watch the gulls"], []),
            ("add", "", ["go to the shed"], ["m1"]),
        ]
        op, id, actions, prerequisites = edits[request["seed"] % 6]
        return json.dumps(dict(op=op, id=id, description='a "b"]', actions=actions, prerequisites=prerequisites))
    """
    result = run(vandal, edits="writer", episodes=100)
    reasons = " ".join(edit["refused"] for edit in edits())
    for reason in (
        "close the cycle",
        "m999 is not on",
        "action 'fly'",
        "no milestone m999",
        "lose a reward",
        "not an untried",
    ):
        assert reason in reasons
    assert any("writer proposed" in edit["cause"] and not edit["refused"] for edit in edits())
    assert result.outcome == "confirmed"


def test_the_ablations(run):
    run(structure="flat", name="flat", episodes=20)
    assert {len(edit["milestone"]["prerequisites"]) for edit in edits("flat") if edit["milestone"]} == {0}
    run(name="dag", episodes=10)
    run(credit="sequential", name="sequential", episodes=10)
    assert evidence("PLAY", "dag") == evidence("PLAY", "sequential")
    assert evidence("PROPAGATE", "dag")[1]["returns"] != evidence("PROPAGATE", "sequential")[1]["returns"]


@pytest.mark.parametrize(("policy", "rule"), [("ucb", "ucb"), ("epsilon", "random")])
def test_the_other_policies_choose(policy, rule, run):
    run(policy=policy, episodes=20)
    assert rule in {s["rule"] for episode in episodes() for s in (episode["notes"] or {}).get("selections", [])}


def test_self_report_believes_the_agent_and_keeps_to_a_budget_of_calls(run, tmp_path):
    boastful = "def act(request): return request['choices'][0]"
    result = run(boastful, RECORDING, achieved="reported", max_calls=1000)
    attempts = [a for step in evidence("SUMMARISE") for one in step["summaries"] for a in one["attempts"].values()]
    assert {attempt["achieved"] for attempt in attempts} == {True}
    assert any(call["choices"] == ["yes", "no"] for call in recorded(tmp_path))
    assert "budget of 1,000" in result.explanation
    assert result.calls + result.reused_calls <= 1000


def test_similar_tasks_share_a_map_and_the_writer_invents_forks_where_no_actions_are_listed(run, tmp_path):
    (tmp_path / "riddle.py").write_text(RIDDLE)
    reader = (
        "def write(request): return json.dumps({'action': 'say ' + request['messages'][-1]['content'].split()[-1]})"
    )
    result = run(reader, tasks=f"py:{tmp_path}/riddle.py:Riddle", episodes=25)
    assert (result.outcome, result.test.empty, result.test.evolved) == ("confirmed", 0, 1)
    maps = [table.rows for table in result.view if table.title.startswith("Map")]
    assert sorted(rows[0]["key actions"] for rows in maps) == ["say cellar", "say tower"]


def test_show_draws_the_map_and_the_curve(run):
    result = run()
    shown = evogate("show", "r1").stdout
    assert "└ m" in shown
    assert "46-50" in shown
    assert f"The last 5 of 50 learning episodes scored {table(result, 'Scores')[-1]['mean']:.0%}" in shown
    graph = evogate("show", "r1", "--mermaid").stdout
    assert graph.startswith("flowchart TD")
    assert graph.count("-->") == sum(row["milestone"][0] != "m" for row in table(result, "Map")) > 0
    assert "open the chest" in api.export("r1").context
    assert "As one text it is untested" in evogate("export", "r1", "--input", "x").stderr
    assert json.loads(evogate("eval", "r1", "--limit", 8, "--json").stdout)["outcome"] == "confirmed"


def test_a_map_keeps_its_newest_lessons(run):
    result = run(lessons=3, new_lessons=2, episodes=20)
    learned = [step["lessons"] for step in evidence("DIAGNOSE")]
    assert max(map(len, learned)) == 2
    assert [row["lesson"] for row in table(result, "Lessons")] == [text for new in learned for text in new][-3:]


def test_a_task_file_is_refused(tmp_path):
    with pytest.raises(api.InputError, match="many steps"):
        api.evolve("apex", rows(), scripted(tmp_path, OBEDIENT))


def test_the_same_action_can_be_advised_again_and_again(run, tmp_path):
    walk = """
    max_steps, one_game = 6, True

    def step(self, action):
        self.room = (self.room + 1) * (action == "on")
        return self.see("") | {"score": self.room // 3, "done": self.room == 3}

    def see(self, text):
        return {"text": "Fog.", "choices": ["on", "back"]}
    """
    held = "_act = act\ndef act(request): return wanted if (wanted := _act(request)) in request['choices'] else 'back'"
    run(held, tasks=corridor(tmp_path, walk), episodes=20)
    assert episodes()[-1]["score"] == 1
    assert [step["action"] for step in episodes()[-1]["steps"]] == ["on"] * 3


def test_a_maze_with_the_same_actions_everywhere_is_explored_and_a_toll_on_the_way_is_paid(run, tmp_path):
    maze = """
    max_steps, one_game, way = 5, True, "nesw"

    def step(self, action):
        lost = action != self.way[self.room]
        self.room += not lost
        return self.see("") | {"done": lost or self.room == 4}

    def see(self, text):
        score = [0.5, 0.6, 0.1, 0.1, 1][self.room]
        return {"text": f"Room {self.room}.", "choices": list("wsen"), "score": score}
    """
    result = run(tasks=corridor(tmp_path, maze), discount=0)
    assert result.test.evolved == 1
    assert sorted(row["reward"] for row in table(result, "Map") if row["reward"]) == [0.1, 0.9]


def test_a_loosely_worded_action_is_mapped_as_the_game_words_it(run):
    result = run("_act = act\ndef act(request): return _act(request).capitalize() + '.'", episodes=10)
    assert ("mend a net", True) in {(row["key actions"], row["visits"] > 1) for row in table(result, "Map")}


def test_skipping_a_task_moves_no_other(tmp_path):
    fragile = """
    def tasks(self):
        return [{"split": s, "n": n} for n, s in enumerate(["evolve"] * 3 + ["validate"] + ["test"] * 5)]

    def reset(self, task, seed):
        with open(HERE / f"seeds{task['n']}", "a") as log:
            print(seed, file=log)
        assert task["n"] != 1 or len(set((HERE / "seeds1").read_text().split())) < 3
        self.room = 0
        return "A door."
    """
    model = scripted(tmp_path, OBEDIENT)
    options = {"embedder": model.replace(":model", ":embed"), "workers": 1, "settings": {"episodes": 10}}
    with pytest.raises(api.Paused, match="t2"):
        api.evolve("apex", corridor(tmp_path, fragile), model, **options)
    assert api.resume(skip=["t2"]).status == "finished"
    assert [len(step["scores"]) for step in evidence("PLAY")] == [5, 5]
