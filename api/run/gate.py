"""The ending alone, for two prompts that anyone wrote."""

from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER, Options, checked
from evogate.api.result import Result
from evogate.api.run.evaluate import SEARCH_OPTIONS
from evogate.api.run.evolve import execute_run
from evogate.api.run.setup import new_setup
from evogate.api.run.sources import Past, refuse, unseen_source
from evogate.api.trust import trust_answers
from evogate.core.errors import InputError
from evogate.core.paths import user_path
from evogate.core.values import storable
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.config import Start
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
    """Test the prompt in the file ``new`` against that in ``old``, as a run. The keywords are those of `evolve`."""
    watcher = watcher or Watcher()
    refuse(checked(Options, options, "option"), SEARCH_OPTIONS, "has no effect on gate, which learns nothing")
    if model is None and not options.get("agent"):
        raise InputError("Name who gets the prompts: either a --model, or your own --agent.")
    prompts = {file: _prompt(file, watcher) for file in (old, new)}
    settings = {"file": storable(Path(new).name), "text": prompts[new].text}
    given = checked(Options, {"instruction": ""} | options | {"settings": settings}, "option")
    Ledger.check_new_run(Path(db), given.name)
    trust_answers(Path(db), given.trust)
    start = Start(name=storable(Path(old).name), method=GATE.name, context=prompts[old].model_dump_json())
    with new_setup(
        GATE,
        lambda: unseen_source(tasks, given, Past(), limit, watcher, None),
        model or "",
        given,
        watcher,
        start=start,
    ) as setup:
        for file, prompt in prompts.items():
            _check_fits(file, prompt, setup)
        return execute_run(GATE, setup, given.name, estimate(GATE, setup), Path(db), watcher)


def _prompt(file: str | Path, watcher: Watcher) -> Prompt:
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
