"""EvoTest: a tree of configurations, one for each episode.

After an episode (PLAY), its rewarded and useless moves are kept (REMEMBER). The node with the highest upper confidence
bound is rewritten from its episode, and is played next (EVOLVE). The best episode's prompt is the nominee.
"""

import math
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from pydantic import Field

from evogate.core.options import Gate
from evogate.core.values import Frozen
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Rollout, Tools
from evogate.engine.writer import Fault, Lines, harmless
from evogate.envs.protocol import Ability
from evogate.machines.baselines.evotest.configuration import PROMPTS, Configuration, loops, moves
from evogate.machines.common import stream
from evogate.machines.common.asking import ask_forms, build_request, context_limit
from evogate.machines.common.lessons import Replies
from evogate.machines.common.stream import Progress, Stream, Streamed, episodes_left

MOST_MOVES, MOST_LOOPS, LOGGED_BOUNDS = 40, 10, 5


class State(Enum):
    PLAY = auto()
    REMEMBER = auto()
    EVOLVE = auto()


EDGES = (
    Edge("remember", State.PLAY, State.REMEMBER),
    Edge("evolve", State.REMEMBER, State.EVOLVE, episodes_left),
    Edge("freeze", State.REMEMBER, Ending.NOMINATE),
    Edge("play_on", State.EVOLVE, State.PLAY),
)


class Settings(Frozen):
    episodes: int = Field(50, ge=1)
    """Episodes to learn from, as in the paper. Evolve tasks are taken in an order that the seed draws."""
    decay: float = Field(0.8, ge=0, le=1)
    """What each level of depth leaves of a configuration's bonus for being little tried."""
    context_tokens: int = Field(200, ge=16)
    """The most tokens in a prompt. It never takes more than half of the model's window."""
    temperature: float = Field(0.7, ge=0, le=2)
    """The writer's temperature."""


class Node(Frozen):
    prompt: str
    parent: int | None
    depth: int
    episode: Rollout
    score: float


class Rewritten(Frozen):
    guide: Lines


class Memory(Stream[Configuration]):
    """Its context is the configuration that is played next."""

    tree: tuple[Node, ...] = ()
    parent: int | None = None
    loops: tuple[str, ...] = ()

    def nominee(self, gate: Gate) -> Configuration | None:
        """Return the prompt of the best episode, the latest of equals, with all that is remembered."""
        if not self.tree or self.context is None:
            return None
        node = self.tree[-1] if gate is Gate.NONE else max(reversed(self.tree), key=lambda node: node.score)
        best = self.context.model_copy(update={"prompt": node.prompt})
        return best if best.outline() else None


class Remembered(Progress):
    rewarded: int
    loops: int

    def summary(self) -> str:
        return f"{self.rewarded} rewarded moves and {self.loops} useless ones are remembered."


class Evolved(Evidence):
    bounds: dict[int, float]
    """The highest few, by place in the tree."""
    parent: int
    replies: Replies

    def summary(self) -> str:
        child = "keeps its prompt" if self.replies.unusable else "has a new prompt"
        return (
            f"Episode {self.parent + 1} has the highest bound, {self.bounds[self.parent]:.2f}. "
            f"Its child {child}.{self.replies.sentence()}"
        )


def bounds(tree: Sequence[Node], decay: float) -> list[float]:
    """Return each node's upper confidence bound. Its bonus for having few children decays with its depth."""
    children = Counter(node.parent for node in tree)
    return [
        round(node.score + decay**node.depth * math.sqrt(math.log(len(tree)) / (1 + children[place])), 6)
        for place, node in enumerate(tree)
    ]


def play(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Streamed]:
    """Play one episode."""
    return stream.play(tools, memory, 1)


def remember(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Remembered]:
    """Add the episode to the tree, and keep its rewarded moves and its useless ones."""
    (episode,), played = memory.episodes(tools), memory.context or Configuration()
    depth = 0 if memory.parent is None else memory.tree[memory.parent].depth + 1
    node = Node(prompt=played.prompt, parent=memory.parent, depth=depth, episode=memory.latest[0], score=episode.score)
    known = {move.situation: move for move in played.rewarded}
    for move in moves(episode):
        if harmless(move.action) and move.gain > (known[move.situation].gain if move.situation in known else 0):
            known[move.situation] = move
    rewarded = tuple(known.values())[-MOST_MOVES:]
    scoring = {move.action for move in rewarded}
    useless = tuple(action for action in dict.fromkeys([*memory.loops, *loops(episode)]) if action not in scoring)
    context = Configuration(prompt=played.prompt, rewarded=rewarded)
    after = memory.model_copy(update={"context": context, "tree": (*memory.tree, node), "loops": useless[-MOST_LOOPS:]})
    wanted = tools.settings.episodes
    return after, Remembered(played=memory.played, wanted=wanted, rewarded=len(rewarded), loops=len(after.loops))


def evolve(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Evolved]:
    """Rewrite the prompt of the node with the highest bound, from that node's episode."""
    values, limit = bounds(memory.tree, tools.settings.decay), context_limit(tools)
    highest = dict(sorted(enumerate(values), key=lambda pair: -pair[1])[:LOGGED_BOUNDS])
    place = next(iter(highest))
    parent, rewarded = memory.tree[place], (memory.context or Configuration()).rewarded
    scoring = list(dict.fromkeys(move.action for move in rewarded))
    shown = {"current": parent.prompt, "rewarded": scoring, "loops": memory.loops}
    asked = build_request(tools, PROMPTS, "evolve", Rewritten, limit, tools.episodes(parent.episode), **shown)
    (written,) = ask_forms(tools, [asked], Rewritten)
    if isinstance(written, Rewritten) and tools.count(written.guide) > limit:
        written = Fault.OVER_BUDGET
    child = Configuration(prompt=parent.prompt if isinstance(written, Fault) else written.guide, rewarded=rewarded)
    after = memory.model_copy(update={"context": child, "parent": place, "replies": memory.replies.plus([written])})
    return after, Evolved(bounds=highest, parent=place, replies=Replies().plus([written]))


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    left = max(0, settings.episodes - memory.played)
    return Workload(left, left, 0, left, sizes.steps, settings.context_tokens)


EVOTEST = Method(
    name="evotest",
    summary="Learns one interactive task with a tree of prompts, and recalls the moves that were rewarded.",
    settings=Settings,
    memory=Memory,
    context=Configuration,
    edges=EDGES,
    handlers={State.PLAY: play, State.REMEMBER: remember, State.EVOLVE: evolve},
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=PROMPTS,
    needs=frozenset([Ability.STEPS]),
    draft=lambda memory: memory.context,
    adopt=lambda configuration: Memory(context=configuration),
)
