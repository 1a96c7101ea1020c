"""Gymnasium environments whose observations are text. The tasks are seeds."""

import inspect
import math
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from evogate.core.errors import Breakdown, InputError, describe
from evogate.envs.games.game import Counts, Game, Rules, file_hash, import_extra, seed_of, seed_tasks
from evogate.envs.protocol import Observation, Task
from evogate.envs.scorers.values import parse_python

ACTION_LISTS = ("valid_actions", "available_actions", "admissible_commands")
"""The keys of ``info`` that may list the valid actions."""


class Gym(Game):
    """Plays ``gym:ID[,KEY=VALUE...]``."""

    def __init__(self, argument: str) -> None:
        gymnasium = import_extra("gymnasium", "gymnasium", "gym")
        self._id, *assignments = argument.split(",")
        keywords = {key.strip(): _read_value(value) for key, _, value in (text.partition("=") for text in assignments)}
        returns = keywords.pop("returns", None)
        sys.path.append(os.getcwd())  # for the MODULE of MODULE:ID
        try:
            self._env = gymnasium.make(self._id, disable_env_checker=True, **keywords)
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise InputError(
                f"Gymnasium cannot make '{self._id}' ({describe(error)}). If a module registers it, "
                "write gym:MODULE:ID."
            ) from error
        spec, game, space = self._env.spec, self._env.unwrapped, self._env.action_space
        self._low, self._high = _read_range(returns or f"0..{max(spec.reward_threshold or 0, 0) or 1}")
        self._named: dict[str, int] = {}
        if isinstance(space, gymnasium.spaces.Discrete):
            numbers = range(space.start, space.start + space.n)
            names = game.get_action_meanings() if hasattr(game, "get_action_meanings") else numbers
            self._named = dict(zip(map(str, names), numbers, strict=True))
        elif not isinstance(space, gymnasium.spaces.Text) and not isinstance(space.sample(), str):
            raise InputError(f"The actions of {self._id} are {space!s:.80}. Wrap it so that they are Text or Discrete.")
        source = file_hash(Path(inspect.getfile(type(game))))
        self.rules = Rules(fingerprint=source, max_steps=spec.max_episode_steps or 30, replayable=False, workers=4)

    def tasks(self, counts: Counts) -> list[Task]:
        return seed_tasks(counts, lambda seed: self._id)

    def reset(self, task: Task, seed: int) -> Observation:
        self._return = 0.0
        observation, info = self._env.reset(seed=seed_of(task))
        if not (text := _extract_text(observation)):
            raise InputError(f"{self._id} gives {observation!r:.60}, and no text. Wrap it so that it does.")
        return Observation(text, self._list_choices(info))

    def step(self, action: str) -> Observation:
        observation, reward, terminated, truncated, info = self._env.step(self._named.get(action, action))
        self._return += float(reward)
        score = round((self._return - self._low) / (self._high - self._low), 9)
        if not score <= 1:
            raise Breakdown(
                f"gave a return of {self._return:g}, outside {self._low:g} to {self._high:g}: "
                f"start a new run on gym:{self._id},returns=LOW..HIGH"
            )
        done = bool(terminated or truncated)
        return Observation(_extract_text(observation), self._list_choices(info), score=max(0.0, score), done=done)

    def _list_choices(self, info: Mapping[str, Any]) -> tuple[str, ...] | None:
        if self._named:
            mask = info.get("action_mask", [True] * len(self._named))
            return tuple(name for name, allowed in zip(self._named, mask, strict=True) if allowed)
        listed = next((info[key] for key in ACTION_LISTS if isinstance(info.get(key), list | tuple)), None)
        return None if listed is None else tuple(map(str, listed))

    def close(self) -> None:
        self._env.close()


def _read_value(text: str) -> object:
    with suppress(ValueError):
        return parse_python(text.strip())
    return text.strip()


def _read_range(text: object) -> tuple[float, float]:
    with suppress(ValueError):
        low, high = map(float, str(text).split(".."))
        if -math.inf < low < high < math.inf:
            return low, high
    raise InputError(f"returns={text} is no range. Give the worst and the best return, as in returns=-5..10.")


def _extract_text(observation: object) -> str:
    """Return a string, or the entries of a dict that are strings."""
    if isinstance(observation, Mapping):
        return "\n".join(f"{key}: {text}" for key, value in observation.items() if (text := _extract_text(value)))
    return observation.strip() if isinstance(observation, str) else ""
