"""An episode's conversation, kept inside the model's window."""

from collections.abc import Callable, Sequence

from evogate.core.messages import Message, Tool
from evogate.core.text import shortened
from evogate.models.protocol import Backbone


class Dialogue:
    """It only grows at its end, so that the KV cache serves, until the window is full.

    Then it forgets the older half of its steps at once, and keeps the first, which holds the task.
    """

    def __init__(self, opening: Sequence[Message], backbone: Backbone, reserved: int) -> None:
        """``reserved`` is the number of tokens that a step needs after its observation."""
        self.opening, self._backbone, self._reserved = tuple(opening), backbone, reserved
        self.tools: tuple[Tool, ...] = ()
        """Those that the next request offers."""
        self._steps: list[list[Message]] = []

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation so far."""
        return (*self.opening, *(message for step in self._steps for message in step))

    def observe(self, text: str, frame: Callable[[str, bool], str], add_menu: Callable[[str], str]) -> None:
        """Begin a step with as much of an observation as fits.

        ``frame`` makes the message from the text and from whether steps were forgotten.
        """
        longest, before = add_menu(frame(text, True)), len(self._steps)
        while len(self._steps) > 1 and self._spare(longest) < 0:
            del self._steps[1 : 1 + len(self._steps) // 2]
        forgot = len(self._steps) < before
        # The first step is never forgotten, so it leaves room for others.
        kept = 0 if self._steps else (self._spare("") + self._reserved) // 2
        content = frame(shortened(text, lambda part: self._spare(frame(part, forgot)) >= kept), forgot)
        if self._steps and (calls := self._steps[-1][-1].tool_calls):  # a result is forgotten with its call
            self._steps.append([self._steps[-1].pop(), Message("tool", content, tool_call_id=calls[0].id)])
        else:
            self._steps.append([Message("user", content)])

    def add(self, *messages: Message) -> None:
        """Add to the step under way."""
        if not self._steps:
            self._steps.append([])
        self._steps[-1] += messages

    def fits(self, messages: Sequence[Message], reply_tokens: int) -> bool:
        """Say whether a prompt leaves the window room for its reply."""
        return self._backbone.count_prompt(messages, self.tools) + reply_tokens <= self._backbone.window

    def _spare(self, text: str) -> int:
        used = self._backbone.count_prompt((*self.messages, Message("user", text)), self.tools)
        return self._backbone.window - self._reserved - used
