"""An episode's conversation, kept inside the model's window."""

from collections.abc import Sequence

from evogate.models.protocol import Backbone, Message


class Dialogue:
    """It only grows at its end, so that the KV cache serves, until the window is full.

    Then it forgets the older half of its steps at once, and keeps the first, which holds the task.
    """

    def __init__(self, preamble: Sequence[Message], backbone: Backbone, room: int) -> None:
        """``room`` is the most tokens that the prompt may have when a step begins."""
        self._preamble = tuple(preamble)
        self._backbone = backbone
        self._room = room
        self._steps: list[list[Message]] = []

    @property
    def messages(self) -> tuple[Message, ...]:
        return (*self._preamble, *(message for step in self._steps for message in step))

    def spare(self, text: str) -> int:
        """The tokens that would be left if a step began with the text."""
        return self._room - self._backbone.count_prompt((*self.messages, Message("user", text)))

    def make_room(self, text: str) -> bool:
        """Forget steps until the text fits, or only the first is left. Says whether any were forgotten."""
        before = len(self._steps)
        while len(self._steps) > 1 and self.spare(text) < 0:
            del self._steps[1 : 1 + len(self._steps) // 2]
        return len(self._steps) < before

    def begin_step(self, text: str) -> None:
        self._steps.append([Message("user", text)])

    def add(self, *messages: Message) -> None:
        self._steps[-1] += messages
