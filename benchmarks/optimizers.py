"""evogate beside dspy's optimizers, on one task file, split and model file. It needs the extra `peers`.

dspy gets llama-server (EVOGATE_LLAMA_SERVER), which holds its replies to their labels or fields as evogate's are held.
Each optimizer has a small budget, and evogate's scorer as metric. Seconds are of CPU time, the server's included, and
they and the tokens are those of the search. Each contestant prints one line of JSON.
"""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import click
import psutil
import pydantic
from contestants import serving

from evogate import api
from evogate.api.run.sources import Source, open_source
from evogate.core.calls import properties_of
from evogate.db.ledger import Ledger
from evogate.engine.gate.splits import Past
from evogate.envs.protocol import Split

OPTIMIZERS = ("dspy", "bootstrap", "miprov2", "gepa")
"""The first is dspy's program as it starts, and the last is the gepa package within dspy."""
WINDOW, WRITER_TOKENS = 8192, 512
GEPA_CALLS = 10
"""For each validate task: about what MIPROv2's lightest setting spends."""


def cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children()))


class Stopwatch(api.Watcher):
    def __init__(self) -> None:
        self.began, self.seconds = cpu_seconds(), 0.0

    def transition(self, seq: int, trigger: str, summary: str) -> None:
        if trigger in ("nominate", "no_nominee"):
            self.seconds = cpu_seconds() - self.began


def run_evogate(method: str, tasks: str, model: str, options: dict[str, Any]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        db, watch = Path(folder, "evogate.db"), Stopwatch()
        result = api.evolve(method, tasks, model, db=db, full_test=True, watcher=watch, **options)
        with Ledger(db) as ledger:
            tokens = ledger.run(result.run).usage(before=result.transitions).tokens
    score = result.test.empty if result.test.evolved is None else result.test.evolved
    return {"start": result.test.empty, "score": score, "seconds": round(watch.seconds), "tokens": tokens}


def answer_type(source: Source) -> Any:
    if labels := source.environment.choices:
        return Literal[labels]
    if fields := properties_of(source.environment.reply_schema):
        return pydantic.create_model("Answer", **dict.fromkeys(fields, (str | None, None)))
    return str


def as_reply(answer: object) -> str:
    return answer.model_dump_json(exclude_none=True) if isinstance(answer, pydantic.BaseModel) else str(answer)


def run_dspy(name: str, source: Source, url: str) -> dict[str, float]:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"  # or dspy would fetch a list of models
    import dspy

    class Served(dspy.LM):
        """dspy does not know what a local server can do."""

        supports_response_schema = True
        supported_params = frozenset(["temperature", "max_tokens", "seed", "response_format"])

    def connect(temperature: float, tokens: int) -> Any:
        given = {"api_base": f"{url}/v1", "api_key": "none", "temperature": temperature, "max_tokens": tokens}
        return Served("openai/local", model_type="chat", timeout=3600, **given)

    dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=True)
    dspy.cache.reset_memory_cache()
    writer, kind, score = connect(1.0, WRITER_TOKENS), answer_type(source), source.environment.rescorer()
    dspy.configure(lm=connect(0.0, source.environment.reply_tokens + 128), adapter=dspy.JSONAdapter(), max_errors=10**6)
    fields = {"input": (str, dspy.InputField()), "answer": (kind, dspy.OutputField())}
    program = (dspy.ChainOfThought if kind is str else dspy.Predict)(dspy.Signature(fields, source.actor.instruction))
    tasks = {task.input: task for split in Split for task in source.splits[split]}
    train, validate, test = (
        [dspy.Example(input=task.input, answer=task.answer).with_inputs("input") for task in source.splits[split]]
        for split in Split
    )

    def metric(example: Any, predicted: Any, trace: object = None) -> float:
        earned = score(tasks[example.input], as_reply(predicted.answer))
        return earned if trace is None else earned == 1

    def feedback(example: Any, predicted: Any, *_: object) -> Any:
        told = f"The right answer is {tasks[example.input].answer_text}."
        return dspy.Prediction(score=metric(example, predicted), feedback=told)

    searches: dict[str, Callable[[], Any]] = {
        "dspy": lambda: program,
        "bootstrap": lambda: dspy.BootstrapFewShot(metric).compile(program, trainset=train),
        "miprov2": lambda: dspy.MIPROv2(metric, prompt_model=writer, auto="light", num_threads=1).compile(
            program, trainset=train, valset=validate
        ),
        "gepa": lambda: dspy.GEPA(
            feedback, reflection_lm=writer, max_metric_calls=GEPA_CALLS * len(validate), num_threads=1
        ).compile(program, trainset=train, valset=validate),
    }
    began = cpu_seconds()
    with dspy.track_usage() as usage:
        best = searches[name]()
    seconds, tokens = cpu_seconds() - began, sum(own["total_tokens"] for own in usage.get_total_tokens().values())

    def play(example: Any) -> float:
        with suppress(dspy.utils.exceptions.AdapterParseError):
            return metric(example, best(input=example.input))
        return 0

    return {"score": fmean(map(play, test)), "seconds": round(seconds), "tokens": tokens}


@click.command(help=__doc__)
@click.argument("tasks")
@click.option("--model", required=True)
@click.option("--instruction", required=True)
@click.option("--split", default="48,24,80", show_default=True)
@click.option("--contestants", default=",".join(["auto", *OPTIMIZERS]), show_default=True, help="Or other methods.")
@click.option("--threads", default=2, show_default=True)
def main(tasks: str, model: str, contestants: str, **options: Any) -> None:
    source = open_source(tasks, api.Options(**options), api.Watcher(), Past())
    for name in contestants.split(","):
        if name in OPTIMIZERS:
            program, path = os.environ["EVOGATE_LLAMA_SERVER"], api.fetch_model(model).path
            with serving(program, path, options["threads"], 1, "on", WINDOW) as url:
                figures = run_dspy(name, source, url)
        else:
            figures = run_evogate(name, tasks, model, options)
        print(json.dumps({"contestant": name, **figures}), flush=True)


if __name__ == "__main__":
    main()
