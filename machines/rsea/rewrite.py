"""Writing the next candidate from the working layers and a rollout's episodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import Field

from evogate.core.messages import Request
from evogate.core.prompts import Prompts
from evogate.core.text import phrases
from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Line, ask_all
from evogate.envs.protocol import Ability
from evogate.machines import common
from evogate.machines.common.asking import context_limit, fit_episodes
from evogate.machines.common.episodes import balanced
from evogate.machines.common.lessons import copies_example, if_then, retells_a_task
from evogate.machines.common.quotes import Quotes, quotes_of
from evogate.machines.rsea.layers import Layers, Play, Skill
from evogate.machines.rsea.playbook import revise_cases, revise_walkthroughs
from evogate.machines.rsea.settings import Settings
from evogate.machines.rsea.tool_notes import Note, revise_notes
from evogate.machines.rsea.topics import Topic, topics

PROMPTS = Prompts(__file__, common.__file__)
LESSON_TOKENS = 64
EXAMPLE_THINGS = {"barge", "canal", "dinghy", "gate", "sluice", "water"}
"""Of the example in tactic.jinja."""
EXAMPLE_FAULTS = {"blotchy", "streaky"}
"""Of that in difference.jinja."""


class Condition(Frozen):
    when: Line


class Rule(Frozen):
    rule: Line


class Strategy(Frozen):
    strategy: Line


class AllLayers(Frozen):
    strategy: Line
    skills: tuple[Line, ...] = Field(max_length=12)
    playbook: tuple[Line, ...] = Field(max_length=6)


class Draft(NamedTuple):
    layers: Layers
    asked: int
    faults: list[Fault]
    """One for each reply that could not be used."""


def _request(
    tools: Tools[Settings], template: str, form: type[Frozen], episodes: Sequence[Episode], **values: Any
) -> Request | None:
    tokens = min(context_limit(tools) + LESSON_TOKENS, tools.writer_window // 2) if form is AllLayers else LESSON_TOKENS
    template = "tactic" if tools.interactive and form is not AllLayers else template
    return fit_episodes(tools, PROMPTS, template, form, tokens, episodes, field=next(iter(form.model_fields)), **values)


def forbidden_quotes(tools: Tools[Settings], episodes: Sequence[Episode]) -> Quotes:
    """Return the quotes that a lesson may not hold. There are none if the context has a playbook."""
    return quotes_of(tools, episodes, 0 if "playbook" in tools.settings.layers else tools.settings.quoted_words)


def _without(quotes: Quotes, layers: Layers) -> Layers:
    strategy = "" if quotes.occur_in(layers.strategy) else layers.strategy
    skills = tuple(skill for skill in layers.skills if not quotes.occur_in(skill.text))
    return layers.model_copy(update={"strategy": strategy, "skills": skills})


def in_one_call(tools: Tools[Settings], working: Layers, episodes: Sequence[Episode]) -> Draft:
    """Rewrite every layer at once from a balanced sample, as the paper does."""
    settings = tools.settings
    sample = balanced(tools.random("sample").sample(episodes, len(episodes)))[: 4 * settings.episodes]
    words = context_limit(tools) // 3
    request = _request(tools, "single", AllLayers, sample, working=working, layers=settings.layers, words=words)
    (written,) = ask_all(tools, [(request, AllLayers)])
    if isinstance(written, Fault):
        return Draft(working, 1, [written])
    layers = Layers(
        strategy=written.strategy if "strategy" in settings.layers else "",
        skills=tuple(Skill(text=text) for text in written.skills if text and "skills" in settings.layers),
        playbook=tuple(Play(how=text) for text in written.playbook if text and "playbook" in settings.layers),
    )
    kept = _without(forbidden_quotes(tools, episodes), layers)
    if kept == layers:
        return Draft(layers, 1, [])
    written_lessons, kept_lessons = (len([*filter(None, [one.strategy]), *one.skills]) for one in (layers, kept))
    return Draft(kept, written_lessons, [Fault.QUOTING] * (written_lessons - kept_lessons))


def in_small_calls(tools: Tools[Settings], working: Layers, episodes: Sequence[Episode]) -> Draft:
    """Ask once for each topic that needs a lesson, and once for the strategy. Code assembles the rest."""
    settings = tools.settings
    found = topics(episodes, Ability.CHOICES in tools.abilities, tools.random("topics"))
    quotes = forbidden_quotes(tools, episodes)
    working = _without(quotes, working)  # it may come from a run that could quote
    skills = {skill.topic: skill.text for skill in working.skills}
    wanted: list[tuple[Topic | None, type[Condition | Rule | Strategy], Request | None]] = []
    if "skills" in settings.layers:
        for topic in [topic for topic in found if topic.failures or topic.name not in skills][: settings.lessons]:
            template, form = ("condition", Condition) if topic.label else ("rule", Rule)
            shown = topic.episodes[: settings.episodes]
            wanted.append((topic, form, _request(tools, template, form, shown, label=topic.label)))
    if "strategy" in settings.layers:
        shown = balanced([topic.episodes[0] for topic in found])[: settings.episodes]
        wanted.append((None, Strategy, _request(tools, "strategy", Strategy, shown, current=working.strategy)))

    answers = ask_all(tools, [(request, form) for _, form, request in wanted])
    strategy, faults = working.strategy, []
    for (about, _, request), written in zip(wanted, answers, strict=True):
        if isinstance(written, Fault):
            faults.append(written)
        elif request and (fault := find_flaw(written, request, episodes, tools, quotes)):
            faults.append(fault)
        elif isinstance(written, Strategy):
            strategy = written.strategy
        elif about and isinstance(written, Condition | Rule):
            skills.pop(about.name, None)  # so that the newest stands last
            skills[about.name] = _skill(written, about)

    notes, replies = working.tools, list[Note | Fault]()
    if tools.offered and "skills" in settings.layers:
        # A note stands beside every task, so it may never quote one.
        notes, replies = revise_notes(
            tools, PROMPTS, notes, episodes, quotes_of(tools, episodes, settings.quoted_words)
        )
        faults += [reply for reply in replies if isinstance(reply, Fault)]
    written_skills = tuple(Skill(topic=topic, text=text) for text, topic in {v: k for k, v in skills.items()}.items())
    layers = Layers(strategy=strategy, skills=written_skills, playbook=working.playbook, tools=notes)
    return Draft(_revise_playbook(tools, layers, episodes, found), len(wanted) + len(replies), faults)


def before_drafts(tools: Tools[Settings], working: Layers, episodes: Sequence[Episode]) -> Layers:
    """Return the layers that drafts are tried on: the working ones, with the playbook revised."""
    found = topics(episodes, Ability.CHOICES in tools.abilities, tools.random("topics"))
    return _revise_playbook(tools, _without(forbidden_quotes(tools, episodes), working), episodes, found)


def _revise_playbook(
    tools: Tools[Settings], layers: Layers, episodes: Sequence[Episode], found: Sequence[Topic]
) -> Layers:
    playbook: Sequence[Play] = ()
    if "playbook" in tools.settings.layers and tools.interactive:
        playbook = revise_walkthroughs(tools, layers.playbook, episodes, 2 * context_limit(tools) // 3)
    elif "playbook" in tools.settings.layers:
        playbook = revise_cases(tools, layers.playbook, found, context_limit(tools) // 3)
    update = {"playbook": tuple(playbook), "cases_as_turns": tools.settings.cases_as == "turns"}
    return layers.model_copy(update=update).within(context_limit(tools), tools.count)


def _skill(written: Condition | Rule, topic: Topic) -> str:
    if isinstance(written, Rule):
        return written.rule
    return if_then(written.when, f"reply {topic.label}")


def find_flaw(
    written: Frozen, request: Request, episodes: Sequence[Episode], tools: Tools[Settings], quotes: Quotes
) -> Fault | None:
    """Return why a lesson of one line may not be used, if there is a reason."""
    (text,) = written.model_dump().values()
    if copies_example(text, request, EXAMPLE_THINGS if tools.interactive else EXAMPLE_FAULTS):
        return Fault.COPIED
    if not tools.interactive and not tools.labels and (length := tools.settings.copied_words):
        examples = " ".join(message.content for message in request.messages if message.role == "assistant")
        if phrases(text, length) & phrases(examples, length):  # their form of reply would be another task's
            return Fault.COPIED
    general = tools.interactive or isinstance(written, Strategy)
    if general and retells_a_task(text, episodes, tools.instruction):
        return Fault.SPECIFIC
    return Fault.QUOTING if quotes.occur_in(text) else None
