"""The curriculum chooses what to practise, and writes projects. It never grades, and has only a copy of the memory."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import partial

from evogate.core.messages import Request
from evogate.core.values import Frozen, storable
from evogate.engine.episode import VerifierResult
from evogate.engine.tools import Project, Tools
from evogate.engine.writer import Fault, Line, ask_all, fitted, schema_of
from evogate.envs.protocol import Ability, Practice
from evogate.machines.common.lessons import copies_example
from evogate.machines.rsiagent.notes import PROMPTS, likeness
from evogate.machines.rsiagent.settings import Settings

ROLE = "curriculum"
PROJECT_TOKENS, MOST_PROJECT_TOKENS, FIXTURE_TOKENS = 64, 400, 256
SHOWN_RESULTS = 4
EXAMPLE_THINGS = {"volume", "bass", "radio"}


class Decision(StrEnum):
    WAVE = "WAVE"
    SATURATED = "SATURATED"
    STALLED = "STALLED"
    PROJECT = "PROJECT"
    READY = "READY_FOR_TARGET"


class Result(Frozen):
    """What the curriculum learns of an episode."""

    task: str
    base: str
    """The instruction of the evolve task that it was made from."""
    outcome: VerifierResult
    diagnosis: str = ""
    committed: bool = True


class Outlook(Frozen):
    """All that the curriculum is given, beside the evolve tasks' instructions and files."""

    results: tuple[Result, ...]
    memory: dict[str, str]
    """Each file's lesson, or else its task."""


class Invented(Frozen):
    task: Line


class InventedWithFiles(Invented):
    setup: str


def neediest(instructions: Mapping[str, str], results: Sequence[Result], count: int, alike: float) -> list[str]:
    """Tasks of kinds that have not passed yet, and among those the least tried, each pick counting as a try."""

    def of_its_kind(id: str, task: str) -> bool:
        return likeness(instructions[id], task) >= alike

    passes = [result.task for result in results if result.outcome is VerifierResult.PASS and result.committed]
    need = {
        id: (any(of_its_kind(id, task) for task in passes), sum(of_its_kind(id, result.base) for result in results))
        for id in instructions
    }
    picked: list[str] = []
    while need and len(picked) < count:
        rivals = {id: sum(of_its_kind(id, instructions[other]) for other in picked) for id in need}
        picked.append(min(need, key=lambda id: (rivals[id], need[id])))
        del need[picked[-1]]
    return picked


def decide(tools: Tools[Settings], outlook: Outlook, offered: Sequence[Decision], target: str = "") -> Decision:
    """Only what the verdicts leave open is offered. The first stands when there is no usable answer."""
    if len(offered) == 1:
        return offered[0]

    def turns(results: Sequence[Result]) -> list[tuple[str, str]]:
        return PROMPTS.turns("decide", results=results[::-1], memory=outlook.memory, offered=offered, target=target)

    template = Request((), ROLE, 16, tuple(decision.value for decision in offered))
    request = fitted(tools, template, turns, outlook.results[::-1][:SHOWN_RESULTS])
    said = tools.ask([request])[0].text if request else ""
    return Decision(said) if said in offered else offered[0]


def invent(
    tools: Tools[Settings], outlook: Outlook, bases: Sequence[str], first_number: int
) -> list[tuple[Project, Fault | None]]:
    """One project for each base. With a fault, the base's own instruction stands in."""
    settings, instructions, starts = tools.settings, tools.instructions(), tools.starts(bases)
    form = InventedWithFiles if settings.fixtures == "written" and Ability.PROGRAMS in tools.abilities else Invented
    longest = max(tools.count(instructions[base]) for base in bases)
    tokens = min(max(PROJECT_TOKENS, 2 * longest), MOST_PROJECT_TOKENS) + FIXTURE_TOKENS * (form is InventedWithFiles)
    template = Request((), ROLE, tokens, None, schema_of(form), settings.temperature)

    def turns(base: str, shown: Sequence[str]) -> list[tuple[str, str]]:
        met = [result for result in outlook.results if likeness(result.base, instructions[base]) >= settings.alike]
        last, with_setup = met[-1] if met else None, form is InventedWithFiles
        start = "\n".join(shown).strip()
        return PROMPTS.turns("project", task=instructions[base], start=start, last=last, with_setup=with_setup)

    requests = [fitted(tools, template, partial(turns, base), ["", *starts[base].splitlines()]) for base in bases]
    answers, projects = ask_all(tools, [(request, form) for request in requests]), []
    for number, (base, request, written) in enumerate(zip(bases, requests, answers, strict=True), first_number):
        if request and isinstance(written, Invented):
            copied = copies_example(written.task, request, EXAMPLE_THINGS)
            written = Fault.COPIED if copied else written if written.task else Fault.EMPTY
        fault, input = (written, instructions[base]) if isinstance(written, Fault) else (None, written.task)
        prepare = written.setup if isinstance(written, InventedWithFiles) else ""
        practice = Practice(base=base, invented=True, prepare=storable(prepare))
        projects.append((Project(id=f"p{number}", input=input, practice=practice), fault))
    return projects
