"""Writes a task file from the public data in EVOGATE_DATA: python benchmarks/tasksets.py NAME FILE.jsonl

Banking77 is by Casanueva et al. (2020), SNIPS by Coucke et al. (2018), and BIG-Bench Hard by Suzgun et al. (2022).
"""

import csv
import json
import os
import random
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

Row = dict[str, Any]
SNIPS_ROWS = 400


def data(*parts: str) -> Path:
    return Path(os.environ["EVOGATE_DATA"], *parts)


def banking(shots: int | None) -> list[Row]:
    """All 77 labels and the official test rows, with that many training rows a label."""
    parts = {}
    for split in ("train", "test"):
        with data("banking77", f"{split}.csv").open(newline="", encoding="utf-8") as file:
            parts[split] = [
                {"input": row["text"], "answer": row["category"], "split": split} for row in csv.DictReader(file)
            ]
    by_label = defaultdict(list)
    for row in random.Random(1).sample(parts["train"], len(parts["train"])):
        by_label[row["answer"]].append(row)
    return [*(row for rows in by_label.values() for row in rows[:shots]), *parts["test"]]


def slots(intent: str) -> list[Row]:
    """Requests of one SNIPS intent, with their slots as a JSON object."""
    text = data("snips", f"train_{intent}_full.json").read_text(encoding="utf-8", errors="replace")
    rows = [
        {
            "input": " ".join("".join(part["text"] for part in item["data"]).split()),
            "answer": {part["entity"]: part["text"].strip() for part in item["data"] if "entity" in part},
        }
        for item in json.loads(text)[intent]
    ]
    return random.Random(1).sample(rows, SNIPS_ROWS)


def intents() -> list[Row]:
    names = sorted(path.stem.split("_")[1] for path in data("snips").glob("train_*"))
    return [row | {"answer": name} for name in names for row in slots(name)[:60]]


def playlists() -> list[Row]:
    return [
        row | {"answer": row["answer"]["playlist"]} for row in slots("AddToPlaylist") if "playlist" in row["answer"]
    ]


def wordings() -> list[Row]:
    """The other way round: from a booking's slots to the request."""
    return [
        {"input": json.dumps(row["answer"], ensure_ascii=False), "answer": row["input"]}
        for row in slots("BookRestaurant")
    ]


def hard(task: str) -> list[Row]:
    examples = json.loads(data("bbh", f"{task}.json").read_bytes())["examples"]
    return [{"input": example["input"], "answer": example["target"]} for example in examples]


SETS: dict[str, Callable[[], list[Row]]] = {
    "banking-10": partial(banking, 10),
    "banking-all": partial(banking, None),
    "bookings": partial(slots, "BookRestaurant"),
    "weather": partial(slots, "GetWeather"),
    "intents": intents,
    "playlists": playlists,
    "wordings": wordings,
    "sports": partial(hard, "sports_understanding"),
    "counting": partial(hard, "object_counting"),
    "dates": partial(hard, "date_understanding"),
    "pronouns": partial(hard, "disambiguation_qa"),
}


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(SETS)))
@click.argument("file", type=click.Path(path_type=Path))
def main(name: str, file: Path) -> None:
    file.write_text("".join(f"{json.dumps(row)}\n" for row in SETS[name]()), encoding="utf-8")


if __name__ == "__main__":
    main()
