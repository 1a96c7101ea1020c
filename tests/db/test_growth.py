"""What a run stores and replays grows no faster than its work. Times are in benchmarks/growth.py."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from forgery import execute
from support import LEARNER, corridor, episodes, rows, scripted, sql

from evogate import api
from evogate.db import patches
from evogate.db.ledger import Ledger
from evogate.db.patches import LONG_CHARS, LONGEST_CHAIN, Series, Texts
from evogate.engine.runtime.detours import MOST_REPLAYS


def stored_bytes(db="evogate.db"):
    query = "SELECT (SELECT total(length(body)) FROM text) + (SELECT total(length(data)) FROM patch)"
    return sql(query, db=db)[0][0]


def test_a_growing_text_is_read_back_in_any_order_from_a_fraction_of_its_size():
    draw, texts, text = random.Random(0), [], "é" * LONG_CHARS
    for _ in range(LONGEST_CHAIN + 10):
        place = draw.randrange(len(text))
        texts += [text := f"{text[:place]}{draw.random()}{text[place:]}", *draw.sample(["short", *texts], 1)]
    with Ledger(Path("texts.db"), "create") as ledger, ledger.database.writing():
        series = Series(ledger.database.query)
        stored = {series.store(text): text for text in texts}
    with Ledger(Path("texts.db")) as ledger:
        for hash in draw.sample(sorted(stored), 40) + list(stored)[-12:]:
            assert Texts(ledger.database.query).read(hash) == ledger.database.texts.read(hash) == stored[hash]
    assert sql("SELECT count(*) FROM text WHERE length(body) >= ?", LONG_CHARS, db="texts.db") == [(2,)]
    assert stored_bytes("texts.db") < sum(map(len, stored.values())) / 40


@pytest.fixture
def library(tmp_path):
    """Options for a UCE run whose library is long."""
    (tmp_path / "embed.py").write_text(
        "def embed(ts): return [[sum(t[::n].encode()) % 9 - 4.5 for n in range(1, 9)] for t in ts]"
    )
    tasks = [row | {"input": f"{'long ' * 100}{row['input']}"} for row in rows(150)]
    return {
        "tasks": tasks,
        "model": scripted(tmp_path, LEARNER),
        "embedder": "py:embed.py:embed",
        "split": (120, 8, 20),
    }


def test_a_long_run_stores_patches_and_is_the_same_run_in_a_copy_and_a_fork(library, monkeypatch):
    result = api.evolve("uce", **library, settings={"cycles": 6, "collect": 20}, gate="none")
    with monkeypatch.context() as patch:
        patch.setattr(patches, "LONG_CHARS", 10**9)
        assert (
            api.evolve("uce", **library, settings={"cycles": 6, "collect": 20}, gate="none", db="whole.db").head
            == result.head
        )
    assert stored_bytes() < stored_bytes("whole.db") / 2
    assert sql("SELECT DISTINCT kind FROM episodes JOIN patch ON patch.hash = context") == [("uce",)]
    tested = json.loads(api.stored_text(api.records("r1", "episodes")[-1]["context"]))
    assert tested["value"] == api.export("r1").recipe.value

    fork = api.fork("r1", result.transitions - 9, settings={"cycles": 7})
    api.copy("r2", "away.db")
    assert [(own.head, own.fault) for own in api.verify(db="away.db", replay=True)] == [(fork.head, None)]
    assert stored_bytes("away.db") < stored_bytes("whole.db") / 2
    assert api.export("r2", db="away.db").context == fork.context
    assert api.why("r1", result.transitions - 5).diff == api.why("r1", result.transitions - 5, db="whole.db").diff


@pytest.mark.tampers
def test_a_forged_patch_is_caught(library):
    api.evolve("uce", **library, settings={"cycles": 2, "collect": 40}, gate="none", db="sound.db")
    last = "WHERE hash = (SELECT hash FROM patch ORDER BY rowid DESC)"
    for forgery in [
        f"UPDATE patch SET base = hash {last}",
        f"UPDATE patch SET data = x'00' {last}",
        f"UPDATE patch SET data = (SELECT data FROM patch) {last}",
        f"UPDATE text SET body = '{{}}' {last}",
        f"DELETE FROM patch {last}",
    ]:
        with closing(sqlite3.connect("sound.db")) as sound, closing(sqlite3.connect("evogate.db")) as copy:
            sound.backup(copy)
        execute(forgery)
        assert api.verify()[0].fault.check == "records", forgery


LONG_WAY = """
max_steps = 70

def reset(self, task, seed):
    with open(HERE / "resets", "a") as log:
        log.write(".")
    self.room = self.steps = 0
    return self.look()

def step(self, action):
    self.room, self.steps = self.room + (action == "on"), self.steps + 1
    return self.look() | {"score": self.room // 32, "done": self.room == 32}

def look(self):
    return {"text": f"room {self.room}" + CLOCK * self.steps}
"""


@pytest.mark.parametrize(("clock", "steps"), [("", 32), (".", 63)], ids=["rooms recur", "nothing recurs"])
def test_a_long_episode_loses_its_circles_in_a_bounded_number_of_replays(clock, steps, tmp_path):
    game = corridor(tmp_path, LONG_WAY.replace("CLOCK", json.dumps(clock)))
    dawdler = "def act(request): return 'on' if len(request['messages']) // 2 % 2 else 'wait'"
    settings = {"generations": 1, "explore_steps": 0}
    api.evolve("rsea", game, scripted(tmp_path, dawdler), split=(1, 1, 5), workers=1, settings=settings)
    (played,), (shortened,) = episodes("seq = 2"), episodes("seq = 3")
    assert (len(played["steps"]), shortened["steps"][-1]["score"]) == (63, 1)
    assert len(shortened["steps"]) <= steps
    assert len((tmp_path / "resets").read_text()) - sql("SELECT count(*) FROM episode")[0][0] <= MOST_REPLAYS
