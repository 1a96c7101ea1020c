"""From what the user names as tasks to a run's splits and environment."""

from collections.abc import Iterable
from typing import NamedTuple

from evogate.api.options import Options
from evogate.core.errors import InputError
from evogate.core.watch import Watcher
from evogate.engine.actor import ActorSettings
from evogate.engine.splits import Splits, split_tasks
from evogate.envs import interactive
from evogate.envs.interactive import GameConfig
from evogate.envs.protocol import Split
from evogate.envs.questions import QuestionsConfig
from evogate.envs.taskfile import FileOptions, TaskSource, load_tasks

GAME_SPLIT = (24, 20, 60)
"""For games that can make any number of tasks. An episode costs as much as ten questions or more."""
ONE_GAME_TEMPERATURE = 0.7
"""At 0, every seed of one game could give the same episode, which counts once and proves nothing."""
GAME_OPTIONS = ("max_steps", "show_actions", "allow_loops")
ACTOR_OPTIONS = ("actor", "attempts", "temperature", "reply_tokens", "writer")


class Source(NamedTuple):
    name: str
    size: int
    splits: Splits
    environment: QuestionsConfig | GameConfig
    actor: ActorSettings


def open_source(tasks: TaskSource, options: Options, watcher: Watcher) -> Source:
    return _game(tasks, options) if interactive.names_a_game(tasks) else _file(tasks, options, watcher)


def _file(tasks: TaskSource, options: Options, watcher: Watcher) -> Source:
    _refuse(options, GAME_OPTIONS, "is for interactive environments, and these tasks are questions")
    if options.agent:
        _refuse(options, ACTOR_OPTIONS, "has no effect on your own agent, for which --model only writes the lessons")
    else:
        _refuse(options, ["workers"], "is for an interactive environment or your own agent")
    loaded = load_tasks(tasks, options.part(FileOptions), self_scoring=bool(options.agent))
    for warning in loaded.warnings:
        watcher.note(warning)
    splits = split_tasks(loaded.tasks, options.split, options.split_seed, len(loaded.environment.choices or ()))
    return Source(loaded.source, len(loaded.tasks), splits, loaded.environment, options.part(ActorSettings))


def _game(spec: str, options: Options) -> Source:
    _refuse(options, FileOptions.model_fields, "is for task files")
    _refuse(options, ["agent"], "brings its own environment, and takes its tasks from a file")
    counts = dict(zip(Split, options.split or GAME_SPLIT, strict=True))
    tasks, environment, rules = interactive.load_game(spec, counts, options.max_steps, options.timeout)
    defaults = {"instruction": interactive.INSTRUCTION, "temperature": ONE_GAME_TEMPERATURE * rules.one_game}
    unstated = {name: value for name, value in defaults.items() if name not in options.model_fields_set}
    actor = options.part(ActorSettings).model_copy(update=unstated)
    return Source(spec, len(tasks), split_tasks(tasks, options.split, options.split_seed), environment, actor)


def _refuse(options: Options, names: Iterable[str], reason: str) -> None:
    """An option that would be ignored is a mistake."""
    for name in names:
        if getattr(options, name) != Options.model_fields[name].default:
            raise InputError(f"--{name.replace('_', '-')} {reason}. Leave it out.")
