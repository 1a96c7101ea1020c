"""ALFWorld's text games (Shridhar et al., 2021), from its official folder layout."""

import json
import re
from copy import deepcopy
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

from evogate.core.errors import InputError, describe
from evogate.core.paths import user_path
from evogate.envs.games.game import Counts, Game, Rules, file_hash, import_extra, task_file, tidy
from evogate.envs.protocol import Observation, Split, Task

FOLDERS = {Split.EVOLVE: ("train", "valid_train"), Split.VALIDATE: ("valid_seen",), Split.TEST: ("valid_unseen",)}
"""The first of each split's folders that holds games is used."""
GAMES = "*/*/game.tw-pddl"
REMEMBERED_GAMES = 4
GOAL = re.compile(r'Your task is to: ([^"\n]*)')


class Alfworld(Game):
    """Plays ``alfworld:FOLDER``."""

    def __init__(self, argument: str) -> None:
        folder = user_path(argument)
        self._root = folder / "json_2.1.1" if (folder / "json_2.1.1").is_dir() else folder
        if not (self._root / "valid_unseen").is_dir():
            raise InputError(
                f"{folder.absolute()} holds no ALFWorld data. Name the folder that has json_2.1.1/valid_unseen "
                "in it, such as ~/.cache/alfworld after you ran alfworld-download."
            )
        wrappers = import_extra("alfworld.agents.environment.alfred_tw_env", "alfworld", "alfworld")
        textworld = import_extra("textworld", "alfworld", "alfworld")
        _skip_repeated_work()
        # One for all episodes, since each new one maps another copy of the planner's library.
        wanted = textworld.EnvInfos(won=True, admissible_commands=True)
        self._env = wrappers.AlfredDemangler(textworld.envs.PddlEnv(wanted))
        versions = f"{version('alfworld')} {version('textworld')}"
        self.rules = Rules(fingerprint=versions, max_steps=50, replayable=True, workers=8)

    def tasks(self, counts: Counts) -> list[Task]:
        tasks: list[Task] = []
        for split, names in FOLDERS.items():
            files = next(filter(None, (sorted((self._root / name).glob(GAMES)) for name in names)), [])
            if not files and split is not Split.VALIDATE:
                raise InputError(f"{self._root / names[0]} holds no game.tw-pddl files. Run alfworld-download.")
            tasks += filter(None, (self._task(file, split) for file in files))
        return [task.model_copy(update={"id": f"t{number}"}) for number, task in enumerate(tasks, 1)]

    def _task(self, file: Path, split: Split) -> Task | None:
        """Return a game's task, or None for a game that ALFWorld's own loader leaves out."""
        relative = file.relative_to(self._root)
        folder, setting = relative.parts[:2]
        if "movable" in setting or "Sliced" in setting:
            return None
        try:
            game = json.loads(file.read_bytes())
            if not game.get("solvable"):
                return None
            goal = GOAL.findall(game["grammar"])[0]
        except (ValueError, LookupError, AttributeError) as error:
            raise InputError(f"{file} is not an ALFWorld game ({describe(error)}). Download it again.") from error
        return Task(
            id="",
            input=goal,
            type=setting.partition("-")[0],
            group=f"{folder}/{setting}",  # its trials share a goal and a room
            split=split,
            data={"file": relative.as_posix(), "hash": file_hash(file)},
        )

    def reset(self, task: Task, seed: int) -> Observation:
        self._env.load(str(task_file(self._root, task)))
        state = self._env.reset()
        room = GOAL.sub("", state.feedback.rpartition("=-")[2])
        return Observation(tidy(room), tuple(state["admissible_commands"]), goal=task.input)

    def step(self, action: str) -> Observation:
        state, _, _ = self._env.step(action)
        won = bool(state["won"])
        return Observation(tidy(state.feedback), tuple(state["admissible_commands"]), score=float(won), done=won)


@cache
def _skip_repeated_work() -> None:
    """Spare TextWorld what takes most of an episode, and changes nothing in it. Only a game's worker calls this.

    At each reset it translates the game four times, twice for a planner that is never asked. At each step it parses the
    same few templates and conditions again, and makes deep copies of values that it only reads.
    """
    planner, textgen, logic = (
        import_extra(module, "alfworld", "alfworld")
        for module in ("fast_downward", "textworld.envs.pddl.textgen", "textworld.logic")
    )
    translate, parse = lru_cache(REMEMBERED_GAMES)(planner.pddl2sas), cache(textgen._parse_and_convert)
    planner.pddl2sas = lambda domain, problem, **_: translate(domain, problem)
    textgen._parse_and_convert = lambda *texts, **options: deepcopy(parse(*texts, **options))
    logic.Rule.parse_conjunctive_query = cache(logic.Rule.parse_conjunctive_query)
    textgen.copy_context = lambda context: context | {key: dict(context[key]) for key in ("variables", "mapping")}
