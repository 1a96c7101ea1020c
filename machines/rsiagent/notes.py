"""The memory's files."""

import difflib
import re
from collections.abc import Mapping

from evogate.core.prompts import Prompts
from evogate.core.text import words
from evogate.core.values import Frozen
from evogate.engine.context import Case

PROMPTS = Prompts(__file__)


class Said(Frozen):
    action: str
    output: str


class Note(Frozen):
    """One file. Only a PASS gives it ``steps``, so no failure can stand as a procedure."""

    task: str
    lesson: str = ""
    """In the actor's words."""
    steps: tuple[Said, ...] = ()
    cases: tuple[Case, ...] = ()
    """The steps as turns."""
    passes: int = 0
    errors: tuple[Said, ...] = ()
    """Actions that failed, with what they printed."""
    doubts: tuple[str, ...] = ()
    """What the verifier found in failures on such tasks."""

    @property
    def text(self) -> str:
        """Return the note as its file reads."""
        return PROMPTS.render("file", note=self)


Tree = Mapping[str, Note]
"""By path."""


def likeness(one: str, other: str) -> float:
    """Return the share of two instructions' words that both have, numbers aside."""
    a, b = ({word for word in words(text) if not word.isdecimal()} for text in (one, other))
    return len(a & b) / len(a | b) if a | b else 1.0


def free_path(folder: str, name: str, tree: Tree) -> str:
    """Return an unused path that is safe on any file system, whatever the name."""
    stem = "-".join(re.findall(r"[a-z0-9]+", name.casefold())[:4])[:40] or "note"
    if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", stem):  # devices on Windows
        stem += "-note"
    paths = [f"{folder}/{stem}.md", *(f"{folder}/{stem}-{number}.md" for number in range(2, len(tree) + 2))]
    return next(path for path in paths if path not in tree)


def diff(old: Tree, new: Tree) -> str:
    """Return the unified diff of two trees."""

    def lines(tree: Tree, path: str) -> list[str]:
        return tree[path].text.splitlines() if path in tree else []

    def name(tree: Tree, path: str) -> str:
        return path if path in tree else "/dev/null"

    return "\n".join(
        line
        for path in sorted({*old, *new})
        for line in difflib.unified_diff(
            lines(old, path), lines(new, path), name(old, path), name(new, path), n=0, lineterm=""
        )
    )
