"""ACE: a playbook of bullets, which grows by small deltas and is never rewritten whole.

After each batch (PLAY), a reflector tags the bullets that helped or harmed, and draws a lesson (REFLECT). A curator
turns it into new bullets, which code merges (CURATE). The playbook that scores best (VALIDATE) is the nominee.
"""

from enum import Enum, auto
from typing import Self

from pydantic import Field

from evogate.core.options import Gate
from evogate.core.values import Frozen
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method, Table, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.selection import Played, Scored, Validation, against_best, beats_best, starting, ungated
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Line
from evogate.envs.protocol import Split
from evogate.machines.baselines.ace.playbook import Bullet, Playbook, count_tags, distinct, within
from evogate.machines.common import stream
from evogate.machines.common.asking import ask_forms, build_request, context_limit, prompts_beside
from evogate.machines.common.lessons import Replies
from evogate.machines.common.stream import Progress, Stream, StreamSettings, Updated, episodes_left

PROMPTS = prompts_beside(__file__)
LESSON_TOKENS, TAG_TOKENS = 96, 48


class State(Enum):
    BASELINE = auto()
    PLAY = auto()
    REFLECT = auto()
    CURATE = auto()
    VALIDATE = auto()
    NEXT = auto()


def edges() -> list[Edge]:
    """Return the table of edges, whose guards are defined below."""
    return [
        Edge("start", State.BASELINE, State.PLAY),
        Edge("reflect", State.PLAY, State.REFLECT),
        Edge("curate", State.REFLECT, State.CURATE),
        Edge("propose", State.CURATE, State.VALIDATE, validation_due),
        Edge("go_on", State.CURATE, State.NEXT),
        Edge("accept_ungated", State.VALIDATE, State.NEXT, ungated, Memory.promote),
        Edge("best_update", State.VALIDATE, State.NEXT, beats_best, Memory.promote),
        Edge("keep_evolving", State.VALIDATE, State.NEXT),
        Edge("play_on", State.NEXT, State.PLAY, episodes_left),
        Edge("finish", State.NEXT, Ending.NOMINATE),
    ]


class Settings(StreamSettings):
    period: int = Field(20, ge=1)
    """Episodes between two validations. The playbook is also validated at the end."""
    alike: float = Field(0.9, ge=0, le=1)
    """The cosine above which a bullet repeats an older one, as in the paper."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""


class Lesson(Frozen):
    lesson: Line


class Tags(Frozen):
    helpful: tuple[Line, ...] = Field(max_length=3)
    harmful: tuple[Line, ...] = Field(max_length=3)


class Delta(Frozen):
    add: tuple[Line, ...] = Field(max_length=2)


class Memory(Stream[Playbook]):
    best: Scored[Playbook] = Scored[Playbook]()
    lessons: tuple[str, ...] = ()
    """From the latest batch."""
    numbered: int = 0
    validated_at: int = 0
    """Episodes played by the last validation."""
    tried: tuple[str, ...] = ()

    @classmethod
    def adopt(cls, playbook: Playbook) -> Self:
        """Return the memory that goes on from an earlier run's playbook."""
        numbered = max((int(bullet.id[1:]) for bullet in playbook.bullets), default=0)
        return cls(context=playbook, best=Scored[Playbook](context=playbook), numbered=numbered, tried=(playbook.id(),))

    def promote(self, evidence: Validation) -> Self:
        """Make the present playbook the best one."""
        return self.model_copy(update={"best": Scored[Playbook](context=self.context, scores=evidence.candidate)})

    def nominee(self, gate: Gate) -> Playbook | None:
        return self.best.context

    def view(self) -> list[Table]:
        """Return the bullets with their counts."""
        playbook = self.best.context or self.context
        rows = [bullet.model_dump() for bullet in playbook.bullets] if playbook else []
        columns = ("id", "helpful", "harmful", "text")
        return [Table(title="Bullets", rows=[{name: row[name] for name in columns} for row in rows])] if rows else []


class Reflected(Evidence):
    lessons: tuple[str, ...]
    tags: tuple[Tags, ...]
    replies: Replies

    def about(self, entry: str) -> list[str]:
        tags = [(tag, one) for one in self.tags for tag in ("helpful", "harmful")]
        return [f"The reflector called it {tag}." for tag, one in tags if entry in getattr(one, tag)]

    def summary(self) -> str:
        lessons = len(self.lessons)
        return f"The reflector drew {lessons} lesson{'' if lessons == 1 else 's'}.{self.replies.sentence()}"


class Merged(Evidence):
    update: Updated
    since: int
    """Episodes since the last validation."""
    period: int
    is_new: bool

    def summary(self) -> str:
        return self.update.summary()


@guard(
    lambda e: f"the playbook is not yet scored, and {e.since} episodes since the last >= {e.period}, or none is left"
)
def validation_due(evidence: Merged) -> bool:
    return evidence.is_new and (evidence.since >= evidence.period or not episodes_left(evidence.update))


def baseline(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Played]:
    """Score the context to beat."""
    best, evidence = starting(tools, memory.best, Split.VALIDATE)
    return memory.model_copy(update={"best": best}), evidence


def reflect(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Reflected]:
    """Tag the bullets, and draw lessons. Those are asked for without the playbook, which a small writer repeats."""
    bullets, episodes = list((memory.context or Playbook()).bullets), memory.episodes(tools)
    asked = [build_request(tools, PROMPTS, "reflect", Lesson, LESSON_TOKENS, [episode]) for episode in episodes]
    drawn = ask_forms(tools, asked, Lesson)
    asked = [
        build_request(tools, PROMPTS, "tag", Tags, TAG_TOKENS, [one], bullets=bullets) for one in episodes if bullets
    ]
    judged = [result for result in ask_forms(tools, asked, Tags) if result is not Fault.EMPTY]  # no bullet mattered
    tags = tuple(result for result in judged if isinstance(result, Tags))
    for one in tags:
        bullets = count_tags(bullets, one.helpful, one.harmful)
    lessons = tuple(dict.fromkeys(result.lesson for result in drawn if isinstance(result, Lesson)))
    after = memory.update(Playbook(bullets=tuple(bullets)), [*drawn, *judged]).model_copy(update={"lessons": lessons})
    return after, Reflected(lessons=lessons, tags=tags, replies=Replies().plus([*drawn, *judged]))


def curate(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Merged]:
    """Turn each lesson into new bullets, and merge them into the playbook."""
    settings, bullets = tools.settings, list((memory.context or Playbook()).bullets)
    requests = [
        build_request(tools, PROMPTS, "curate", Delta, LESSON_TOKENS, None, bullets=bullets, lesson=lesson)
        for lesson in memory.lessons
    ]
    results = [result for result in ask_forms(tools, requests, Delta) if result is not Fault.EMPTY]  # nothing to add
    texts = [text for result in results if isinstance(result, Delta) for text in result.add if text]
    if new := [Bullet(id=f"b{number}", text=text) for number, text in enumerate(texts, memory.numbered + 1)]:
        bullets = within(distinct([*bullets, *new], tools.embed, settings.alike), context_limit(tools), tools.count)
    after = memory.update(Playbook(bullets=tuple(bullets)), results)
    evidence = Merged(
        update=Updated.between(tools, memory, after, results),
        since=memory.played - memory.validated_at,
        period=settings.period,
        is_new=after.context is not None and after.context.id() not in memory.tried,
    )
    return after.model_copy(update={"lessons": (), "numbered": memory.numbered + len(new)}), evidence


def select(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Validation]:
    """Score the playbook against the best so far."""
    assert memory.context is not None
    evidence = against_best(tools, memory.context, memory.best)
    update = {"tried": (*memory.tried, evidence.context), "validated_at": memory.played}
    return memory.model_copy(update=update), evidence


def count(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Progress]:
    """Say how many episodes are left."""
    return memory, Progress(played=memory.played, wanted=stream.wanted(tools))


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    work = stream.workload(settings, memory, sizes, 3)
    validations = work.episodes // settings.period + (2 if state is State.BASELINE else 1)
    return work._replace(episodes=work.episodes + validations * sizes.tasks[Split.VALIDATE])


ACE = Method(
    name="ace",
    summary="Agentic Context Engineering: grows a playbook by small deltas, and keeps the best on validate.",
    settings=Settings,
    memory=Memory,
    context=Playbook,
    edges=edges(),
    handlers={
        State.BASELINE: baseline,
        State.PLAY: stream.play,
        State.REFLECT: reflect,
        State.CURATE: curate,
        State.VALIDATE: select,
        State.NEXT: count,
    },
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=PROMPTS,
    embeds=lambda settings: True,
    view=Memory.view,
    draft=lambda memory: memory.context,
    adopt=Memory.adopt,
)
