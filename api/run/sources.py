"""From what the user names as tasks to a run's splits and environment."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from evogate.api.options import refuse
from evogate.api.run.logs import with_traces
from evogate.api.run.prompts import note_unfilled, read_prompt
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import ActorSettings, FileOptions, Options, options_with
from evogate.core.watch import Watcher
from evogate.engine.gate.duplicates.joining import join_near_duplicates
from evogate.engine.gate.splits import GAME_SPLIT, Past, Splits, check_sizes, split_tasks, unseen, with_spares
from evogate.envs.games.environment import load_game, names_a_game
from evogate.envs.games.game import INSTRUCTION
from evogate.envs.protocol import EnvironmentConfig, Split, Task
from evogate.envs.taskfiles import bfcl
from evogate.envs.taskfiles.columns import TaskSource
from evogate.envs.taskfiles.tasks import load_tasks

ONE_GAME_TEMPERATURE = 0.7
"""At 0, every seed of one game could give the same episode, which counts once and proves nothing."""


class Source(NamedTuple):
    """The tasks of a new run, split, with the environment and the actor's settings that suit them."""

    name: str
    size: int
    splits: Splits
    environment: EnvironmentConfig
    actor: ActorSettings
    prompt: str = ""
    """The user's own."""


class _Listed(NamedTuple):
    name: str
    tasks: list[Task]
    labels: int
    environment: EnvironmentConfig
    actor: ActorSettings


def open_source(tasks: TaskSource, options: Options, watcher: Watcher, past: Past, spares: bool = False) -> Source:
    """Read the tasks, and split them into evolve, validate and test. ``spares`` keeps those past the caps too."""
    prompt = read_prompt(options.prompt, watcher) if options.prompt else past.prompt
    if options.prompt and not prompt:
        raise InputError(f"{options.prompt} is empty. Put your prompt there, or leave --prompt out.")
    listed = _list_tasks(tasks, options, options.split or list(GAME_SPLIT.values()), watcher, past, [prompt])
    splits = split_tasks(listed.tasks, options.split, options.split_seed, listed.labels, past.seen)
    if options.traces:
        splits = with_traces(splits, listed.tasks, listed.environment, options, prompt, watcher)
    elif spares and not options.split and not listed.environment.interactive:
        splits = with_spares(splits, listed.tasks, options.split_seed, listed.labels)
    check_sizes(splits, "--split" if options.split else "")
    actor = listed.actor
    if options.margin and not prompt and not options.start:  # there is only the instruction to shorten
        if actor.instruction in (INSTRUCTION, ActorSettings.model_fields["instruction"].default, ""):
            raise InputError("With --margin, evolve shortens what you have. Name that with --prompt or --from.")
        prompt, actor = actor.instruction, actor.model_copy(update={"instruction": ""})
    return Source(listed.name, len(listed.tasks), splits, listed.environment, actor, prompt)


def unseen_source(
    tasks: TaskSource,
    options: Options,
    past: Past,
    limit: int | None,
    watcher: Watcher,
    most: int | None,
    prompts: Sequence[str] = (),
) -> Source:
    """Return test tasks alone, for a context with that past. ``most`` stands in for a ``limit`` not given.

    ``prompts`` are to be tested on them, and may name their columns.
    """
    check_limit(limit)
    listed = _list_tasks(
        tasks, options, (1, 1, limit or GAME_SPLIT[Split.TEST]), watcher, past, [past.prompt, *prompts]
    )
    test = unseen(listed.tasks, past.seen, options.split_seed, listed.labels)
    if left_out := sum(task.split in (None, Split.TEST) for task in listed.tasks) - len(test):
        watcher.note(f"{left_out} tasks are left out: the context was learned or chosen on them, or on their group.")
    splits = only_test(test[: limit or most], "--limit" if limit else "")
    return Source(listed.name, len(test), splits, listed.environment, listed.actor, past.prompt)


def check_limit(limit: int | None) -> None:
    """Raise unless the --limit, if there is one, is at least 1."""
    if limit is not None and limit < 1:
        raise InputError(f"--limit cannot be {limit}: it should be at least 1.")


def only_test(tasks: Sequence[Task], option: str) -> Splits:
    """Return splits in which all the tasks are test tasks. If they are too few, the message names ``option``."""
    return check_sizes({Split.EVOLVE: [], Split.VALIDATE: [], Split.TEST: tasks}, option, [Split.TEST])


def _list_tasks(
    tasks: TaskSource, options: Options, counts: Sequence[int], watcher: Watcher, past: Past, prompts: Sequence[str]
) -> _Listed:
    listed = (
        _list_game(tasks, options, counts)
        if names_a_game(tasks)
        else _list_file(tasks, options, watcher, past, prompts)
    )
    if not options.agent:  # which fills its own
        note_unfilled("\n".join(prompts), listed.environment, watcher)
    if any(prompts) and "instruction" not in options.model_fields_set:  # the prompt says what to do
        return listed._replace(actor=listed.actor.model_copy(update={"instruction": ""}))
    return listed


def _list_file(tasks: TaskSource, options: Options, watcher: Watcher, past: Past, prompts: Sequence[str]) -> _Listed:
    check_suited(options, game=False)
    if bfcl.is_named(tasks):
        refuse(options, FileOptions.model_fields, "has no effect on bfcl: tasks")
    file, self_scoring = options.part(FileOptions), bool(options.agent)
    read = partial(load_tasks, options=file, self_scoring=self_scoring, labels=past.labels, prompts=prompts)
    loaded = bfcl.load_questions(tasks) if bfcl.is_named(tasks) else read(tasks, timeout=options.timeout)
    joined, notes = loaded.tasks, list[str]()
    if options.join_duplicates:
        joined, notes = join_near_duplicates(loaded.tasks, past.tasks)
    for note in (*loaded.warnings, *notes):
        watcher.note(note)
    labels, actor = len(loaded.environment.choices or ()), options.part(ActorSettings)
    if loaded.system and "instruction" not in options.model_fields_set:
        actor = actor.model_copy(update={"instruction": loaded.system})
    return _Listed(loaded.source, joined, labels, loaded.environment, actor)


def _list_game(spec: str, options: Options, counts: Sequence[int]) -> _Listed:
    check_suited(options, game=True)
    wanted = dict(zip(Split, counts, strict=True))
    tasks, environment, rules = load_game(spec, wanted, options.max_steps, options.timeout)
    defaults = {"instruction": rules.instruction, "temperature": ONE_GAME_TEMPERATURE if rules.one_game else 0.0}
    unstated = {name: value for name, value in defaults.items() if name not in options.model_fields_set}
    return _Listed(environment.spec, tasks, 0, environment, options.part(ActorSettings).model_copy(update=unstated))


def check_suited(options: Options, *, game: bool) -> None:
    """Raise if an option is set that does not apply to this kind of task, or to this agent."""
    if game:
        refuse(options, options_with(Trait.FILES), "is for task files")
        refuse(options, ["agent"], "brings its own environment, and takes its tasks from a file")
        return
    refuse(options, options_with(Trait.GAMES), "is for interactive environments, and these tasks are questions")
    if options.agent:
        reason = "has no effect on your own agent, for which --model only writes the lessons"
        refuse(options, options_with(Trait.MODEL_ACTS), reason)
    else:
        refuse(options, ["workers"], "is for an interactive environment or your own agent")
