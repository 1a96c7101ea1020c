"""Near-duplicates in public data, and time for 100,000 rows: EVOGATE_DATA=FOLDER python benchmarks/duplicates.py."""

import csv
import json
import os
import random
import time
from pathlib import Path

from evogate.engine.gate.duplicates.joining import join_near_duplicates
from evogate.engine.gate.splits import units
from evogate.envs.protocol import Task

ROWS = 100_000


def read_sets(data: Path) -> dict[str, list[list[str]]]:
    banking = []
    for part in ("train", "test"):
        with (data / "banking77" / f"{part}.csv").open(newline="", encoding="utf-8") as file:
            banking += list(csv.reader(file))[1:]
    clinc = json.loads((data / "clinc150" / "data_full.json").read_bytes())
    draw, copies, long = random.Random(0), [], []
    for text, label in draw.choices(banking, k=ROWS):
        copies.append([f"{draw.choice(['', 'Hi, ', 'Good morning! '])}{text} Order #{draw.randrange(10**6)}", label])
        long.append([" ".join([text, *(other for other, _ in draw.choices(banking, k=7))]), label])
    return {
        "Banking77": banking,
        "CLINC150": [row for part in ("train", "val", "test") for row in clinc[part]],
        "Banking77's messages, drawn again with greetings and order numbers": copies,
        "Eight of its messages to a row": long,
    }


def main() -> None:
    for name, rows in read_sets(Path(os.environ["EVOGATE_DATA"])).items():
        tasks = [Task(id=f"t{number}", input=text, answer=label) for number, (text, label) in enumerate(rows)]
        started = time.perf_counter()
        groups = len(units(join_near_duplicates(tasks)[0]))
        print(f"{name}: {len(rows):,} rows in {groups:,} groups, {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
