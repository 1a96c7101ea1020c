"""What `serve` adds to a request, and what 16 clients at once gain: python benchmarks/serving.py RUN.

The first figure is of an instant model in the run's own place. The second is of the run's model, on its test tasks.
"""

import json
import re
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click
import openai
from backbone import timed

from evogate import api

CLIENTS = 16


@contextmanager
def serving(run: str, db: str, *more: str) -> Iterator[Callable[[str], str]]:
    command = [sys.executable, "-m", "evogate.cli", "serve", run, "--db", db, "--port", "0", *more]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            create = openai.OpenAI(base_url=url, api_key="none").chat.completions.create
            yield (
                lambda text: create(model=run, messages=[{"role": "user", "content": text}]).choices[0].message.content
            )
        finally:
            server.send_signal(signal.SIGTERM)


@click.command(help=__doc__)
@click.argument("run")
@click.option("--db", default="evogate.db", show_default=True)
@click.option("--asked", default=4, show_default=True, help="Replies to compare with those of ask.")
def main(run: str, db: str, asked: int) -> None:
    inputs = list(dict.fromkeys(row["observation"] for row in api.records(run, db=db) if row["split"] == "test"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "instant.py").write_text("def model(request): return 'x'")
        with serving(run, db, "--model", f"py:{folder}/instant.py:model") as ask:
            times = [timed(ask, text)[0] * 1000 for text in inputs * (300 // len(inputs) + 1)][20:]
    figures = {"median_ms": statistics.median(times), "p99_ms": statistics.quantiles(times, n=100)[-1]}
    replies = {}
    for clients in (1, CLIENTS):
        with serving(run, db) as ask, ThreadPoolExecutor(clients) as pool:
            ask(inputs[-1])
            seconds, replies[clients] = timed(lambda ask=ask, pool=pool: list(pool.map(ask, inputs[: 5 * CLIENTS])))
        figures[f"requests_a_second_of_{clients}"] = len(replies[clients]) / seconds
    figures["same_as_ask"] = sum(
        api.ask(run, text, db=db).reply == own for text, own in zip(inputs[:asked], replies[1], strict=False)
    )
    figures["same_when_batched"] = sum(map(str.__eq__, replies[1], replies[CLIENTS]))
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
