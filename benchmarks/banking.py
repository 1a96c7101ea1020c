"""Writes a routing task file from some of Banking77's intents: python benchmarks/banking.py FIRST LAST FILE.

The intents are numbered from 1, in the order that the data set lists them. Each comes with all its messages.
"""

import csv
import json
import os
import sys
from pathlib import Path


def write_tasks(data: Path, first: int, last: int, target: Path) -> None:
    intents = json.loads((data / "banking77" / "categories.json").read_bytes())[first - 1 : last]
    with target.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["input", "answer"])
        for part in ("train", "test"):
            with (data / "banking77" / f"{part}.csv").open(newline="", encoding="utf-8") as source:
                writer.writerows(row for row in csv.reader(source) if row[1] in intents)


if __name__ == "__main__":
    if len(sys.argv) != 4 or "EVOGATE_DATA" not in os.environ:
        sys.exit("Usage: EVOGATE_DATA=FOLDER python benchmarks/banking.py FIRST LAST FILE")
    write_tasks(Path(os.environ["EVOGATE_DATA"]), int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
