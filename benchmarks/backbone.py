"""evogate's llama.cpp backbone beside its peers, on the same threads. Run it on an idle machine.

llama-cpp-python's Llama and llama-server (see build_llama_server.sh) read the same file, and `speedup` is against
the fastest of them. OpenVINO GenAI (the extra `peers`) reads the model's Q8_0 file, and answers choices alone.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import fmean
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
Peers = dict[str, AbstractContextManager[contestants.Play]]

SLOTS = {"choices": (1, 4), "episodes": (4, 16), "lessons": (4, 16)}
"""Each slot evaluates the shared prefix for itself, so more slots are not always faster."""
COMPARED_REPLIES = 15


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def prefill_rate(model: LlamaBackbone) -> float:
    """Tokens a second for one plain sequence of 256 tokens, from an empty cache."""
    model.cache.clear()
    seconds, _ = timed(logits_after, model, list(range(1000, 1256)))
    model.cache.clear()
    return 256 / seconds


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


def ours(model: LlamaBackbone, jobs: list[Job]) -> Ours:
    """Play the jobs from an empty cache."""
    rate, evaluate, spent = prefill_rate(model), model._native.evaluate, []

    def watched(batch: list[Entry], apart: bool) -> None:
        spent.append(timed(partial(evaluate, apart=apart), batch)[0])

    before = model.cache.evaluated
    with patch.object(model._native, "evaluate", watched):
        seconds, replies = timed(contestants.play_batched, model, jobs)
    return Ours(seconds, sum(spent), model.cache.evaluated - before, rate, replies)


def agreement(model: LlamaBackbone, jobs: list[Job], batched: list[list[str]]) -> dict[str, float]:
    """How many of the first batched replies the same request gets alone, and how close the call was where not."""
    asked = []
    for job, replies in zip(jobs, batched, strict=True):
        asked += zip([next(job), *(job.send(reply) for reply in replies[:-1])], replies, strict=True)
    gaps = []
    for request, reply in asked[:COMPARED_REPLIES]:
        if (alone := contestants.ask_alone(model, request)) != reply:
            one, other = ([*model._chat.tokenize(text), model._chat.endings[0]] for text in (reply, alone))
            fork = next(index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
            logits = logits_after(model, model._chat.prompt(request.messages).tokens + one[:fork])
            gaps.append(abs(float(logits[one[fork]] - logits[other[fork]])))
    return {
        "agreement": round(1 - len(gaps) / len(asked[:COMPARED_REPLIES]), 3),
        "widest_flipped_gap": round(max(gaps, default=0), 2),
    }


def compare(
    name: str, share: float, path: Path, threads: int, peers: Peers, portable: Path | None, alone: bool
) -> dict[str, Any]:
    with contestants.evogate(path, threads) as model:

        def jobs() -> list[Job]:
            return WORKLOADS[name](model.count_prompt, share)

        def seconds_of(peer: AbstractContextManager[contestants.Play]) -> float:
            with peer as play:
                return round(timed(play, jobs())[0], 1)

        # Ours runs before the peers and after them, since a shared machine's speed drifts.
        runs, times = [ours(model, jobs())], {peer: seconds_of(opening) for peer, opening in peers.items()}
        openvino = portable and seconds_of(contestants.openvino_genai(portable, threads, model))
        runs.append(ours(model, jobs()))
        seconds = fmean(run.seconds for run in runs)
        return {
            "workload": name,
            "speedup": round(min(times.values()) / seconds, 2) if times else None,
            **({"openvino_seconds": openvino, "over_openvino": round(seconds / openvino, 2)} if openvino else {}),
            "over_floor": round(fmean(run.seconds * run.rate / run.evaluated for run in runs), 2),
            "backbone": model.description,
            "seconds": [round(run.seconds, 1) for run in runs],
            "peers": times,
            "evaluated_tokens": runs[0].evaluated,
            "prefill_rate": [round(run.rate) for run in runs],
            "share_outside_llama_cpp": round(1 - fmean(run.in_llama_cpp for run in runs) / seconds, 3),
            **(agreement(model, jobs(), runs[0].replies) if alone else {}),
        }


def file_for_openvino(model: str) -> Path | None:
    """Return a file of the model that OpenVINO GenAI reads, and say so if there is none."""
    if not find_spec("openvino_genai"):
        print("OpenVINO GenAI is not installed: pip install '.[peers]'", file=sys.stderr)
        return None
    path = api.fetch_model(f"{':'.join(model.split(':')[:2])}:Q8_0").path if model.startswith("hf:") else Path(model)
    if contestants.openvino_reads(path):
        return path
    print("OpenVINO GenAI does not read this model's architecture or format.", file=sys.stderr)
    return None


@click.command(help=__doc__)
@click.option(
    "--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True, help="A GGUF file, or hf:ORG/NAME."
)
@click.option("--threads", default=joblib.cpu_count(only_physical_cores=True), show_default=True)
@click.option("--server", default=os.environ.get("EVOGATE_LLAMA_SERVER") or shutil.which("llama-server"))
@click.option("--slots", multiple=True, type=int, help="The server's numbers of slots to try.")
@click.option("--flash", multiple=True, default=("on", "off"), help="The server's flash attention settings to try.")
@click.option("--workload", "names", multiple=True, default=tuple(WORKLOADS), type=click.Choice(list(WORKLOADS)))
@click.option("--share", default=1.0, type=click.FloatRange(0.1, 1), help="The part of each workload to play.")
@click.option("--skip", multiple=True, type=click.Choice(["Llama", "llama-server", "OpenVINO", "agreement"]))
@click.option("--json", "as_json", is_flag=True)
def main(
    model: str,
    threads: int,
    server: str | None,
    slots: tuple[int, ...],
    flash: tuple[str, ...],
    names: tuple[str, ...],
    share: float,
    skip: tuple[str, ...],
    as_json: bool,
) -> None:
    if not server:
        print("There is no llama-server: give --server, or set EVOGATE_LLAMA_SERVER.", file=sys.stderr)
    path = api.fetch_model(model).path if model.startswith("hf:") else Path(model)
    rows = []
    for name in names:
        peers: Peers = {} if "Llama" in skip else {"Llama": contestants.llama_class(path, threads)}
        if server and "llama-server" not in skip:
            for n, fa in product(slots or SLOTS[name], flash):
                peers[f"llama-server -np {n} -fa {fa}"] = contestants.llama_server(server, path, threads, n, fa)
        portable = file_for_openvino(model) if name == "choices" and "OpenVINO" not in skip else None
        rows.append(compare(name, share, path, threads, peers, portable, "agreement" not in skip))
        print(*(f"{key}: {value}" for key, value in rows[-1].items()), sep="\n  ", file=sys.stderr if as_json else None)
    if as_json:
        print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
