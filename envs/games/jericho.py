"""Interactive fiction through Jericho (Hausknecht et al., 2020). The tasks are seeds of one game."""

import dataclasses
import importlib.util
import re
import sys
import warnings
from importlib.metadata import version

from evogate.core.errors import InputError
from evogate.core.paths import command_line, user_path
from evogate.envs.games.game import Counts, Game, Rules, file_hash, import_extra, seed_of, seed_tasks, tidy
from evogate.envs.protocol import Ability, Observation, Task

NOT_MOVES = re.compile(r"\b(save|restore|restart|quit|q|script|transcript|record\w*|replay|command)\b", re.IGNORECASE)
"""These would write files, read them, or leave the game."""
LONGEST_ACTION = 150


class Jericho(Game):
    """Plays ``jericho:FILE``."""

    def __init__(self, argument: str) -> None:
        self._path = user_path(argument)
        if not self._path.is_file():
            raise InputError(f"There is no file {self._path.absolute()}. Jericho ships no games: name your own copy.")
        jericho = import_extra("jericho", "jericho", "jericho")
        warnings.simplefilter("ignore", jericho.UnsupportedGameWarning)
        # Asked before loading, which ends the process if the file is no story.
        if not jericho.jericho._load_frotz_lib().is_supported(bytes(self._path)):
            raise InputError(f"Jericho cannot read the score of {self._path}. Use a game file that it supports.")
        self._env = jericho.FrotzEnv(str(self._path))
        self._lists_actions = self._env.act_gen is not None
        if self._lists_actions and not importlib.util.find_spec("en_core_web_sm"):  # Jericho would download it
            raise InputError(
                "Jericho needs spaCy's English model to list valid actions. "
                f"Install it with: {command_line([sys.executable, '-m', 'spacy', 'download', 'en_core_web_sm'])}"
            )
        self.rules = Rules(
            fingerprint=f"{file_hash(self._path)} {version('jericho')}",
            max_steps=50,
            replayable=True,
            workers=4,
            one_game=True,
            briefing="An action is a short command, such as: look",
            extras=frozenset([Ability.SKIM] if self._lists_actions else []),  # a list costs as much as 1,000 steps
        )

    def tasks(self, counts: Counts) -> list[Task]:
        return seed_tasks(counts, lambda seed: self._path.stem)

    def reset(self, task: Task, seed: int) -> Observation:
        self._env.seed(seed_of(task))
        text, _ = self._env.reset()
        self._most = max(1, self._env.get_max_score())
        return Observation(tidy(text), self._list_choices(), goal="Score as many points as you can.")

    def step(self, action: str) -> Observation:
        seen = self.skim(action)
        return seen if seen.done else dataclasses.replace(seen, choices=self._list_choices())

    def skim(self, action: str) -> Observation:
        # The interpreter reads a backslash as a hot key, and a line break as a second command.
        command = " ".join(re.sub(r"[^ -~]|\\", " ", action).split())[:LONGEST_ACTION]
        text, done = "That is not a move in the game.", False
        if command and (self._lists_actions or not NOT_MOVES.search(command)):
            text, _, done, _ = self._env.step(command)
        score = 1.0 if self._env.victory() else min(1.0, max(0, self._env.get_score()) / self._most)
        return Observation(tidy(text), score=score, done=bool(done))

    def _list_choices(self) -> tuple[str, ...] | None:
        if not self._lists_actions:
            return None
        # Jericho lists only what changes the world, so waiting is added.
        return tuple(sorted({*self._env.get_valid_actions(use_parallel=False), "look", "wait"}))
