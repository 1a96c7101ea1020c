"""Task files and scripted models that the tests share."""

import csv
import json
import os
import subprocess
import sys
import textwrap
from collections import deque
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import pytest
from click.testing import CliRunner

from evogate.cli.main import main
from evogate.core.messages import Message, Request
from evogate.core.options import ModelOptions
from evogate.core.watch import Watcher
from evogate.machines.registry import METHODS
from evogate.models.registry import open_backbone

EXAMPLES = Path(__file__).parent.parent / "examples"
LABELS = ("north", "south", "east", "west")
SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"

# Every scripted model starts with this. An input ends in a number, which decides its label.
PRELUDE = """
import hashlib, json, os, time
from pathlib import Path

HERE = Path(__file__).parent
LABELS = ("north", "south", "east", "west")

def chance(*parts):
    return int(hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8], 16) / 16**8

def number(request):
    return int(request["messages"][-1]["content"].split()[-1])

def reply(request, right):
    return LABELS[(number(request) + (not right)) % 4]

def taught(request):
    return any(mark in message["content"] for message in request["messages"] for mark in ("LESSON", "That was"))

def write(request):
    text = f"LESSON {request['seed']}"
    fields = request["schema"]["properties"]
    return json.dumps({name: [text] if field["type"] == "array" else text for name, field in fields.items()})

def before(request):
    pass

def model(request):
    before(request)
    return act(request) if request["purpose"] == "act" else write(request)
"""
LEARNER = """
def act(request):
    return reply(request, chance(request["messages"]) < (0.85 if taught(request) else 0.3))
"""
COIN = """
def act(request):
    return reply(request, chance(request["messages"], request["seed"]) < 0.5)
"""
ASKERS = Path(__file__).parent / "scripted" / "askers.py"
ASKING = """
def model(request, own=model):
    "Also answers the judge and the simulated user of ASKERS."
    text = request["messages"][-1]["content"]
    if request["purpose"] in ("judge", "user") or request["choices"] == ["ask"]:
        before(request)
        same = len(set(text.split("|")[1:])) == 1
        return {"judge": "same" if same else "other", "user": text, "act": "ask"}[request["purpose"]]
    return own(request)

def number(request):
    return int(json.dumps(request["messages"]).rpartition("is number ")[2].partition("\\\\")[0].partition('"')[0])
"""
RECORDING = """
def before(request):
    with open(HERE / "calls.jsonl", "a") as log:
        log.write(json.dumps(request) + "\\n")
"""


def rows(count=120):
    return [{"input": f"parcel <{number}> is number {number}", "answer": LABELS[number % 4]} for number in range(count)]


def write_csv(path, records):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


def scripted(folder, *parts, name="model.py"):
    path = Path(folder) / name
    path.write_text(PRELUDE + "\n".join(map(textwrap.dedent, parts)), encoding="utf-8")
    return f"py:{path}:model"


CORRIDOR = """
import os, time
from pathlib import Path

HERE = Path(__file__).parent

class Corridor:
    "Three rooms, whatever the agent does."
    max_steps, replayable, workers = 5, True, 2

    def tasks(self):
        return list(range(20))

    def reset(self, task, seed):
        self.task, self.room = task, 0
        return self.see(f"door {task}")

    def step(self, action):
        self.room += 1
        self.during(action)
        return self.see(f"room {self.room}") | {"score": self.room // 3, "done": self.room == 3}

    def see(self, text):
        return {"text": text}

    def during(self, action):
        pass
"""


def corridor(folder, *overrides):
    path = Path(folder) / "corridor.py"
    body = "\n".join(textwrap.indent(textwrap.dedent(part), "    ") for part in overrides)
    path.write_text(f"{CORRIDOR}\n{body}\n", encoding="utf-8")
    return f"py:{path}:Corridor"


PARCELS = """
class Parcels:
    "The rows of a task file as a game: ring, and then name the parcel's label."
    max_steps, replayable, workers = 2, True, 1

    def tasks(self):
        return TASKS

    def reset(self, task, seed):
        self.task = task
        return {"text": "The sorting office has a bell, and a clerk asleep behind it. " * 4, "choices": ["ring"]}

    def step(self, action):
        if action == "ring":
            return {"text": "Where is it to go? " * 6, "choices": ["north", "south", "east", "west"], "score": 0.25}
        return {"text": "Sent.", "score": 1 if action == self.task["answer"] else 0.25, "done": True, "work": action}

    def probe(self, action):
        return "The clerk sleeps."
"""
PARCEL_LEARNER = """
import re

def number(request):
    return int(re.findall(r"is number (\\d+)", json.dumps(request["messages"]))[-1])

def model(request):
    before(request)
    last = request["messages"][-1]["content"]
    if request["purpose"] == "verifier":
        return ("PASS" if "as expected" in last else "FAIL") if request["choices"] else reply(request, True)
    return act(request) if request["purpose"] == "act" else write(request)

def write(request, lesson=write):
    if request["choices"]:
        return request["choices"][0]
    if request["purpose"] == "curriculum":
        return json.dumps({"task": re.search("A task: (.*)", request["messages"][-1]["content"])[1]})
    return lesson(request)

def act(request):
    if request["choices"] == ["ring"]:
        return "ring"
    return reply(request, chance(request["messages"]) < (0.9 if taught(request) else 0.3))
"""


def parcels(folder, tasks):
    path = Path(folder) / "parcels.py"
    path.write_text(f"TASKS = {tasks!r}\n{PARCELS}", encoding="utf-8")
    return f"py:{path}:Parcels"


SWITCHED = """
def before(request):
    with open(HERE / "calls.jsonl", "a") as log:
        log.write(json.dumps(request) + "\\n")
    time.sleep(float(os.environ.get("CALL_SECONDS", 0)))
    fuse = HERE / "fuse"
    if fuse.exists():
        left = int(fuse.read_text())
        if left == 0:
            raise ConnectionError("the model is down")
        fuse.write_text(str(left - 1))
"""


FROM_EXAMPLES = ["auto", "fewshot", "nearest"]
"""These take the answers as they are, and have tests of their own."""
LEARNING = [method for method in METHODS if method not in ("static", *FROM_EXAMPLES)]
BRIEF = {
    "rsea": {"stop_when_perfect": False},  # a scripted learner soon is, and the later steps are to be tested too
    "uce": {"stop_when_perfect": False},
    "apex": {"episodes": 15},
    "rsiagent": {"projects": 4, "targets": 1},
    "memory": {"episodes": 6},
    "cheatsheet": {"episodes": 6},
    "awm": {"episodes": 8},
    "ace": {"episodes": 4, "period": 2},
    "gepa": {"iterations": 3},
    "evotest": {"episodes": 6},
}
"""Settings for a short run that is still confirmed."""


def mark(method):
    """What a learned context holds. Memory has no writer, and quotes how episodes went."""
    return "That was" if method == "memory" else "LESSON"


def needs_a_game(method):
    return bool(METHODS[method].needs)


def source(method, tasks=None):
    """The same tasks for every method: as a file, or else as a game of two steps."""
    tasks = tasks or rows()
    return parcels(Path.cwd(), tasks) if needs_a_game(method) else write_csv(Path("tasks.csv").absolute(), tasks)


def learner(method, folder, *parts):
    return scripted(folder, PARCEL_LEARNER if needs_a_game(method) else LEARNER, *parts)


def need(found, what):
    """CI has everything, so nothing may be skipped there."""
    if not found:
        (pytest.fail if os.environ.get("EVOGATE_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")


def episodes(where="1"):
    bodies = sql(f"SELECT text.body FROM episode JOIN text ON text.hash = episode.body WHERE {where} ORDER BY seq, key")
    return [json.loads(body) for (body,) in bodies]


def recorded(folder):
    path = Path(folder) / "calls.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def command(*arguments):
    return [sys.executable, "-P", "-m", "evogate.cli", *map(str, arguments)]


def evogate(*arguments, **environment):
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, env=os.environ | environment, timeout=600
    )


def cli(*arguments, **options):
    """Within this process, which spares the imports."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def sql(statement, *values, db="evogate.db"):
    with closing(connect(db)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def triggers(log):
    return [entry.trigger for entry in log]


def backbone(spec, **options):
    return closing(open_backbone(str(spec), ModelOptions(**options), Watcher()))


def asking(text, max_tokens=12, system=None, **fields):
    messages = (*([Message("system", system)] if system else []), Message("user", text))
    return Request(messages, "act", max_tokens, **fields)


def answers(model, requests):
    replies = dict(pair for finished in model.complete(deque(enumerate(requests))) for pair in finished)
    return [replies[ticket] for ticket in range(len(requests))]


def public_data(name):
    folder = Path(os.environ.get("EVOGATE_DATA", "nowhere"), name)
    need(folder.is_dir(), f"$EVOGATE_DATA/{name}")
    return folder
