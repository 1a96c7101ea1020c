"""How a run's cost grows with ten times the tasks, generations or steps: python benchmarks/growth.py [METHOD...].

The model and the embedder answer at once, so all that is measured is evogate's. Each figure is how many times as
much the large run took as the usual one. Work is counted in calls, or in their tokens where that grew more.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from instant import EMBEDDER, GAME, MODEL, tasks

from evogate import api
from evogate.machines.registry import METHODS

ROUNDS = {
    "rsea": {"generations": 3},
    "uce": {"cycles": 3},
    "apex": {"episodes": 50},
    "rsiagent": {"projects": 8},
    "memory": {"episodes": 100},
    "cheatsheet": {"episodes": 100},
    "awm": {"episodes": 100},
    "ace": {"episodes": 100},
    "gepa": {"iterations": 20},
    "evotest": {"episodes": 50},
}


def run(method: str, larger: str) -> list[float]:
    """Calls, tokens, CPU seconds, peak memory and the ledger's bytes."""
    scale = {name: 10 if name == larger else 1 for name in ("tasks", "generations", "steps")}
    settings = {name: count * scale["generations"] for name, count in ROUNDS[method].items()}
    options = {"embedder": EMBEDDER} if METHODS[method].embeds(METHODS[method].settings()) else {}
    if METHODS[method].needs or larger.endswith("steps"):
        source, split = GAME, (8, 4, 8)
        options |= {"max_steps": 10 * scale["steps"], "window": 4096, "workers": 1}
        settings = {name: min(count, 10) for name, count in settings.items()} if larger.endswith("steps") else settings
    else:
        source, split = tasks(360 * scale["tasks"]), (100, 60, 200)
    began = time.process_time()
    result = api.evolve(
        method,
        source,
        MODEL,
        split=[n * scale["tasks"] for n in split],
        settings=settings,
        reuse=False,
        full_test=True,
        **options,
    )
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return [result.calls, result.tokens, time.process_time() - began, memory, Path("evogate.db").stat().st_size]


def measured(method: str, larger: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).absolute(), "--one", method, larger]
        figures: list[float] = json.loads(
            subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
        )
        return figures


def main(methods: list[str]) -> None:
    print("| Method | Ten times the | Work | Time | Memory | Ledger |\n|---|---|---|---|---|---|")
    for method in methods:
        usual = measured(method, "nothing")
        for larger, base in [("tasks", usual), ("generations", usual), ("steps", measured(method, "usual steps"))]:
            calls, tokens, *costs = (new / old for new, old in zip(measured(method, larger), base, strict=True))
            ratios = " | ".join(f"{ratio:.1f}" for ratio in (max(calls, tokens), *costs))
            print(f"| {method} | {larger} | {ratios} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(run(*sys.argv[2:])))
    else:
        main(sys.argv[1:] or list(ROUNDS))
