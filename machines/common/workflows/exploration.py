"""The state EXPLORE, which methods share: one round of play without a model, and what it leaves in the memory."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.engine.machine import Evidence, guard
from evogate.engine.tools import Rollout, Tools
from evogate.envs.protocol import Ability
from evogate.machines.common.learned import Way
from evogate.machines.common.routines.learning import Learner
from evogate.machines.common.routines.routine import Routine, Routines
from evogate.machines.common.workflows.experience import Experience, Try
from evogate.machines.common.workflows.induction import Course
from evogate.machines.common.workflows.repertoire import Repertoire
from evogate.machines.common.workflows.scheduling import Scheduler
from evogate.machines.common.workflows.workflow import Workflow

BATCH = 16
BATCHES = 4
"""In one round."""


class ExploringSettings(Frozen):
    explore_steps: int = Field(30_000, ge=0)
    """Steps that may be taken without a model, to find workflows in a game or of tool calls. 0 finds none."""


class Exploration(Frozen):
    """What goes from round to round."""

    rollouts: tuple[Rollout, ...] = ()
    shortened: tuple[Course, ...] = ()
    """The new wins, without their detours."""
    steps: int = 0
    """With those of the replays that cut the detours."""
    repertoire: Repertoire | Routines | None = None

    def report(self) -> str:
        """Say in a sentence what the exploration took and found, if it took anything."""
        if not self.steps:
            return ""
        count = len(self.repertoire.workflows) if self.repertoire else 0
        return f"Exploring took {self.steps:,} steps without a model, and found {_workflows(count)}."


class Explored(Evidence):
    scores: tuple[tuple[str, float], ...]
    """The task and score of each episode."""
    tries: dict[Way, int]
    gains: dict[Way, int]
    """The tries that scored."""
    solved: int
    tasks: int
    steps: int
    """In all rounds."""
    budget: int
    finished: bool
    """Whether nothing was left to try, or no steps to try it with."""
    workflows: tuple[Workflow | Routine, ...]

    def reported(self) -> list[object]:
        return list(self.scores)

    def summary(self) -> str:
        counted = {way: count for way, count in self.tries.items() if way not in (Way.CUT, Way.LOOK_UP)}
        tries = ", ".join(f"{way} {self.gains.get(way, 0)} of {count}" for way, count in counted.items())
        return (
            f"After {self.steps:,} of {self.budget:,} steps without a model, {self.solved} of {self.tasks} evolve "
            f"tasks are won, with {_workflows(len(self.workflows))} kept. Tries that scored: {tries or 'none'}."
        )

    def about(self, entry: str) -> list[str]:
        return [f"It is for {own.goals()}: {own.text()}. {own.record()}" for own in self.workflows if own.id == entry]


def _workflows(count: int) -> str:
    return "1 workflow" if count == 1 else f"{count} workflows"


@guard(lambda e: f"tasks are left to try, and {e.steps:,} of {e.budget:,} steps leave room for a try")
def tries_left(evidence: Explored) -> bool:
    return not evidence.finished


@guard(lambda e: f"{len(e.workflows)} workflows were kept > 0")
def found_workflows(evidence: Explored) -> bool:
    return bool(evidence.workflows)


def can_explore(tools: Tools[Any]) -> bool:
    """Say whether a run explores: its settings allow that, and code can take steps for its agent."""
    return tools.can_pilot and bool(tools.settings.explore_steps)


def explore(tools: Tools[Any], memory: Exploration) -> tuple[Exploration, Explored]:
    """Play a few batches, each planned from all that came before, and induce the workflows anew."""
    if tools.offered:
        return _explore_calls(tools)
    budget, inputs = tools.settings.explore_steps, {id: task.input for id, task in tools.evolve_tasks.items()}
    episodes = [episode for episode in tools.episodes(*memory.rollouts) if episode.task in inputs]
    shortened = [course for course in memory.shortened if course.task in inputs]
    rollouts, steps, earlier = list(memory.rollouts), memory.steps, len(episodes)
    draw, replayable = tools.random("exploration"), Ability.REPLAY in tools.abilities
    for batch in range(BATCHES + 1):
        experience = Experience(episodes, shortened)
        pilots = Scheduler(experience, inputs, replayable, draw).batch(min(BATCH, (budget - steps) // tools.max_steps))
        if not pilots or batch == BATCHES:
            break
        rollouts.append(tools.explore(pilots))
        played = tools.episodes(rollouts[-1])
        steps += sum(len(episode.steps) for episode in played)
        cut = []
        if wins := _new_wins(played, experience)[: (budget - steps) // tools.max_steps]:
            cut = tools.shorten(wins, most_steps=(budget - steps) // len(wins))
        steps += sum(episode.replayed for episode in cut)
        shortened += map(Course.of, cut)
        episodes += played

    after = Exploration(
        rollouts=tuple(rollouts), shortened=tuple(shortened), steps=steps, repertoire=experience.repertoire()
    )
    evidence = Explored(
        scores=tuple((episode.task, episode.score) for episode in episodes[earlier:]),
        tries=Counter(Try.of(episode).way for episode in episodes[earlier:]),
        gains=Counter(Try.of(episode).way for episode in episodes[earlier:] if episode.score > episode.start_score),
        solved=sum(experience.score(task) == 1 for task in inputs),
        tasks=len(inputs),
        steps=steps,
        budget=budget,
        finished=not pilots,
        workflows=after.repertoire.workflows if after.repertoire else (),
    )
    return after, evidence


def _explore_calls(tools: Tools[Any]) -> tuple[Exploration, Explored]:
    """Calls take a moment each, so one round does it all."""
    learner = Learner(tools, tools.settings.explore_steps)
    routines, played = learner.learn(), learner.played
    evidence = Explored(
        scores=tuple((episode.task, episode.score) for _, episode in played),
        tries=Counter(way for way, _ in played),
        gains=Counter(way for way, episode in played if episode.score),
        solved=len({episode.task for _, episode in played if episode.score == 1}),
        tasks=len(tools.evolve_tasks),
        steps=learner.steps,
        budget=tools.settings.explore_steps,
        finished=True,
        workflows=routines.workflows if routines else (),
    )
    return Exploration(rollouts=tuple(learner.rollouts[-1:]), steps=learner.steps, repertoire=routines), evidence


def _new_wins(played: Sequence[Episode], experience: Experience) -> list[Episode]:
    """Return the episodes that beat their task's best, but for those that followed a plan, which have no detours."""
    return [
        episode
        for episode in played
        if episode.score > max(episode.start_score, experience.score(episode.task))
        and Try.of(episode).way is not Way.FOLLOW
    ]
