"""What makes a test another try on its tasks."""

from evogate.core.values import digest_of
from evogate.engine.actors.verifier import verifier
from evogate.engine.context import Context
from evogate.engine.gate.sequential import stages_of
from evogate.engine.gate.splits import identity
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Ability, Split


def identify_try(setup: Setup, nominee: Context, run_token: str) -> str:
    """Hash all that could change the test's outcome. Otherwise a nominee could be retested until it is lucky."""
    config, model, abilities = setup.config, setup.model, setup.environment.abilities
    tasks = setup.splits[Split.TEST]
    helpers = [setup.model_for(purpose) for purpose in sorted(config.environment.model_calls)]
    if nominee.role in setup.roles:
        helpers.append(setup.roles[nominee.role])
    settled = model.is_pure and not config.actor.temperature and Ability.STEPS not in abilities and not helpers
    remembered = config.reuse and model.reuse_key and not config.actor.temperature
    repeats_itself = (
        Ability.REPLAY in abilities and (model.is_pure or remembered) and all(own.is_pure for own in helpers)
    )
    parts = [
        nominee.id(),
        config.actor.model_dump(),
        [
            model.fingerprint + model.arithmetic,
            setup.environment.fingerprint,
            model.window,
            None if settled else config.seed,
        ],
        sorted((identity(task), task.answer_text, *task.fields.items(), *task.alternatives) for task in tasks),
        config.model_dump(include={"environment": {"spec", "max_steps"}})["environment"],
        None if repeats_itself else run_token,
    ]
    if setup.embedder:
        parts += [setup.embedder.fingerprint, sorted((identity(task), task.type) for task in tasks)]
    if verifier.ROLE in setup.roles:
        parts.append(setup.roles[verifier.ROLE].fingerprint)
    if config.start:
        parts.append(setup.start.id())
    if config.prompt or config.margin:
        parts += [config.prompt, config.margin]
    if len(stages := stages_of(config, tasks)) > 1:  # the same scores, judged at other points, are another chance
        parts.append([len(stage.tasks) for stage in stages])
    return digest_of(*parts, *(helper.fingerprint + helper.arithmetic for helper in helpers))
