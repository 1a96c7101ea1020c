"""evogate's llama.cpp backbone beside its peers, on the same GGUF file and threads.

The peers are llama-cpp-python's Llama and llama-server (see build_llama_server.sh), the latter with each
number of slots in --slots. The fastest of them is the one to beat. Run it on an idle machine.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
import contestants
import joblib
from workloads import WORKLOADS, Job

from evogate import api
from evogate.models.llama.backbone import LlamaBackbone

T = TypeVar("T")


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def prefill_rate(model: LlamaBackbone) -> float:
    """Tokens a second for one plain sequence of 512 tokens, from an empty cache."""
    tokens = list(range(1000, 1512))
    model.cache.clear()
    slot = model.cache.seat(tokens)
    started = time.perf_counter()
    while slot.length < len(tokens):
        model.cache.extend(slot, tokens)
        model.cache.evaluate()
    rate = len(tokens) / (time.perf_counter() - started)
    model.cache.clear()
    model.cache.evaluated = 0
    return rate


def agreement(model: LlamaBackbone, jobs: list[Job], batched: list[list[str]]) -> float:
    """The share of the batched replies that the same request gets when it is asked alone."""
    same = []
    for job, replies in zip(jobs, batched, strict=True):
        requests = [next(job), *(job.send(reply) for reply in replies[:-1])]
        same += [
            contestants.ask_alone(model, request) == reply for request, reply in zip(requests, replies, strict=True)
        ]
    return sum(same) / len(same)


def compare(name: str, path: Path, threads: int, server: str | None, slots: tuple[int, ...]) -> dict[str, Any]:
    with contestants.evogate(path, threads) as model:

        def jobs() -> list[Job]:
            return WORKLOADS[name](model.count_prompt)

        rate = prefill_rate(model)
        seconds, replies = timed(contestants.play_batched, model, jobs())
        evaluated = model.cache.evaluated
        rate = (rate + prefill_rate(model)) / 2  # before and after, since a shared machine drifts

        peers = {"Llama": contestants.llama_class(path, threads)}
        if server:
            peers |= {f"llama-server -np {n}": contestants.llama_server(server, path, threads, n) for n in slots}
        times = {}
        for peer, opening in peers.items():
            with opening as play:
                times[peer] = round(timed(play, jobs())[0], 2)
        return {
            "workload": name,
            "speedup": round(min(times.values()) / seconds, 2),
            "over_floor": round(seconds / (evaluated / rate), 2),
            "seconds": round(seconds, 2),
            "peers": times,
            "evaluated_tokens": evaluated,
            "prefill_rate": round(rate),
            "reply_tokens": round(
                sum(model.count(text) for job in replies for text in job) / sum(map(len, replies)), 1
            ),
            "agreement": round(agreement(model, jobs(), replies), 3),
        }


@click.command(help=__doc__)
@click.option("--model", default=api.DEMO["model"], show_default=True, help="A GGUF file, or hf:ORG/NAME.")
@click.option("--threads", default=joblib.cpu_count(only_physical_cores=True), show_default=True)
@click.option("--server", default=os.environ.get("EVOGATE_LLAMA_SERVER") or shutil.which("llama-server"))
@click.option("--slots", multiple=True, default=(1, 4, 16), show_default=True)
@click.option("--workload", "names", multiple=True, default=tuple(WORKLOADS), type=click.Choice(list(WORKLOADS)))
@click.option("--json", "as_json", is_flag=True)
def main(
    model: str, threads: int, server: str | None, slots: tuple[int, ...], names: tuple[str, ...], as_json: bool
) -> None:
    if not server:
        print("No llama-server (--server or EVOGATE_LLAMA_SERVER): the only peer is Llama.", file=sys.stderr)
    path = api.fetch_model(model).path if model.startswith("hf:") else Path(model)
    rows = []
    for name in names:
        rows.append(compare(name, path, threads, server, slots))
        print(*(f"{key}: {value}" for key, value in rows[-1].items()), sep="\n  ", file=sys.stderr if as_json else None)
    if as_json:
        print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
