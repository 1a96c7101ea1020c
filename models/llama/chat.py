"""From messages to token ids through the model's own chat template, and back to text."""

import ctypes
import datetime
import json
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import jinja2
import llama_cpp as lc
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from evogate.core.calls import openai_tool
from evogate.core.errors import InputError
from evogate.core.messages import ONE_CALL_OR_TEXT, Calling, Message, Tool
from evogate.models.calls import plain_messages
from evogate.models.llama.native import Native
from evogate.models.llama.syntax import find_syntax, template_call

GUARD = "\ufdd0"
"""A Unicode non-character. It breaks up control tokens typed in a message while the template is applied."""
STRAY_SWITCH = re.compile(r"(?<=\S)/(?=(?:no_)?think)|/(?=(?:no_)?think\S|system_override)")
"""SmolLM3's template obeys and removes these anywhere in a system message, even within an address."""
HARMONY_TURN, HARMONY_FINAL = "<|start|>assistant", "<|channel|>final<|message|>"
"""gpt-oss has no switch for its thoughts, so its turn is opened in the channel of the answer."""


class Prompt(NamedTuple):
    tokens: list[int]
    opens_thinking: bool
    """Whether the template has already written ``<think>``."""
    stem: int = 0
    """How many tokens stand before the last message."""


class Chat:
    def __init__(self, native: Native, date: datetime.date | None = None) -> None:
        self._vocab = vocab = native.vocab
        template = lc.llama_model_chat_template(native.model, None)
        if not template:
            raise InputError("This model has no chat template. Use an instruction-tuned (chat) model.")
        self.date = (date or datetime.date.today()) if b"strftime_now" in template else None
        """The date that the template is told, if it asks for one."""
        self.piece = cache(self._piece)
        self._plain = lru_cache(maxsize=512)(self.tokenize)
        everything = range(native.vocab_size)
        special = lc.LLAMA_TOKEN_ATTR_CONTROL | lc.LLAMA_TOKEN_ATTR_UNKNOWN
        marked = [token for token in everything if lc.llama_vocab_get_attr(vocab, token) & special]
        self._controls = {text: token for token in marked if len(text := self.text([token])) > 1}
        self._control = re.compile(
            "(" + ("|".join(map(re.escape, sorted(self._controls, key=len, reverse=True))) or "$^") + ")"
        )
        self._strips_after = {
            token for token in marked if lc.llama_vocab_get_attr(vocab, token) & lc.LLAMA_TOKEN_ATTR_RSTRIP
        }
        self.endings = [token for token in everything if lc.llama_vocab_is_eog(vocab, token)]
        bos, eos = lc.llama_vocab_bos(vocab), lc.llama_vocab_eos(vocab)
        self._start = [bos] if lc.llama_vocab_get_add_bos(vocab) else []
        try:
            self._format = Jinja2ChatFormatter(
                template.decode(),
                eos_token=self.text([eos] if eos >= 0 else []),
                bos_token=self.text([bos] if bos >= 0 else []),
            )
            if self.date:
                self._format.strftime_now = self.date.strftime  # type: ignore[method-assign,assignment]
            plain = self._render([Message("user", "?")])
            self.has_channels = plain.endswith(HARMONY_TURN)
            self._skips_thoughts = plain.rstrip().endswith("</think>")
        except (jinja2.TemplateError, ValueError) as error:
            raise InputError(f"This model's chat template does not work ({error}). Use another model.") from error
        try:
            self._takes_system = GUARD in self._render([Message("system", GUARD), Message("user", "?")])
        except (jinja2.TemplateError, ValueError):
            self._takes_system = False
        endings = [text for token in self.endings if (text := self.text([token]))]
        self.syntax = find_syntax(template.decode(), self._apply, self._control, endings)
        """How the model writes calls. Without one, it is given the plain format."""

    def prompt(
        self, messages: Sequence[Message], tools: Sequence[Tool] = (), calling: Calling = ONE_CALL_OR_TEXT
    ) -> Prompt:
        """Apply the template. Only it can write a control token: the same characters in a message stay text."""
        if self.syntax is None and (tools or any(message.tool_calls for message in messages)):
            messages, tools = plain_messages(messages, tools, calling), ()
        if not self._takes_system and messages[0].role == "system":
            messages = [Message("user", f"{messages[0].content}\n\n{messages[1].content}"), *messages[2:]]
        offered = [self._guard_values(openai_tool(tool)) for tool in tools]
        text = self._apply(list(map(self._for_template, messages)), offered)
        if self._skips_thoughts and not text.rstrip().endswith(("<think>", "</think>")):
            text += "<think>\n"  # the instruction has switched thinking on, and a constrained reply would skip it
        if self.has_channels:
            text += HARMONY_FINAL
        tokens, stem = self._tokenize_parts(text, self._guarded(messages[-1]).strip())
        if tokens[: len(self._start)] != self._start:
            tokens = self._start + tokens
        return Prompt(tokens, text.rstrip().endswith("<think>"), stem)

    def tokenize_marks(self, text: str) -> list[int]:
        """Return the tokens of a piece of the template, which may have control tokens."""
        return self._tokenize_parts(text, "")[0]

    def _tokenize_parts(self, text: str, last: str) -> tuple[list[int], int]:
        tokens: list[int] = []
        stem = 0
        for index, part in enumerate(self._control.split(text)):
            if index % 2:
                tokens.append(self._controls[part])
            else:
                stem = len(tokens) if last and part.rstrip().endswith(last) else stem
                stripped = part.lstrip() if tokens and tokens[-1] in self._strips_after else part
                tokens += self._plain(stripped.replace(GUARD, ""))
        return tokens, stem

    def _guarded(self, message: Message) -> str:
        content = STRAY_SWITCH.sub(f"/{GUARD}", message.content) if message.role == "system" else message.content
        return self._guard(content)

    def _guard(self, text: str) -> str:
        return self._control.sub(lambda match: GUARD.join(match[0]), text)

    def _guard_values(self, value: Any) -> Any:
        """A template may print a tool as Python does, which would spell the guard out. So a space breaks it up."""
        text = json.dumps(value, ensure_ascii=False)
        return json.loads(self._control.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text))

    def _for_template(self, message: Message) -> dict[str, Any]:
        fields: dict[str, Any] = {"role": message.role, "content": self._guarded(message)}
        if message.tool_call_id:
            fields["tool_call_id"] = message.tool_call_id
        if message.tool_calls and self.syntax and self.syntax.is_rendered:
            fields["tool_calls"] = self._guard_values(list(map(template_call, message.tool_calls)))
        elif message.tool_calls and self.syntax:
            fields["content"] = f"{fields['content']}\n{self.syntax.write(message.tool_calls, self._guard)}".lstrip()
        return fields

    def _render(self, messages: Sequence[Message]) -> str:
        return self._apply([message.as_dict() for message in messages], [])

    def _apply(self, messages: list[Any], tools: list[Any]) -> str:
        # Models that can answer without thinking do so: a laptop pays dearly for every thought.
        return self._format(messages=messages, tools=tools or None, enable_thinking=False).prompt

    def tokenize(self, text: str) -> list[int]:
        """Return a text's tokens, of which none is a control token."""
        data = text.encode()
        tokens = (lc.llama_token * (len(data) + 2))()
        count = lc.llama_tokenize(self._vocab, data, len(data), tokens, len(tokens), False, False)
        return list(tokens[:count])

    def _piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(1024)
        length = lc.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)
        return buffer.raw[: max(0, length)]

    def text(self, tokens: Sequence[int]) -> str:
        return b"".join(map(self.piece, tokens)).decode(errors="replace")
