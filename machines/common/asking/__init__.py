"""Putting a template with some episodes to the writer, after a worked example, which small writers need."""

from collections.abc import Sequence, Set
from functools import partial
from typing import Any, TypeVar

from evogate.core.messages import Request
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, ask_all, fit_form
from evogate.machines import common
from evogate.machines.common.lessons import copies_example

F = TypeVar("F", bound=Frozen)

JSON_TOKENS = 16
"""What a form adds to the words in it."""
EXAMPLE_THINGS = {"kiln", "vase", "furlong", "furlongs", "glazing", "firing", "clay"}


def prompts_beside(file: str) -> Prompts:
    """Return a method's own templates, which may include "episodes" and "worked"."""
    return Prompts(file, __file__, common.__file__)


def context_limit(tools: Tools[Any]) -> int:
    """Return the most tokens in a context. The settings need a ``context_tokens``."""
    return min(int(tools.settings.context_tokens), tools.window // 2)


def fit_episodes(
    tools: Tools[Any],
    prompts: Prompts,
    template: str,
    form: type[Frozen],
    tokens: int,
    episodes: Sequence[Episode | None],
    purpose: str = "rewrite",
    **values: Any,
) -> Request | None:
    """Return a request for a form, whose template shows as many of the episodes as fit, or None if none does."""
    values = {"instruction": tools.instruction, "interactive": tools.interactive, "labelled": tools.labels > 0} | values
    turns = partial(prompts.turns, template, **values)
    return fit_form(tools, purpose, form, tokens, lambda shown: turns(episodes=shown), episodes)


def build_request(
    tools: Tools[Any],
    prompts: Prompts,
    template: str,
    form: type[Frozen],
    tokens: int,
    episodes: Sequence[Episode] | None,
    **values: Any,
) -> Request | None:
    """Call `fit_episodes` for a reply of ``tokens``, or a third of the window. With None, no episode is shown."""
    tokens = min(tokens + JSON_TOKENS, tools.writer_window // 3)
    shown: Sequence[Episode | None] = [None] if episodes is None else episodes
    return fit_episodes(tools, prompts, template, form, tokens, shown, purpose=template, **values)


def ask_forms(
    tools: Tools[Any], requests: Sequence[Request | None], form: type[F], things: Set[str] = EXAMPLE_THINGS
) -> list[F | Fault]:
    """Ask them all at once, and refuse each reply that names ``things`` of its prompt's example."""
    results = list[F | Fault]()
    for asked, written in zip(requests, ask_all(tools, [(asked, form) for asked in requests]), strict=True):
        copied = asked and isinstance(written, Frozen) and copies_example(written.model_dump_json(), asked, things)
        results.append(Fault.COPIED if copied else written)
    return results
