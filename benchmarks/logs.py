"""Writes a log and a task file from one CLINC150 domain: python benchmarks/logs.py DOMAIN TASKS LOG.

The log is what a model replied to some of the domain's messages, with a correction wherever that was wrong.
"""

import csv
import json
import os
import random
import tempfile
from pathlib import Path

import click
from clinc import write_tasks

from evogate import api

LOGGED = 240


@click.command(help=__doc__)
@click.argument("domain")
@click.argument("tasks", type=click.Path(path_type=Path))
@click.argument("log", type=click.Path(path_type=Path))
@click.option("--model", default="hf:HuggingFaceTB/SmolLM2-360M-Instruct", show_default=True)
@click.option("--threads", type=int)
def main(domain: str, tasks: Path, log: Path, model: str, threads: int | None) -> None:
    write_tasks(Path(os.environ["EVOGATE_DATA"]), domain, tasks)
    with tasks.open(newline="", encoding="utf-8") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), 2 * LOGGED)
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "log.db")
        run = api.evolve("static", rows, model, split=(1, 1, LOGGED), db=db, threads=threads).run
        played = api.records(run, db=db)
    lines = []
    for episode in played:
        turns = {"user": episode["observation"], "assistant": episode["action"]}
        trace = {
            "messages": [{"role": role, "content": text} for role, text in turns.items()],
            "score": episode["score"],
        }
        lines.append(trace if episode["score"] else trace | {"feedback": f"It belongs to {episode['expected']}."})
    log.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
