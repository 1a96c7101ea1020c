"""The real environments, each with a way to win that does not go through evogate."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from scripted import toolkits
from support import EXAMPLES, need

from evogate.core.calls import call_from
from evogate.core.messages import ToolCall

TWC = "numLocations=1,numItemsToPutAway=2,includeDoors=0"
COINS = "tw-coin_collector --level 2"

# In a process of its own, since the planner overwrites sys.argv.
PLANNER = """
import json, sys, textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
files, plans = sys.argv[1:], []
env = AlfredDemangler(textworld.envs.PddlEnv(textworld.EnvInfos(extras=["walkthrough"])))
for file in files:
    env.load(file)
    plans.append(env.reset()["extra.walkthrough"])
print(json.dumps(plans))
"""


def library(name):
    need(importlib.util.find_spec(name), f"{name} (make environments)")


def alfworld_data():
    library("alfworld")
    folder = Path(os.environ.get("EVOGATE_DATA", "nowhere"), "alfworld")
    need(folder.is_dir(), "ALFWorld's games in $EVOGATE_DATA/alfworld")
    return folder


def walkthroughs(files):
    printed = subprocess.run([sys.executable, "-c", PLANNER, *map(str, files)], capture_output=True, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def alfworld(folder):
    data = alfworld_data()
    return f"alfworld:{data}", lambda task, first: walkthroughs([data / "json_2.1.1" / task.data["file"]])[0]


def twx(folder):
    library("textworld_express")
    need(shutil.which("java"), "Java")

    def solve(task, first):
        from textworld_express import TextWorldExpressEnv

        env = TextWorldExpressEnv()
        env.reset(task.data["seed"], task.data["fold"], "twc", TWC, generateGoldPath=True)
        return env.getGoldActionSequence()

    return f"twx:twc:{TWC}", solve


def _walkthrough(game):
    return json.loads(game.with_suffix(".json").read_text())["metadata"]["walkthrough"]


def made_game(folder):
    library("textworld")
    game = folder / "made" / "tw-coins.z8"
    if not game.exists():
        program = Path(sys.executable).with_name("tw-make")
        subprocess.run([program, *COINS.split(), "--seed", "5", "--output", game, "--silent"], check=True)
    return game


def textworld_file(folder):
    game = made_game(folder)
    return f"textworld:{game}", lambda task, first: _walkthrough(game)


def textworld_generated(folder):
    library("textworld")
    return f"textworld:{COINS}", lambda task, first: _walkthrough(next(folder.glob(f"games/*/tw-{task.data}.z8")))


def jericho(folder):
    game = made_game(folder)
    return f"jericho:{game}", lambda task, first: _walkthrough(game)


def gym(folder):
    library("gymnasium")

    def solve(task, first):
        colour, good = first.text.removesuffix(".").split()[2:]
        return [f"search {good}", f"buy {colour} {good}"]

    return "gym:evogate.examples.gym_shop:Shop-v0", solve


def miniwob(folder):
    library("miniwob")
    need(shutil.which("chromedriver"), "Chromium and its driver")

    def solve(task, first):
        name, password = re.findall('".*?"', first.goal)
        return [f'type {name} into field "Username"', f'type {password} into field "Password"', 'click button "Login"']

    return "miniwob:login-user", solve


def custom(folder):
    def solve(task, first):
        return [f"take the {task.data['task']['lock']} key", f"open the {task.data['task']['box']}"]

    return f"py:{EXAMPLES / 'lockbox.py'}:Lockbox", solve


def own_tools(folder):
    return f"tools:{toolkits.__file__}:Depot", lambda task, first: [*map(call_from, task.answer), "Done."]


def tau(folder):
    return f"{toolkits.write_retail(folder)},user=none", own_tools(folder)[1]


def browsergym(folder):
    library("browsergym")
    need(shutil.which("chromium"), "Chromium")

    def solve(task, first):
        return [ToolCall(name="click", arguments={"id": re.search(r"\[(\w+)\] button", first.text)[1]})]

    return "browsergym:miniwob.click-test", solve


def sandboxed():
    need(shutil.which("bwrap"), "bubblewrap")


def workspace(folder):
    sandboxed()

    def solve(task, first):
        item, count = task.input.split()[-4 if task.type == "stock" else -3], re.search(r"\d+", task.input)[0]
        return ["larder list", f"larder {task.type} {item} {count}", "submit"]

    return f"workspace:{EXAMPLES}/workspace", solve


GAMES = [
    workspace,
    custom,
    gym,
    twx,
    textworld_file,
    textworld_generated,
    jericho,
    miniwob,
    alfworld,
    own_tools,
    tau,
    browsergym,
]
