"""evogate's own actor: a model in one of four styles, inside Reflexion's retry loop."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import closing

from evogate.core.options import ActorSettings, Style
from evogate.core.text import shortened
from evogate.core.values import derive_seed
from evogate.engine.actors.base import PROMPTS, Actor
from evogate.engine.actors.dialogue import Dialogue
from evogate.engine.actors.loops import Loops
from evogate.engine.actors.menu import relevant
from evogate.engine.context import Advice, Case, Guidance, Opener, Opening, Session
from evogate.engine.episode import CUT_OFF, Episode, Job, Step, flaw_of, guarded, observed, opening_text
from evogate.envs.games.environment import match_action
from evogate.envs.protocol import Ability, Change, Environment, Observation, Task, World
from evogate.models.protocol import Backbone, Message, Reply, Request

THOUGHT_TOKENS = {Style.NOTHINKING: 0, Style.REACT: 48, Style.REFLACT: 48, Style.PLAN: 96}
REFLECTION_TOKENS = 64
REFLECTIONS_SHOWN = 3
RESTATED_GOAL_CHARS = 200
CUE_TOKENS = 80
"""For the words that ask for a thought or a reflection, and their turns."""
ASIDE_TOKENS = 8
MARGIN_TOKENS = 8
"""For what joins a context's text to the instruction."""


def framed(text: str, goal: str, ending: str = "", **extras: object) -> str:
    """An observation as it stays in the dialogue."""
    blank = dict.fromkeys(["forgot", "tried", "reflections", "cue"])
    return f"{PROMPTS.render('observation', text=text, goal=goal, **blank | extras)}\n{ending}".strip()


class ModelActor(Actor):
    def __init__(self, settings: ActorSettings, environment: Environment, backbone: Backbone) -> None:
        super().__init__(settings, environment, backbone)
        self.interactive = Ability.STEPS in environment.abilities
        steps = environment.max_steps
        thoughts = sum(map(self.thinks_at, range(steps)))
        self.attempt_calls = steps + thoughts
        self.thought_tokens = THOUGHT_TOKENS[settings.actor] * thoughts // steps

    @property
    def calls(self) -> int:
        return self.settings.attempts * (self.attempt_calls + 1) - 1

    def thinks_at(self, step: int) -> bool:
        style = self.settings.actor
        return style is not Style.NOTHINKING and (style is not Style.PLAN or step == 0)

    @property
    def reserved_tokens(self) -> int:
        thought = THOUGHT_TOKENS[self.settings.actor]
        reflections = (self.settings.attempts > 1) * (1 + REFLECTIONS_SHOWN) * REFLECTION_TOKENS
        return self.reply_tokens + sum(tokens + CUE_TOKENS for tokens in (thought, reflections) if tokens)

    def preamble(self, guidance: Guidance) -> tuple[Message, ...]:
        system = PROMPTS.render(
            "system", instruction=self.settings.instruction, briefing=self.environment.briefing, guidance=guidance.text
        )
        return (Message("system", system), *guidance.turns())

    def cases(self, episode: Episode) -> tuple[Case, ...]:
        goal = episode.goal
        aim = goal or episode.steps[0].observation
        return tuple(
            Case(
                input=self.with_menu(framed(step.observation, "" if n else goal, step.cue), step.choices, aim),
                reply=step.action,
            )
            for n, step in enumerate(episode.steps)
        )

    def with_menu(self, text: str, choices: Sequence[str], goal: str) -> str:
        """Where an environment states no goal, its first observation stands for it."""
        mode = self.settings.show_actions
        if not self.interactive or mode == "none" or Ability.PROGRAMS in self.environment.abilities:
            return text
        actions = choices if mode == "all" else relevant(choices, goal)
        goal = goal if len(goal) <= RESTATED_GOAL_CHARS else ""
        return PROMPTS.render("menu", text=text, actions=actions, whole=len(actions) == len(choices), goal=goal)

    def play(self, opener: Opener, task: Task, seed: int) -> Job[Episode]:
        seeds = (derive_seed(seed, number) for number in itertools.count())
        episodes: list[Episode] = []
        reflections: list[str] = []
        while True:
            attempt = Attempt(self, seeds, reflections[-REFLECTIONS_SHOWN:])
            with closing(guarded(self.environment.world, task, seed)) as world:
                episodes.append((yield from attempt.play(world, opener, task, seed)))
            if episodes[-1].score == 1 or len(episodes) == self.settings.attempts:
                best = max(episodes, key=lambda episode: episode.score)
                scores = tuple(episode.score for episode in episodes) if reflections else ()
                return best.model_copy(update={"reflections": tuple(reflections), "attempt_scores": scores})
            reflections.append((yield from attempt.reflect(episodes[-1])))


class Attempt:
    """One try at a task, from its start."""

    def __init__(self, actor: ModelActor, seeds: Iterator[int], reflections: Sequence[str]) -> None:
        self._actor, self._settings = actor, actor.settings
        self._seeds = seeds
        self._reflections = [text for text in reflections if text]
        # A hidden checker's score must not show, even in what the agent is warned of.
        self._loops = Loops(heed_score=Ability.SNAPSHOT not in actor.environment.abilities)
        self._steps: list[Step] = []
        self.start = ""
        self.work: tuple[Change, ...] = ()

    def play(self, world: World, opener: Opener, task: Task, seed: int) -> Job[Episode]:
        actor, limit = self._actor, self._actor.environment.max_steps
        seen = yield from observed(world.reset)
        self._goal, start_score, self.start = seen.goal, seen.score, seen.start
        self._aim = seen.goal or seen.text
        session = opener(Opening(task.id, opening_text(seen.goal, seen.text), task.type, seed, actor.backbone.count))
        yield from session.prepare(self._ask_first)
        self._open(session, seen)
        while not seen.done and len(self._steps) < limit:
            self._advice = session.advice(seen) if actor.interactive else Advice()
            self._show(seen)
            thought = yield from self._think(seen)
            reply = yield from self._choose(seen)
            if actor.interactive and not reply.cut_off:  # as the environment takes it, so that it can be replayed
                reply = dataclasses.replace(reply, text=match_action(reply.text, seen.choices or ()) or reply.text)
            after = yield from self._act(world, seen, reply)
            action = shortened(reply.text, lambda text: actor.backbone.count(text) <= actor.reply_tokens + 8)
            self._dialogue.add(Message("assistant", action))
            self._loops.record(seen, reply.text, after)
            choices = (seen.choices or ()) if actor.interactive else ()
            self._steps.append(
                Step(
                    observation=seen.text,
                    action=reply.text,
                    thought=thought,
                    choices=choices,
                    score=after.score,
                    cue=seen.cue,
                    failed=after.failed,
                    changed=after.work != self.work,
                    flaw=flaw_of(reply, after),
                    answer=after.answer,
                )
            )
            self.work = after.work
            yield from session.observe(reply.text, after, self._aside)
            seen = after
        return Episode(
            task=task.id,
            type=task.type,
            steps=tuple(self._steps),
            score=seen.score,
            start_score=start_score,
            feedback=seen.feedback,
            expected=seen.expected,
            notes=session.notes(),
            goal=self._goal,
            last_observation=seen.text,
            last_choices=() if seen.done else seen.choices or (),
        )

    def reflect(self, episode: Episode) -> Job[str]:
        """The agent sees how it ended and its score, but no feedback, which could give a held-out answer away."""
        ending = shortened(episode.last_observation, lambda text: self._actor.backbone.count(text) <= REFLECTION_TOKENS)
        self._dialogue.add(Message("user", f"{ending}\n\n{self._cue('reflect', score=episode.score)}".strip()))
        return " ".join((yield from self._write(REFLECTION_TOKENS)).split())

    def _open(self, session: Session, first: Observation) -> None:
        """The context yields to a question. In a longer episode it leaves half of the window for the steps."""
        actor = self._actor
        room = actor.backbone.window - actor.reserved_tokens
        most, input = (room // 2, "") if actor.interactive else (room, first.text)
        guidance = session.guidance(None)
        if actor.prompt_tokens(guidance, input) > most:
            guidance = session.guidance(most - actor.prompt_tokens(Guidance(), input) - MARGIN_TOKENS)
        self._guidance = guidance
        self._dialogue = Dialogue(actor.preamble(guidance), actor.backbone, room)

    def _show(self, seen: Observation) -> None:
        dialogue, first = self._dialogue, not self._steps
        if not self._actor.interactive:
            return dialogue.begin_step(self._framed(seen, seen.text, forgot=False))
        text = f"{seen.text}\n{self._advice.text}".strip()
        forgot = dialogue.make_room(self._with_menu(self._framed(seen, text, forgot=True), seen))
        # The first step is never forgotten, so it leaves room for others.
        kept = (dialogue.spare("") + self._actor.reserved_tokens) // 2 if first else 0
        text = shortened(text, lambda part: dialogue.spare(self._framed(seen, part, forgot)) >= kept)
        dialogue.begin_step(self._framed(seen, text, forgot))

    def _framed(self, seen: Observation, text: str, forgot: bool) -> str:
        first, warns = not self._steps, seen.choices is None and not self._settings.allow_loops
        thinks = self._actor.thinks_at(len(self._steps))
        message = framed(
            text,
            self._goal if first else "",
            "" if thinks else seen.cue,
            forgot=forgot,
            tried=[action[:80] for action in sorted(self._loops.spent(seen) - {self._advice.action})[:5]]
            if warns
            else [],
            reflections=self._reflections if first else [],
            cue=self._cue(self._settings.actor) if thinks else "",
        )
        return self._guidance.before(message) if first else message

    def _with_menu(self, text: str, seen: Observation) -> str:
        """A context's advice takes the menu's place, since a small model heeds what stands last."""
        return text if self._advice.text else self._actor.with_menu(text, self._choices(seen) or (), self._aim)

    def _choose(self, seen: Observation) -> Job[Reply]:
        """The menu is shown for this reply alone. Left in the dialogue, it would drown what the agent saw."""
        *earlier, last = messages = self._dialogue.messages
        offer = (*earlier, Message("user", self._with_menu(last.content, seen)))
        backbone, tokens = self._actor.backbone, self._actor.reply_tokens
        fits = offer == messages or backbone.count_prompt(offer) + tokens <= backbone.window
        request = self._request(offer if fits else messages, tokens, self._choices(seen))
        return self._action(dataclasses.replace(request, pattern=self._actor.environment.reply_pattern))

    def _action(self, request: Request) -> Job[Reply]:
        reply: Reply = yield request
        return reply

    def _choices(self, seen: Observation) -> tuple[str, ...] | None:
        return seen.choices if self._settings.allow_loops else self._loops.choices(seen, self._advice.action)

    def _think(self, seen: Observation) -> Job[str]:
        if not self._actor.thinks_at(len(self._steps)):
            return ""
        thought = yield from self._write(THOUGHT_TOKENS[self._settings.actor])
        self._dialogue.add(Message("assistant", thought or "..."), Message("user", seen.cue or self._cue("act")))
        return thought

    def _act(self, world: World, seen: Observation, reply: Reply) -> Job[Observation]:
        """Half a reply can hold the right words by accident, so it achieves nothing."""
        if reply.cut_off and self._actor.interactive:
            return Observation(
                self._cue("cut off"), seen.choices, seen.score, failed=True, cue=seen.cue, work=self.work
            )
        after = yield from observed(world.step, reply.text)
        return dataclasses.replace(after, score=0.0, feedback=CUT_OFF) if reply.cut_off else after

    def _aside(self, question: str, answers: tuple[str, ...]) -> Job[str]:
        """With the dialogue so far, if there is room for it."""
        backbone, asked = self._actor.backbone, Message("user", question)
        messages = (*self._dialogue.messages, asked)
        fits = backbone.count_prompt(messages) + ASIDE_TOKENS <= backbone.window
        return (yield from self._ask(messages if fits else (asked,), ASIDE_TOKENS, answers)).text

    def _ask_first(self, question: str, answers: tuple[str, ...]) -> Job[str]:
        tokens = ASIDE_TOKENS + max(map(self._actor.backbone.count, answers))
        return (yield from self._ask((Message("user", question),), tokens, answers)).text

    def _write(self, tokens: int) -> Job[str]:
        """Free text that only the agent reads. If it is cut off, its whole sentences stay."""
        reply = yield from self._ask(self._dialogue.messages, tokens, None)
        whole = re.match(r".*[^\d\s][.!?](?=\s|$)", reply.text, re.DOTALL) if reply.cut_off else None
        return shortened(whole[0] if whole else reply.text, lambda text: self._actor.backbone.count(text) <= tokens + 8)

    def _ask(self, messages: tuple[Message, ...], tokens: int, choices: tuple[str, ...] | None) -> Job[Reply]:
        reply: Reply = yield self._request(messages, tokens, choices)
        return reply

    def _request(self, messages: tuple[Message, ...], tokens: int, choices: tuple[str, ...] | None) -> Request:
        return Request(messages, "act", tokens, choices, None, self._settings.temperature, next(self._seeds))

    def _cue(self, cue: str, **values: object) -> str:
        return PROMPTS.render("cues", cue=cue, interactive=self._actor.interactive, **values)
