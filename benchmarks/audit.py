"""How long the audit commands take on a ledger of 100,000 model calls: python benchmarks/audit.py.

Each time is that of the whole command, the median of three. The slowest transition stands for `why`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from evogate import api

MODEL = """
import json, zlib
def model(request):
    if not request["choices"]:
        return json.dumps(dict.fromkeys(request["schema"]["properties"], f"lesson {request['seed']}"))
    right = zlib.crc32(json.dumps(request["messages"]).encode()) % 100 < 30 + 30 * (len(request["messages"]) > 2)
    return f"label {(int(request['messages'][-1]['content'].split()[2]) + (not right)) % 8}"
"""
SHAPES = {
    "a long search": {"split": (2000, 1000, 2000), "settings": {"generations": 85, "rollout": 200}},
    "a large test": {"split": (1000, 1000, 48_000)},
}


def seconds(*arguments: object) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        command = [Path(sys.executable).with_name("evogate"), *map(str, arguments)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - started)
    return round(median(times), 2)


def main() -> None:
    for shape, options in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            model, db = Path(folder, "model.py"), Path(folder, "evogate.db")
            model.write_text(MODEL)
            tasks = [
                {"input": f"message number {n} is of about the usual length", "answer": f"label {n % 8}"}
                for n in range(sum(options["split"]))
            ]
            result = api.evolve("rsea", tasks, f"py:{model}:model", db=db, reuse=False, full_test=True, **options)
            decisions = [entry.seq for entry in api.log("r1", db=db, decisions=True)][-2:]
            figures = {
                "calls": result.calls,
                "transitions": result.transitions,
                "ledger_mb": db.stat().st_size // 10**6,
                "log": seconds("log", "r1", "--db", db),
                "why": max(seconds("why", "r1", seq, "--db", db) for seq in decisions),
                "verify": seconds("verify", "--db", db),
                "verify --replay": seconds("verify", "--replay", "--db", db),
                "report": seconds("report", "r1", "-o", Path(folder, "r1.html"), "--db", db),
            }
            print(f"{shape:16} {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    main()
