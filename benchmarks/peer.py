"""Runs the real gepa package on a study's tasks, model and budget: python benchmarks/peer.py STUDY.toml LEDGER.

gepa.optimize searches with its own defaults and its own reflection prompt, until the budget is spent. Only its
episodes and its writer are evogate's, so that the agent, the token count and the test are those of the study.
"""

import sys
from contextlib import suppress
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any

import gepa

from evogate import api
from evogate.core.messages import Message, Request
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.context import EMPTY, Context
from evogate.engine.ending import Ending
from evogate.engine.episode import Episode
from evogate.engine.machine import Edge, Evidence, Method
from evogate.engine.meter import Workload
from evogate.engine.runtime.budget import OutOfBudget
from evogate.engine.tools import Tools
from evogate.envs.protocol import Split
from evogate.machines.common.prompt import Prompt
from evogate.machines.registry import METHODS

REFLECTION_TOKENS, TEMPERATURE = 400, 0.7
"""As for evogate's own gepa."""


class State(Enum):
    OPTIMIZE = auto()


class Settings(Frozen):
    pass


class Best(Evidence):
    text: str = ""
    score: float = -1
    candidates: int = 0

    def summary(self) -> str:
        return f"The best of gepa's {self.candidates} candidates scored {self.score:.0%} on validate."


class Adapter:
    """Also gepa's callback, since a spent budget leaves optimize without a result."""

    propose_new_texts = None

    def __init__(self, tools: Tools[Settings]) -> None:
        self.tools, self.best = tools, Best()
        self.seed = f"{tools.instruction}\n{tools.briefing}".strip()

    def added(self, candidate: dict[str, str]) -> str:
        return "" if candidate["prompt"] == self.seed else candidate["prompt"]

    def evaluate(self, batch: list[tuple[Split, str]], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        context: Context = Prompt(text=text) if (text := self.added(candidate)) else EMPTY
        ids = list(dict.fromkeys(id for _, id in batch))
        if batch[0][0] is Split.VALIDATE:
            scores = self.tools.score(context, Split.VALIDATE, ids)
            return gepa.EvaluationBatch([id for _, id in batch], [scores[id] for _, id in batch])
        played = {episode.task: episode for episode in self.tools.episodes(self.tools.rollout(context, ids))}
        episodes = [played[id] for _, id in batch]
        return gepa.EvaluationBatch([id for _, id in batch], [episode.score for episode in episodes], episodes)

    def make_reflective_dataset(self, candidate: object, batch: Any, components: list[str]) -> Any:
        return {"prompt": [record(episode) for episode in batch.trajectories]}

    def reflect(self, prompt: str) -> str:
        request = Request((Message("user", prompt),), "rewrite", REFLECTION_TOKENS, temperature=TEMPERATURE)
        return self.tools.ask([request])[0].text

    def on_valset_evaluated(self, event: Any) -> None:
        if event["average_score"] > self.best.score:
            self.best = Best(
                text=self.added(event["candidate"]), score=event["average_score"], candidates=self.best.candidates
            )
        self.best = self.best.model_copy(update={"candidates": self.best.candidates + 1})


def record(episode: Episode) -> dict[str, str]:
    verdict = "correct" if episode.score == 1 else "incorrect" if episode.expected else f"worth {episode.score:.0%}"
    answer = f" The correct answer is '{episode.expected}'." * bool(episode.expected)
    return {
        "Inputs": episode.input,
        "Generated Outputs": "\n".join(step.action for step in episode.steps),
        "Feedback": f"The response is {verdict}.{answer} {episode.feedback}".strip(),
    }


def optimize(tools: Tools[Settings], memory: Best) -> tuple[Best, Best]:
    adapter = Adapter(tools)
    with suppress(OutOfBudget):
        gepa.optimize(
            {"prompt": adapter.seed},
            *([(split, id) for id in tools.task_ids(split)] for split in (Split.EVOLVE, Split.VALIDATE)),
            adapter=adapter,
            reflection_lm=adapter.reflect,
            max_metric_calls=10**6,
            callbacks=[adapter],
            logger=SimpleNamespace(log=lambda message: None),
            seed=tools.random("gepa").randrange(2**31),
        )
    return adapter.best, adapter.best


METHODS["gepa-package"] = Method(
    name="gepa-package",
    summary="The gepa package.",
    settings=Settings,
    memory=Best,
    context=Prompt,
    edges=(Edge("finish", State.OPTIMIZE, Ending.NOMINATE),),
    handlers={State.OPTIMIZE: optimize},
    nominee=lambda best, gate: Prompt(text=best.text) if best.text else None,
    report=Best.summary,
    workload=lambda *_: Workload(),
    prompts=Prompts(),
)

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("Usage: python benchmarks/peer.py STUDY.toml LEDGER [THREADS]")
    study = api.read_study(sys.argv[1]) | {"methods": ["gepa-package"], "settings": {}}
    threads = int(sys.argv[3]) if sys.argv[3:] else None
    print(api.study_table(api.compare(**study, db=sys.argv[2], threads=threads), "markdown"))
