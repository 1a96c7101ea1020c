"""Putting a template with some episodes to the writer, after a worked example, which small writers need."""

from collections.abc import Sequence, Set
from typing import Any, TypeVar

from evogate.core.messages import Request
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, ask_all, fitted, schema_of
from evogate.envs.protocol import Ability
from evogate.machines import common
from evogate.machines.common.lessons import copies_example

F = TypeVar("F", bound=Frozen)

JSON_TOKENS = 16
"""What a form adds to the words in it."""
EXAMPLE_THINGS = {"kiln", "vase", "furlong", "furlongs", "glazing", "firing", "clay"}


def prompts_beside(file: str) -> Prompts:
    """A method's own templates, which may include "episodes" and "worked"."""
    return Prompts(file, __file__, common.__file__)


def room(tools: Tools[Any]) -> int:
    """The most tokens in a context. The settings need a ``context_tokens``."""
    return min(int(tools.settings.context_tokens), tools.window // 2)


def request(
    tools: Tools[Any],
    prompts: Prompts,
    template: str,
    form: type[Frozen],
    tokens: int,
    episodes: Sequence[Episode] | None,
    **values: object,
) -> Request | None:
    """With as many of the episodes as fit, if it shows any; None if none does. The settings need a ``temperature``."""
    tokens = min(tokens + JSON_TOKENS, tools.writer_window // 3)
    blank = Request((), template, tokens, schema=schema_of(form), temperature=tools.settings.temperature)
    interactive = Ability.STEPS in tools.abilities
    values |= {"instruction": tools.instruction, "interactive": interactive, "labelled": tools.labels > 0}
    items: Sequence[object] = [None] if episodes is None else episodes
    return fitted(tools, blank, lambda shown: prompts.turns(template, episodes=shown, **values), items)


def filled(
    tools: Tools[Any], requests: Sequence[Request | None], form: type[F], things: Set[str] = EXAMPLE_THINGS
) -> list[F | Fault]:
    """Ask them all at once, and refuse each reply that names ``things`` of its prompt's example."""
    results = list[F | Fault]()
    for asked, written in zip(requests, ask_all(tools, [(asked, form) for asked in requests]), strict=True):
        copied = asked and isinstance(written, Frozen) and copies_example(written.model_dump_json(), asked, things)
        results.append(Fault.COPIED if copied else written)
    return results
