"""Kills runs of every scene of the tests, again and again: python benchmarks/soak.py [KILLS [SCENE...]].

The scenes cover each method, scorer and kind of environment. A run is killed with SIGKILL at random moments and
resumed, until it ends. It must then be the undisturbed run. This needs fork, and so a Unix, and the extra `dev`.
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

from evogate import api
from evogate.core.options import WIDTH

sys.path.append(str(Path(__file__).absolute().parent.parent / "tests"))
from scenes import MORE_SCENES, SCENES, Scene

LOG = Path("calls.log")
LOGGING = """
def before(request):
    with open(HERE / "calls.log", "a") as log:
        log.write(f"{chance(request)}\\n")
"""


def drive(scene: Scene, model: str, seed: int, db: str) -> None:
    if Path(db).exists() and rows(db, "run", "name"):
        api.resume(db=db)
    else:
        api.evolve(scene.method, scene.tasks, model, db=db, seed=seed, **scene.keywords)


def rows(db: str, table: str, columns: str, where: str = "1") -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(db)) as connection:
        exists = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchall()
        sql = f'SELECT {columns} FROM "{table}" WHERE {where} ORDER BY rowid'
        return connection.execute(sql).fetchall() if exists else []


def paid(db: str) -> list[tuple[object, ...]]:
    return rows(db, "call", "request, seq, key, reply", "NOT reused AND key NOT GLOB 'embed/*'")


def made() -> list[bytes]:
    return LOG.read_bytes().splitlines()


def soak(scene: Scene, seed: int, draw: random.Random) -> Counter[str]:
    """One run."""
    model = scene.model(Path.cwd(), LOGGING)
    drive(scene, model, seed, "calm.db")
    needed, found = Counter(made()), Counter[str](runs=1)
    logged = {call[0]: line for call, line in zip(paid("calm.db"), made(), strict=True)}
    stride, kept = max(2, len(made()) // 12), set[tuple[object, ...]]()
    LOG.write_bytes(b"")
    while True:
        before = len(made())
        goal = before + draw.randint(0, stride)
        if not (child := os.fork()):
            try:
                drive(scene, model, seed, "killed.db")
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
    same = (status, killed.context, killed.test, set(made())) == (0, calm.context, calm.test, set(needed))
    if not rows("killed.db", "event", "id", "kind = 'restarted'"):  # a second attempt is part of the chain
        same &= (killed.head, killed.calls) == (calm.head, calm.calls)
    sound = not any(result.fault for result in api.verify(db="killed.db", replay=True))
    found.update(diverged=not (same and sound))
    return found


def main(kills: int, names: list[str]) -> None:
    columns, draw, failed = ("runs", "kills", "lost", "doubled", "diverged", "most in flight"), random.Random(0), False
    print(f"| Scene | {' | '.join(map(str.capitalize, columns))} |\n{'|---' * (1 + len(columns))}|")
    for name in names:
        found = Counter[str]()
        while found["kills"] < kills / len(names):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                one = soak((SCENES | MORE_SCENES)[name](), found["runs"], draw)
            most = max(found["most in flight"], one["most in flight"])
            found.update(one)
            found["most in flight"] = most
        print(f"| {name} | {' | '.join(str(found[column]) for column in columns)} |", flush=True)
        failed |= any(found[column] for column in ("lost", "doubled", "diverged")) or found["most in flight"] > WIDTH
    sys.exit(failed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or [*SCENES, *MORE_SCENES])
