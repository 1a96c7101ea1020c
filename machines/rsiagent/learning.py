"""The only way into the memory: the actor distils one judged episode, and reconciles that with what is there."""

from collections.abc import Sequence
from typing import Literal, TypeVar

from evogate.core.messages import Request
from evogate.core.text import shortened, words
from evogate.core.values import Frozen
from evogate.engine.episode import Episode, VerifierResult
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Line, fit_form, fit_request
from evogate.machines.common.asking import ask_forms
from evogate.machines.rsiagent.notes import PROMPTS, Note, Said, Tree, free_path, likeness
from evogate.machines.rsiagent.settings import Settings

T = TypeVar("T")
Resolution = Literal["added", "confirmed", "replaced", "kept the old", "kept both", "doubted"]

LESSON_TOKENS = 64
OUTPUT_CHARS = 300
KEPT = 3
"""The most errors, and the most doubts, in a file. The oldest go first."""
EXAMPLE_THINGS = {"kiln", "glaze", "cone"}
COMMON = {"the", "and", "for", "all", "not", "from", "with"}
KEEP: dict[str, Resolution] = {"OLD": "kept the old", "NEW": "replaced", "BOTH": "kept both"}


class Written(Frozen):
    name: Line
    lesson: Line


class Draft(Frozen):
    name: str
    note: Note
    fault: Fault | None = None
    """Why it holds no lesson."""


def distil(tools: Tools[Settings], episode: Episode) -> Draft:
    """Draft a note: code quotes what was seen, and the actor names it and says what it teaches."""
    verdict = episode.verdicts[-1]
    outputs = [*(step.observation for step in episode.steps[1:]), episode.last_observation]
    said = [
        Said(action=step.action, output=shortened(output, lambda text: len(text) <= OUTPUT_CHARS))
        for step, output in zip(episode.steps, outputs, strict=True)
    ]
    errors = _latest([one for one, step in zip(said, episode.steps, strict=True) if step.failed])
    note = Note(task=episode.goal, errors=errors)
    if verdict.outcome is not VerifierResult.PASS:
        note = note.model_copy(update={"doubts": (verdict.findings or "It failed.",)})
    elif kept := [number for number, step in enumerate(episode.steps) if step.changed or not step.failed]:
        steps = {"steps": tuple(said[n] for n in kept), "cases": tools.cases(_only(episode, kept)), "passes": 1}
        note = note.model_copy(update=steps)

    def turns(shown: Sequence[Said]) -> list[tuple[str, str]]:
        return PROMPTS.turns("distil", task=episode.goal, steps=shown[::-1], verdict=verdict)

    request = fit_form(tools, "distil", Written, LESSON_TOKENS, turns, said[::-1])
    (written,) = ask_forms(tools, [request], Written, EXAMPLE_THINGS)
    if isinstance(written, Fault):
        return Draft(name=episode.goal, note=note, fault=written)
    name = written.name or episode.goal
    if words(written.lesson) & _particulars(episode):
        return Draft(name=name, note=note, fault=Fault.SPECIFIC)
    return Draft(name=name, note=note.model_copy(update={"lesson": written.lesson}))


def _particulars(episode: Episode) -> set[str]:
    """Return the task's words that actions took as arguments. A lesson that names one mostly retells the task."""
    arguments = (word for step in episode.steps if "\n" not in step.action for word in step.action.split()[2:])
    return words(episode.goal) & words(" ".join(word for word in arguments if not word.startswith("-"))) - COMMON


def _only(episode: Episode, kept: Sequence[int]) -> Episode:
    """Return the episode as if the other steps, which failed and changed nothing, had never been taken."""
    seen = [episode.steps[0], *(episode.steps[number + 1] for number in kept[:-1])]
    steps = (
        episode.steps[number].model_copy(update={"observation": before.observation, "cue": before.cue})
        for number, before in zip(kept, seen, strict=True)
    )
    return episode.model_copy(update={"steps": tuple(steps)})


def reconcile(tools: Tools[Settings], tree: Tree, draft: Draft) -> tuple[dict[str, Note], Resolution]:
    """Return the next tree. What went wrong on a kind of task stays with the file that then stands for that kind."""
    new, others = draft.note, dict(tree)
    alike = [path for path, note in tree.items() if likeness(note.task, new.task) >= tools.settings.alike]
    path = max(alike, key=lambda path: (_form(tree[path]) == _form(new) != [], tree[path].passes), default=None)
    if path is None:
        return others | {_path(draft, tree): new}, "added"
    old = others.pop(path)
    resolution: Resolution
    if not new.steps:
        resolution = "doubted"
    elif not old.steps:
        resolution = "replaced"
    elif _form(old) == _form(new):
        resolution = "confirmed"
    else:
        resolution = _choose(tools, old, new)
    if resolution == "kept both":
        return {**tree, _path(draft, tree): new}, resolution
    troubles = {"errors": _latest([*old.errors, *new.errors]), "doubts": _latest([*old.doubts, *new.doubts])}
    if resolution == "replaced":
        return others | {path if old.steps else _path(draft, tree): new.model_copy(update=troubles)}, resolution
    lesson = old.lesson if old.steps and (old.lesson or resolution != "confirmed") else new.lesson or old.lesson
    update = troubles | {"lesson": lesson, "passes": old.passes + 1 if resolution == "confirmed" else old.passes}
    return {**tree, path: old.model_copy(update=update)}, resolution


def _choose(tools: Tools[Settings], old: Note, new: Note) -> Resolution:
    """Have the actor choose between two procedures that passed. Without an answer, both are kept."""
    template = Request((), "reconcile", 8, tuple(KEEP))
    request = fit_request(tools, template, lambda _: PROMPTS.turns("reconcile", old=old, new=new), [None])
    return KEEP.get(tools.ask([request])[0].text if request else "", "kept both")


def _path(draft: Draft, tree: Tree) -> str:
    return free_path("procedures" if draft.note.steps else "failures", draft.name, tree)


def _form(note: Note) -> list[list[str]]:
    """Return a note's actions, without the arguments that they took from the task or from an output."""
    given = " ".join([note.task, *(step.output for step in note.steps)])
    particular = {word.strip(".,:;?!\"'") for word in given.casefold().split()}
    return [
        [word for place, word in enumerate(step.action.casefold().split()) if place < 2 or word not in particular]
        for step in note.steps
    ]


def _latest(items: Sequence[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))[-KEPT:]
