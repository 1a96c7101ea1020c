"""TextWorld (Côté et al., 2018): game files, or games that its generator makes on demand."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evogate.core.cache import cache_folder
from evogate.core.errors import InputError
from evogate.core.paths import user_path
from evogate.core.values import digest_of
from evogate.envs.games.game import Counts, Game, Rules, file_hash, import_extra, seed_of, seed_tasks, task_file, tidy
from evogate.envs.protocol import SPLIT_NAMES, Observation, Task


class TextWorld(Game):
    """Plays ``textworld:FILE``, ``textworld:FOLDER`` or ``textworld:RECIPE``."""

    def __init__(self, argument: str) -> None:
        self._path = user_path(argument)
        generates = not self._path.exists() and argument.startswith(("tw-", "custom")) and ".z8" not in argument
        self._recipe = shlex.split(argument) if generates else None
        if not generates and not self._path.exists():
            raise InputError(
                f"There is no {self._path.absolute()}. Name a .z8 game, a folder of them, or what tw-make is to "
                "generate, as in 'textworld:tw-coin_collector --level 2'."
            )
        self._textworld = import_extra("textworld", "textworld", "textworld")
        self._env: Any = None
        self.rules = Rules(
            fingerprint=version("textworld"), max_steps=30, replayable=True, workers=8, one_game=self._path.is_file()
        )

    def tasks(self, counts: Counts) -> list[Task]:
        if self._recipe or self._path.is_file():
            name = shlex.join(self._recipe) if self._recipe else self._require_game(self._path).stem
            return seed_tasks(counts, lambda seed: name)
        files = [self._require_game(file) for file in sorted(self._path.rglob("*.z8"))]
        if not files:
            raise InputError(f"{self._path.absolute()} holds no .z8 games. Make some with tw-make.")
        names = [file.relative_to(self._path) for file in files]
        splits = [SPLIT_NAMES.get(name.parts[0].lower()) for name in names]
        return [
            Task(
                id=f"t{number}",
                input=name.stem,
                group=file_hash(file.with_suffix(".json")),  # copies of a game
                split=split if all(splits) else None,
                data={"file": name.as_posix(), "hash": file_hash(file)},
            )
            for number, (file, name, split) in enumerate(zip(files, names, splits, strict=True), 1)
        ]

    def _require_game(self, file: Path) -> Path:
        if file.suffix != ".z8" or not file.with_suffix(".json").is_file():
            raise InputError(
                f"{file} is not a TextWorld game: that is a .z8 file with the .json file that tw-make wrote "
                "beside it. For other Z-machine games, use jericho:FILE."
            )
        return file

    def _file(self, task: Task) -> Path:
        if self._recipe:
            return self._generate(self._recipe, seed_of(task))
        return self._path if self._path.is_file() else task_file(self._path, task)

    def _generate(self, recipe: list[str], seed: int) -> Path:
        file = cache_folder() / "games" / digest_of(self.rules.fingerprint, recipe) / f"tw-{seed}.z8"
        if file.exists():
            return file
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            made = Path(scratch, file.name)
            program = [sys.executable, Path(sysconfig.get_path("scripts"), "tw-make")]
            arguments = [*program, *recipe, "--seed", seed, "--output", made, "--silent"]
            done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, errors="replace")
            if not made.exists():
                reason = (done.stderr.strip() or "no reason given").splitlines()[-1]
                raise InputError(f"tw-make cannot generate '{shlex.join(recipe)}': {reason}")
            os.replace(made.with_suffix(".json"), file.with_suffix(".json"))
            os.replace(made, file)  # last, so that a game is there whole or not at all
        return file

    def reset(self, task: Task, seed: int) -> Observation:
        self.close()
        wanted = dict.fromkeys(["admissible_commands", "description", "max_score", "objective", "won"], True)
        self._env = self._textworld.start(str(self._file(task)), self._textworld.EnvInfos(**wanted))
        self._env.seed(seed + 1)
        state = self._env.reset()
        return Observation(tidy(state["description"]), _list_choices(state), goal=tidy(state["objective"]))

    def step(self, action: str) -> Observation:
        state, points, done = self._env.step(action)
        text = state.feedback.rpartition("\n>")[0] or state.feedback  # the status line follows the prompt
        score = 1.0 if state["won"] else min(1.0, max(0, points) / max(1, state["max_score"]))
        return Observation(tidy(text), _list_choices(state), score=score, done=bool(done))

    def close(self) -> None:
        if self._env:
            self._env.close()
        self._env = None


def _list_choices(state: Any) -> tuple[str, ...]:
    return tuple(sorted(state["admissible_commands"]))
