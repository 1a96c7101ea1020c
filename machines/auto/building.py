"""Making each contender's context."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from evogate.core.values import Frozen, in_turn
from evogate.engine.context import Context
from evogate.engine.examples.classifier import CrossValidation, Example, cross_validate, rows_by_unit
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Line, fit_form
from evogate.envs.protocol import Split
from evogate.machines.auto.memory import Memory, Way
from evogate.machines.auto.settings import Settings
from evogate.machines.baselines.examples import index_cases, sample_cases, usable
from evogate.machines.common.asking import ask_forms, context_limit, prompts_beside
from evogate.machines.common.cases import Contrast, Nearest, Sorting
from evogate.machines.common.episodes import failed
from evogate.machines.common.lessons import if_then
from evogate.machines.common.narrowing import Narrowing
from evogate.machines.common.prompt import Prompt
from evogate.machines.rsea import rewrite
from evogate.machines.rsea.drafts import write_drafts
from evogate.machines.rsea.layers import Layers
from evogate.machines.rsea.screening import screen
from evogate.machines.rsea.settings import Settings as RseaSettings

PROMPTS = prompts_beside(__file__)
CONTRAST_TOKENS, CONTRAST_CASES = 80, 4
RULE_EPISODES = 16
"""Evolve tasks that are played for the failures that rules are written from."""
SCREENED_EPISODES = 240
"""The most that rules alone play before their race."""
MOST_UNSURE = 0.4
"""The share of tasks that the first shortlist asks the model about is twice the classifier's errors, up to this."""


class Built(NamedTuple):
    context: Context | None
    told: str
    """What was made, or why nothing was."""
    replies: Sequence[object] = ()
    """The writer's, with a `Fault` for each that was unusable."""
    gaps: tuple[float, float] | None = None


class Difference(Frozen):
    first: Line
    second: Line


def raced_tasks(tools: Tools[Settings], way: Way) -> dict[Split, list[str]]:
    """Return a contender's tasks. Evolve tasks join where a classifier plays for free, if each can be left out."""
    tasks = {Split.VALIDATE: tools.task_ids(Split.VALIDATE)}
    is_free = tools.labels and tools.can_narrow and tools.can_select_on_evolve
    if is_free and way in (Way.CLASSIFIER, Way.START, Way.SHORTLIST, Way.WIDER, Way.NEAREST):
        tasks[Split.EVOLVE] = tools.task_ids(Split.EVOLVE)[: tools.settings.race]
    return tasks


def for_practice(tools: Tools[Settings], context: Context, ids: Sequence[str]) -> Context:
    """Return the context as it plays those evolve tasks, none of which may see itself or a near-duplicate."""
    if not isinstance(context, Nearest) or not ids:
        return context
    examples, wanted = usable(tools.examples()), set(ids)
    rows = rows_by_unit(examples)
    return context.model_copy(
        update={"withheld": {one.task: tuple(rows[one.unit]) for one in examples if one.task in wanted}}
    )


def build_classifier(tools: Tools[Settings], examples: Sequence[Example]) -> Built:
    """Choose the classifier's features by cross-validation, and find where it is unsure."""
    fit, opinions = cross_validate(examples, tools.embed)
    context = index_cases(tools, examples, tools.settings.cases)
    assert context is not None
    gaps, share = sorted(own.gap for own in opinions.values()), min(MOST_UNSURE, 2 * (1 - fit.accuracies[fit.features]))
    tried = ", ".join(f"{features.noun} {accuracy:.0%}" for features, accuracy in fit.accuracies.items())
    told = (
        f"A classifier of {len(examples):,} cases compares their {fit.features.noun}. "
        f"Leaving out each of {fit.checked} in turn gave: {tried}."
    )
    context = context.model_copy(update={"features": fit.features, "sorting": Sorting()})
    return Built(context, told, gaps=(gaps[int(share * len(gaps))], gaps[int(2 * share * len(gaps))]))


def _with_gap(memory: Memory, gap: float, contrasts: Sequence[Contrast] | None = None) -> Nearest:
    leader = memory.leader and memory.leader.context
    assert isinstance(leader, Nearest)
    assert leader.sorting is not None
    sorting = Sorting(gap=gap, contrasts=leader.sorting.contrasts if contrasts is None else tuple(contrasts))
    return leader.model_copy(update={"sorting": sorting})


def _shortlist(tools: Tools[Settings], memory: Memory, examples: Sequence[Example], wide: bool = False) -> Built:
    if not (gap := memory.gaps[1] if wide else memory.gaps[0]):
        return Built(None, "The classifier is never unsure.")
    return Built(
        _with_gap(memory, gap), f"The model chooses among the labels within {gap:g} of the classifier's first."
    )


def _contrasts(tools: Tools[Settings], memory: Memory, examples: Sequence[Example]) -> Built:
    checked = cross_validate(examples, tools.embed)
    pairs = _find_confusions(examples, checked)[: tools.settings.lessons]
    requests = []
    for pair in pairs:
        confused = [row for row, own in checked.opinions.items() if {own.label, examples[row].case.reply} == set(pair)]
        rows = dict.fromkeys([*confused, *checked.opinions[confused[0]].rows])
        sides = [
            [examples[row].case for row in rows if examples[row].case.reply == label][:CONTRAST_CASES] for label in pair
        ]
        cases = in_turn(sides)
        requests.append(fit_form(tools, "contrast", Difference, CONTRAST_TOKENS, _contrast_turns(pair), cases))
    replies = ask_forms(tools, requests, Difference)
    contrasts = [
        Contrast(
            labels=pair, text=f"{if_then(own.first, f'reply {pair[0]}')}. {if_then(own.second, f'reply {pair[1]}')}."
        )
        for pair, own in zip(pairs, replies, strict=True)
        if isinstance(own, Difference) and own.first and own.second and own.first != own.second
    ]
    told = f"Rules were written for {len(contrasts)} of the {len(pairs)} pairs of labels that are confused most."
    return Built(_with_gap(memory, memory.gaps[0], contrasts) if contrasts and memory.gaps[0] else None, told, replies)


def _contrast_turns(pair: tuple[str, str]) -> Callable[[Sequence[object]], list[tuple[str, str]]]:
    return lambda cases: PROMPTS.turns("contrast", cases=cases, labels=pair)


def _find_confusions(examples: Sequence[Example], checked: CrossValidation) -> list[tuple[str, str]]:
    given = ((own.label, examples[row].case.reply) for row, own in checked.opinions.items())
    return [pair for pair, _ in Counter((min(pair), max(pair)) for pair in given if len(set(pair)) > 1).most_common()]


def _fewshot(tools: Tools[Settings], memory: Memory, examples: Sequence[Example]) -> Built:
    context = sample_cases(tools, examples, None, tools.random("cases"))
    return Built(context, f"A fixed set of {len(context.cases)} cases was drawn." if context else "No case fits.")


def _nearest(tools: Tools[Settings], memory: Memory, examples: Sequence[Example]) -> Built:
    shown = tools.settings.cases
    return Built(
        index_cases(tools, examples, shown), f"Each task is shown its {shown} nearest of {len(examples):,} cases."
    )


def _narrowed(tools: Tools[Settings], memory: Memory, examples: Sequence[Example], cases: bool = False) -> Built:
    if (narrowing := Narrowing.learn([one.case for one in examples])) is None:
        return Built(None, "The cases bear out no way to narrow the tools.")
    base = memory.plain[Way.FEWSHOT].context if cases else None
    told = f"Rules for narrowing the tools that {len(examples):,} cases bear out: {len(narrowing.outline())}."
    return Built((base or Prompt()).model_copy(update={"narrowing": narrowing}), told)


def _as_rsea(tools: Tools[Settings], **settings: object) -> Tools[RseaSettings]:
    shared = tools.settings.model_dump(include={"lessons", "temperature", "context_tokens"})
    return tools.under(RseaSettings.model_validate(shared | settings))


def _replies(asked: int, faults: Sequence[Fault]) -> list[Fault | None]:
    return [*faults, *[None] * (asked - len(faults))]


def _rules(tools: Tools[Settings], memory: Memory, examples: Sequence[Example]) -> Built:
    """RSEA's writer words the rules, from the leader's failures."""
    leader = memory.leader and memory.leader.context
    assert isinstance(leader, Nearest | Prompt)
    ids = tools.rotation(0, min(RULE_EPISODES, len(tools.evolve_tasks)), shuffled=True).ids
    episodes = tools.episodes(tools.rollout(for_practice(tools, leader, ids), ids))
    if not any(map(failed, episodes)):
        return Built(None, f"The leader failed none of {len(episodes)} evolve tasks, so there is no rule to write.")
    writing = _as_rsea(tools, layers="skills", context_tokens=max(16, context_limit(tools) // 3))
    layers, asked, faults = rewrite.in_small_calls(writing, Layers(), episodes)
    context = leader.model_copy(update={"text": layers.guidance().text}) if layers.skills else None
    return Built(context, f"Rules written from the leader's failures: {len(layers.skills)}.", _replies(asked, faults))


def _lessons(tools: Tools[Settings], memory: Memory, examples: Sequence[Example]) -> Built:
    """One generation of RSEA without its playbook."""
    writing = _as_rsea(tools, layers="strategy,skills")
    ids = tools.rotation(0, min(writing.settings.screen, len(tools.evolve_tasks)), close_gaps=True).ids
    episodes = tools.episodes(tools.rollout(tools.start, ids))
    changes, asked, faults = write_drafts(writing, episodes)
    layers, screened = screen(writing, Layers(), changes, episodes, played=True)
    kept = sum(draft.kept for draft in screened)
    told = f"Drafts of rules that helped on evolve tasks: {kept} of {len(screened)}."
    return Built(layers if kept else None, told, _replies(asked, faults))


BUILDERS: dict[Way, Callable[[Tools[Settings], Memory, Sequence[Example]], Built]] = {
    Way.CLASSIFIER: lambda tools, memory, examples: build_classifier(tools, examples),
    Way.SHORTLIST: _shortlist,
    Way.WIDER: lambda tools, memory, examples: _shortlist(tools, memory, examples, wide=True),
    Way.CONTRASTS: _contrasts,
    Way.FEWSHOT: _fewshot,
    Way.NEAREST: _nearest,
    Way.RULES: _rules,
    Way.LESSONS: _lessons,
    Way.NARROWED: _narrowed,
    Way.NARROWED_CASES: partial(_narrowed, cases=True),
}
