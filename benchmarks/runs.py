"""Whole default runs, from the command line, beside those of an earlier commit. Run it on an idle machine.

The earlier commit reads the model's Q8_0 file. Models are fetched off the clock, and so is the full test of a context
whose own test stopped early.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from evogate import api
from evogate.models.embedding import DEFAULT_EMBEDDER

INSTRUCTION = "Route the message to the right queue."


def install(commit: str, folder: Path) -> None:
    source = f"git+{Path(__file__).resolve().parent.parent.as_uri()}@{commit}"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, source], check=True)


def evogate(*arguments: object, library: Path | None = None) -> tuple[float, dict[str, Any]]:
    """Return a command's seconds and its result."""
    environment = os.environ | ({"PYTHONPATH": str(library)} if library else {})
    command = [sys.executable, "-P", "-m", "evogate.cli", *map(str, arguments), "--json"]
    started = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if not done.stdout:
        raise click.ClickException(done.stderr)
    return time.perf_counter() - started, json.loads(done.stdout)


def compare(method: str, tasks: Path, model: str, earlier: Path, folder: Path) -> dict[str, Any]:
    old_db, new_db = folder / f"{method}-earlier.db", folder / f"{method}.db"
    common = ("evolve", method, "--tasks", tasks, "--instruction", INSTRUCTION, "--model")
    portable, _ = api.fetch_model(f"{model}:Q8_0").path, api.fetch_model(model)
    old_seconds, old = evogate(*common, portable, "--db", old_db, library=earlier)
    seconds, new = evogate(*common, model, "--db", new_db)
    full = evogate("eval", "r1", "--nominee", "--full-test", "--db", new_db)[1] if new["test"]["unplayed"] else new
    return {
        "method": method,
        "model": new["config"]["model"],
        "share_of_earlier_time": round(seconds / old_seconds, 2),
        "seconds": {"earlier": round(old_seconds), "now": round(seconds)},
        "calls": {"earlier": old["calls"], "now": new["calls"]},
        "outcome": {"earlier": old["outcome"], "now": new["outcome"]},
        "test_tasks_played": new["test"]["tasks"],
        "full_test": {
            name: [result["test"]["empty"], result["test"]["evolved"]]
            for name, result in (("earlier", old), ("now", full))
        },
    }


@click.command(help=__doc__)
@click.argument("tasks", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="hf:HuggingFaceTB/SmolLM2-360M-Instruct", show_default=True, help="hf:ORG/NAME")
@click.option("--method", "methods", multiple=True, default=("rsea", "uce"), show_default=True)
@click.option("--against", default="80fbedb", show_default=True, help="The earlier commit. The default is 0.5.0.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder to keep the ledgers in.")
def main(tasks: Path, model: str, methods: tuple[str, ...], against: str, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        install(against, earlier := Path(name, "earlier"))
        if keep:
            keep.mkdir()
        api.fetch_model(DEFAULT_EMBEDDER)
        for method in methods:
            print(json.dumps(compare(method, tasks, model, earlier, keep or Path(name))), flush=True)


if __name__ == "__main__":
    main()
