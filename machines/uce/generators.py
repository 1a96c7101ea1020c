"""A generator for each kind: from a lead to a unit, or to the reason why there is none."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field

from evogate.core.messages import Request, as_messages
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.context import Case, Guidance
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Line, ask_all
from evogate.machines import common
from evogate.machines.common.asking import fit_episodes
from evogate.machines.common.episodes import case_of, shows_working
from evogate.machines.common.lessons import copies_example, if_then
from evogate.machines.common.quotes import quotes_of
from evogate.machines.uce.leads import Experience, Lead
from evogate.machines.uce.library import Library
from evogate.machines.uce.reshuffle import layout_fault
from evogate.machines.uce.settings import Settings
from evogate.machines.uce.units import Kind, Unit

PROMPTS = Prompts(__file__, common.__file__)
UNIT_TOKENS = 96
LINE_TOKENS = 6
"""What a unit's place in a section adds to it, at most."""
EXAMPLE_THINGS = {"kiln", "flame", "vase", "furlong", "furlongs", "violin", "piano"}
"""Of the prompts' examples."""
ALWAYS, THIS_TIME = "always", "only this time"


class Form(Frozen):
    """What a writer fills in."""

    def text(self, label: str) -> str:
        """Return the unit's text, which is empty when a part is missing."""
        raise NotImplementedError


class Fact(Form):
    fact: Line

    def text(self, label: str) -> str:
        return self.fact


class LabelRule(Form):
    when: Line

    def text(self, label: str) -> str:
        return if_then(self.when, f"reply {label}")


class Rule(Form):
    when: Line
    then: Line

    def text(self, label: str) -> str:
        return self.when and self.then and if_then(self.when, self.then)


class Steps(Form):
    steps: tuple[Line, ...] = Field(max_length=6)

    def text(self, label: str) -> str:
        return ", then ".join(dict.fromkeys(step.rstrip(".") for step in self.steps if step))


class Skill(Form):
    to: Line
    steps: tuple[Line, ...] = Field(max_length=4)

    def text(self, label: str) -> str:
        steps = Steps(steps=self.steps).text(label)
        return self.to and steps and f"To {self.to.removeprefix('To ').removeprefix('to ').rstrip('.')}: {steps}"


FORMS: dict[str, type[Form]] = {"memory": Fact, "label": LabelRule, "strategy": Rule, "workflow": Steps, "skill": Skill}
"""By template."""


class Draft(NamedTuple):
    lead: Lead
    text: str = ""
    cases: tuple[Case, ...] = ()
    fault: Fault | None = None


class Generator:
    """Makes units from leads, by quoting an episode or by asking the writer."""

    def __init__(self, tools: Tools[Settings], library: Library, experience: Experience) -> None:
        self._tools, self._settings = tools, tools.settings
        self._library, self._experience = library, experience
        self._quotes = quotes_of(tools, experience.episodes, 0 if tools.settings.quote else tools.settings.quoted_words)

    def units(self, leads: Sequence[Lead], first_number: int) -> list[tuple[Unit, Fault | None]]:
        """Make a unit for each lead. A refused unit has an id too, so that the ledger can answer for it."""
        drafts = self._quote([lead for lead in leads if lead.quoted])
        drafts += self._judge(self._write([lead for lead in leads if not lead.quoted]))
        known = {(unit.type, unit.text, unit.cases, unit.condition) for unit in self._library.units}
        made = []
        for number, draft in enumerate(drafts, first_number):
            unit, fault = self._unit(f"u{number}", draft), draft.fault
            identity = (unit.type, unit.text, unit.cases, unit.condition)
            if not fault and unit.tokens > self._library.retrieval.tokens:
                fault = Fault.OVER_BUDGET
            made.append((unit, fault or (Fault.ALREADY_TRIED if identity in known else None)))
            known.add(identity)
        return made

    def _unit(self, id: str, draft: Draft) -> Unit:
        lead, count = draft.lead, self._tools.count
        inputs = dict.fromkeys(episode.input for episode in lead.episodes)
        return Unit(
            id=id,
            kind=lead.kind,
            type="" if lead.kind is Kind.SKILL else self._tools.shown_type(lead.episodes[0].type),
            topics=tuple(sorted({found.topic for found in lead.found})),
            condition=tuple(filter(None, [draft.text, *inputs])) or ("",),
            text=draft.text,
            cases=draft.cases,
            tokens=Guidance(text=draft.text, cases=draft.cases).tokens(count) + (LINE_TOKENS if draft.text else 0),
            sources=tuple(found.source for found in lead.found),
        )

    def _quote(self, leads: Sequence[Lead]) -> list[Draft]:
        if not self._experience.interactive:
            own_words = shows_working(self._experience.episodes)
            found = [case_of(lead.episodes[0], own_words) for lead in leads]
            cases: list[tuple[Case, ...]] = [(case,) if case else () for case in found]
        else:
            shortened = {episode.task: episode for episode in self._tools.shorten([lead.episodes[0] for lead in leads])}
            cases = [self._tools.cases(shortened.get(lead.episodes[0].task, lead.episodes[0])) for lead in leads]
        return [Draft(lead, "", some, None if some else Fault.EMPTY) for lead, some in zip(leads, cases, strict=True)]

    def _write(self, leads: Sequence[Lead]) -> list[Draft]:
        wanted, drafts = [(self._request(lead), FORMS[self._template(lead)]) for lead in leads], []
        for lead, (request, _), form in zip(leads, wanted, ask_all(self._tools, wanted), strict=True):
            if isinstance(form, Fault):
                drafts.append(Draft(lead, fault=form))
            elif request:
                text = form.text(lead.episodes[0].expected)
                drafts.append(Draft(lead, text, fault=self._flaw(text, lead, request)))
        return drafts

    def _template(self, lead: Lead) -> str:
        return "label" if self._experience.labelled and lead.kind is Kind.STRATEGY else lead.kind.value

    def _request(self, lead: Lead) -> Request | None:
        template = self._template(lead)
        fittest, weakest = self._extremes(lead.kind)
        form, shown = FORMS[template], lead.episodes[: self._settings.episodes]
        return fit_episodes(self._tools, PROMPTS, template, form, UNIT_TOKENS, shown, fittest=fittest, weakest=weakest)

    def _extremes(self, kind: Kind) -> tuple[str, str]:
        """Return the kind's fittest and weakest written units, as guidance for the writer."""
        used = [unit for unit in self._library.units if unit.kind is kind and unit.text and unit.uses]
        if not used or not self._settings.fitness:
            return "", ""
        weakest, fittest = min(used, key=lambda unit: unit.fitness), max(used, key=lambda unit: unit.fitness)
        return fittest.text if fittest.fitness > 0.5 else "", weakest.text if weakest.fitness < 0.5 else ""

    def _flaw(self, text: str, lead: Lead, request: Request) -> Fault | None:
        if not text:
            return Fault.EMPTY
        if copies_example(text, request, EXAMPLE_THINGS):
            return Fault.COPIED
        if self._quotes.occur_in(text):
            return Fault.QUOTING
        # A label's rule is a condition on the input, and holds however a task is laid out.
        if self._settings.reshuffle == "off" or self._template(lead) == "label":
            return None
        return layout_fault(text, self._experience.episodes, self._tools.instruction, self._experience.interactive)

    def _judge(self, drafts: list[Draft]) -> list[Draft]:
        """Have the writer run the reshuffle test, as in the paper, on the memories that code has passed."""
        if self._settings.reshuffle != "writer":
            return drafts
        asked = {}
        for index, draft in enumerate(drafts):
            messages = as_messages(PROMPTS.turns("reshuffle", fact=draft.text))
            request = Request(messages, "reshuffle", 16, choices=(ALWAYS, THIS_TIME))
            if draft.lead.kind is Kind.MEMORY and not draft.fault and self._tools.fits(request):
                asked[index] = request
        for index, reply in zip(asked, self._tools.ask(list(asked.values())), strict=True):
            if reply.text != ALWAYS:
                drafts[index] = drafts[index]._replace(fault=Fault.LAYOUT)
        return drafts
