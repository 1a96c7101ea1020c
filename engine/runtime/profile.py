"""What a step knows of its models and environment. It is stored, so that a replay needs neither."""

from pydantic import Field

from evogate.core.messages import Tool
from evogate.core.values import Frozen
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Ability


class Profile(Frozen):
    fingerprints: dict[str, str]
    window: int
    writer_window: int
    role_windows: dict[str, int]
    abilities: tuple[Ability, ...]
    briefing: str
    background: str
    max_steps: int
    reply_tokens: int
    skipped: tuple[str, ...]
    change: str
    tools: tuple[Tool, ...] = Field(default=(), exclude_if=lambda tools: not tools)


def profile_of(setup: Setup) -> Profile:
    """Return what a replay needs to know of a setup."""
    environment = setup.environment
    return Profile(
        fingerprints=setup.config.fingerprints,
        window=setup.model.window,
        writer_window=setup.writer.window,
        role_windows={role: model.window for role, model in setup.roles.items()},
        abilities=tuple(sorted(environment.abilities)),
        briefing=environment.briefing,
        background=environment.background,
        max_steps=environment.max_steps,
        reply_tokens=environment.reply_tokens,
        skipped=tuple(sorted(setup.skipped)),
        change=setup.change,
        tools=environment.tools,
    )
