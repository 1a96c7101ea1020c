"""The prompts that users wrote themselves."""

from pathlib import Path

from evogate.core.errors import InputError
from evogate.core.paths import user_path
from evogate.core.placeholders import list_placeholders
from evogate.core.values import storable
from evogate.core.watch import Watcher
from evogate.envs.protocol import EnvironmentConfig
from evogate.envs.taskfiles.sheets import read_text

MAX_PROMPT_CHARS = 1_000_000


def read_prompt(file: str | Path, watcher: Watcher) -> str:
    """Return the text of a prompt's file."""
    text = read_text(user_path(file), note=watcher.note)
    if len(text) > MAX_PROMPT_CHARS:
        raise InputError(f"{file} is past the limit of {MAX_PROMPT_CHARS:,} characters for a prompt.")
    return storable(text).replace("\r\n", "\n").strip()


def note_unfilled(prompt: str, environment: EnvironmentConfig, watcher: Watcher) -> None:
    """Tell the user of the placeholders that no task fills."""
    filled = [] if environment.interactive else environment.inputs.placeholders(prompt)
    if others := [f"{{{key}}}" for key in list_placeholders(prompt) if key not in filled]:
        watcher.note(f"No column fills {', '.join(others):.200} in the prompt, so the agent sees that as it stands.")
