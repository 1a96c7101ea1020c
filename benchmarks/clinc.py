"""Writes a 10-intent routing task file from one CLINC150 domain: python benchmarks/clinc.py DOMAIN FILE.

The intents are the first ten that the data set lists for the domain, each with all its 150 messages.
"""

import csv
import json
import os
import sys
from pathlib import Path


def write_tasks(data: Path, domain: str, target: Path) -> None:
    intents = json.loads((data / "clinc150" / "domains.json").read_bytes())[domain][:10]
    parts = json.loads((data / "clinc150" / "data_full.json").read_bytes())
    with target.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["input", "answer"])
        writer.writerows(row for part in ("train", "val", "test") for row in parts[part] if row[1] in intents)


if __name__ == "__main__":
    if len(sys.argv) != 3 or "EVOGATE_DATA" not in os.environ:
        sys.exit("Usage: EVOGATE_DATA=FOLDER python benchmarks/clinc.py DOMAIN FILE")
    write_tasks(Path(os.environ["EVOGATE_DATA"]), sys.argv[1], Path(sys.argv[2]))
