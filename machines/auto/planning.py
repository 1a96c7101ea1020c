"""Which contenders suit a run, in which order, and which of them are still worth their cost."""

from evogate.engine.meter import Sizes
from evogate.engine.selection import mean
from evogate.engine.tools import Tools
from evogate.envs.protocol import Ability
from evogate.machines.auto.memory import Memory, Way
from evogate.machines.auto.settings import Settings
from evogate.machines.common.racing import lead

SHORTLISTS = (Way.SHORTLIST, Way.CONTRASTS, Way.WIDER)
AFTER_FEWSHOT = (Way.NEAREST, Way.RULES, Way.LESSONS, Way.RSEA)
FAR_AHEAD = 2
"""In standard errors."""
GOOD = 0.7
"""A classifier that scores less leaves room for a whole method."""
SMALLEST_WINDOW = 512
"""With less, a task has no room for cases beside it."""


def choose_ways(tools: Tools[Settings], has_examples: bool) -> tuple[str, list[Way]]:
    """Return what kind of run this is, and its contenders with the cheapest first."""
    if Ability.PROGRAMS in tools.abilities:
        return "a workspace", [Way.START, *([Way.RSIAGENT] if tools.verifies else []), Way.RSEA]
    if tools.is_one_game:
        return "one game under many seeds", [Way.START, Way.APEX, Way.RSEA]
    if tools.offered:
        return "an agent with tools", [Way.START, Way.RSEA]
    if tools.can_pilot:
        return "a game that lists its actions", [Way.START, Way.UCE, Way.APEX]
    if tools.interactive:
        return "a game of many tasks", [Way.START, Way.RSEA, Way.APEX]
    if not has_examples:
        return "questions with no answers to show", [Way.START, Way.RSEA]
    if tools.calling:
        return "questions that are answered by calls", [Way.START, Way.NARROWED, Way.FEWSHOT, Way.NARROWED_CASES]
    if not tools.labels:
        return "free answers", [Way.START, *[Way.FEWSHOT] * tools.settings.draws, *AFTER_FEWSHOT]
    with_model = [Way.FEWSHOT, *AFTER_FEWSHOT]
    if not tools.can_narrow:
        return f"{tools.labels} labels, for your own agent", [Way.START, *with_model]
    return f"{tools.labels} labels", [Way.CLASSIFIER, Way.START, *SHORTLISTS, *with_model]


def list_likely(settings: Settings, sizes: Sizes) -> list[Way]:
    """Return the contenders of a run of those sizes, as far as they can be told before its first step."""
    if sizes.steps > 1:
        return [Way.START, Way.UCE, Way.APEX]
    plain = [*SHORTLISTS, Way.FEWSHOT] if sizes.labels else [Way.FEWSHOT] * settings.draws
    return [Way.START, *plain, *AFTER_FEWSHOT]


def find_objection(tools: Tools[Settings], memory: Memory, way: Way) -> str:
    """Return why a contender is not worth its cost any more, or nothing."""
    leader, settings = memory.leader, tools.settings
    if leader is None or way is Way.START:
        return ""
    if mean(leader.scores) >= settings.enough:
        return f"the leader has {mean(leader.scores):.0%}"
    if way in (Way.CONTRASTS, Way.RULES, Way.LESSONS) and not settings.lessons:
        return "lessons is 0"
    if way in (*SHORTLISTS, Way.FEWSHOT, Way.NEAREST) and tools.window < SMALLEST_WINDOW:
        return "the model's window has no room for cases"
    if way in SHORTLISTS and leader.way not in (Way.CLASSIFIER, *SHORTLISTS):
        return "the classifier does not lead"
    behind, error = lead(memory.start, leader.scores)
    is_far_ahead = -behind > FAR_AHEAD * error
    did_worse = any(own.way is Way.SHORTLIST and own.dropped_early for own in memory.standings)
    if way is Way.CONTRASTS and leader.way is Way.CLASSIFIER and (did_worse or is_far_ahead) and not tools.has_writer:
        return "the model, which would write them, is far behind the classifier"
    if way is Way.WIDER and leader.way is Way.CLASSIFIER:
        return "the model added nothing where the classifier is least sure"
    if way is Way.NARROWED_CASES and (
        Way.FEWSHOT not in memory.plain or Way.NARROWED not in {own.way for own in memory.standings}
    ):
        return "there are not both to join"
    if way is Way.RULES and leader.way not in (Way.FEWSHOT, Way.NEAREST):
        return "no cases lead that rules could add to"
    if way is Way.LESSONS and not tools.can_select_on_evolve:
        return "its drafts cannot be tried on the evolve tasks"
    if way is Way.LESSONS and leader.way is not Way.START and (mean(leader.scores) >= GOOD or not tools.labels):
        return f"{leader.way} leaves too little room for what it costs"
    if not way.is_method or leader.way is Way.START:
        return ""
    if leader.way in (Way.FEWSHOT, Way.NEAREST, Way.RULES, Way.LESSONS):
        return "it would offer only cases and rules again"
    is_good = mean(leader.scores) >= GOOD and -behind > error
    return f"{leader.way} has beaten the starting agent" if is_good or (tools.interactive and -behind > error) else ""
