"""What is particular to each kind of environment, and the messages for what cannot work."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import games
import pytest
from support import corridor, rows, scripted

from evogate import api
from evogate.core.errors import Breakdown
from evogate.envs.games.environment import Interactive, load_game
from evogate.envs.protocol import Split

COUNTS = dict.fromkeys(Split, 2)


def refused(tasks, message, **options):
    with pytest.raises(api.InputError, match=message):
        api.evolve("rsea", tasks, scripted("."), **options)
    assert not Path("evogate.db").exists()


def played(spec, *actions):
    tasks, config, _ = load_game(spec, COUNTS, None, 60)
    with closing(Interactive(config, 1, 60)) as environment, closing(environment.world(tasks[0], 0)) as world:
        return [world.reset().result(), *(world.step(action).result() for action in actions)]


@pytest.mark.parametrize(
    ("tasks", "module", "package"),
    [
        ("alfworld:.", "alfworld", "alfworld"),
        ("twx:twc", "textworld_express", "textworld-express"),
        ("textworld:.", "textworld", "textworld"),
        ("jericho:model.py", "jericho", "jericho"),
        ("gym:Any-v0", "gymnasium", "gymnasium"),
        ("miniwob:click-button", "miniwob", "miniwob"),
    ],
)
def test_a_missing_library_gets_its_install_command(tasks, module, package, tmp_path, monkeypatch):
    Path("valid_unseen").mkdir()
    Path(f"{module}.py").write_text("raise ModuleNotFoundError('not here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    refused(tasks, f"-m pip install {package}$")


@pytest.mark.parametrize(
    ("tasks", "library", "message"),
    [
        ("twx:", None, "names no tasks"),
        ("alfworld:nowhere", None, "holds no ALFWorld data"),
        ("jericho:nowhere.z5", None, "There is no file"),
        ("textworld:nowhere.z8", None, "There is no /.*nowhere.z8"),
        ("py:model.py:Nothing", None, "has no function or class 'Nothing'"),
        ("py:model.py:model", None, "An environment is a class"),
        ("jericho:model.py", "jericho", "cannot read the score"),
        ("textworld:model.py", "textworld", "not a TextWorld game"),
        ("textworld:tw-nonsense", "textworld", "tw-make cannot generate"),
        ("twx:chess", "textworld_express", "Choose from: .*twc"),
        ("twx:twc:rooms=3", "textworld_express", "refuses 'rooms=3'"),
        ("gym:Nothing-v0", "gymnasium", "cannot make 'Nothing-v0'"),
        ("gym:CartPole-v1", "gymnasium", "and no text"),
        ("gym:Pendulum-v1", "gymnasium", "Text or Discrete"),
        ("miniwob:click-nothing", "miniwob", "no page 'click-nothing'"),
    ],
)
def test_tasks_that_cannot_work_are_refused_with_the_cause(tasks, library, message):
    if library:
        games.library(library)
    refused(tasks, message)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("def tasks(self): return []", "must list 1 to"),
        ("def tasks(self): return [object()]", "Task 1 of Corridor is not JSON"),
        ("def tasks(self): return [{'split': 'test'}, {}]", "Only some tasks"),
        ("def tasks(self): return [1] * 50", "Too few tasks"),
        ("def reset(self, task): pass", "Cannot start.*TypeError"),
        ("max_steps = 0", "wrong 'max_steps'"),
        ("workers = -1", "wrong 'workers'"),
        ("def see(self, text): return {'text': text, 'choices': []}", "empty list of actions"),
        (
            "def tasks(self): return [{'n': n, 'split': s} for n in range(9) for s in ('train', 'test')]",
            "share a split",
        ),
    ],
)
def test_a_faulty_class_is_refused_with_the_cause(override, message, tmp_path):
    refused(corridor(tmp_path, override), message)


def test_an_option_that_would_be_ignored_is_refused(tmp_path):
    refused(rows(), "--max-steps is for interactive", max_steps=3)
    refused(rows(), "--attempts has no effect on your own agent", agent="cmd:true", attempts=2)
    refused(corridor(tmp_path), "--scorer is for task files", scorer="exact")
    refused(corridor(tmp_path), "--agent brings its own environment", agent="cmd:true")
    refused(rows(), "no program to run", agent="cmd:no-such-program")
    refused(rows(), "names no agent", agent="agent.py")


def test_a_missing_browser_is_never_downloaded(monkeypatch):
    games.library("miniwob")
    monkeypatch.setenv("MINIWOB_CHROMEDRIVER", "/nowhere")
    refused("gym:miniwob/click-button-v1", "needs Chromium and its driver")


LADDER = """
import gymnasium

class Ladder(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Text(20), gymnasium.spaces.Discrete(3)

    def __init__(self, prize=1):
        self.prize = prize

    def get_action_meanings(self):
        return ["rest", "climb", "fall"]

    def reset(self, seed=None, options=None):
        return {"goal": "Climb.", "pixels": [0]}, {"action_mask": [1, 1, 0]}

    def step(self, action):
        return {"goal": "Climb."}, self.prize * (action == 1), False, False, {}

gymnasium.register("Ladder-v0", entry_point=Ladder)
"""


def test_gym_names_discrete_actions_and_never_clips_a_gain_away():
    games.library("gymnasium")
    Path("ladder.py").write_text(LADDER)
    first, second = played("gym:ladder:Ladder-v0,prize=5,returns=-10..10", "climb")
    assert (first.text, first.choices, second.score) == ("goal: Climb.", ("rest", "climb"), 0.75)
    with pytest.raises(Breakdown, match=r"return of 5, outside 0 to 1.*returns=LOW\.\.HIGH"):
        played("gym:ladder:Ladder-v0,prize=5", "climb")


def test_a_textworld_folder_keeps_its_own_splits_and_copies_together(tmp_path):
    game = games.made_game(tmp_path)
    for name in ("train/a", "train/b", "Test/c"):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        for suffix in (".z8", ".json"):
            shutil.copy(game.with_suffix(suffix), Path("set", name + suffix))
    tasks = load_game("textworld:set", COUNTS, None, 60).tasks
    assert {task.input: task.split for task in tasks} == {"a": "evolve", "b": "evolve", "c": "test"}
    refused("textworld:set", "must share a split")


def test_twx_lists_each_game_once_across_its_folds(tmp_path):
    games.twx(tmp_path)
    tasks = load_game("twx:twc:numLocations=1,numItemsToPutAway=1", dict.fromkeys(Split, 300), None, 120).tasks
    assert 300 < len(tasks) == len({task.data["game"] for task in tasks}) < 900
    assert {(task.split, task.data["seed"] // 10_000) for task in tasks} == {
        ("evolve", 0),
        ("validate", 1),
        ("test", 2),
    }


def test_miniwob_outlasts_its_clock_and_ticks_boxes_and_picks_from_lists(tmp_path):
    games.miniwob(tmp_path)
    from evogate.envs.games.miniwob import MiniWob

    with closing(MiniWob("choose-list,click-checkboxes")) as game:
        boxes, menu = game.tasks(COUNTS)[:2]
        goal = game.reset(boxes, 0).goal
        assert game._driver.execute_script("return core.EPISODE_MAX_TIME") > 24 * 3600 * 1000
        for name in goal.removeprefix("Select ").removesuffix(" and click Submit.").split(", "):
            assert f'checkbox "{name}" (checked)' in game.step(f'click checkbox "{name}"').text
        assert game.step('click button "Submit"').score == 1
        game.step(next(choice for choice in game.reset(menu, 0).choices if choice.startswith("type")))
        assert game.step('click button "Submit"').score == 1
