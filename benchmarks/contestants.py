"""The sides of backbone.py. Each starts with a loaded, warm model and none of the workload in its cache."""

import datetime
import json
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import gguf
import httpx
import numpy as np
from llama_cpp import Llama, LlamaGrammar
from workloads import Job

from evogate.core.messages import Message, Request
from evogate.core.options import WIDTH, ModelOptions
from evogate.models.llama.backbone import LlamaBackbone
from evogate.models.server.dialects import Dialect
from evogate.models.server.discovery import Kind

Play = Callable[[list[Job]], list[list[str]]]
"""Runs the jobs, and gives each one's replies."""
DIALECT = Dialect(Kind.LLAMA_SERVER, "", datetime.date.today())
WARM_UP = Request((Message("system", "Warm up."), Message("user", "Hi")), "act", 4, schema={"type": "boolean"})


def play_one(job: Job, ask: Callable[[Request], str]) -> list[str]:
    replies = [ask(next(job))]
    with suppress(StopIteration):
        while True:
            replies.append(ask(job.send(replies[-1])))
    return replies


def play_batched(model: LlamaBackbone, jobs: list[Job]) -> list[list[str]]:
    """As the engine does: up to the width at a time, in their order, a new one starting as one ends."""
    replies: list[list[str]] = [[] for _ in jobs]
    waiting = deque(range(WIDTH, len(jobs)))
    queue = deque((ticket, next(job)) for ticket, job in enumerate(jobs[:WIDTH]))
    for finished in model.complete(queue):
        for ticket, reply in finished:
            replies[ticket].append(reply.text)
            try:
                queue.append((ticket, jobs[ticket].send(reply.text)))
            except StopIteration:
                if waiting:
                    queue.append((waiting[0], next(jobs[waiting.popleft()])))
    return replies


def ask_alone(model: LlamaBackbone, request: Request) -> str:
    ((_, reply),) = [pair for finished in model.complete(deque([(0, request)])) for pair in finished]
    return reply.text


@contextmanager
def evogate(path: Path, threads: int) -> Iterator[LlamaBackbone]:
    with closing(LlamaBackbone(path, ModelOptions(threads=threads, gpu_layers=0), spec=str(path))) as model:
        ask_alone(model, WARM_UP)
        yield model


@contextmanager
def llama_class(path: Path, threads: int) -> Iterator[Play]:
    """One job after another, so that each prompt extends the last; grammars are built once."""
    model = Llama(str(path), n_ctx=2048, n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False)
    from_schema = cache(lambda schema: LlamaGrammar.from_json_schema(schema, verbose=False))

    def ask(request: Request) -> str:
        body = DIALECT.write(request)
        grammar = (
            LlamaGrammar.from_string(body["grammar"]) if request.choices else from_schema(json.dumps(request.schema))
        )
        response: Any = model.create_chat_completion(
            body["messages"], grammar=grammar, max_tokens=request.max_tokens, temperature=0
        )
        return str(response["choices"][0]["message"]["content"]).strip()

    with closing(model):
        ask(WARM_UP)
        yield lambda jobs: [play_one(job, ask) for job in jobs]


@contextmanager
def serving(program: str, path: Path, threads: int, slots: int, flash: str, window: int = 1024) -> Iterator[str]:
    """Gives a llama-server's URL. Each slot has its own cache and keeps its prompt there, which is the fastest way."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = ["-m", path, "--host", "127.0.0.1", "--port", port, "-t", threads, "-tb", threads, "-ngl", 0]
    options += ["-np", slots, "-c", window * slots, "-fa", flash, "--no-kv-unified", "--no-cache-idle-slots"]
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    with subprocess.Popen([program, *map(str, options)], stdout=quiet, stderr=quiet) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.HTTPError):
                    httpx.get(f"{url}/health", trust_env=False).raise_for_status()
                    break
                time.sleep(0.2)
            yield url
        finally:
            server.kill()


@contextmanager
def llama_server(program: str, path: Path, threads: int, slots: int, flash: str) -> Iterator[Play]:
    """A client for each slot."""
    with (
        serving(program, path, threads, slots, flash) as url,
        httpx.Client(base_url=url, timeout=600, trust_env=False) as client,
    ):

        def ask(request: Request) -> str:
            response = client.post("/v1/chat/completions", json=DIALECT.write(request))
            return str(response.raise_for_status().json()["choices"][0]["message"]["content"]).strip()

        def play(jobs: list[Job]) -> list[list[str]]:
            with ThreadPoolExecutor(slots) as pool:
                return list(pool.map(lambda job: play_one(job, ask), jobs))

        ask(WARM_UP)
        yield play


def openvino_reads(path: Path) -> bool:
    fields = gguf.GGUFReader(path).fields
    architecture, kind = (fields[f"general.{key}"].contents() for key in ("architecture", "file_type"))
    return architecture in ("llama", "qwen2", "qwen3") and kind != gguf.LlamaFileType.MOSTLY_BF16


@contextmanager
def openvino_genai(path: Path, threads: int, model: LlamaBackbone) -> Iterator[Play]:
    """It batches and caches prefixes. It has less to do than the others: one unconstrained token for each prompt."""
    import openvino
    import openvino_genai as genai

    scheduler, one_token = genai.SchedulerConfig(), genai.GenerationConfig()
    scheduler.enable_prefix_caching, scheduler.max_num_batched_tokens, scheduler.cache_size = True, 512, 2
    one_token.max_new_tokens = 1
    pipeline = genai.ContinuousBatchingPipeline(str(path), scheduler, "CPU", {"INFERENCE_NUM_THREADS": threads})

    def answer(requests: list[Request]) -> list[list[str]]:
        prompts = [openvino.Tensor(np.array([model._chat.prompt(own.messages).tokens], np.int64)) for own in requests]
        results = pipeline.generate(prompts, [one_token] * len(prompts))
        return [[model._chat.text(result.m_generation_ids[0])] for result in results]

    def play(jobs: list[Job]) -> list[list[str]]:
        first, *others = [next(job) for job in jobs]
        return answer([first]) + answer(others)  # the first fills the cache with the shared prefix

    answer([WARM_UP])
    yield play
