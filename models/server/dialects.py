"""Requests and replies in each server's own terms. A server is known by its model list's ``owned_by``."""

import json
import re
from typing import Any

from evogate.models.protocol import Request

LLAMA_SERVER, VLLM = "llamacpp", "vllm"
WRAPPER_TOKENS = 24
"""For the JSON around a choice."""


def chat_body(request: Request, model: str, owner: str) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": [{"role": role, "content": _inert(content)} for role, content in request.messages],
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "seed": request.seed,
    }
    if owner in (LLAMA_SERVER, VLLM):
        body["chat_template_kwargs"] = {"enable_thinking": False}
    schema = request.schema
    if request.choices and owner == LLAMA_SERVER:
        options = (json.dumps(choice, ensure_ascii=False) for choice in request.choices)
        body["grammar"] = "root ::= " + " | ".join(options)
    elif request.choices and owner == VLLM:
        body["structured_outputs"] = {"choice": list(request.choices)}
    elif request.choices:
        answer = {"answer": {"type": "string", "enum": list(request.choices)}}
        schema = {"type": "object", "properties": answer, "required": ["answer"], "additionalProperties": False}
        body["max_tokens"] += WRAPPER_TOKENS
    if schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    return body


def _inert(text: str) -> str:
    """A server reads ``<|im_end|>`` in a message as the control token, unless a zero-width space breaks it up."""
    return re.sub(r"<(?=\|[^<>\s]+\|>|(?:start|end)_of_turn>)", "<\u200b", text)


def unwrapped(text: str, request: Request) -> str:
    """The choice itself, where it came inside JSON."""
    if request.choices and text not in request.choices:
        try:
            answer = json.loads(text)["answer"]
        except (ValueError, LookupError, TypeError, RecursionError):
            return text
        return answer if answer in request.choices else text
    return text
