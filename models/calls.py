"""Tool calls as JSON in a reply's text, and the plain format for a model that knows no other."""

import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

from evogate.core.calls import call_from, describe_tools, with_own_tools
from evogate.core.messages import Calling, Message, Reply, Request, Tool, ToolCall
from evogate.core.values import canonical

HOW = 'To call a tool, reply with JSON alone: {"name": the tool\'s name, "arguments": its arguments}.'
HOW_MANY = 'Reply with a JSON list of tool calls, each {"name": the tool\'s name, "arguments": its arguments}.'


def call_id(request: Request, number: int = 0) -> str:
    """Return an id that no other call of the conversation has. Mistral's templates take only nine letters or digits."""
    ids = [call.id for message in request.messages for call in message.tool_calls]
    turns = [int(id[1:6]) + 1 for id in ids if re.fullmatch(r"c\d{8}", id)]  # earlier steps may have been forgotten
    return f"c{max([len(request.messages), *turns]):05}{number:03}"


def describe_offer(tools: Sequence[Tool], calling: Calling) -> dict[str, Any]:
    """Return what the user's own model or agent is told of the tools."""
    return {"tools": [tool.model_dump() for tool in tools], "min_calls": calling.least, "max_calls": calling.most}


def call_schema(tools: Sequence[Tool], most: int | None = None, key: str = "arguments") -> dict[str, Any]:
    """Return the JSON Schema of one call, or with ``most`` of a list of them. ``key`` names the arguments."""
    definitions, calls = {}, []
    for number, tool in enumerate(tools):
        place = f"#/$defs/t{number}"
        own = json.loads(canonical(tool.parameters).replace('"$ref":"#', f'"$ref":"{place}'))
        definitions[f"t{number}"] = {"type": "object", "additionalProperties": False} | own
        parts = {"name": {"const": tool.name}, key: {"$ref": place}}
        calls.append({"type": "object", "properties": parts, "required": list(parts), "additionalProperties": False})
    one = {"anyOf": calls}
    # A tool checks its own arguments, so llguidance may pass over a keyword that it cannot enforce.
    return {"$defs": definitions, "x-guidance": {"lenient": True}} | (
        {"type": "array", "items": one, "minItems": 1, "maxItems": most} if most else one
    )


def write_call(call: ToolCall, key: str = "arguments") -> str:
    """Return a call as the JSON that a model writes."""
    return json.dumps({"name": call.name, key: call.malformed or call.arguments}, ensure_ascii=False)


def read_json_calls(text: str, request: Request) -> tuple[ToolCall, ...]:
    """Return the calls in a text: one object, or a list of them. Anything else has none."""
    start = min((text.index(mark) for mark in "{[" if mark in text), default=len(text))
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text, start)
    except (ValueError, RecursionError):
        return ()
    given = value if isinstance(value, list) else [value]
    if not all(isinstance(own, dict) and "name" in own for own in given):
        return ()
    return tuple(call_from(own, call_id(request, number)) for number, own in enumerate(given))


def _reply_tool(tools: Sequence[Tool]) -> Tool:
    """A small model that may write a text never calls anything, so a text is one more tool to choose."""
    name = "reply"
    while any(tool.name == name for tool in tools):
        name += "_"
    text: Any = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    return Tool(name=name, description="Say something to the user.", parameters=text)


def plain_messages(messages: Sequence[Message], tools: Sequence[Tool], calling: Calling) -> tuple[Message, ...]:
    """Return a conversation with its tools, calls and results as ordinary text."""
    reply, names, plain = _reply_tool(tools), dict[str, str](), list[Message]()
    for role, content, calls, answers in messages:
        names |= {call.id: call.name for call in calls}
        if role == "assistant" and tools and not calls and not calling.least:
            calls = (ToolCall(name=reply.name, arguments={"text": content}),)
        if calls:
            listed = ", ".join(map(write_call, calls))
            content = f"[{listed}]" if calling.most > 1 or len(calls) > 1 else listed
        if role == "tool":
            role, content = "user", f"Result of {names.get(answers, 'the call')}: {content}"
        plain.append(Message(role, content))
    if not tools:
        return tuple(plain)
    shared = [*(() if calling.per_task else tools), *(() if calling.least else [reply])]
    told = [f"Tools:\n{describe_tools(shared)}" if shared else "", HOW_MANY if calling.most > 1 else HOW]
    if calling.per_task:
        plain[-1] = plain[-1]._replace(content=with_own_tools(plain[-1].content, tools))
    system = plain.pop(0).content if plain[0].role == "system" else ""
    return (Message("system", "\n\n".join(filter(None, [system, *told]))), *plain)


def plain_request(request: Request) -> Request:
    """Return the request without tools: they are in its prompt, and its reply is held to the schema of a call."""
    tools, calling = request.tools, request.calling
    plain = dataclasses.replace(request, messages=plain_messages(request.messages, tools, calling), tools=())
    if not tools:
        return plain
    offered = [*(tools if calling.most else ()), *(() if calling.least else [_reply_tool(tools)])]
    schema = call_schema(offered, calling.most if calling.most > 1 else None)
    return dataclasses.replace(plain, schema=schema, choices=None, pattern=None, listener=None)


def read_plain(reply: Reply, request: Request) -> Reply:
    """Return the reply to `plain_request` as one to the request itself."""
    if not request.tools:
        return reply
    says = _reply_tool(request.tools).name
    if reply.cut_off:
        opening = write_call(ToolCall(name=says, arguments={"text": ""})).removesuffix('"}}')
        return dataclasses.replace(reply, text=reply.text.removeprefix(opening))
    if not (calls := read_json_calls(reply.text, request)):
        return reply
    text = "\n".join(str(call.arguments.get("text", "")) for call in calls if call.name == says)
    return dataclasses.replace(reply, text=text.strip(), tool_calls=tuple(call for call in calls if call.name != says))
