"""Drafts of lessons on questions, each of which is then tried by itself."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from evogate.core.messages import Request
from evogate.core.values import Frozen, in_turn
from evogate.engine.context import Case
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, ask_all, fit_form
from evogate.machines.common.asking import fit_episodes
from evogate.machines.common.episodes import balanced, failed
from evogate.machines.common.lessons import if_then
from evogate.machines.rsea.layers import Layers, Skill
from evogate.machines.rsea.marks import Clue, Mark, find_marks, usual_label
from evogate.machines.rsea.rewrite import LESSON_TOKENS, PROMPTS, Condition, Strategy, find_flaw, forbidden_quotes
from evogate.machines.rsea.settings import Settings

STRATEGY_TOKENS = 112
STRATEGY_CASES = 12
MOST_CASES = 500
"""Among which marks are sought."""
CONTRAST_CASES = 4
"""Of the label, and as many of others."""
FEWEST_CASES = 3
VARIETY = 0.8
"""The least temperature of a strategy's drafts, which are to differ."""


class Change(Frozen):
    """Lessons that are tried together."""

    strategy: str = ""
    skills: tuple[Skill, ...] = ()

    def lines(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.strategy, *(skill.text for skill in self.skills)]))

    def applied_to(self, layers: Layers) -> Layers:
        """Return the layers with it. A skill takes the place of the one on its topic."""
        skills = {skill.topic or skill.text: skill for skill in (*layers.skills, *self.skills)}
        return layers.model_copy(update={"strategy": self.strategy or layers.strategy, "skills": (*skills.values(),)})


class Drafts(NamedTuple):
    changes: list[Change]
    asked: int
    faults: list[Fault]


class _Question(NamedTuple):
    request: Request | None
    label: str = ""
    """That of a condition. Without one, a strategy is asked for."""
    mark: Mark | None = None


def write_drafts(tools: Tools[Settings], episodes: Sequence[Episode]) -> Drafts:
    """Return the changes in the order to try them: the marked conditions as one, each strategy, and the rest."""
    layers = tools.settings.layers
    conditions, usual = _ask_conditions(tools, episodes) if tools.labels and "skills" in layers else ([], None)
    strategies = _ask_strategies(tools, episodes) if "strategy" in layers or not conditions else []
    questions = sorted([*strategies, *conditions], key=lambda question: not question.mark)
    wanted: list[tuple[Request | None, type[Condition | Strategy]]] = [
        (question.request, Condition if question.label else Strategy) for question in questions
    ]
    quotes = forbidden_quotes(tools, episodes)
    marked, changes, faults = list[str](), list[Change](), list[Fault]()
    for (request, label, mark), written in zip(questions, ask_all(tools, wanted), strict=True):
        if isinstance(written, Fault):
            faults.append(written)
        elif request and (fault := find_flaw(written, request, episodes, tools, quotes)):
            faults.append(fault)
        elif isinstance(written, Strategy):
            skills = (Skill(text=written.strategy),)
            changes.append(Change(strategy=written.strategy) if "strategy" in layers else Change(skills=skills))
        elif mark:
            marked.append(if_then(written.when, f"reply {label}"))
        else:
            changes.append(Change(skills=(Skill(text=if_then(written.when, f"reply {label}")),)))
    first = [Change(skills=(_decision_list(marked, usual),))] if marked else []
    return Drafts(list(dict.fromkeys([*first, *changes])), len(questions), faults)


def _decision_list(rules: Sequence[str], usual: str | None) -> Skill:
    """Its order is its meaning, so it is one skill, which is replaced or left out whole."""
    later = [*(rule[0].lower() + rule[1:] for rule in rules[1:]), *([f"reply {usual}"] if usual else [])]
    return Skill(topic="decision list", text="\n- Otherwise, ".join([rules[0], *later]))


def _ask_strategies(tools: Tools[Settings], episodes: Sequence[Episode]) -> list[_Question]:
    """Two drafts share a prompt, which is then read once. Labels need no replies beside them, so more cases fit."""
    questions = []
    for number in range(tools.settings.drafts):
        drawn = tools.random(f"strategy {number // 2}").sample(episodes, len(episodes))
        if tools.labels:
            labels = dict.fromkeys(episode.expected for episode in balanced(drawn))
            shown = in_turn([episode for episode in drawn if episode.expected == label] for label in labels)
        else:
            shown = balanced(drawn)
        shown = shown[: STRATEGY_CASES if tools.labels else tools.settings.episodes]
        request = fit_episodes(tools, PROMPTS, "insight", Strategy, STRATEGY_TOKENS, shown)
        temperature = max(VARIETY, tools.settings.temperature)
        questions.append(_Question(request and dataclasses.replace(request, temperature=temperature)))
    return questions


def _ask_conditions(tools: Tools[Settings], episodes: Sequence[Episode]) -> tuple[list[_Question], str | None]:
    """Each mark gets a question, so that the writer sees one reason at a time. So does each label without one.

    Where the cases without a mark have one label, that is returned in place of their questions.
    """
    settings, missed = tools.settings, {episode.input for episode in episodes if failed(episode)}
    cases = [example.case for example in tools.examples() if example.task in tools.evolve_tasks]
    cases = tools.random("conditions").sample(cases, min(MOST_CASES, len(cases)))
    cases.sort(key=lambda case: case.input not in missed)
    marks, unmarked = find_marks(cases)
    failures = Counter(episode.expected for episode in episodes if failed(episode))
    urgent = sorted(marks, key=lambda mark: -failures[mark.label])[: settings.lessons]

    def ask(label: str, own: Sequence[Case], mark: Mark | None = None) -> _Question:
        others = list(dict.fromkeys(case for case in (*unmarked, *cases) if case.reply != label))[:CONTRAST_CASES]
        turns = partial(_contrast_turns, label, mark.clues if mark else ())
        request = fit_form(tools, "rewrite", Condition, LESSON_TOKENS, turns, in_turn([own[:CONTRAST_CASES], others]))
        return _Question(request, label, mark)

    questions = [ask(mark.label, mark.cases, mark) for mark in marks if mark in urgent]
    if marks and len(urgent) == len(marks) and (usual := usual_label(unmarked)):
        return questions, usual
    for label, _ in Counter(case.reply for case in unmarked if case.input in missed).most_common(settings.drafts):
        if len(own := [case for case in unmarked if case.reply == label]) >= FEWEST_CASES:
            questions.append(ask(label, own))
    return questions, None


def _contrast_turns(label: str, clues: Sequence[Clue], cases: Sequence[Case]) -> list[tuple[str, str]]:
    return PROMPTS.turns("difference", label=label, clues=clues, cases=cases)
