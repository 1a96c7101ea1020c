"""Writes GSM8K's test problems as a task file: python benchmarks/gsm8k.py FILE."""

import csv
import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    if len(sys.argv) != 2 or "EVOGATE_DATA" not in os.environ:
        sys.exit("Usage: EVOGATE_DATA=FOLDER python benchmarks/gsm8k.py FILE")
    lines = Path(os.environ["EVOGATE_DATA"], "gsm8k", "test.jsonl").read_bytes().splitlines()
    with open(sys.argv[1], "w", newline="", encoding="utf-8") as file:
        rows = [(row["question"], row["answer"].rpartition("####")[2].strip()) for row in map(json.loads, lines)]
        csv.writer(file).writerows([("input", "answer"), *rows])
