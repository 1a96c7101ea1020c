"""evogate's llama.cpp backbone beside its peers, on the same GGUF file and threads.

The peers are llama-cpp-python's Llama and llama-server (see build_llama_server.sh), the latter with and
without flash attention. The fastest of them is the one to beat. Run it on an idle machine.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import click
import contestants
import joblib
from workloads import WORKLOADS, Job

from evogate import api
from evogate.models.llama.backbone import LlamaBackbone
from evogate.models.llama.native import Entry, Logits

T = TypeVar("T")

GAUGE_EVERY = 3
"""The workload runs for this many times as long as the gauge of the prefill rate."""
SLOTS = {"choices": (1, 4), "episodes": (4,), "lessons": (4,)}
"""The fastest numbers. Each slot evaluates the shared prefix for itself, so more slots are not always faster."""


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def prefill_rate(model: LlamaBackbone) -> float:
    """Tokens a second for one plain sequence of 512 tokens, from an empty cache."""
    model.cache.clear()
    seconds, _ = timed(logits_after, model, list(range(1000, 1512)))
    model.cache.clear()
    return 512 / seconds


def logits_after(model: LlamaBackbone, tokens: list[int]) -> Logits:
    slot, row = model.cache.acquire_slot(tokens), None
    while row is None:
        row = model.cache.extend(slot, tokens)
        model.cache.evaluate()
    model.cache.release(slot)
    return model._native.logits(row)


class Ours(NamedTuple):
    seconds: float
    in_llama_cpp: float
    evaluated: int
    rate: float
    replies: list[list[str]]


def ours(model: LlamaBackbone, gauge: LlamaBackbone, jobs: list[Job]) -> Ours:
    """From an empty cache. A second instance measures the prefill rate between batches, off the clock."""
    evaluate, spent, gauged = model._native.evaluate, [], [timed(prefill_rate, gauge)]

    def watched(batch: list[Entry]) -> None:
        spent.append(timed(evaluate, batch)[0])
        if sum(spent) > GAUGE_EVERY * sum(seconds for seconds, _ in gauged):
            gauged.append(timed(prefill_rate, gauge))

    model.cache.clear()
    before = model.cache.evaluated
    with patch.object(model._native, "evaluate", watched):
        seconds, replies = timed(contestants.play_batched, model, jobs)
    seconds -= sum(seconds for seconds, _ in gauged[1:])
    return Ours(
        seconds, sum(spent), model.cache.evaluated - before, harmonic_mean([rate for _, rate in gauged]), replies
    )


def agreement(model: LlamaBackbone, jobs: list[Job], batched: list[list[str]]) -> dict[str, float]:
    """How many batched replies the same request also gets alone, and how close the call was where it does not."""
    differing = []
    for job, replies in zip(jobs, batched, strict=True):
        requests = [next(job), *(job.send(reply) for reply in replies[:-1])]
        pairs = [
            (request, reply, contestants.ask_alone(model, request))
            for request, reply in zip(requests, replies, strict=True)
        ]
        differing += [pair for pair in pairs if pair[1] != pair[2]]
    gaps = []
    for request, *texts in differing:
        one, other = ([*model._chat.tokenize(text), model._chat.endings[0]] for text in texts)
        fork = next(index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
        logits = logits_after(model, model._chat.prompt(request.messages).tokens + one[:fork])
        gaps.append(abs(float(logits[one[fork]] - logits[other[fork]])))
    return {
        "agreement": round(1 - len(differing) / sum(map(len, batched)), 3),
        "widest_flipped_gap": round(max(gaps, default=0), 2),
    }


def compare(name: str, path: Path, threads: int, server: str | None, slots: tuple[int, ...]) -> dict[str, Any]:
    peers = {"Llama": contestants.llama_class(path, threads)}
    if server:
        for n, flash in product(slots, ("on", "off")):
            peers[f"llama-server -np {n} -fa {flash}"] = contestants.llama_server(server, path, threads, n, flash)
    with contestants.evogate(path, threads) as model, contestants.evogate(path, threads) as gauge:

        def jobs() -> list[Job]:
            return WORKLOADS[name](model.count_prompt)

        # Ours runs before the peers and after them, since a shared machine's speed drifts.
        runs, times = [ours(model, gauge, jobs())], {}
        for peer, opening in peers.items():
            with opening as play:
                times[peer] = round(timed(play, jobs())[0], 1)
        runs.append(ours(model, gauge, jobs()))
        seconds = fmean(run.seconds for run in runs)
        return {
            "workload": name,
            "speedup": round(min(times.values()) / seconds, 2),
            "over_floor": round(fmean(run.seconds * run.rate / run.evaluated for run in runs), 2),
            "backbone": model.description,
            "seconds": [round(run.seconds, 1) for run in runs],
            "peers": times,
            "evaluated_tokens": runs[0].evaluated,
            "prefill_rate": [round(run.rate) for run in runs],
            "share_outside_llama_cpp": round(1 - fmean(run.in_llama_cpp for run in runs) / seconds, 3),
            **agreement(model, jobs(), runs[0].replies),
        }


@click.command(help=__doc__)
@click.option(
    "--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True, help="A GGUF file, or hf:ORG/NAME."
)
@click.option("--threads", default=joblib.cpu_count(only_physical_cores=True), show_default=True)
@click.option("--server", default=os.environ.get("EVOGATE_LLAMA_SERVER") or shutil.which("llama-server"))
@click.option("--slots", multiple=True, type=int, help="The numbers of slots to try.")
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
        rows.append(compare(name, path, threads, server, slots or SLOTS[name]))
        print(*(f"{key}: {value}" for key, value in rows[-1].items()), sep="\n  ", file=sys.stderr if as_json else None)
    if as_json:
        print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
