"""ALFWorld's real games. EVOGATE_ALL_GAMES=1 plays all 134 unseen ones."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from games import alfworld_data, walkthroughs
from support import command, episodes, recorded, scripted, sql

from evogate import api
from evogate.core.errors import Breakdown
from evogate.envs.games.environment import Interactive, load_game
from evogate.envs.protocol import Split


def loaded(folder):
    return load_game(f"alfworld:{folder}", {}, None, 120)


def scores(config, tasks, plans):
    with closing(Interactive(config, 1, 120)) as environment:
        for task, plan in zip(tasks, plans, strict=True):
            with closing(environment.world(task, 0)) as world:
                world.reset().result()
                yield [world.step(action).result() for action in plan][-1].score


def small_copy(counts):
    """One game from each of the first few settings of each folder."""
    source = alfworld_data() / "json_2.1.1"
    for name, count in counts.items():
        settings = sorted((source / name.replace("train", "valid_train")).glob("pick_and_place_simple*"))[:count]
        for game in (min(setting.glob("*/game.tw-pddl")) for setting in settings):
            copy = Path("data", name, *game.parts[-3:])
            copy.parent.mkdir(parents=True)
            shutil.copyfile(game, copy)
    return Path("data")


def test_the_splits_and_types_are_the_official_ones():
    tasks = loaded(alfworld_data()).tasks
    unseen = [task for task in tasks if task.split == Split.TEST]
    assert {task.data["file"].split("/")[0] for task in unseen} == {"valid_unseen"}
    assert sorted(Counter(task.type for task in unseen).values()) == [17, 18, 21, 23, 24, 31]
    assert sum(task.split == Split.VALIDATE for task in tasks) == 140


def test_its_own_walkthroughs_win_the_unseen_games():
    tasks, config, _ = loaded(alfworld_data())
    unseen = [task for task in tasks if task.split == Split.TEST]
    sample = unseen if os.environ.get("EVOGATE_ALL_GAMES") else list({task.type: task for task in unseen}.values())
    plans = walkthroughs([alfworld_data() / "json_2.1.1" / task.data["file"] for task in sample])
    assert list(scores(config, sample, plans)) == [1] * len(sample)


PLAIN = """
import json, random, sys, textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
env = AlfredDemangler(textworld.envs.PddlEnv(textworld.EnvInfos(admissible_commands=True)))
draw, seen = random.Random(0), []
env.load(sys.argv[1])
state = env.reset()
for _ in range(40):
    verb = draw.choice(sorted({action.split()[0] for action in state["admissible_commands"]} - {"look", "inventory"}))
    action = draw.choice([action for action in state["admissible_commands"] if action.startswith(verb)])
    state, _, _ = env.step(action)
    seen.append([action, state.feedback.split(), state["admissible_commands"]])
print(json.dumps(seen))
"""


def test_the_work_that_the_adapter_spares_the_library_changes_no_observation():
    tasks, config, _ = loaded(folder := small_copy({"train": 1, "valid_unseen": 1}))
    printed = subprocess.run(
        [sys.executable, "-c", PLAIN, folder / tasks[0].data["file"]], capture_output=True, check=True
    )
    plain = json.loads(printed.stdout.splitlines()[-1])
    with closing(Interactive(config, 1, 120)) as environment:
        for _ in range(2):  # the second time, all is remembered
            with closing(environment.world(tasks[0], 0)) as world:
                world.reset().result()
                ours = [(action, world.step(action).result()) for action, _, _ in plain]
            assert [[action, seen.text.split(), list(seen.choices)] for action, seen in ours] == plain


def test_files_with_the_newer_verb_are_won_with_it_and_a_changed_file_is_noticed():
    folder = small_copy({"train": 1, "valid_unseen": 1})
    before, config, _ = loaded(folder)
    file = folder / before[0].data["file"]
    game = json.loads(file.read_text())
    game["grammar"] = game["grammar"].replace("put {o} in/on {r}", "move {o} to {r}")
    file.write_text(json.dumps(game))
    plans = walkthroughs([file])
    assert plans[0][-1].startswith("move ")
    assert list(scores(config, loaded(folder).tasks[:1], plans)) == [1]
    with pytest.raises(Breakdown, match="has changed since the run began"):
        list(scores(config, before[:1], plans))


WALKER = """
def act(request):
    steps = len(request["messages"]) // 2
    while steps == 4 and (HERE / "hold").exists():
        (HERE / "held").touch()
        time.sleep(0.05)
    with open(HERE / "calls.jsonl", "a") as log:
        log.write(json.dumps(request) + "\\n")
    return request["choices"][request["seed"] % len(request["choices"])]
"""


def test_a_run_killed_in_mid_episode_resumes_at_that_step_and_repeats_no_call(tmp_path):
    tasks, model = (
        f"alfworld:{small_copy({'train': 1, 'valid_seen': 1, 'valid_unseen': 5})}",
        scripted(tmp_path, WALKER),
    )
    options = ["--tasks", tasks, "--model", model, "--max-steps", 5, "--workers", 2, "--no-reuse"]
    (tmp_path / "hold").touch()
    with subprocess.Popen(command("evolve", "rsea", *options, "--set", "generations=1")) as process:
        while not (tmp_path / "held").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert (sql("SELECT count(*) FROM call"), episodes(), len(recorded(tmp_path))) == ([(3,)], [], 3)

    (tmp_path / "hold").unlink()
    assert api.resume().status == "finished"
    calls = recorded(tmp_path)
    assert calls[3]["messages"][:-3] == calls[2]["messages"][:-1]
    assert len({json.dumps(call) for call in calls[:5]}) == 5
    assert len(calls) == sql("SELECT count(*) FROM call WHERE key GLOB '*/t*'")[0][0]
    assert sql("SELECT max(attempt) FROM episode") == [(1,)]
