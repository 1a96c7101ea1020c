"""The one place where an actor's prompt is put together, for a test and for an export alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evogate.core.messages import Message
from evogate.core.options import Style
from evogate.core.prompts import Prompts
from evogate.engine.context import Guidance
from evogate.envs.inputs import Inputs, Parts

PROMPTS = Prompts(__file__)


@dataclass
class PromptBuilder:
    """Turns a context's guidance and an environment's observations into messages."""

    style: Style | None
    """None stands for the user's own agent, which gets the context as one text."""
    instruction: str
    briefing: str = ""
    interactive: bool = False
    prompt: str = ""
    """The user's own. It follows the instruction, or with placeholders it is the user's turn."""
    inputs: Inputs = field(default_factory=Inputs)
    _latest: tuple[Guidance, tuple[Message, ...]] | None = None
    """The episodes of a batch mostly have the very same guidance, so its preamble is kept."""

    def preamble(self, guidance: Guidance, briefing: str | None = None) -> tuple[Message, ...]:
        """Return the messages that stand before a task's input, with the whole briefing or that part of it."""
        if briefing is not None and briefing != self.briefing:
            return replace(self, briefing=briefing, _latest=None).preamble(guidance)
        if self.style is None:
            return (Message("system", guidance.over(self.prompt).as_text()),)
        if self._latest is None or self._latest[0] is not guidance:
            prompt = None if self.template(guidance) else guidance.over(self.prompt).prompt
            instruction = "\n\n".join(filter(None, [self.instruction, prompt]))
            parts = {"instruction": instruction, "briefing": self.briefing, "guidance": guidance.text}
            self._latest = guidance, (Message("system", PROMPTS.render("system", **parts)), *guidance.turns())
        return self._latest[1]

    def template(self, guidance: Guidance) -> str:
        """Return the prompt that each task's text is filled into, if the prompt is such a one."""
        prompt = self.prompt if guidance.prompt is None else guidance.prompt
        return prompt if prompt and self.style and not self.interactive and self.inputs.placeholders(prompt) else ""

    def question(
        self, guidance: Guidance, input: str, reflections: Sequence[str] = (), parts: Parts | None = None
    ) -> tuple[Message, ...]:
        """Return the whole prompt for a task of one step."""
        if (template := self.template(guidance)) or (self.style and parts and self.inputs.on_demand):
            input = self.inputs.fill(template, input, parts or {})
        if self.style is not None:
            input = guidance.before(self.observation(input, reflections=reflections, thinks=True))
        return (*self.preamble(guidance), Message("user", input))

    def observation(self, text: str, *, ending: str = "", thinks: bool = False, **parts: object) -> str:
        """Return an observation as it stays in the dialogue. ``parts`` are those of its template, such as the goal."""
        cue = self.cue(self.style) if thinks and self.style and self.style is not Style.NOTHINKING else ""
        parts = dict.fromkeys(["goal", "forgot", "tried", "reflections"]) | parts
        return f"{PROMPTS.render('observation', text=text, cue=cue, **parts)}\n{ending}".strip()

    def cue(self, name: str, **values: object) -> str:
        """Return the words that ask for a thought, an action or a reflection."""
        return PROMPTS.render("cues", cue=name, interactive=self.interactive, **values)
