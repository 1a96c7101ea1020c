"""Dynamic Cheatsheet: a memory that is never told whether a reply was right.

After each task (PLAY), a curator rewrites one sheet (CURATE), or the task and its reply are kept for later tasks to
retrieve (STORE). The last sheet is the nominee.
"""

from enum import Enum, auto
from typing import Literal, Self

from pydantic import Field, model_validator

from evogate.engine.context import Guidance
from evogate.engine.ending import Ending
from evogate.engine.episode import Episode
from evogate.engine.machine import Edge, Method, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault
from evogate.envs.protocol import Split
from evogate.machines.baselines.cheatsheet.sheet import PROMPTS, Curated, Pair, Sheet, Variant
from evogate.machines.common import stream
from evogate.machines.common.asking import ask_forms, build_request, context_limit
from evogate.machines.common.episodes import quotable
from evogate.machines.common.stream import Stream, Streamed, StreamSettings, Updated, episodes_left


class State(Enum):
    PLAY = auto()
    CURATE = auto()
    STORE = auto()


def edges() -> list[Edge]:
    """Return the table of edges, whose guards are defined below."""
    return [
        Edge("curate", State.PLAY, State.CURATE, is_cumulative),
        Edge("store", State.PLAY, State.STORE),
        Edge("play_on", State.CURATE, State.PLAY, episodes_left),
        Edge("finish", State.CURATE, Ending.NOMINATE),
        Edge("play_on", State.STORE, State.PLAY, episodes_left),
        Edge("finish", State.STORE, Ending.NOMINATE),
    ]


class Settings(StreamSettings):
    variant: Variant = "cumulative"
    """cumulative keeps one sheet. retrieval gives each task its nearest past pairs; synthesis curates those first."""
    sheet_tokens: int = Field(300, ge=16)
    """The most tokens in a cumulative sheet, which the curator writes out at each update."""
    nearest: int = Field(3, ge=1)
    """The pairs that a task retrieves, as in the paper."""
    pairs: int = Field(300, ge=1)
    """The most pairs that are kept. The oldest go first."""
    replies: Literal["own", "right"] = "own"
    """What a pair holds. right is no part of the paper: it makes this nearest-neighbour retrieval of examples."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""

    @model_validator(mode="after")
    def _has_pairs(self) -> Self:
        if self.replies == "right" and self.variant == "cumulative":
            raise ValueError("replies=right needs variant=retrieval or synthesis")
        return self


Memory = Stream[Sheet]


class Played(Streamed):
    variant: Variant


@guard(lambda e: f"the variant ({e.variant}) is cumulative")
def is_cumulative(evidence: Played) -> bool:
    return evidence.variant == "cumulative"


def play(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Played]:
    """Play the next batch, and tell the guard which variant this is."""
    memory, evidence = stream.play(tools, memory)
    return memory, Played(**dict(evidence), variant=tools.settings.variant)


def curate(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Updated]:
    """Have the curator rewrite the sheet. A bad reply keeps the old one."""
    sheet, limit = memory.context or Sheet(), min(tools.settings.sheet_tokens, context_limit(tools))
    asked = build_request(
        tools, PROMPTS, "curate", Curated, limit, memory.episodes(tools), sheet=sheet, words=limit // 2
    )
    (written,) = ask_forms(tools, [asked], Curated)
    if isinstance(written, Curated):
        new = Sheet(entries=written.entries)
        sheet, written = (new, written) if new.guidance().tokens(tools.count) <= limit else (sheet, Fault.OVER_BUDGET)
    after = memory.update(sheet, [written])
    return after, Updated.between(tools, memory, after, [written])


def store(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Updated]:
    """Keep the latest tasks and replies for retrieval."""
    settings, limit = tools.settings, context_limit(tools)
    new = [pair for episode in memory.episodes(tools) if (pair := _pair(tools, episode, limit))]
    pairs = tuple(dict.fromkeys([*(memory.context or Sheet()).pairs, *new]))[-settings.pairs :]
    after = memory.update(Sheet(variant=settings.variant, pairs=pairs, nearest=settings.nearest, tokens=limit))
    return after, Updated.between(tools, memory, after)


def _pair(tools: Tools[Settings], episode: Episode, limit: int) -> Pair | None:
    """Return an episode as a pair to retrieve, or None. A long one keeps the first steps that fit."""
    cases = tools.cases(episode)
    if tools.settings.replies == "right" and episode.score < 1:
        known = len(cases) == 1 and episode.expected
        cases = (cases[0].model_copy(update={"reply": episode.expected}),) if known else ()
    elif not quotable(episode):
        return None
    while cases and Guidance(cases=cases).tokens(tools.count) > limit:
        cases = cases[:-1]
    return Pair(input=episode.input, cases=cases, tokens=Guidance(cases=cases).tokens(tools.count)) if cases else None


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    if settings.variant == "cumulative":
        work = stream.workload(settings, memory, sizes, 1 / settings.batch)
        return work._replace(context_tokens=min(settings.sheet_tokens, settings.context_tokens))
    work = stream.workload(settings, memory, sizes, 0)
    episodes = work.episodes + sizes.tasks[Split.TEST]
    syntheses = episodes * sizes.attempts if settings.variant == "synthesis" else 0
    return work._replace(contexts=episodes, auxiliary_calls=syntheses, context_entries=settings.nearest * sizes.steps)


CHEATSHEET = Method(
    name="cheatsheet",
    summary="Dynamic Cheatsheet: curates one sheet, or retrieves past replies, with no word on what was right.",
    settings=Settings,
    memory=Memory,
    context=Sheet,
    edges=edges(),
    handlers={State.PLAY: play, State.CURATE: curate, State.STORE: store},
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=PROMPTS,
    embeds=lambda settings: settings.variant != "cumulative",
    adopt=lambda context: Memory(context=context),
    fixed=("variant",),
)
