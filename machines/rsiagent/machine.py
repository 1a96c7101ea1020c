"""RSIAgent: waves of broad practice, then deep work on one target at a time, and then a frozen memory."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from math import ceil

from evogate.engine.actors.verifier.exploring import REDRAWS
from evogate.engine.context import EMPTY
from evogate.engine.ending import Ending
from evogate.engine.episode import VerifierResult
from evogate.engine.machine import Edge, Method, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Project, Tools
from evogate.envs.protocol import Ability, Practice, Split
from evogate.machines.rsiagent import curriculum, learning
from evogate.machines.rsiagent.curriculum import Decision, Result
from evogate.machines.rsiagent.evidence import Aimed, Committed, Distilled, Judged, Planned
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


def _decided(wanted: str) -> Callable[[Planned], str]:
    return lambda e: f"the decision ({e.decision or 'none'}, of {', '.join(e.offered) or 'none'} offered) is {wanted}"


def _judged(wanted: str) -> Callable[[Judged], str]:
    return lambda e: f"the verdicts ({', '.join(e.outcomes) or 'none'}) are {wanted}"


@guard(_decided("to practise"))
def wants_practice(evidence: Planned) -> bool:
    return evidence.decision in (Decision.WAVE, Decision.PROJECT)


@guard(_decided(Decision.SATURATED))
def is_saturated(evidence: Planned) -> bool:
    return evidence.decision is Decision.SATURATED


@guard(_decided(Decision.STALLED))
def is_stalled(evidence: Planned) -> bool:
    return evidence.decision is Decision.STALLED


@guard(
    lambda e: f"there was practice since the last round ({e.target.practised}), or it failed ({not e.target.passed})"
)
def needs_a_round(evidence: Planned) -> bool:
    return evidence.target is not None and (evidence.target.practised or not evidence.target.passed)


@guard(_judged("all PASS or FAIL"))
def all_judged(evidence: Judged) -> bool:
    return bool(evidence.outcomes) and VerifierResult.UNVERIFIED not in evidence.outcomes


@guard(_judged("one PASS"))
def passed(evidence: Judged) -> bool:
    return evidence.outcomes == [VerifierResult.PASS]


@guard(_judged("one FAIL"))
def failed(evidence: Judged) -> bool:
    return evidence.outcomes == [VerifierResult.FAIL]


@guard(lambda e: f"{e.waiting} projects still to commit > 0")
def others_wait(evidence: Committed) -> bool:
    return evidence.waiting > 0


@guard(lambda e: f"the phase ({e.version.phase}) is broad")
def is_broad(evidence: Committed) -> bool:
    return evidence.version.phase == "broad"


@guard(lambda e: "the target has stalled, used its rounds, or passed under policy=verifier_pass")
def target_closed(evidence: Committed) -> bool:
    return evidence.target_closed


@guard(lambda e: f"a target is left ({e.target or 'none'})")
def has_target(evidence: Aimed) -> bool:
    return evidence.target is not None


EDGES = (
    Edge("wave", State.PLAN, State.WAVE, wants_practice),
    Edge("saturated", State.PLAN, State.AIM, is_saturated),
    Edge("stalled", State.PLAN, State.AIM, is_stalled),
    Edge("go_deep", State.PLAN, State.AIM),
    Edge("barrier", State.WAVE, State.DISTIL, all_judged),
    Edge("unverified", State.WAVE, State.PLAN, None, Memory.discarding),
    Edge("reconcile", State.DISTIL, State.RECONCILE),
    Edge("next_commit", State.RECONCILE, State.DISTIL, others_wait),
    Edge("next_wave", State.RECONCILE, State.PLAN, is_broad),
    Edge("next_target", State.RECONCILE, State.AIM, target_closed),
    Edge("review", State.RECONCILE, State.REVIEW),
    Edge("attempt", State.AIM, State.ATTEMPT, has_target),
    Edge("freeze", State.AIM, Ending.NOMINATE),
    Edge("pass", State.ATTEMPT, State.DISTIL, passed),
    Edge("fail", State.ATTEMPT, State.DISTIL, failed),
    Edge("unverified", State.ATTEMPT, State.AIM, None, Memory.discarding),
    Edge("project", State.REVIEW, State.PRACTISE, wants_practice),
    Edge("stalled", State.REVIEW, State.ATTEMPT, is_stalled),
    Edge("ready_for_target", State.REVIEW, State.ATTEMPT, needs_a_round),
    Edge("next_target", State.REVIEW, State.AIM),
    Edge("pass", State.PRACTISE, State.DISTIL, passed),
    Edge("fail", State.PRACTISE, State.DISTIL, failed),
    Edge("unverified", State.PRACTISE, State.REVIEW, None, Memory.discarding),
)


def plan(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Planned]:
    settings = tools.settings
    if memory.projects >= settings.projects:
        return memory, Planned(offered=(), decision=None)
    bases = curriculum.neediest(tools.instructions(), memory.results, settings.wave, settings.alike)
    passes = [result.outcome is VerifierResult.PASS for result in memory.results[-settings.wave :]]
    offered = [Decision.WAVE]
    if passes:
        offered += [Decision.SATURATED] * all(passes) + [Decision.STALLED] * (not any(passes))
    return _consult(tools, memory, offered, bases)


def review(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Planned]:
    target = memory.targets[-1]
    may_practise = target.projects < tools.settings.target_projects and target.id in tools.instructions()
    no_headway = target.practised and not target.passed and memory.results[-1].outcome is not VerifierResult.PASS
    offered = [Decision.READY, *[Decision.PROJECT] * may_practise, *[Decision.STALLED] * no_headway]
    memory, evidence = _consult(tools, memory, offered, [target.id], target)
    if evidence.projects:
        return memory.aiming(projects=target.projects + 1, practised=True), evidence
    return memory.aiming(stalled=is_stalled(evidence)), evidence


def _consult(
    tools: Tools[Settings], memory: Memory, offered: list[Decision], bases: list[str], target: Target | None = None
) -> tuple[Memory, Planned]:
    outlook = memory.outlook()
    decision = curriculum.decide(tools, outlook, offered, tools.instructions().get(target.id, "") if target else "")
    practises = decision in (Decision.WAVE, Decision.PROJECT)
    made = curriculum.invent(tools, outlook, bases, memory.projects + 1) if practises else []
    projects, faults = tuple(project for project, _ in made), {project.id: fault for project, fault in made if fault}
    evidence = Planned(offered=tuple(offered), decision=decision, projects=projects, faults=faults, target=target)
    memory = memory.counting(*(fault for _, fault in made))
    return memory.changed(planned=projects, projects=memory.projects + len(projects)), evidence


def practise(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Judged]:
    """All projects read one version of the memory, and none is committed before all have their verdicts."""
    return _play(tools, memory, memory.planned)


def attempt(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Judged]:
    target = memory.targets[-1]
    own = Project(id=target.id, input=tools.instructions().get(target.id, ""), practice=Practice(base=target.id))
    memory, evidence = _play(tools, memory, [own])
    return memory.aiming(rounds=target.rounds + 1, passed=passed(evidence), practised=False), evidence


def _play(tools: Tools[Settings], memory: Memory, projects: Sequence[Project]) -> tuple[Memory, Judged]:
    settings, unskipped = tools.settings, tools.instructions()
    projects = [project for project in projects if project.practice.base in unskipped]
    # Each step has a lap of its own, so that a target's second round does not repeat the draws of its first.
    episodes = tools.practise(
        memory.folder or EMPTY,
        projects,
        explore=settings.explore,
        attempts=settings.attempts,
        epoch=len(memory.results),
    )
    results = [
        Result(task=project.input, base=unskipped[project.practice.base], outcome=last.outcome, diagnosis=last.findings)
        for project, last in zip(projects, (episode.verdicts[-1] for episode in episodes), strict=True)
    ]
    evidence = Judged(verdicts={episode.task: episode.verdicts for episode in episodes})
    return memory.changed(planned=(), judged=tuple(episodes), results=(*memory.results, *results)), evidence


def distil(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Distilled]:
    draft = learning.distil(tools, memory.judged[0])
    results, index = list(memory.results), len(memory.results) - len(memory.judged)
    diagnosis = f"{results[index].diagnosis} {draft.note.lesson}".strip()
    results[index] = results[index].model_copy(update={"diagnosis": diagnosis})
    return memory.counting(draft.fault).changed(draft=draft, results=tuple(results)), Distilled(draft=draft)


def reconcile(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Committed]:
    assert memory.draft is not None
    settings, (episode, *waiting) = tools.settings, memory.judged
    tree, resolution = learning.reconcile(tools, memory.tree, memory.draft)
    tokens = min(settings.context_tokens, tools.context_room())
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
    return memory.changed(folder=folder, versions=versions, judged=tuple(waiting), draft=None), evidence


def _is_closed(target: Target, settings: Settings) -> bool:
    stops_at_pass = target.passed and settings.policy == "verifier_pass"
    return stops_at_pass or target.stalled or target.rounds >= settings.target_rounds


def aim(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Aimed]:
    done = {target.id for target in memory.targets}
    left = {id: task for id, task in tools.instructions().items() if id not in done}
    if not left or len(done) >= tools.settings.targets:
        return memory, Aimed(target=None)
    (id,) = curriculum.neediest(left, memory.results, 1, tools.settings.alike)
    return memory.changed(targets=(*memory.targets, Target(id=id))), Aimed(target=id, task=left[id])


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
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
    nominee=Memory.nominee,
    report=Memory.report,
    starved=lambda memory: 0 < memory.written == sum(memory.unusable.values()),
    workload=workload,
    prompts=PROMPTS,
    needs=frozenset([Ability.SNAPSHOT, Ability.NEW_TASKS]),
    actor={"verify": True, "attempts": 2},
    roles=(curriculum.ROLE,),
    view=Memory.view,
    draft=lambda memory: memory.folder,
    adopt=lambda folder: Memory(folder=folder),
)
