"""RSIAgent: a folder of notes, learned from practice that a verifier judges, with no gold answers.

In the broad phase a curriculum invents projects (PLAN), which are played side by side (WAVE). In the deep phase it
picks an evolve task (AIM), plays it (ATTEMPT), and may set more practice for it (REVIEW, PRACTISE). In both, each
judged episode becomes a note (DISTIL) that is merged into the folder (RECONCILE). The last folder is the nominee.
The guards are in `evidence.py`.
"""

from collections.abc import Sequence
from enum import Enum, auto
from math import ceil

from evogate.engine.actors.model import MARGIN_TOKENS
from evogate.engine.actors.verifier.exploring import REDRAWS
from evogate.engine.context import EMPTY
from evogate.engine.ending import Ending
from evogate.engine.episode import VerifierResult
from evogate.engine.machine import Edge, Method
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Project, Tools
from evogate.envs.protocol import Ability, Split
from evogate.machines.rsiagent import curriculum, learning
from evogate.machines.rsiagent.curriculum import Decision, Result
from evogate.machines.rsiagent.evidence import (
    Aimed,
    Committed,
    Distilled,
    Judged,
    Planned,
    all_judged,
    failed,
    has_target,
    is_broad,
    is_saturated,
    is_stalled,
    needs_a_round,
    others_wait,
    passed,
    target_closed,
    wants_practice,
)
from evogate.machines.rsiagent.folder import Folder
from evogate.machines.rsiagent.memory import Memory, Target, Version
from evogate.machines.rsiagent.notes import PROMPTS, diff
from evogate.machines.rsiagent.settings import Settings


class State(Enum):
    PLAN = auto()
    WAVE = auto()
    DISTIL = auto()
    RECONCILE = auto()
    AIM = auto()
    ATTEMPT = auto()
    REVIEW = auto()
    PRACTISE = auto()


EDGES = (
    Edge("wave", State.PLAN, State.WAVE, wants_practice),
    Edge("saturated", State.PLAN, State.AIM, is_saturated),
    Edge("stalled", State.PLAN, State.AIM, is_stalled),
    Edge("go_deep", State.PLAN, State.AIM),
    Edge("barrier", State.WAVE, State.DISTIL, all_judged),
    Edge("unverified", State.WAVE, State.PLAN, None, Memory.discard),
    Edge("reconcile", State.DISTIL, State.RECONCILE),
    Edge("next_commit", State.RECONCILE, State.DISTIL, others_wait),
    Edge("next_wave", State.RECONCILE, State.PLAN, is_broad),
    Edge("next_target", State.RECONCILE, State.AIM, target_closed),
    Edge("review", State.RECONCILE, State.REVIEW),
    Edge("attempt", State.AIM, State.ATTEMPT, has_target),
    Edge("freeze", State.AIM, Ending.NOMINATE),
    Edge("pass", State.ATTEMPT, State.DISTIL, passed),
    Edge("fail", State.ATTEMPT, State.DISTIL, failed),
    Edge("unverified", State.ATTEMPT, State.AIM, None, Memory.discard),
    Edge("project", State.REVIEW, State.PRACTISE, wants_practice),
    Edge("stalled", State.REVIEW, State.ATTEMPT, is_stalled),
    Edge("ready_for_target", State.REVIEW, State.ATTEMPT, needs_a_round),
    Edge("next_target", State.REVIEW, State.AIM),
    Edge("pass", State.PRACTISE, State.DISTIL, passed),
    Edge("fail", State.PRACTISE, State.DISTIL, failed),
    Edge("unverified", State.PRACTISE, State.REVIEW, None, Memory.discard),
)


def plan(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Planned]:
    """Let the curriculum set another wave of projects, or end the broad phase."""
    settings = tools.settings
    if memory.projects >= settings.projects:
        return memory, Planned(offered=(), decision=None)
    bases = curriculum.neediest(curriculum.instructions_of(tools), memory.results, settings.wave, settings.alike)
    passes = [result.outcome is VerifierResult.PASS for result in memory.results[-settings.wave :]]
    offered = [Decision.WAVE]
    if passes and all(passes):
        offered.append(Decision.SATURATED)
    elif passes and not any(passes):
        offered.append(Decision.STALLED)
    return _consult(tools, memory, offered, bases)


def review(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Planned]:
    """Let the curriculum set a project for the present target, or go back to the target."""
    target = memory.targets[-1]
    offered = [Decision.READY]
    if target.projects < tools.settings.target_projects and target.id in tools.evolve_tasks:
        offered.append(Decision.PROJECT)
    if target.practised and not target.passed and memory.results[-1].outcome is not VerifierResult.PASS:
        offered.append(Decision.STALLED)
    memory, evidence = _consult(tools, memory, offered, [target.id], target)
    if evidence.projects:
        return memory.replace_target(projects=target.projects + 1, practised=True), evidence
    return memory.replace_target(stalled=is_stalled(evidence)), evidence


def _consult(
    tools: Tools[Settings], memory: Memory, offered: list[Decision], bases: list[str], target: Target | None = None
) -> tuple[Memory, Planned]:
    outlook, instructions = memory.outlook(), curriculum.instructions_of(tools)
    decision = curriculum.decide(tools, outlook, offered, instructions.get(target.id, "") if target else "")
    practises = decision in (Decision.WAVE, Decision.PROJECT)
    made = curriculum.invent(tools, outlook, bases, memory.projects + 1) if practises else []
    projects, faults = tuple(project for project, _ in made), {project.id: fault for project, fault in made if fault}
    evidence = Planned(offered=tuple(offered), decision=decision, projects=projects, faults=faults, target=target)
    memory = memory.count_replies(*(fault for _, fault in made))
    return memory.replace(planned=projects, projects=memory.projects + len(projects)), evidence


def practise(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Judged]:
    """Play the planned projects. All read one version of the memory, and none is committed before all are judged."""
    return _play(tools, memory, memory.planned)


def attempt(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Judged]:
    """Play one round of the present target."""
    target = memory.targets[-1]
    memory, evidence = _play(tools, memory, curriculum.as_projects(tools, [target.id]))
    return memory.replace_target(rounds=target.rounds + 1, passed=passed(evidence), practised=False), evidence


def _play(tools: Tools[Settings], memory: Memory, projects: Sequence[Project]) -> tuple[Memory, Judged]:
    settings, unskipped = tools.settings, curriculum.instructions_of(tools)
    projects = [project for project in projects if project.practice.base in unskipped]
    # Each step has an epoch of its own, so that a target's second round does not repeat the draws of its first.
    folder, epoch = memory.folder or EMPTY, len(memory.results)
    episodes = tools.play(folder, projects, explore=settings.explore, attempts=settings.attempts, epoch=epoch)
    results = [
        Result(task=project.input, base=unskipped[project.practice.base], outcome=last.outcome, diagnosis=last.findings)
        for project, last in zip(projects, (episode.verdicts[-1] for episode in episodes), strict=True)
    ]
    evidence = Judged(verdicts={episode.task: episode.verdicts for episode in episodes})
    return memory.replace(planned=(), judged=tuple(episodes), results=(*memory.results, *results)), evidence


def distil(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Distilled]:
    """Draft a note from the first episode that waits for its commit."""
    draft = learning.distil(tools, memory.judged[0])
    results, index = list(memory.results), len(memory.results) - len(memory.judged)
    diagnosis = f"{results[index].diagnosis} {draft.note.lesson}".strip()
    results[index] = results[index].model_copy(update={"diagnosis": diagnosis})
    return memory.count_replies(draft.fault).replace(draft=draft, results=tuple(results)), Distilled(draft=draft)


def reconcile(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Committed]:
    """Merge the draft into the folder, as a new version."""
    assert memory.draft is not None
    settings, (episode, *waiting) = tools.settings, memory.judged
    tree, resolution = learning.reconcile(tools, memory.tree, memory.draft)
    room = (tools.window - tools.reserved_tokens) // 2 - tools.count_bare_prompt() - MARGIN_TOKENS
    tokens = min(settings.context_tokens, room)
    folder = Folder(tree=tree, reads=None, tokens=tokens, guesses=settings.guesses)
    if settings.reading == "listing" or folder.guidance().tokens(tools.count) > folder.tokens:
        folder = folder.model_copy(update={"reads": settings.reads})
    version = Version(
        phase="deep" if memory.targets else "broad",
        project=episode.task,
        task=episode.goal,
        verdict=episode.verdicts[-1],
        resolution=resolution,
        diff=diff(memory.tree, tree),
    )
    evidence = Committed(
        number=len(memory.versions) + 1,
        version=version,
        paths=tuple(path for path in sorted({*memory.tree, *tree}) if memory.tree.get(path) != tree.get(path)),
        waiting=len(waiting),
        target_closed=bool(memory.targets) and _is_closed(memory.targets[-1], settings),
    )
    versions = (*memory.versions, version)
    return memory.replace(folder=folder, versions=versions, judged=tuple(waiting), draft=None), evidence


def _is_closed(target: Target, settings: Settings) -> bool:
    stops_at_pass = target.passed and settings.policy == "verifier_pass"
    return stops_at_pass or target.stalled or target.rounds >= settings.target_rounds


def aim(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Aimed]:
    """Take the next target, if any is left: kinds that have not passed go first, and then the least tried."""
    done = {target.id for target in memory.targets}
    left = {id: task for id, task in curriculum.instructions_of(tools).items() if id not in done}
    if not left or len(done) >= tools.settings.targets:
        return memory, Aimed(target=None)
    (id,) = curriculum.neediest(left, memory.results, 1, tools.settings.alike)
    return memory.replace(targets=(*memory.targets, Target(id=id))), Aimed(target=id, task=left[id])


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    broad = 0 if memory.targets else ceil(max(0, settings.projects - memory.projects) / settings.wave) * settings.wave
    spent = memory.targets[-1].rounds + memory.targets[-1].projects if memory.targets else 0
    each = settings.target_rounds + settings.target_projects
    played = broad + len(memory.planned) + max(0, (settings.targets - len(memory.targets[:-1])) * each - spent)
    return Workload(
        episodes=ceil(played * settings.attempts / sizes.attempts),
        auxiliary_calls=played * settings.attempts * (REDRAWS + settings.reads)
        + sizes.tasks[Split.TEST] * sizes.attempts * settings.reads,
        lessons=4 * played + 2 * len(memory.judged),  # to decide, invent, distil and reconcile
        contexts=played,
        context_entries=2 * settings.projects,
        context_tokens=settings.context_tokens,
    )


RSIAGENT = Method(
    name="rsiagent",
    summary="Practises on projects that it invents, judged by a verifier, and keeps what worked as a folder of notes.",
    settings=Settings,
    memory=Memory,
    context=Folder,
    edges=EDGES,
    handlers={
        State.PLAN: plan,
        State.WAVE: practise,
        State.DISTIL: distil,
        State.RECONCILE: reconcile,
        State.AIM: aim,
        State.ATTEMPT: attempt,
        State.REVIEW: review,
        State.PRACTISE: practise,
    },
    starved=lambda memory: memory.replies.starved,
    workload=workload,
    prompts=PROMPTS,
    needs=frozenset([Ability.SNAPSHOT, Ability.NEW_TASKS]),
    actor={"verify": True, "attempts": 2},
    roles=(curriculum.ROLE,),
    view=Memory.view,
    draft=lambda memory: memory.folder,
    adopt=lambda folder: Memory(folder=folder),
)
