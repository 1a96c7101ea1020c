"""The files that stored runs depend on. They are found by reading, and nothing is run."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evogate.core import usercode
from evogate.core.paths import command_words, user_path
from evogate.engine.config import RunConfig
from evogate.machines.builtin.gate import GATE
from evogate.models.agent import COMMAND, SCRIPTS
from evogate.models.hub import models_folder

MAX_SCRIPT_BYTES = 10**6


def depends_on(config: RunConfig, file: Path, ledger: Path) -> bool:
    """Return whether the run reads that existing file, by whatever name."""
    prompts = []
    if config.method == GATE.name and config.start:  # only the names of its two files are stored
        prompts = [config.start.name, str(config.settings["file"])]
    if {file.name, file.resolve().name} & set(prompts):
        return True
    places = [*_places(config), *(folder / name for name in prompts for folder in (Path.cwd(), ledger.parent))]
    return any(_holds(place, file) for place in places)


def _holds(place: Path, file: Path) -> bool:
    if os.path.isdir(place):
        return any(place.samefile(parent) for path in (file.absolute(), file.resolve()) for parent in path.parents)
    return os.path.isfile(place) and place.samefile(file)


def _places(config: RunConfig) -> Iterator[Path]:
    """Files and folders, some of which may not exist."""
    source, here = config.environment, Path.cwd()
    yield models_folder()
    for spec in filter(None, [config.model, config.writer, config.embedder, *config.roles.values()]):
        yield from _of_spec(spec, here)
    if config.agent:
        yield from _of_spec(config.agent.spec, Path(config.agent.folder))
    if not source.interactive:
        yield Path(config.tasks)
        if source.runs_code:
            yield from _of_spec(source.spec, here)
        return
    kind, _, argument = source.spec.partition(":")
    if kind == "gym":
        yield from _named(re.split("[:,=]", argument), Path(source.folder), set(), modules=True)
    else:
        argument = re.sub(r"(,\s*\w+\s*=[^,]*)+$", "", argument)  # its settings
        yield from _of_spec(
            f"{usercode.PREFIX}{argument}" if kind in ("py", "tools") else argument, Path(source.folder)
        )


def _of_spec(spec: str, folder: Path) -> Iterator[Path]:
    if spec.startswith(usercode.PREFIX):
        yield from _with_its_files(folder / user_path(usercode.file_of(spec)), folder, set(), python=True)
    elif spec.startswith(COMMAND):
        with suppress(ValueError):
            words = command_words(spec.removeprefix(COMMAND))
            parts = [part for word in words for part in re.split(r"[\s=;]", word)]
            yield from _named([*words, *parts], folder, set(), modules="-m" in parts)
    else:
        yield folder / user_path(spec)


def _named(words: list[str], folder: Path, seen: set[Path], modules: bool = False) -> Iterator[Path]:
    for word in filter(str.isprintable, words):
        yield from _with_its_files(folder / user_path(word), folder, seen)
        if modules and (top := word.partition(".")[0]).isidentifier():
            for file in usercode.module_files(top, folder):
                yield from _with_its_files(file, folder, seen)


def _with_its_files(file: Path, folder: Path, seen: set[Path], python: bool = False) -> Iterator[Path]:
    """A file; and for a script also what it imports, and the files that it names."""
    if not os.path.isfile(file) or (file := file.resolve()) in seen:
        return
    seen.add(file)
    yield file
    words: list[str] = []
    with suppress(OSError):
        if python or file.suffix == ".py":
            sources = usercode.sources_of(file)
            yield from sources
            words = list(usercode.strings_in(sources.values()))
        elif (file.suffix in SCRIPTS or os.access(file, os.X_OK)) and file.stat().st_size <= MAX_SCRIPT_BYTES:
            names = re.findall(r"[\w./~-]+\.\w+", file.read_text(encoding="utf-8", errors="replace"))
            words = [*names, *(name.lstrip("/") for name in names)]  # as in "$HERE/lib.sh"
    for start in {folder, file.parent}:
        yield from _named(words, start, seen)
