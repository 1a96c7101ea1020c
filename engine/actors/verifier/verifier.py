"""The verifier. It first says what the task should lead to, and only then sees what it did lead to.

Asked outright whether some work is right, a small model passes nearly all of it.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from evogate.core.jobs import Job
from evogate.core.messages import Message, Reply, Request, as_messages
from evogate.core.prompts import Prompts
from evogate.core.text import shortened
from evogate.engine.episode import Verdict, VerifierResult, call_world
from evogate.envs.protocol import ANSWER, Awaited, Change
from evogate.models.protocol import Backbone

PROMPTS = Prompts(__file__)
ROLE = "verifier"
PROBE = "PROBE"
EXPECTED_PARTS = 3
SPARE_TOKENS, NEW_TOKENS, PROBE_TOKENS, FINDINGS_TOKENS = 16, 48, 128, 48
PROBE_ROOM = 600
PROBE_SCHEMA = {
    "type": "object",
    "properties": {"command": {"type": "string"}},
    "required": ["command"],
    "additionalProperties": False,
}


class Submission(NamedTuple):
    """All that the verifier is given. The actor's memory, thoughts and actions are no part of it."""

    task: str
    start: str
    work: tuple[Change, ...]
    may_abstain: bool


class Compared(NamedTuple):
    change: Change
    expected: str = ""
    missing: tuple[str, ...] = ()
    unexpected: tuple[str, ...] = ()


def compare_words(change: Change, expected: str) -> Compared:
    """Compare a change with what was expected by their words, whatever the order, case and punctuation."""
    wanted, found = (Counter(re.findall(r"-?\d+(?:\.\d+)*|\w+", t.casefold())) for t in (expected, change.after or ""))
    return Compared(change, expected, tuple(wanted - found), tuple(found - wanted)) if expected else Compared(change)


class Verifier:
    def __init__(self, backbone: Backbone, background: str, probes: int) -> None:
        self._backbone, self._background, self._probes = backbone, background, probes
        self.calls = EXPECTED_PARTS + 2 * probes + 2

    def judge(self, given: Submission, probe: Callable[[str], Awaited], seeds: Iterator[int]) -> Job[Verdict]:
        """Return a job that gives the verdict on one attempt's work."""
        if not given.work:
            return Verdict(outcome=VerifierResult.FAIL, findings="Nothing was changed, or no answer was given.")
        parts = []
        for number, change in enumerate(given.work):
            foreseen = change.after is not None and number < EXPECTED_PARTS
            parts.append(compare_words(change, (yield from self._expect(given, change, seeds)) if foreseen else ""))
        talk = self._turns("verdict", task=given.task, parts=parts, answer=ANSWER)
        talk = self._fitted(talk, min(self._backbone.window // 4, self._probes * PROBE_ROOM + FINDINGS_TOKENS)) or talk
        surprised, probes = any(part.missing or part.unexpected for part in parts), 0
        while True:
            offered = {
                VerifierResult.PASS.value: probes or not surprised,  # only a probe lets it overrule its own expectation
                VerifierResult.FAIL.value: True,
                VerifierResult.UNVERIFIED.value: given.may_abstain,
                PROBE: probes < self._probes,
            }
            choices = tuple(choice for choice in offered if offered[choice])
            said = (yield from self._ask(talk, seeds, 8, choices=choices)).strip(" .*").upper()
            if (
                said == VerifierResult.PASS and said not in choices
            ):  # not every backbone can hold a model to its choices
                said = PROBE if PROBE in choices else VerifierResult.FAIL.value
            if said not in choices:
                return Verdict(outcome=VerifierResult.UNVERIFIED, findings="The verifier gave no verdict.")
            talk.append(Message("assistant", said))
            if said != PROBE:
                break
            probes += 1
            talk += yield from self._probe(talk, probe, seeds)
            talk = self._fitted(talk, 2 * FINDINGS_TOKENS) or talk
        findings = ""
        if said == VerifierResult.FAIL:
            findings = PROMPTS.render("differences", parts=parts, answer=ANSWER)
            if probes or not findings:
                asked = [*talk, Message("user", PROMPTS.render("cues", cue="findings"))]
                findings = (yield from self._ask(asked, seeds, FINDINGS_TOKENS)) or findings
        return Verdict(outcome=VerifierResult(said), findings=" ".join(findings.split())[: 8 * FINDINGS_TOKENS])

    def _expect(self, given: Submission, change: Change, seeds: Iterator[int]) -> Job[str]:
        """It does not depend on the work, so the ledger answers it for a later attempt."""
        talk = self._turns("expect", task=given.task, start=given.start, what=change.what, before=change.before)
        tokens = NEW_TOKENS if change.before is None else self._backbone.count(change.before) + SPARE_TOKENS
        return self._ask(talk, seeds, tokens)

    def _probe(self, talk: list[Message], probe: Callable[[str], Awaited], seeds: Iterator[int]) -> Job[list[Message]]:
        asked = Message("user", PROMPTS.render("cues", cue="probe", background=self._background))
        reply = yield from self._ask([*talk, asked], seeds, PROBE_TOKENS, schema=PROBE_SCHEMA)
        try:
            output = (yield from call_world(probe, str(json.loads(reply, strict=False)["command"]))).text
        except (ValueError, LookupError, TypeError, RecursionError):
            reply, output = "{}", ""
        return [
            asked,
            Message("assistant", reply),
            Message("user", PROMPTS.render("cues", cue="output", output=output)),
        ]

    def _turns(self, template: str, **values: object) -> list[Message]:
        return list(as_messages(PROMPTS.turns(template, **values)))

    def _fitted(self, talk: list[Message], spare: int) -> list[Message] | None:
        """With its last message shortened to leave that many tokens, if that can be done."""
        *earlier, last = talk

        def fits(text: str) -> bool:
            return self._backbone.count_prompt((*earlier, Message("user", text))) + spare <= self._backbone.window

        return [*earlier, Message("user", text)] if fits(text := shortened(last.content, fits)) else None

    def _ask(self, talk: list[Message], seeds: Iterator[int], tokens: int, **form: Any) -> Job[str]:
        """Empty when the reply is cut off, or when the window is too small even for a shortened last message."""
        if not (fitted := self._fitted(talk, tokens)):
            return ""
        reply: Reply = yield Request(tuple(fitted), ROLE, tokens, seed=next(seeds), **form)
        return "" if reply.cut_off or self._backbone.count(reply.text) > 2 * tokens else reply.text
