"""GEPA: a pool of prompts, which grows by reflecting on a few episodes at a time.

A parent from the Pareto front plays a minibatch (SAMPLE), and the writer rewrites it from those episodes (REWRITE). A
child that beats it on the same tasks (RETRY) is scored (VALIDATE) and joins the pool, whose best is the nominee.
"""

from enum import Enum, auto
from typing import Self

from pydantic import Field

from evogate.core.placeholders import restore_placeholders
from evogate.core.values import Frozen, total
from evogate.engine.context import EMPTY, Guidance
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.runtime.step import Scores
from evogate.engine.selection import Played, Scored, Validation, against_best, beats_best, mean, starting, ungated
from evogate.engine.tools import Rollout, Tools
from evogate.engine.writer import Fault, Lines
from evogate.envs.protocol import Split
from evogate.machines.baselines.gepa.pareto import leads
from evogate.machines.common.asking import ask_forms, build_request, context_limit, prompts_beside
from evogate.machines.common.lessons import Replies
from evogate.machines.common.prompt import Prompt

PROMPTS = prompts_beside(__file__)


class State(Enum):
    BASELINE = auto()
    SAMPLE = auto()
    REWRITE = auto()
    RETRY = auto()
    VALIDATE = auto()
    NEXT = auto()


def edges() -> list[Edge]:
    """Return the table of edges, whose guards are defined below."""
    return [
        Edge("start", State.BASELINE, State.SAMPLE),
        Edge("reflect", State.SAMPLE, State.REWRITE, can_improve),
        Edge("skip", State.SAMPLE, State.NEXT),
        Edge("propose_untried", State.REWRITE, State.VALIDATE, is_from_traces),
        Edge("retry", State.REWRITE, State.RETRY, is_usable),
        Edge("discard", State.REWRITE, State.NEXT),
        Edge("propose", State.RETRY, State.VALIDATE, beats_parent),
        Edge("drop", State.RETRY, State.NEXT),
        Edge("accept_ungated", State.VALIDATE, State.NEXT, ungated, Memory.promote),
        Edge("best_update", State.VALIDATE, State.NEXT, beats_best, Memory.promote),
        Edge("join_pool", State.VALIDATE, State.NEXT, effect=Memory.add_to_pool),
        Edge("next_iteration", State.NEXT, State.SAMPLE, iterations_left),
        Edge("finish", State.NEXT, Ending.NOMINATE),
    ]


class Settings(Frozen):
    iterations: int = Field(20, ge=1)
    """Parents to sample."""
    minibatch: int = Field(3, ge=1)
    """Evolve tasks that a parent is rewritten from, as in the paper."""
    context_tokens: int = Field(400, ge=16)
    """The most tokens in a prompt. It never takes more than half of the model's window."""
    temperature: float = Field(0.7, ge=0, le=2)
    """The writer's temperature."""


class Rewritten(Frozen):
    instructions: Lines


class Memory(Frozen):
    pool: tuple[Scored[Prompt], ...] = ()
    best: Scored[Prompt] = Scored[Prompt]()
    iteration: int = 0
    """Iterations finished."""
    position: int = 0
    """In the rotation of evolve tasks."""
    parent: int = 0
    minibatch: Rollout | None = None
    child: Prompt | None = None
    tried: tuple[str, ...] = ()
    replies: Replies = Replies()

    def add_to_pool(self, evidence: Validation) -> Self:
        """Add the child to the pool, with its scores."""
        child = Scored[Prompt](context=self.child, scores=evidence.candidate)
        return self.model_copy(update={"pool": (*self.pool, child)})

    def promote(self, evidence: Validation) -> Self:
        """Add the child to the pool, as its best."""
        memory = self.add_to_pool(evidence)
        return memory.model_copy(update={"best": memory.pool[-1]})

    def report(self) -> str:
        joined = max(0, len(self.pool) - 1)
        return f"In {self.iteration} iterations, {joined} prompts joined the pool.{self.replies.sentence()}"


class Sampled(Evidence):
    leads: dict[int, int]
    """The validate tasks that each prompt of the front leads, by its place in the pool."""
    parent: int
    scores: Scores

    def reported(self) -> list[object]:
        return list(self.scores.items())

    def summary(self) -> str:
        return (
            f"Prompt {self.parent}, one of {len(self.leads)} on the front, "
            f"scored {mean(self.scores):.0%} on {len(self.scores)} evolve tasks."
        )


class Written(Evidence):
    child: str
    fault: Fault | None
    from_traces: bool = Field(default=False, exclude_if=lambda logged: not logged)

    def dropped(self) -> Guidance | None:
        return Guidance(text=self.child) if self.fault and self.child else None

    def summary(self) -> str:
        return f"The child is {self.fault}, and is not played." if self.fault else "A child was written."


class Retried(Evidence):
    parent: Scores
    child: Scores

    def reported(self) -> list[object]:
        return list(self.child.items())

    def summary(self) -> str:
        return f"On the same tasks the child scored {mean(self.child):.0%}, and its parent {mean(self.parent):.0%}."


class Progress(Evidence):
    iteration: int
    iterations: int

    def summary(self) -> str:
        return f"Iteration {self.iteration} of {self.iterations} is done."


@guard(lambda e: f"the parent's {mean(e.scores):.0%} on the minibatch < 100%")
def can_improve(evidence: Sampled) -> bool:
    return min(evidence.scores.values()) < 1


@guard(lambda e: f"the child has no fault{f' (it is {e.fault})' if e.fault else ''}")
def is_usable(evidence: Written) -> bool:
    return evidence.fault is None


@guard(lambda e: "the child has no fault, and its minibatch is of traces, which cannot be played again")
def is_from_traces(evidence: Written) -> bool:
    return evidence.from_traces and evidence.fault is None


@guard(lambda e: f"child {float(total(e.child.values())):.10g} > parent {float(total(e.parent.values())):.10g}")
def beats_parent(evidence: Retried) -> bool:
    return total(evidence.child.values()) > total(evidence.parent.values())


@guard(lambda e: f"{e.iteration} iterations done < {e.iterations}")
def iterations_left(evidence: Progress) -> bool:
    return evidence.iteration < evidence.iterations


def baseline(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Played]:
    """Score the context to beat, which begins the pool."""
    best, evidence = starting(tools, memory.best, Split.VALIDATE)
    return memory.model_copy(update={"best": best, "pool": (best,)}), evidence


def sample(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Sampled]:
    """Draw a parent by the number of tasks that it leads, and play it on the next minibatch."""
    front = leads([member.scores for member in memory.pool])
    (parent,) = tools.random("parent").choices(list(front), list(front.values()))
    turn = tools.rotation(memory.position, tools.settings.minibatch, shuffled=True)
    played = tools.rollout(memory.pool[parent].context or EMPTY, turn.ids)
    update = {"parent": parent, "position": turn.position, "minibatch": played}
    return memory.model_copy(update=update), Sampled(leads=front, parent=parent, scores=played.scores)


def rewrite(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Written]:
    """Have the writer rewrite the parent from its episodes."""
    assert memory.minibatch is not None
    parent, limit = (memory.pool[memory.parent].context or EMPTY).guidance().over(tools.prompt), context_limit(tools)
    limit += tools.count(tools.prompt) if tools.prompt else 0
    shown = {"instruction": tools.bare_instruction, "current": "\n".join(filter(None, [parent.prompt, parent.text]))}
    asked = build_request(tools, PROMPTS, "rewrite", Rewritten, limit, tools.episodes(memory.minibatch), **shown)
    (written,) = ask_forms(tools, [asked], Rewritten)
    fault = written if isinstance(written, Fault) else None
    # The user's instruction always stays, so the child need not hold it.
    text = "" if isinstance(written, Fault) else written.instructions.removeprefix(tools.bare_instruction).strip()
    child = Prompt(prompt=restore_placeholders(tools.prompt, text)) if tools.prompt and text else Prompt(text=text)
    if not fault and tools.count(text) > limit:
        fault = Fault.OVER_BUDGET
    elif not fault and child.id() in (EMPTY.id(), *memory.tried):
        fault = Fault.ALREADY_TRIED
    update = {} if fault else {"child": child, "tried": (*memory.tried, child.id())}
    memory = memory.model_copy(update={**update, "replies": memory.replies.plus([fault])})
    return memory, Written(child=child.prompt or child.text, fault=fault, from_traces=tools.is_logged)


def retry(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Retried]:
    """Play the child on its parent's minibatch."""
    assert memory.minibatch is not None
    assert memory.child is not None
    parent = {id: score for id, score in memory.minibatch.scores.items() if id in tools.evolve_tasks}
    return memory, Retried(parent=parent, child=tools.score(memory.child, Split.EVOLVE, list(parent)))


def select(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Validation]:
    """Score the child on every validate task, since one that loses on the whole may lead on some."""
    assert memory.child is not None
    return memory, against_best(tools, memory.child, memory.best, whole=True)


def count(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Progress]:
    """End an iteration."""
    evidence = Progress(iteration=memory.iteration + 1, iterations=tools.settings.iterations)
    return memory.model_copy(update={"iteration": evidence.iteration, "child": None, "minibatch": None}), evidence


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    left, validate = max(0, settings.iterations - memory.iteration), sizes.tasks[Split.VALIDATE]
    episodes = left * (2 * settings.minibatch + validate) + (validate if state is State.BASELINE else 0)
    return Workload(episodes, left, 0, left, settings.minibatch, settings.context_tokens)


GEPA = Method(
    name="gepa",
    summary="Rewrites prompts from a Pareto front by reflecting on minibatches, and keeps the best on validate.",
    settings=Settings,
    memory=Memory,
    context=Prompt,
    edges=edges(),
    handlers={
        State.BASELINE: baseline,
        State.SAMPLE: sample,
        State.REWRITE: rewrite,
        State.RETRY: retry,
        State.VALIDATE: select,
        State.NEXT: count,
    },
    nominee=lambda memory, gate: memory.best.context,
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=PROMPTS,
    draft=lambda memory: memory.child or memory.best.context,
    adopt=lambda prompt: Memory(best=Scored[Prompt](context=prompt), tried=(prompt.id(),)),
)
