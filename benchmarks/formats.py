"""What each format of a model gains in speed and costs in accuracy. MODEL is hf:ORG/NAME.

The tasks are Banking77's test messages of 10 intents, behind one example of each. The first format is the reference.
"""

import csv
import json
import math
from pathlib import Path

import click
import contestants
import joblib
from backbone import timed
from workloads import once

from evogate import api
from evogate.core.messages import Message, Request

INTENTS = slice(20, 30)


def read_tasks(data: Path, every: int) -> tuple[list[Request], list[str]]:
    labels = tuple(json.loads((data / "categories.json").read_bytes())[INTENTS])
    rows = {}
    for part in ("train", "test"):
        with (data / f"{part}.csv").open(newline="", encoding="utf-8") as file:
            rows[part] = [(text, label) for text, label in csv.reader(file) if label in labels]
    context = [Message("system", f"Route the message. Reply with exactly one of these labels: {', '.join(labels)}")]
    for label, text in {label: text for text, label in rows["train"]}.items():
        context += [Message("user", text), Message("assistant", label)]
    tasks = sorted(rows["test"][::every])
    return [Request((*context, Message("user", text)), "act", 16, labels) for text, _ in tasks], [a for _, a in tasks]


@click.command(help=__doc__)
@click.argument("model")
@click.argument("quants", nargs=-1, required=True)
@click.option("--data", envvar="EVOGATE_DATA", required=True, show_envvar=True, help="The folder that holds banking77.")
@click.option("--every", default=1, type=click.IntRange(1), help="Take one in this many of the 400 tasks.")
def main(model: str, quants: tuple[str, ...], data: str, every: int) -> None:
    requests, answers = read_tasks(Path(data, "banking77"), every)
    print("| Format | MB | Seconds | Accuracy | Change, with its standard error | Other replies |\n" + "|---" * 6 + "|")
    reference: list[str] = []
    for quant in quants:
        cached = api.fetch_model(f"{model}:{quant}")
        with contestants.evogate(cached.path, joblib.cpu_count(only_physical_cores=True)) as backbone:
            seconds, played = timed(contestants.play_batched, backbone, [once(request) for request in requests])
        replies = [reply for (reply,) in played]
        reference = reference or replies
        triples, points = list(zip(answers, reference, replies, strict=True)), 100 / len(answers)
        changes = [int(new == answer) - int(old == answer) for answer, old, new in triples]
        cells = [
            quant,
            cached.bytes // 10**6,
            f"{seconds:.1f}",
            f"{points * sum(new == answer for answer, _, new in triples):.1f}%",
            f"{points * sum(changes):+.1f} ± {points * math.sqrt(sum(map(abs, changes))):.1f}",
            sum(old != new for _, old, new in triples),
        ]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
