"""evogate's own actor: a model in one of four styles, inside Reflexion's retry loop."""

import itertools
from collections.abc import Sequence

from evogate.core.jobs import Job
from evogate.core.messages import Message, Tool
from evogate.core.options import ActorSettings, Style
from evogate.core.text import shortened
from evogate.core.values import derive_seed
from evogate.engine.actors.attempt import REFLECTION_TOKENS, Attempt
from evogate.engine.actors.base import Actor
from evogate.engine.actors.menu import choose_relevant
from evogate.engine.actors.prompting import PROMPTS
from evogate.engine.actors.relevance import choose_shown
from evogate.engine.actors.results import trim_result
from evogate.engine.context import Case, Guidance, Opener, Session
from evogate.engine.episode import Episode, open_world
from evogate.envs.protocol import Ability, Environment, Task
from evogate.models.protocol import Backbone

THOUGHT_TOKENS = {Style.NOTHINKING: 0, Style.REACT: 48, Style.REFLACT: 48, Style.PLAN: 96}
REFLECTIONS_SHOWN = 3
RESTATED_GOAL_CHARS = 200
CUE_TOKENS = 80
"""For the words that ask for a thought or a reflection, and their turns."""
MARGIN_TOKENS = 8
"""For what joins a context's text to the instruction."""


class ModelActor(Actor):
    """Makes one `Attempt` after another, until one succeeds or none is left. The best counts."""

    def __init__(self, settings: ActorSettings, environment: Environment, backbone: Backbone) -> None:
        super().__init__(settings, environment, backbone, settings.actor)
        steps = environment.max_steps
        thoughts = sum(map(self.thinks_at, range(steps)))
        self.attempt_calls = steps + thoughts
        self.longest_thought = THOUGHT_TOKENS[settings.actor]
        self.thought_tokens = self.longest_thought * thoughts // steps

    def play(self, opener: Opener, task: Task, seed: int) -> Job[Episode]:
        seeds = (derive_seed(seed, number) for number in itertools.count())
        episodes: list[Episode] = []
        reflections: list[str] = []
        while True:
            attempt = Attempt(self, seeds, reflections[-REFLECTIONS_SHOWN:])
            with open_world(self.environment, task, seed) as world:
                episodes.append((yield from attempt.play(world, opener, task, seed)))
            is_settled = not self.interactive and episodes[-1].steps[-1].piloted  # so another try would end alike
            if episodes[-1].score == 1 or is_settled or len(episodes) == self.settings.attempts:
                best = max(episodes, key=lambda episode: episode.score)
                scores = tuple(episode.score for episode in episodes) if reflections else ()
                return best.model_copy(update={"reflections": tuple(reflections), "attempt_scores": scores})
            reflections.append((yield from attempt.reflect(episodes[-1])))

    @property
    def calls(self) -> int:
        return self.settings.attempts * (self.attempt_calls + 1) - 1

    @property
    def reserved_tokens(self) -> int:
        reflections = (1 + REFLECTIONS_SHOWN) * REFLECTION_TOKENS if self.settings.attempts > 1 else 0
        return self.reply_tokens + sum(tokens + CUE_TOKENS for tokens in (self.longest_thought, reflections) if tokens)

    def cases(self, episode: Episode) -> tuple[Case, ...]:
        if episode.tools:
            return super().cases(episode)
        aim, cases = episode.goal or episode.steps[0].observation, list[Case]()
        for place, step in enumerate(episode.steps):
            is_result, calls = bool(cases and cases[-1].calls), (step.call,) if step.call else ()
            seen = trim_result(step.observation, episode.steps[place:]) if is_result else step.observation
            text = self.prompts.observation(seen, goal="" if cases else episode.goal, ending=step.cue)
            text = text if calls or self.environment.tools else self.add_menu(text, step.choices, aim)
            cases.append(Case(input=text, reply=step.action, calls=calls, is_result=is_result))
        return tuple(cases)

    def thinks_at(self, step: int) -> bool:
        """Say whether the style has a thought before that step's action."""
        style = self.settings.actor
        return style is not Style.NOTHINKING and (style is not Style.PLAN or step == 0)

    def fit_guidance(self, session: Session, first: str, tools: Sequence[Tool]) -> Guidance:
        """Return guidance that leaves room for a question, or half of the window for the steps of a longer episode.

        Beside tools it takes a quarter at most, so that those always have room.
        """
        room = self.backbone.window - self.reserved_tokens
        guidance = session.guidance(None)
        if tools:
            return guidance if guidance.tokens(self.backbone.count) <= room // 4 else session.guidance(room // 4)
        most, input = (room // 2, "") if self.interactive else (room, first)
        if self.prompt_tokens(guidance, input) <= most:
            return guidance
        return session.guidance(most - self.prompt_tokens(Guidance(), input) - MARGIN_TOKENS)

    def fit_tools(self, guidance: Guidance, tools: Sequence[Tool], asked: str) -> tuple[tuple[Tool, ...], str]:
        """Return the tools and the briefing to show. In an episode they leave a third of the window to its steps."""
        room = self.backbone.window - self.reserved_tokens - MARGIN_TOKENS
        most, input = (2 * room // 3, "") if self.interactive else (room, asked)

        def fits(shown: tuple[Tool, ...], briefing: str) -> bool:
            messages = (*self.prompts.preamble(guidance, briefing), Message("user", guidance.before(input)))
            return self.backbone.count_prompt(messages, shown) <= most

        whole = guidance.offer(tools), self.prompts.briefing
        return whole if fits(*whole) else choose_shown(*whole, asked, fits)

    def add_menu(self, text: str, choices: Sequence[str], goal: str) -> str:
        """Put the valid actions after an observation, as ``--show-actions`` asks."""
        mode = self.settings.show_actions
        if not self.interactive or mode == "none" or Ability.PROGRAMS in self.environment.abilities:
            return text
        actions = choices if mode == "all" else choose_relevant(choices, goal)
        goal = goal if len(goal) <= RESTATED_GOAL_CHARS else ""
        return PROMPTS.render("menu", text=text, actions=actions, whole=len(actions) == len(choices), goal=goal)

    def shorten(self, text: str, tokens: int) -> str:
        """Return as much of a text's start and end as fits into that many tokens."""
        return shortened(text, lambda part: self.backbone.count(part) <= tokens)
