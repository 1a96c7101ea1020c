"""The ending alone, for two prompts that anyone wrote."""

from functools import partial
from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER, refuse, validate
from evogate.api.result import Result
from evogate.api.run.evolve import PlannedRun, execute_run
from evogate.api.run.setup import new_setup
from evogate.api.run.sources import unseen_source
from evogate.api.trust import trust_answers
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import Options, options_with
from evogate.core.paths import user_path
from evogate.core.values import storable
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.config import Start
from evogate.engine.gate.splits import Past
from evogate.engine.runtime.estimate import estimate
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Ability, Split
from evogate.envs.taskfiles.sheets import read_text
from evogate.envs.taskfiles.tasks import TaskSource
from evogate.machines.builtin.gate import GATE
from evogate.machines.common.prompt import Prompt

MAX_PROMPT_CHARS = 1_000_000


def gate(
    old: str | Path,
    new: str | Path,
    tasks: TaskSource,
    model: str | Path | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    limit: int | None = None,
    **options: Any,
) -> Result:
    """Test the prompt in the file ``new`` against that in ``old`` on up to ``limit`` tasks, as a run.

    The other arguments and the errors are those of `evolve`, but ``model`` may be left out for your own ``agent``.

    >>> gate("old.txt", "new.txt", "tasks.csv", "model.gguf").outcome == "confirmed"
    """
    watcher = watcher or Watcher()
    refuse(validate(Options, options), options_with(Trait.SEARCH), "has no effect on gate, which learns nothing")
    if model is None and not options.get("agent"):
        raise InputError("Name who gets the prompts: either a --model, or your own --agent.")
    prompts = {file: _read_prompt(file, watcher) for file in (old, new)}
    settings = {"file": storable(Path(new).name), "text": prompts[new].text}
    given = validate(Options, {"instruction": ""} | options | {"settings": settings})
    Ledger.check_new_run(Path(db), given.name)
    trust_answers(Path(db), given.trust)
    start = Start(name=storable(Path(old).name), method=GATE.name, context=prompts[old].model_dump_json())
    source = partial(unseen_source, tasks, given, Past(), limit, watcher, None)
    with new_setup(GATE, source, model or "", given, watcher, start=start) as setup:
        for file, prompt in prompts.items():
            _check_fits(file, prompt, setup)
        return execute_run(PlannedRun(GATE, setup, given.name, estimate(GATE, setup)), Path(db), watcher)


def _read_prompt(file: str | Path, watcher: Watcher) -> Prompt:
    text = read_text(user_path(file), note=watcher.note)
    if len(text) > MAX_PROMPT_CHARS:
        raise InputError(f"{file} is past the limit of {MAX_PROMPT_CHARS:,} characters for a prompt.")
    return Prompt(text=storable(text).replace("\r\n", "\n").strip())


def _check_fits(file: str | Path, prompt: Prompt, setup: Setup) -> None:
    """An evolved context is cut to fit. A user's prompt must be tested as it is."""
    if setup.config.agent:
        return
    actor, room = setup.actor, setup.model.window - setup.actor.reserved_tokens
    inputs = [task.input for task in setup.splits[Split.TEST]]
    if Ability.STEPS in setup.environment.abilities:
        inputs, room = [""], room // 2
    needed = actor.prompt_tokens(prompt.guidance(), max(inputs, key=setup.model.count))
    if needed > room:
        raise InputError(
            f"{file} does not fit the model's window: with the longest task it takes {needed} tokens, and there is "
            f"room for {room}. Shorten it, or raise --window."
        )
