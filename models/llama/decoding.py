"""Choosing a reply's tokens: freely, among choices, or under a JSON Schema or a pattern.

Each decoder is a generator. It appends to the sequence's tokens, and yields when it needs the logits that
follow them. Tokens that are forced are appended together, and so cost no step of their own.
"""

import dataclasses
import math
from collections.abc import Generator
from functools import cached_property, lru_cache, partial
from typing import Any

import llguidance
import numpy as np
from llguidance.llamacpp import lltokenizer_from_vocab

from evogate.core.errors import InputError
from evogate.core.messages import Reply, Request, Tool, ToolCall
from evogate.core.values import canonical
from evogate.models.calls import call_id, call_schema, plain_request, read_json_calls, read_plain
from evogate.models.llama.chat import Chat, Prompt
from evogate.models.llama.choices import Trie, build_trie
from evogate.models.llama.native import Logits, Native
from evogate.models.protocol import Unanswerable, parse_reply

REVISION = 2
"""Raised when the same logits give another reply, so that answers from before are not reused."""
MIN_P = 0.05
"""Sampling leaves out tokens that are less likely than this share of the likeliest."""

Decoding = Generator[None, Logits, str | None]
"""Returns the text, or None when it was cut off."""


class Sampler:
    """Picks a token from logits: the likeliest at temperature 0, or else one drawn from the seed."""

    def __init__(self, temperature: float, seed: int) -> None:
        self._temperature = temperature
        self._random = np.random.default_rng(seed) if temperature else None

    def __call__(self, logits: Logits) -> int:
        if self._random is None:
            return int(logits.argmax())
        likely = np.flatnonzero(logits >= logits.max() + math.log(MIN_P))
        noise = self._random.gumbel(size=len(likely))
        return int(likely[(logits[likely] / self._temperature + noise).argmax()])


class Decoders:
    """Decodes one model's replies, and keeps the tries and grammars that they need."""

    def __init__(self, native: Native, chat: Chat) -> None:
        self._native = native
        self._chat = chat
        self._trie = lru_cache(maxsize=64)(partial(build_trie, chat))
        self._matcher = lru_cache(maxsize=64)(self._build_matcher)

    def reply(self, request: Request, prompt: Prompt) -> Generator[None, Logits, Reply]:
        """Decode a whole reply onto the end of ``prompt.tokens``."""
        if request.tools:
            request = dataclasses.replace(request, tools=tuple(map(self._make_enforceable, request.tools)))
        if request.tools and self._chat.syntax is None:
            return read_plain((yield from self.reply(plain_request(request), prompt)), request)
        tokens, start, calls = prompt.tokens, len(prompt.tokens), list[ToolCall]()
        sample = Sampler(request.temperature, request.seed)
        opening = "<think>" if prompt.opens_thinking else ""
        if not request.tools and request.choices is None and request.schema is None and request.pattern is None:
            text = yield from self._free(tokens, sample, request.max_tokens, opening)
        else:
            text = (yield from self._think(tokens, sample)) if opening else ""
            if text is not None:
                decode = partial(self._call, calls) if request.tools else self._constrained
                answer = yield from decode(tokens, sample, request)
                text = None if answer is None else text + answer
        reply = parse_reply(
            opening + (self._chat.text(tokens[start:]) if text is None else text),
            cut_off=text is None,
            prompt_tokens=start,
            reply_tokens=max(1, len(tokens) - start),
        )
        if reply.thinking and reply.cut_off and len(tokens) >= self._native.window:
            raise Unanswerable(
                f"the model's thoughts filled its window of {self._native.window:,} tokens, so it was cut off; "
                "start a run with a larger --window, or use a model that thinks less"
            )
        return reply if reply.cut_off else dataclasses.replace(reply, tool_calls=tuple(calls))

    def check_schema(self, schema: dict[str, Any]) -> None:
        """Raise `InputError` if no grammar can be made of the schema."""
        self._matcher(_json_grammar(canonical(schema)))

    def _make_enforceable(self, tool: Tool) -> Tool:
        """A tool whose schema gives no grammar, as with a pattern that looks ahead, takes any object."""
        if _has_grammar(canonical(call_schema([tool]))):
            return tool
        return tool.model_copy(update={"parameters": {"additionalProperties": True}})

    def _free(self, tokens: list[int], sample: Sampler, limit: int, opening: str) -> Decoding:
        """Thoughts do not count against the limit."""
        written, answered = b"", 0
        while answered <= limit and len(tokens) <= self._native.window:
            token = sample((yield))
            if token in self._chat.endings:
                return written.decode(errors="replace")
            start = (opening.encode() + written + self._chat.piece(token)).lstrip()[: len(b"<think>")]
            if not (start and b"<think>".startswith(start) and b"</think>" not in written):
                answered += 1
            if answered <= limit:
                tokens.append(token)
                written += self._chat.piece(token)
        return None

    def _think(self, tokens: list[int], sample: Sampler) -> Decoding:
        start, written = len(tokens), b""
        while len(tokens) < self._native.window:
            token = sample((yield))
            if token in self._chat.endings:
                break
            tokens.append(token)
            written += self._chat.piece(token)
            if b"</think>" in written:
                tokens += self._chat.tokenize("\n\n")
                return self._chat.text(tokens[start:])
        return None

    def _constrained(self, tokens: list[int], sample: Sampler, request: Request) -> Decoding:
        if request.choices is not None:
            return self._choose(tokens, sample, self._trie(request.choices))
        grammar = (
            _json_grammar(canonical(request.schema))
            if request.pattern is None
            else llguidance.LLMatcher.grammar_from_regex(request.pattern)
        )
        matcher = self._matcher(grammar).deep_copy()
        return self._follow(tokens, sample, matcher, min(len(tokens) + request.max_tokens, self._native.window))

    def _call(self, calls: list[ToolCall], tokens: list[int], sample: Sampler, request: Request) -> Decoding:
        """Return the text before any calls, and add those to ``calls``. Each is held to its tool's schema."""
        syntax, (least, most, _) = self._chat.syntax, request.calling
        assert syntax is not None
        opening, start = self._chat.tokenize_marks(syntax.opening), len(tokens)
        end = min(start + request.max_tokens, self._native.window)
        begins = least > 0 or (yield from self._until_call(tokens, sample, opening[:1], end, may_call=most > 0))
        text = self._chat.text(tokens[start:])
        if not begins:
            return None if begins is None else text
        matcher = self._matcher(
            _json_grammar(canonical(call_schema(request.tools, most if syntax.is_list else None, syntax.key)))
        )
        while True:
            tokens += opening
            if (written := (yield from self._follow(tokens, sample, matcher.deep_copy(), end))) is None:
                return None
            for call in read_json_calls(written, request):
                calls.append(call.model_copy(update={"id": call_id(request, len(calls))}))
            if syntax.is_list or len(calls) >= most or len(tokens) >= end:
                return text
            tokens += self._chat.tokenize_marks(syntax.closing)
            if len(tokens) >= end or sample((yield)) in self._chat.endings:
                return text
            tokens += self._chat.tokenize("\n")

    def _until_call(
        self, tokens: list[int], sample: Sampler, mark: list[int], end: int, *, may_call: bool
    ) -> Generator[None, Logits, bool | None]:
        """Write freely, and say whether a call begins. None stands for a text that was cut off."""
        start = len(tokens)
        while len(tokens) < end:
            logits = yield
            if not may_call:
                logits[mark] = -np.inf
            if (token := sample(logits)) in self._chat.endings:
                return False
            piece = self._chat.piece(token).strip()
            is_first = not self._chat.text(tokens[start:]).strip() if len(tokens) < start + 4 else False
            is_mark = [token] == mark and (is_first or piece.endswith((b">", b"]")))
            if may_call and (is_mark or (is_first and piece.startswith((b"{", b"[{")))):
                return True
            tokens.append(token)
        return None

    def _choose(self, tokens: list[int], sample: Sampler, node: Trie) -> Decoding:
        while len(node.below) > 1:
            options = list(node.children)
            if len(options) == 1 and node.ends is None:
                index = 0
            elif len(tokens) > self._native.window:
                return None
            else:
                logits = yield
                scores = logits[options]
                if node.ends is not None:
                    # A choice that begins another is taken when the model would write anything else.
                    scores = np.append(scores, np.delete(logits, options).max())
                index = sample(scores)
            if index == len(options):
                return node.ends
            tokens.append(options[index])
            node = node.children[options[index]]
        return node.below[0]

    def _follow(self, tokens: list[int], sample: Sampler, matcher: llguidance.LLMatcher, end: int) -> Decoding:
        start = len(tokens)
        while True:
            forced = matcher.compute_ff_tokens()
            matcher.consume_tokens(forced)
            tokens += forced
            if matcher.is_stopped():
                return None if matcher.is_error() else self._chat.text(tokens[start:])
            if len(tokens) >= end:
                return None
            logits = yield
            allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)
            token = sample(np.where(allowed[: len(logits)], logits, np.float32(-np.inf)))
            matcher.consume_token(token)
            if token not in self._chat.endings:
                tokens.append(token)

    @cached_property
    def _tokenizer(self) -> llguidance.LLTokenizer:
        return lltokenizer_from_vocab(self._native.vocab, eos_token=self._chat.endings)

    def _build_matcher(self, grammar: str) -> llguidance.LLMatcher:
        matcher = llguidance.LLMatcher(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise InputError(f"A reply's JSON Schema cannot be used: {matcher.get_error()}")
        return matcher


@lru_cache(maxsize=64)
def _json_grammar(schema: str) -> str:
    # One fixed layout forces every token between two values, and is the one that models know best.
    return llguidance.LLMatcher.grammar_from_json_schema(
        schema, defaults={"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    )


@lru_cache(maxsize=1024)
def _has_grammar(schema: str) -> bool:
    return not llguidance.LLMatcher.validate_grammar_with_warnings(_json_grammar(schema))[0]
