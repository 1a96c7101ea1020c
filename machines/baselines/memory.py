"""Memory: the agent is shown its earlier episodes, and the oldest go when the context is full."""

from enum import Enum, auto

from evogate.core.prompts import Prompts
from evogate.engine.context import Context, Guidance
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Method
from evogate.engine.tools import Tools
from evogate.machines import common
from evogate.machines.common import stream
from evogate.machines.common.asking import context_limit
from evogate.machines.common.episodes import quotable
from evogate.machines.common.stream import Stream, StreamSettings, Updated, episodes_left

PROMPTS = Prompts(common.__file__)
HEADING = "Your earlier tasks, and how they went:"


class State(Enum):
    PLAY = auto()
    REMEMBER = auto()


EDGES = (
    Edge("remember", State.PLAY, State.REMEMBER),
    Edge("play_on", State.REMEMBER, State.PLAY, episodes_left),
    Edge("finish", State.REMEMBER, Ending.NOMINATE),
)


class Transcripts(Context):
    kind = "memory"

    transcripts: tuple[str, ...] = ()
    """The oldest first."""

    def guidance(self) -> Guidance:
        return Guidance(text="\n\n".join([HEADING, *self.transcripts]) if self.transcripts else "")


Memory = Stream[Transcripts]


def remember(tools: Tools[StreamSettings], memory: Memory) -> tuple[Memory, Updated]:
    """Add the latest episodes' transcripts, and drop the oldest that no longer fit."""
    episodes = filter(quotable, memory.episodes(tools))
    new = [PROMPTS.render("episodes", episodes=[episode], interactive=tools.interactive) for episode in episodes]
    known = [*(memory.context or Transcripts()).transcripts, *new]
    kept = stream.newest(known, context_limit(tools) - tools.count(HEADING), lambda text: tools.count(text) + 2)
    after = memory.update(Transcripts(transcripts=kept))
    return after, Updated.between(tools, memory, after)


MEMORY = Method(
    name="memory",
    summary="Shows the agent its latest episodes, with how each went.",
    settings=StreamSettings,
    memory=Memory,
    context=Transcripts,
    edges=EDGES,
    handlers={State.PLAY: stream.play, State.REMEMBER: remember},
    starved=lambda memory: memory.replies.starved,
    workload=lambda settings, state, memory, sizes: stream.workload(settings, memory, sizes, 0),
    prompts=PROMPTS,
    adopt=lambda context: Memory(context=context),
)
