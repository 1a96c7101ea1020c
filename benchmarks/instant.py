"""A model, an embedder and a game that cost next to nothing, and that every method can learn something with."""

import json
import os
import re
import zlib
from typing import Any

MODEL, EMBEDDER, GAME = (f"py:{os.path.abspath(__file__)}:{name}" for name in ("model", "embed", "Walk"))
DOORS = ["red", "green", "blue"]


def tasks(count: int) -> list[dict[str, str]]:
    return [
        {"input": f"message number {n}, of about the usual length", "answer": f"label {n % 8}"} for n in range(count)
    ]


def chance(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode()) // 7


def model(request: dict[str, Any]) -> str:
    messages, choices, seed = request["messages"], request["choices"], request["seed"]
    if request["purpose"] == "curriculum":
        return choices[0] if choices else json.dumps({"task": f"Walk corridor {seed} to its end."})
    if choices:
        number = re.search(r"number (\d+)", messages[-1]["content"])
        knows = (
            number
            and f"label {int(number[1]) % 8}" in choices
            and chance(messages) % 4 < 1 + len(messages[0]["content"]) // 150
        )
        return str(
            f"label {int(number[1]) % 8}"
            if number and knows
            else choices[chance(messages[-1], len(messages), seed) % len(choices)]
        )
    if not request["schema"]:
        return "look"
    text = f"Take lesson {seed} to heart."
    fields = request["schema"]["properties"].items()
    return json.dumps({name: [text] if field["type"] == "array" else text for name, field in fields})


def embed(texts: list[str]) -> list[list[float]]:
    return [[chance(text, axis) % 100 - 49.5 for axis in range(8)] for text in texts]


class Walk:
    """A long corridor, in which one door of each room leads on."""

    max_steps, replayable, workers = 4, True, 1

    def tasks(self) -> list[dict[str, str]]:
        return [{"input": f"Walk corridor {n} to its end."} for n in range(200)]

    def reset(self, task: object, seed: int) -> dict[str, Any]:
        self.room = 0
        return self.see()

    def step(self, action: str) -> dict[str, Any]:
        self.room += action == DOORS[self.room % 3]
        return self.see() | {"score": min(1, self.room / 100), "work": str(self.room)}

    def see(self) -> dict[str, Any]:
        return {"text": f"You are in room {self.room}, which has three doors.", "choices": DOORS}

    def probe(self, action: str) -> str:
        return f"Room {self.room}."
