"""TextWorldExpress (Jansen and Côté, 2023), with its own train, dev and test seeds."""

import shutil
from importlib.metadata import version
from typing import Any

from evogate.core.errors import InputError
from evogate.core.values import digest_of
from evogate.envs.games.game import Counts, Game, Rules, import_extra, tidy
from evogate.envs.protocol import Observation, Split, Task

FOLDS = {Split.TEST: "test", Split.VALIDATE: "dev", Split.EVOLVE: "train"}
"""Test comes first, so that it keeps a game that two folds share."""


class TextWorldExpress(Game):
    """Plays ``twx:GAME[:PARAMETERS]``."""

    def __init__(self, argument: str) -> None:
        self._name, _, parameters = argument.partition(":")
        self._parameters = parameters.replace(" ", "")
        twx = import_extra("textworld_express", "textworld-express", "twx")
        if not shutil.which("java"):
            raise InputError("TextWorldExpress needs Java. Install a runtime, such as Debian's default-jre-headless.")
        self._env = twx.TextWorldExpressEnv(envStepLimit=10**9)
        if self._name not in (names := self._env.getGameNames()):
            raise InputError(f"TextWorldExpress has no game '{self._name}'. Choose from: {', '.join(names)}.")
        try:
            self._env.load(self._name, self._parameters)
        except ValueError as error:
            raise InputError(f"TextWorldExpress refuses '{parameters}': {tidy(str(error))}") from error
        self.rules = Rules(fingerprint=version("textworld-express"), max_steps=20, replayable=True)

    def tasks(self, counts: Counts) -> list[Task]:
        """Return a task for each game. Many seeds give the same game, which is listed once."""
        tasks: dict[str, Task] = {}
        for split, fold in FOLDS.items():
            wanted = len(tasks) + counts[split]
            for seed in getattr(self._env, f"getValidSeeds{fold.title()}")():
                if len(tasks) == wanted:
                    break
                # Simon's orders are not among the objects.
                text, info = self._env.reset(seed, fold, generateGoldPath=self._name == "simonsays")
                goal = info["taskDescription"]
                game = digest_of(goal, text, self._env.getObjectTree(), self._env.getGoldActionSequence())
                data: Any = {"seed": seed, "fold": fold, "game": game}
                task = Task(id=f"s{seed}", input=tidy(goal), type=self._name, split=split, data=data)
                tasks.setdefault(game, task)
        return list(tasks.values())

    def reset(self, task: Task, seed: int) -> Observation:
        assert isinstance(task.data, dict)
        text, info = self._env.reset(task.data["seed"], task.data["fold"])
        return Observation(tidy(text), _list_choices(info), goal=task.input)

    def step(self, action: str) -> Observation:
        text, _, done, info = self._env.step(action)
        return Observation(tidy(text), _list_choices(info), score=min(1.0, max(0.0, info["score"])), done=done)

    def close(self) -> None:
        self._env.close()


def _list_choices(info: dict[str, Any]) -> tuple[str, ...]:
    return tuple(sorted(set(info["validActions"])))
