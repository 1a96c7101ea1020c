"""The ending alone, for two prompts that anyone wrote, or for two models."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evogate.api.options import DEFAULT_LEDGER, refuse, validate
from evogate.api.result import Result
from evogate.api.run.evolve import PlannedRun, execute_run, plan_test
from evogate.api.run.prompts import read_prompt
from evogate.api.run.setup import new_setup
from evogate.api.run.sources import unseen_source
from evogate.api.trust import trust_answers
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import Options, options_with
from evogate.core.specs import Model
from evogate.core.values import storable
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.config import Start
from evogate.engine.gate.splits import Past
from evogate.engine.runtime.estimate import Estimate
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Ability, Split
from evogate.envs.taskfiles.columns import TaskSource
from evogate.machines.builtin.gate import GATE, NewPrompt
from evogate.machines.common.prompt import NEW_MODEL


def gate(
    old: str | Path,
    new: str | Path | None,
    tasks: TaskSource,
    model: Model | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Test the prompt in the file ``new`` against that in ``old`` on up to ``limit`` tasks, as a run.

    ``new_model`` acts with the new prompt in place of ``model``, and ``new`` may then be None for the same prompt. The
    other arguments and the errors are those of `evolve`, but ``model`` may be left out for your own ``agent``.

    >>> gate("old.txt", "new.txt", "tasks.csv", "model.gguf").outcome == "confirmed"
    >>> gate("prompt.txt", None, "tasks.csv", "large.gguf", new_model="small.gguf", margin=5)
    """
    watcher = watcher or Watcher()
    with _plan_gate(old, new, tasks, model, Path(db), watcher, **options) as plan:
        return execute_run(plan, Path(db), watcher)


def estimate_gate(
    old: str | Path,
    new: str | Path | None,
    tasks: TaskSource,
    model: Model | None = None,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Estimate:
    """Return what `gate` would cost with no early stop. It makes the same checks, and stores nothing."""
    with _plan_gate(old, new, tasks, model, Path(db), watcher or Watcher(), **options) as plan:
        return plan.cost


@contextmanager
def _plan_gate(
    old: str | Path,
    new: str | Path | None,
    tasks: TaskSource,
    model: Model | None,
    db: Path,
    watcher: Watcher,
    /,
    limit: int | None = None,
    new_model: Model | None = None,
    **options: Any,
) -> Iterator[PlannedRun]:
    refuse(validate(Options, options), options_with(Trait.SEARCH), "has no effect on gate, which learns nothing")
    if new_model is not None:
        options["roles"] = {**options.get("roles", {}), NEW_MODEL: new_model}
    given = validate(Options, {"instruction": ""} | options)
    two_models = NEW_MODEL in given.roles
    if model is None and not given.agent:
        raise InputError("Name who gets the prompts: either a --model, or your own --agent.")
    if two_models and given.agent:
        raise InputError("--new-model has no effect on your own agent. Leave one of them out.")
    if new is None and not two_models:
        raise InputError("Name what is new: a second prompt's file, or a --new-model.")
    files = (old, old if new is None else new)
    texts = [read_prompt(file, watcher) for file in files]
    Ledger.check_new_run(db, given.name)
    trust_answers(db, given.trust)
    source = unseen_source(tasks, given, Past(), limit, watcher, None, texts)
    fills = not source.environment.interactive and not given.agent
    before, after = (
        NewPrompt(
            file=storable(Path(file).name),
            text=text,
            is_template=fills and bool(source.environment.inputs.placeholders(text)),
        )
        for file, text in zip(files, texts, strict=True)
    )
    after = after.model_copy(update={"for_new_model": two_models})
    given = given.model_copy(update={"settings": after.model_dump()})
    start = Start(name=before.file, method=GATE.name, context=before.context.model_dump_json())
    with new_setup(GATE, lambda: source, model or "", given, watcher, start=start) as setup:
        for prompt in (before, after):
            _check_fits(prompt, setup)
        yield plan_test(GATE, setup, given.name, after.context)


def _check_fits(prompt: NewPrompt, setup: Setup) -> None:
    """An evolved context is cut to fit. A user's prompt must be tested as it is."""
    if setup.config.agent:
        return
    actor = setup.actor_with(prompt.context)
    inputs, room = [task.input for task in setup.splits[Split.TEST]], actor.backbone.window - actor.reserved_tokens
    if actor.schema:
        actor.backbone.check_schema(actor.schema)
    if Ability.STEPS in setup.environment.abilities:
        inputs, room = [""], room // 2
    needed = actor.prompt_tokens(prompt.context.guidance(), max(inputs, key=actor.backbone.count))
    if needed > room:
        raise InputError(
            f"{prompt.file} does not fit the model's window: with the longest task it takes {needed} tokens, and there "
            f"is room for {room}. Shorten it, or raise --window."
        )
