"""The engine's own CPU time for each call and transition, at two sizes: python benchmarks/engine.py."""

import json
import subprocess
import sys
import tempfile
import time
from enum import Enum, auto
from pathlib import Path
from statistics import median
from unittest.mock import patch

from evogate import api
from evogate.core.values import Frozen
from evogate.engine.context import Context
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method, guard
from evogate.engine.meter import Workload
from evogate.engine.tools import Tools
from evogate.machines.registry import METHODS
from evogate.models import python

INSTANT_MODEL = """
import json, zlib
def model(request):
    if request["choices"]:
        return request["choices"][zlib.crc32(json.dumps(request["messages"]).encode()) // 7 % 2]
    return json.dumps(dict.fromkeys(request["schema"]["properties"], f"lesson {request['seed']}"))
"""
TASKS = [{"input": f"message number {n}, of about the usual length", "answer": f"label {n % 8}"} for n in range(4000)]


class Loop(Enum):
    AGAIN = auto()


class Count(Evidence):
    left: int = 0

    def summary(self) -> str:
        return f"{self.left} left."


class Steps(Frozen):
    steps: int = 0


def step(tools: Tools[Steps], memory: Steps) -> tuple[Steps, Count]:
    return Steps(steps=memory.steps + 1), Count(left=tools.settings.steps - memory.steps - 1)


@guard(lambda e: f"{e.left} > 0")
def steps_left(evidence: Count) -> bool:
    return evidence.left > 0


LOOP = Method(
    name="loop",
    summary="Transitions and nothing else.",
    settings=Steps,
    memory=Steps,
    context=Context,
    edges=[Edge("again", Loop.AGAIN, Loop.AGAIN, steps_left), Edge("finish", Loop.AGAIN, Ending.NOMINATE)],
    handlers={Loop.AGAIN: step},
    nominee=lambda *_: None,
    report=lambda _: "",
    workload=lambda *_: Workload(),
    prompts=METHODS["rsea"].prompts,
)


def measure(method: str, tasks: int, **options: object) -> dict[str, float]:
    """A whole run's CPU time over its calls, and over its transitions."""
    with tempfile.TemporaryDirectory() as folder:
        model, db = Path(folder, "model.py"), Path(folder, "evogate.db")
        model.write_text(INSTANT_MODEL)
        started = time.process_time()
        result = api.evolve(method, TASKS[:tasks], f"py:{model}:model", db=db, full_test=True, **options)
        ms = (time.process_time() - started) * 1000
        calls = result.calls + result.reused_calls
        if method == "loop":
            return {"transitions": result.transitions, "ms_each": round(ms / result.transitions, 2)}
        return {"calls": calls, "ms_each": round(ms / calls, 2), "ledger_bytes_each": db.stat().st_size // calls}


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("evogate"), "--help"], capture_output=True, check=True)
    return time.perf_counter() - started


def main() -> None:
    METHODS["loop"] = LOOP
    measure("rsea", 40)  # imports and first-use costs
    rows = {}
    for size in (1, 10):
        rows[f"RSEA, generations x{size}"] = measure("rsea", 400, settings={"generations": 3 * size})
        rows[f"RSEA, tasks x{size}"] = measure("rsea", 400 * size, split=(100 * size, 60 * size, 200 * size))
        with patch.object(python, "GATHER_SECONDS", 0):
            rows[f"RSEA, a commit for each call, x{size}"] = measure("rsea", 400, settings={"generations": 3 * size})
        rows[f"transitions alone, x{size}"] = measure("loop", 40, settings={"steps": 200 * size})
    rows["evogate --help"] = {"seconds": round(median(help_seconds() for _ in range(9)), 3)}
    for name in sorted(rows):
        print(f"{name:36} {json.dumps(rows[name])}")


if __name__ == "__main__":
    main()
