"""A workspace's files in words, for those who judge or plan without having seen the agent at work."""

import base64
import difflib
from collections.abc import Sequence

from evogate.core.text import shortened
from evogate.envs.protocol import Change
from evogate.envs.workspace.files import File, Files

SHOWN_FILES = 8
FILE_CHARS = 400
COMPARED_LINES = 2000
"""difflib can take quadratic time. Of a longer difference only the beginning is shown anyway."""


def describe_files(files: Files) -> str:
    """Return the names and the shortened texts of the first few files."""
    names = [name for name in sorted(files) if files[name].content is not None]
    shown = [f"File {name}:\n{_shorten(_lines(files[name]))}" for name in names[:SHOWN_FILES]]
    if len(names) > SHOWN_FILES:
        shown.append(f"(and {len(names) - SHOWN_FILES} more files)")
    return "\n".join(shown)


def list_changes(before: Files, after: Files) -> tuple[Change, ...]:
    """Return the first few changes between two sets of files. A change of time alone is none."""
    same = {name for name in before if name in after and before[name][:2] == after[name][:2]}
    names = sorted({*before, *after} - same)
    shown = [_change(name, before.get(name), after.get(name)) for name in names[:SHOWN_FILES]]
    if len(names) > SHOWN_FILES:
        shown.append(Change(f"{len(names) - SHOWN_FILES} more files changed"))
    return tuple(shown)


def _change(name: str, old: File | None, new: File | None) -> Change:
    if new is None:
        return Change(f"{name} was removed")
    if old is not None and old.content == new.content:
        return Change(f"{name} now has the mode {new.mode:o}")
    if new.content is None:
        return Change(f"the folder {name} is new")
    if old is None or old.content is None:
        return Change(f"the new file {name}", _shorten(_lines(new)))
    old_lines, new_lines = _lines(old), _lines(new)
    if max(sum(map(len, lines)) + len(lines) for lines in (old_lines, new_lines)) > FILE_CHARS:
        old_lines, new_lines = _keep_differing(old_lines, new_lines)
    return Change(f"the file {name}", _shorten(new_lines), _shorten(old_lines))


def _keep_differing(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    old, new = old[same : same + COMPARED_LINES], new[same : same + COMPARED_LINES]
    edits = [edit for edit in difflib.SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    return [line for _, i, j, _, _ in edits for line in old[i:j]], [line for *_, i, j in edits for line in new[i:j]]


def _lines(file: File) -> list[str]:
    data = base64.b64decode(file.content or "")
    return [f"({len(data)} bytes that are not text)"] if b"\0" in data else data.decode(errors="replace").splitlines()


def _shorten(lines: Sequence[str]) -> str:
    text = "\n".join(lines)
    ends = text[:FILE_CHARS] + text[FILE_CHARS:][-FILE_CHARS:]
    return shortened(ends, lambda part: len(part) <= FILE_CHARS) or "(nothing)"
