"""One try at a task: observe, think, choose an action and take it, until the episode is over."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pydantic import JsonValue

from evogate.core.calls import write_calls
from evogate.core.jobs import Job
from evogate.core.messages import ACT, Action, Message, Reply, Request, Tool, ToolCall
from evogate.engine.actors.dialogue import Dialogue
from evogate.engine.actors.loops import Loops
from evogate.engine.context import Advice, Opener, Opening, Options
from evogate.engine.episode import CUT_OFF, Episode, Step, call_world, flaw_of, opening_text
from evogate.envs.games.environment import match_action
from evogate.envs.protocol import Ability, Change, Observation, Task, World

if TYPE_CHECKING:
    from evogate.engine.actors.model import ModelActor

REFLECTION_TOKENS = 64
ASIDE_TOKENS = 8


class Attempt:
    """Plays a task from its start. ``reflections`` are the agent's notes from earlier attempts."""

    def __init__(self, actor: "ModelActor", seeds: Iterator[int], reflections: Sequence[str]) -> None:
        self._actor, self._settings, self._prompts = actor, actor.settings, actor.prompts
        self._seeds = seeds
        self._reflections = [text for text in reflections if text]
        # A hidden checker's score must not show, even in what the agent is warned of.
        self._loops = Loops(heed_score=Ability.SNAPSHOT not in actor.environment.abilities)
        self._steps: list[Step] = []
        self._advice = Advice()
        self._asked = ""
        self.most_steps = actor.environment.max_steps
        self.work: tuple[Change, ...] = ()

    def play(self, world: World, opener: Opener, task: Task, seed: int) -> Job[Episode]:
        """Play until the episode is done or out of steps."""
        actor = self._actor
        self.first = seen = yield from call_world(world.reset)
        known = opening_text(seen.goal, seen.text)
        session = opener(Opening(task.id, known, task.type, seed, actor.backbone.count, task.tools))
        yield from session.prepare(self._ask_alone)
        self._guidance = actor.fit_guidance(session, seen.text, self._tools_at(seen))
        opening = self._prompts.preamble(self._guidance)
        if not actor.interactive:
            opening = self._prompts.question(self._guidance, seen.text, self._reflections, task.parts)
        self._dialogue = Dialogue(opening, actor.backbone, actor.reserved_tokens)
        pilot = session.start_pilot(seen) if actor.interactive and session.start_pilot else None

        while not seen.done and len(self._steps) < self.most_steps:
            self._offer_tools(seen)
            if actor.interactive:
                self._advice = session.advice(seen)
                text = f"{seen.text}\n{self._advice.text}".strip()
                self._dialogue.observe(text, partial(self._frame, seen), partial(self._add_menu, seen))
            options = pilot.options() if pilot else self._settled()
            thought, reply = yield from self._decide(seen, options)
            after = yield from self._act(world, seen, reply)
            self._record(seen, thought, reply, after, piloted=bool(options))
            if pilot:
                pilot.observe(reply.text, after)
            yield from session.observe(reply.text, after, self._ask_aside)
            seen = after

        return Episode(
            task=task.id,
            type=task.type,
            steps=tuple(self._steps),
            score=seen.score,
            start_score=self.first.score,
            feedback=seen.feedback,
            expected=seen.expected,
            measures=dict(seen.measures or {}),
            notes=_joined(session.notes(), pilot.notes if pilot else None),
            goal=self.first.goal,
            last_observation=seen.text,
            last_choices=() if seen.done else seen.choices or (),
            tools=task.tools,
        )

    def reflect(self, episode: Episode) -> Job[str]:
        """Ask what went wrong. The agent sees its score but no feedback, which could give a held-out answer away."""
        ending = self._actor.shorten(episode.last_observation, REFLECTION_TOKENS)
        self._dialogue.add(Message("user", f"{ending}\n\n{self._prompts.cue('reflect', score=episode.score)}".strip()))
        return " ".join((yield from self._write(REFLECTION_TOKENS)).split())

    def _tools_at(self, seen: Observation) -> tuple[Tool, ...]:
        return seen.tools or self._actor.environment.tools

    def _offer_tools(self, seen: Observation) -> None:
        """What is shown depends on all that the user has said. A tool's result leaves it as it is."""
        is_result = bool(self._steps and self._steps[-1].call)
        if not (tools := self._tools_at(seen)):
            self._dialogue.tools = ()
        elif seen.tools or not is_result:
            self._asked += "" if is_result else f"\n{seen.goal}\n{seen.text}"
            self._dialogue.tools, briefing = self._actor.fit_tools(self._guidance, tools, self._asked.strip())
            if self._actor.interactive:
                self._dialogue.opening = self._prompts.preamble(self._guidance, briefing)

    def _decide(self, seen: Observation, options: Options | None) -> Job[tuple[str, Reply]]:
        if options:
            return "", (yield from self._follow(options))
        return (yield from self._think(seen)), (yield from self._choose(seen))

    def _settled(self) -> Options | None:
        only, *others = self._guidance.choices or ("", "")
        return None if others else Options.of(only)

    def _think(self, seen: Observation) -> Job[str]:
        if not self._actor.thinks_at(len(self._steps)):
            return ""
        thought = yield from self._write(self._actor.longest_thought)
        cue = seen.cue or self._prompts.cue("act")
        self._dialogue.add(Message("assistant", thought or "..."), Message("user", cue))
        return thought

    def _follow(self, options: Options) -> Job[Reply]:
        """A question that the window has no room for is not asked, and the first option is taken."""
        answers = tuple(options.actions)
        if len(answers) == 1 or not self._dialogue.fits([Message("user", options.question)], self._room_for(answers)):
            return self._as_reply(options.first)
        return self._as_reply(options.chosen_by((yield from self._ask_alone(options.question, answers))))

    def _as_reply(self, action: Action) -> Reply:
        if isinstance(action, str):
            return Reply(action)
        return Reply(str(action), tool_calls=(action.model_copy(update={"id": f"w{len(self._steps):08}"}),))

    def _choose(self, seen: Observation) -> Job[Reply]:
        """The menu is shown for this reply alone. Left in the dialogue, it would drown what the agent saw."""
        actor = self._actor
        *earlier, last = messages = self._dialogue.messages
        offer = (*earlier, last._replace(content=self._add_menu(seen, last.content)))
        if offer != messages and self._dialogue.fits(offer, actor.reply_tokens):
            messages = offer
        request = self._request(messages, actor.reply_tokens, self._choices(seen))
        request = dataclasses.replace(request, schema=actor.schema, pattern=actor.environment.reply_pattern)
        request = dataclasses.replace(
            request, tools=self._dialogue.tools, calling=seen.calling, listener=actor.listener
        )
        reply = yield from self._draw_action(request)
        if calls := reply.tool_calls[: 1 if actor.interactive else None]:  # a step takes one action
            return dataclasses.replace(reply, text=write_calls(calls), tool_calls=calls)
        if actor.interactive and not reply.cut_off:  # as the environment takes it, so that it can be replayed
            return dataclasses.replace(reply, text=match_action(reply.text, seen.choices or ()) or reply.text)
        return reply

    def _draw_action(self, request: Request) -> Job[Reply]:
        reply: Reply = yield request
        return reply

    def _act(self, world: World, seen: Observation, reply: Reply) -> Job[Observation]:
        """Half a reply can hold the right words by accident, so it achieves nothing."""
        if reply.cut_off and self._actor.interactive:
            cue = self._prompts.cue("cut off")
            return Observation(
                cue, seen.choices, seen.score, failed=True, cue=seen.cue, work=self.work, tools=seen.tools
            )
        after = yield from call_world(world.step, self._call_in(reply) or reply.text)
        return dataclasses.replace(after, score=0.0, feedback=CUT_OFF) if reply.cut_off else after

    def _call_in(self, reply: Reply) -> ToolCall | None:
        """A question's calls are scored as one text."""
        return reply.tool_calls[0] if reply.tool_calls and self._actor.interactive else None

    def _record(self, seen: Observation, thought: str, reply: Reply, after: Observation, *, piloted: bool) -> None:
        text = "" if reply.tool_calls else self._actor.shorten(reply.text, self._actor.reply_tokens + 8)
        if reply.cut_off and self._dialogue.tools:  # a small model would copy half a call, and be cut off again
            text = "..."
        self._dialogue.add(Message("assistant", text, reply.tool_calls))
        self._loops.record(seen, reply.text, after)
        step = Step(
            observation=seen.text,
            action=reply.text,
            call=self._call_in(reply),
            thought=thought,
            choices=(seen.choices or ()) if self._actor.interactive else (),
            score=after.score,
            cue=seen.cue,
            failed=after.failed,
            changed=after.work != self.work,
            flaw=flaw_of(reply, after),
            answer=after.answer,
            piloted=piloted,
        )
        self._steps.append(step)
        self.work = after.work

    def _frame(self, seen: Observation, text: str, forgot: bool) -> str:
        thinks, tried = self._actor.thinks_at(len(self._steps)), []
        if seen.choices is None and not self._settings.allow_loops:
            tried = [action[:80] for action in sorted(self._loops.spent(seen) - {self._advice.action})[:5]]
        frame = partial(
            self._prompts.observation,
            text,
            ending="" if thinks else seen.cue,
            thinks=thinks,
            forgot=forgot,
            tried=tried,
        )
        if self._steps:
            return frame()
        return self._guidance.before(frame(goal=self.first.goal, reflections=self._reflections))

    def _add_menu(self, seen: Observation, text: str) -> str:
        """A context's advice takes the menu's place, since a small model heeds what stands last."""
        if self._advice.text or self._tools_at(seen):
            return text
        return self._actor.add_menu(text, self._choices(seen) or (), self.first.goal or self.first.text)

    def _choices(self, seen: Observation) -> tuple[str, ...] | None:
        if self._guidance.choices:
            return self._guidance.choices
        choices = seen.choices if self._settings.allow_loops else self._loops.choices(seen, self._advice.action)
        if not self._advice.barred or not seen.choices:
            return choices
        allowed = [choice for choice in seen.choices if choice not in self._advice.barred]
        return tuple(choice for choice in allowed if choice in (choices or ())) or tuple(allowed) or choices

    def _ask_aside(self, question: str, answers: tuple[str, ...]) -> Job[str]:
        messages = (*self._dialogue.messages, Message("user", question))
        fits = self._dialogue.fits(messages, ASIDE_TOKENS)
        reply: Reply = yield self._request(messages if fits else messages[-1:], ASIDE_TOKENS, answers)
        return reply.text

    def _ask_alone(self, question: str, answers: tuple[str, ...]) -> Job[str]:
        reply: Reply = yield self._request((Message("user", question),), self._room_for(answers), answers)
        return reply.text

    def _room_for(self, answers: tuple[str, ...]) -> int:
        return ASIDE_TOKENS + max(map(self._actor.backbone.count, answers))

    def _write(self, tokens: int) -> Job[str]:
        """Ask for free text that only the agent reads. If it is cut off, its whole sentences stay."""
        request = self._request(self._dialogue.messages, tokens, None)
        if tools := self._dialogue.tools:  # which it has to see, and may not call
            request = dataclasses.replace(request, tools=tools, calling=self.first.calling._replace(least=0, most=0))
        reply: Reply = yield request
        whole = re.match(r".*[^\d\s][.!?](?=\s|$)", reply.text, re.DOTALL) if reply.cut_off else None
        return self._actor.shorten(whole[0] if whole else reply.text, tokens + 8)

    def _request(self, messages: tuple[Message, ...], tokens: int, choices: tuple[str, ...] | None) -> Request:
        temperature, seed = self._settings.temperature, next(self._seeds)
        return Request(messages, ACT, tokens, choices, None, temperature, seed, role=self._actor.role)


def _joined(notes: JsonValue, pilots: JsonValue) -> JsonValue:
    """Return a session's notes with its pilot's. The keys of both name the entries in use."""
    return pilots | notes if isinstance(pilots, dict) and isinstance(notes, dict) else pilots or notes
