"""Telling whether a server cut a prompt, which Ollama and others do without an error.

Only the reported count of prompt tokens shows it, and a low count proves nothing: the text may take few tokens, or
the server may leave out those in its cache. So a doubtful prompt is sent again with a few more words, at the place
that is cut first. If the count does not rise, the server did not read them.
"""

import re
import secrets
import threading
from collections.abc import Callable
from typing import Any

from evogate.models.server.client import Refusal
from evogate.models.server.completions import read_prompt_tokens
from evogate.models.server.dialects import Body

SMALLEST_WINDOW = 512
USUAL_WINDOW = 2048
"""A prompt within this is doubted only for a low count."""
PROBE_REPLY_TOKENS = 16
PADDING_WORDS = 8
SHORT_CHARS = 40
_PIECE = re.compile(r"[A-Z]?[a-z]{1,4}|\S|\n")
"""Text has about as many of these as tokens, or more, even where it is all digits or not in Latin letters."""

Messages = list[dict[str, str]]


class TruncationCheck:
    """Checks the prompts that one server may have cut, and learns which need no check."""

    def __init__(self, post: Callable[[Body], Any], window: int | None) -> None:
        """``window`` is the server's own, where that is known."""
        self._post = post
        self._probing = threading.Lock()
        self._counts_tell = True
        # These bound the prompts that are taken as whole. They widen with each one that is shown to be.
        self._largest = window // 2 if window else USUAL_WINDOW
        self._lowest_share = 0.5

    def was_cut(self, body: Body, limit_field: str, read: int) -> bool:
        """Return whether the server cut the body's prompt, of which it says that it ``read`` so many tokens."""
        size = max(read, sum(len(_PIECE.findall(message["content"])) for message in body["messages"]))
        if not read or size < SMALLEST_WINDOW or not self._is_doubtful(size, read):
            return False
        with self._probing:
            if not self._is_doubtful(size, read):
                return False
            if self._probe(body | {limit_field: PROBE_REPLY_TOKENS}, read):
                return True
            self._largest, self._lowest_share = max(self._largest, size), min(self._lowest_share, read / size)
            return False

    def _is_doubtful(self, size: int, read: int) -> bool:
        return self._counts_tell and (size > self._largest or read / size < 0.8 * self._lowest_share)

    def _probe(self, body: Body, read: int) -> bool:
        def count(messages: Messages) -> int:
            try:
                return read_prompt_tokens(self._post(body | {"messages": messages}))
            except Refusal as refusal:
                if refusal.status != 400:
                    raise
                return 0  # a server that refuses a prompt does not cut it

        messages: Messages = body["messages"]
        padded = count(_pad(messages))
        # No cache holds what follows the padding, and hardly any token spans two words.
        words = sum(len(message["content"].split()) for message in messages if message["role"] != "system")
        if not padded or padded > read or words // 2 < padded < read:
            return False
        # It is evidence only if the same padding does show in a prompt that is too short to be cut.
        ends = messages[:3] + messages[3:][-2:]
        short = [message | {"content": message["content"][:SHORT_CHARS]} for message in ends]
        self._counts_tell = count(short) != count(_pad(short))
        return self._counts_tell


def _pad(messages: Messages) -> Messages:
    """The words are new each time, so that no cache has them. Ollama drops old turns, and keeps a system message."""
    place = next(index for index, message in enumerate(messages) if message["role"] != "system")
    padding = " ".join(secrets.token_hex(3) for _ in range(PADDING_WORDS))
    padded = messages[place] | {"content": f"{padding}\n{messages[place]['content']}"}
    return [*messages[:place], padded, *messages[place + 1 :]]
