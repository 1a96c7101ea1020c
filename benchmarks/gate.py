"""How often the gate confirms a context, over seeded runs on scripted models: python benchmarks/gate.py [RUNS [WORD]].

Every run has a ledger, a task file and a seed of its own. The tasks are made up, so no data set is needed.
WORD keeps the scenes that have it in their name.
"""

import hashlib
import itertools
import json
import random
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from evogate import api

LABELS = ("north", "south", "east", "west")
TASKS = 200
Rows = list[dict[str, str]]
Copy = Callable[[random.Random, str], str]

COPIES: dict[str, Copy] = {
    "punctuation": lambda draw, text: draw.choice([text, text.capitalize()]) + draw.choice(["", ".", "?", "!!", "..."]),
    "greetings": lambda draw, text: (
        draw.choice(["", "Hi, ", "hello ", "Dear support team,\n", "Hope you are well. "])
        + text
        + draw.choice(["", ". Thanks!", " thank you", f"\nBest wishes, {_word(draw).title()}"])
    ),
    "order numbers": lambda draw, text: f"{text}, order #{draw.randrange(10**6)}",
}


def _word(draw: random.Random) -> str:
    return "".join(draw.choices("bdgklmnprst", k=6))


def make_rows(seed: int, copy: Copy | None = None) -> Rows:
    """With ``copy``, each message stands four times. Its words, from "subject" on, say which it is."""
    draw, rows = random.Random(seed), []
    for number in range(TASKS // 4 if copy else TASKS):
        text, label = " ".join(["subject", *(_word(draw) for _ in range(7))]), LABELS[number % 4]
        texts = [copy(draw, text) for _ in range(4)] if copy else [text]
        rows += [{"input": own, "answer": label} for own in texts]
    return rows


def _chance(*parts: object) -> float:
    return int(hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8], 16) / 16**8


def _subject(text: str) -> str:
    return text.lower().partition("subject")[2][:20]


def parrot(request: dict[str, Any]) -> str:
    """It repeats the reply of a worked case with the same message. Otherwise it guesses, anew for each context."""
    if not request["choices"]:
        return json.dumps(dict.fromkeys(request["schema"]["properties"], "the input is worded in some way"))
    *earlier, last = (message["content"] for message in request["messages"])
    for asked, answered in zip(earlier[1::2], earlier[2::2], strict=True):
        if _subject(asked) == _subject(last):
            return str(answered)
    return LABELS[int(4 * _chance(earlier, _subject(last)))]


def improver(request: dict[str, Any]) -> str:
    """The new prompt mends 17.5% of the tasks and breaks 7.5%, so a quarter change and the true gain is 10 points."""
    system, asked = (message["content"] for message in request["messages"])
    chance, label = _chance(asked), asked.split()[-1]
    right = 0.075 <= chance < 0.675 if "new" in system else chance < 0.5
    return str(label if right else LABELS[LABELS.index(label) - 1])


@contextmanager
def bad_at_first(rows: Rows, seed: int) -> Iterator[str]:
    """A server that ignores the prompt. It is right 70% of the time, but never in the first tenth of the test."""
    answers, calls = {row["input"]: row["answer"] for row in rows}, itertools.count()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.answer({"data": [{"id": "scripted"}]})

        def do_POST(self) -> None:
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            label = answers[messages[-1]["content"]]
            right = next(calls) >= 2 * len(rows) // 10 and _chance(seed, messages) < 0.7
            content = json.dumps({"answer": label if right else LABELS[LABELS.index(label) - 1]})
            self.answer({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]})

        def answer(self, value: object) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run_memoriser(seed: int, folder: Path, copy: Copy | None, **options: Any) -> api.Result:
    settings = {"generations": 1, "cases": 6}
    options |= {"db": folder / "runs.db", "seed": seed, "settings": settings, "gate": "confirm"}
    return api.evolve("rsea", make_rows(seed, copy), f"py:{__file__}:parrot", full_test=True, **options)


def scattered(texts: list[str]) -> list[list[float]]:
    return [[_chance(text, axis) - 0.5 for axis in range(16)] for text in texts]


def run_auto(seed: int, folder: Path) -> api.Result:
    model, embedder = f"py:{__file__}:parrot", f"py:{__file__}:scattered"
    return api.evolve("auto", make_rows(seed), model, embedder=embedder, db=folder / "runs.db", seed=seed)


def run_gate(seed: int, folder: Path, rows: Rows, model: str) -> api.Result:
    for name in ("old", "new"):
        (folder / name).write_text(f"The {name} prompt.")
    return api.gate(folder / "old", folder / "new", rows, model, db=folder / "runs.db", seed=seed, full_test=True)


def run_on_bad_server(seed: int, folder: Path) -> api.Result:
    with bad_at_first(rows := make_rows(seed), seed) as url:
        return run_gate(seed, folder, rows, url)


def run_true_gain(seed: int, folder: Path) -> api.Result:
    rows = [row | {"input": f"{row['input']} {row['answer']}"} for row in make_rows(seed)]
    return run_gate(seed, folder, rows, f"py:{__file__}:improver")


def main(runs: int, word: str) -> None:
    scenes: dict[str, Callable[[int, Path], api.Result]] = {
        "useless, independent rows": lambda seed, folder: run_memoriser(seed, folder, None)
    }
    for name, copy in COPIES.items():
        scenes[f"memorising, copies with other {name}"] = lambda s, f, copy=copy: run_memoriser(s, f, copy)
    scenes["memorising, other punctuation, --no-join-duplicates"] = lambda seed, folder: run_memoriser(
        seed, folder, COPIES["punctuation"], join_duplicates=False
    )
    scenes["useless, a server that is bad for its first tenth"] = run_on_bad_server
    scenes["a true gain of 10 points"] = run_true_gain
    scenes["auto, on texts that tell nothing"] = run_auto
    for name, scene in scenes.items():
        if word not in name:
            continue
        results = []
        for seed in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                results.append(scene(seed, Path(folder)))
        confirmed = sum(result.outcome == "confirmed" for result in results)
        tested = sum(result.test.p is not None for result in results)
        print(f"{name}: {confirmed} of {runs} confirmed ({confirmed / runs:.1%}); {tested} had a nominee", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, " ".join(sys.argv[2:]))
