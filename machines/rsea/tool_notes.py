"""Lessons that belong to one tool: a better description of it, and rules for calling it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from evogate.core.calls import describe_tools
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen, in_turn
from evogate.engine.actors.relevance import list_stems
from evogate.engine.context import Guidance, ToolNote
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Line, fit_form
from evogate.machines.common.asking import ask_forms
from evogate.machines.common.quotes import Quotes
from evogate.machines.rsea.settings import Settings

NOTE_TOKENS, MOST_RULES = 128, 2
EXAMPLE_THINGS = {"sluice", "lock", "lock_id", "find_lock", "water"}


class Note(Frozen):
    description: Line
    rule: Line


class Use(NamedTuple):
    """One call of a tool."""

    request: str
    before: list[str]
    call: str
    result: str
    failed: bool
    won: bool


def _list_uses(episodes: Sequence[Episode]) -> dict[str, list[Use]]:
    uses: dict[str, list[Use]] = defaultdict(list)
    for episode in episodes:
        called: list[str] = []
        for step, after in zip(episode.steps, episode.observations()[1:], strict=True):
            if step.call:
                use = Use(episode.input, called[-3:], step.action, after.text, step.failed, episode.score == 1)
                uses[step.call.name] += [] if step.piloted and not use.won else [use]
                called += [] if step.failed else [step.call.name]
    return uses


def revise_notes(
    tools: Tools[Settings], prompts: Prompts, notes: Mapping[str, ToolNote], episodes: Sequence[Episode], quotes: Quotes
) -> tuple[dict[str, ToolNote], list[Note | Fault]]:
    """Ask about the tools whose calls went wrong most. Return all notes, and the writer's replies.

    A description that has lost half of the original's words is not taken, since small writers drift.
    """
    uses, shown = _list_uses(episodes), Guidance(tools=dict(notes)).offer(tools.offered)
    wrong = {
        name: sorted((use for use in own if use.failed or not use.won), key=lambda use: not use.failed)
        for name, own in uses.items()
    }
    troubled = [pair for pair in zip(tools.offered, shown, strict=True) if wrong.get(pair[0].name)]
    troubled = sorted(troubled, key=lambda pair: -sum(1 + use.failed for use in wrong[pair[0].name]))[
        : tools.settings.lessons
    ]
    requests = []
    for _, tool in troubled:
        right = [use for use in uses[tool.name] if use.won and not use.failed]
        turns = partial(_turns, prompts, describe_tools([tool]))
        requests.append(
            fit_form(
                tools,
                "rewrite",
                Note,
                NOTE_TOKENS,
                turns,
                in_turn([wrong[tool.name], right])[: tools.settings.episodes + 1],
            )
        )
    revised, replies = dict(notes), list[Note | Fault]()
    for (tool, _), written in zip(troubled, ask_forms(tools, requests, Note, EXAMPLE_THINGS), strict=True):
        replies.append(
            Fault.QUOTING
            if isinstance(written, Note) and quotes.occur_in(f"{written.description}\n{written.rule}")
            else written
        )
        if isinstance(written := replies[-1], Note):
            old, meaning = notes.get(tool.name, ToolNote()), list_stems(tool.description)
            is_faithful = 2 * len(meaning & list_stems(written.description)) >= len(meaning)
            rules = tuple(dict.fromkeys(filter(None, [*old.rules, written.rule])))[-MOST_RULES:]
            revised[tool.name] = ToolNote(
                description=written.description if is_faithful else old.description, rules=rules
            )
    return revised, replies


def _turns(prompts: Prompts, tool: str, uses: Sequence[Use]) -> list[tuple[str, str]]:
    return prompts.turns("tool", tool=tool, episodes=uses)
