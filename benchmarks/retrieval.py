"""UCE's retrieval time for each task, embedding aside: python benchmarks/retrieval.py."""

import json
import time
from collections.abc import Sequence
from statistics import median

import numpy as np

from evogate.engine.context import Case, Opening
from evogate.machines.uce.library import Library, Retrieval
from evogate.machines.uce.settings import Settings
from evogate.machines.uce.units import Kind, Unit
from evogate.models.embedding import Vectors

TASKS = 500
DIMENSIONS = 384


def measure(size: int) -> dict[str, float]:
    """Random vectors. Half of the units are quoted tasks, each of which also retrieves a note of its own."""
    table = np.random.default_rng(0).standard_normal((size + TASKS, DIMENSIONS), np.float32)
    table /= np.linalg.norm(table, axis=1, keepdims=True)

    def embed(texts: Sequence[str]) -> Vectors:
        return table[[int(text) for text in texts]]

    def unit(n: int) -> Unit:
        content = {"text": f"rule {n}"} if n % 2 else {"cases": (Case(input=f"input {n}", reply="label"),)}
        return Unit(id=f"u{n}", kind=list(Kind)[n % 4], type=f"type {n % 7}", condition=(str(n),), **content)

    stated = Settings().model_dump(include={"margin", "type_boost", "fitness_weight"})
    retrieval = Retrieval(limits=Settings().limits(), tokens=1000, beside_task=True, **stated)
    library = Library(units=tuple(map(unit, range(size))), retrieval=retrieval)
    started = time.perf_counter()
    opener = library.opener(embed)
    index, times = time.perf_counter() - started, []
    for task in range(size, size + TASKS):
        started = time.perf_counter()
        opener(Opening("", str(task), "type 3", 0, len)).guidance(None)
        times.append(time.perf_counter() - started)
    seconds = {"index_ms": index, "median_ms": median(times), "p99_ms": sorted(times)[TASKS * 99 // 100]}
    return {"units": size} | {name: round(1000 * value, 2) for name, value in seconds.items()}


if __name__ == "__main__":
    print(json.dumps([measure(size) for size in (1_000, 10_000)], indent=2))
