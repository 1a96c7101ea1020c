"""Kills runs of every method, again and again: python benchmarks/soak.py [KILLS]. It needs fork, and so a Unix.

Each run is killed with SIGKILL at random moments and resumed, until it ends. It must then be the undisturbed run.
"""

import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing
from pathlib import Path
from typing import Any

from instant import EMBEDDER, GAME, MODEL, tasks

from evogate import api
from evogate.core.options import WIDTH
from evogate.machines.registry import METHODS

SETTINGS: dict[str, dict[str, Any]] = {
    "apex": {"episodes": 20},
    "evotest": {"episodes": 20},
    "rsiagent": {"targets": 1},
}
LOG = Path("calls.log")


def drive(method: str, seed: int, db: str) -> None:
    if Path(db).exists() and rows(db, "run", "name"):
        api.resume(db=db)
        return
    machine = METHODS[method]
    options: dict[str, Any] = {"embedder": EMBEDDER} if machine.embeds(machine.settings()) else {}
    source, split = (GAME, (8, 4, 12)) if machine.needs else (tasks(120), (36, 24, 60))
    api.evolve(method, source, MODEL, db=db, seed=seed, split=split, settings=SETTINGS.get(method, {}), **options)


def rows(db: str, table: str, columns: str, where: str = "1") -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(db)) as connection:
        exists = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchall()
        sql = f'SELECT {columns} FROM "{table}" WHERE {where} ORDER BY rowid'
        return connection.execute(sql).fetchall() if exists else []


def paid(db: str) -> list[tuple[object, ...]]:
    return rows(db, "call", "request, seq, key, reply", "NOT reused AND key NOT GLOB 'embed/*'")


def made() -> list[bytes]:
    return LOG.read_bytes().splitlines()


def soak(method: str, seed: int, draw: random.Random) -> Counter[str]:
    """One run."""
    drive(method, seed, "calm.db")
    needed, found = Counter(made()), Counter[str](runs=1)
    logged = {call[0]: line for call, line in zip(paid("calm.db"), made(), strict=True)}
    stride, kept = max(2, len(made()) // 12), set[tuple[object, ...]]()
    LOG.write_bytes(b"")
    while True:
        before = len(made())
        goal = before + draw.randint(0, stride)
        if not (child := os.fork()):
            try:
                drive(method, seed, "killed.db")
                os._exit(0)
            finally:
                os._exit(1)
        while len(made()) < goal and not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            time.sleep(0.002)
        time.sleep(draw.random() / 50)
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        now, unpaid = set(paid("killed.db")), needed - Counter(logged[call[0]] for call in kept)
        in_flight = len(made()) - before - len(now - kept)
        found.update(lost=len(kept - now), doubled=(Counter(made()[before:]) - unpaid).total())
        found["most in flight"], kept = max(found["most in flight"], in_flight), now
        if status != -signal.SIGKILL:
            break
        found["kills"] += 1
    (calm,), (killed,) = api.runs(db="calm.db"), api.runs(db="killed.db")
    same = (status, killed.head, killed.calls, set(made())) == (0, calm.head, calm.calls, set(needed))
    sound = not any(result.fault for result in api.verify(db="killed.db", replay=True))
    found.update(diverged=not (same and sound))
    return found


def main(kills: int) -> None:
    os.environ["INSTANT_LOG"] = str(LOG)
    columns, draw, failed = ("runs", "kills", "lost", "doubled", "diverged", "most in flight"), random.Random(0), False
    print(f"| Method | {' | '.join(columns).capitalize()} |\n{'|---' * (1 + len(columns))}|")
    for method in METHODS:
        found = Counter[str]()
        while found["kills"] < kills / len(METHODS):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                one = soak(method, found["runs"], draw)
            most = max(found["most in flight"], one["most in flight"])
            found.update(one)
            found["most in flight"] = most
        print(f"| {method} | {' | '.join(str(found[column]) for column in columns)} |", flush=True)
        failed |= any(found[column] for column in ("lost", "doubled", "diverged")) or found["most in flight"] > WIDTH
    sys.exit(failed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
