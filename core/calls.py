"""Tools and their calls as text, and in OpenAI's form."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from evogate.core.errors import InputError
from evogate.core.messages import Message, Tool, ToolCall
from evogate.core.values import canonical, storable

DEEPEST = 3
"""Of a nested argument, no more levels are described. A schema may refer to itself."""
NO_RESULT = "Done."
_CALL = re.compile(r"([^\s(){}]+)\((.*)\)")


def write_calls(calls: Iterable[ToolCall]) -> str:
    """Return the calls as one action, a line for each."""
    return "\n".join(map(str, calls))


def read_calls(text: str) -> tuple[ToolCall, ...]:
    """Return the calls that `write_calls` wrote, or none if the text is anything else."""
    found = [_CALL.fullmatch(line) for line in text.strip().split("\n")]
    calls = tuple(ToolCall.read(*match.groups()) for match in found if match)
    return calls if len(calls) == len(found) and not any(call.malformed for call in calls) else ()


def call_from(given: object, id: str = "") -> ToolCall:
    """Return a call from a dict with its ``name`` and ``arguments``, or with those under ``function``."""
    outer: Mapping[str, Any] = given if isinstance(given, Mapping) else {"arguments": [given]}
    inner = outer["function"] if isinstance(outer.get("function"), Mapping) else outer
    return ToolCall.read(inner.get("name"), inner.get("arguments", inner.get("parameters")), id)


def looks_failed(result: str) -> bool:
    """Say whether a tool's result reports an error. No protocol has a mark for that, so this goes by custom."""
    with suppress(ValueError, RecursionError):
        if '"error"' in result and isinstance(value := json.loads(result), dict):
            return bool(value.get("error"))
    return bool(re.match(r"(?i)\s*error\s*([-:!.\d]|$)", result))


def tool_from(given: Any) -> Tool:
    """Return a tool from a dict of its fields, or from OpenAI's form. Raises `ValueError` if it is neither."""
    inner = given.get("function", given) if isinstance(given, Mapping) else None
    if not isinstance(inner, Mapping):
        return Tool.model_validate(given)
    return Tool.model_validate({name: inner[name] for name in Tool.model_fields if inner.get(name) is not None})


def read_tools(given: Any) -> tuple[Tool, ...]:
    """Return the tools that a user gives, or raise `InputError`."""
    if given in ((), []):  # as in most requests, which are spared the slow import
        return ()
    from jsonschema import Draft202012Validator, SchemaError

    try:
        tools = tuple(map(tool_from, json.loads(storable(canonical(given)))))
        for tool in tools:
            Draft202012Validator.check_schema(tool.parameters)
    except (ValueError, TypeError, RecursionError, SchemaError) as error:
        raise InputError("'tools' must be a list of functions, each with a name and a JSON Schema.") from error
    return tools


def openai_tool(tool: Tool) -> dict[str, Any]:
    """Return a tool as OpenAI's API and chat templates take it."""
    return {"type": "function", "function": tool.model_dump() | {"parameters": {"type": "object"} | tool.parameters}}


def openai_call(call: ToolCall) -> dict[str, Any]:
    """Return a call as OpenAI's API gives it. Servers refuse an earlier one whose arguments are no JSON."""
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def with_results(messages: Sequence[Message]) -> list[Message]:
    """Return the messages with a result for each call, since servers refuse a worked case that ends in one."""
    answered = {message.tool_call_id for message in messages}
    return [
        own
        for message in messages
        for own in (
            message,
            *(
                Message("tool", NO_RESULT, tool_call_id=call.id)
                for call in message.tool_calls
                if call.id not in answered
            ),
        )
    ]


def properties_of(schema: Any) -> dict[str, Any]:
    """Return the schema of each property of an object's, in order."""
    found = schema.get("properties") if isinstance(schema, dict) else None
    return (
        {name: own if isinstance(own, dict) else {} for name, own in found.items()} if isinstance(found, dict) else {}
    )


def required_of(schema: Any) -> list[str]:
    """Return the properties that an object must have."""
    found = schema.get("required") if isinstance(schema, dict) else None
    return [name for name in properties_of(schema) if isinstance(found, list) and name in found]


def resolve(schema: Any, tool: Tool) -> dict[str, Any]:
    """Return the schema that a part of a tool's stands for: what it refers to, and without a choice of null."""
    if not isinstance(schema, dict):
        return {}
    definitions = tool.parameters.get("$defs")
    if isinstance(definitions, dict) and isinstance(
        own := definitions.get(str(schema.get("$ref")).split("/")[-1]), dict
    ):
        return own | {key: value for key, value in schema.items() if key != "$ref"}
    kinds = [own for own in schema.get("anyOf") or () if own != {"type": "null"}]
    return (
        resolve(kinds[0], tool) | {key: own for key, own in schema.items() if key != "anyOf"}
        if len(kinds) == 1
        else schema
    )


def describe_tools(tools: Iterable[Tool]) -> str:
    """Return the tools in a few lines each, which takes half the tokens of their schemas."""
    return "\n\n".join(map(_describe_tool, tools))


def with_own_tools(text: str, tools: Sequence[Tool]) -> str:
    """Return a task's text after the tools that are its alone."""
    return f"Tools:\n{describe_tools(tools)}\n\nRequest: {text}" if tools else text


def _describe_tool(tool: Tool) -> str:
    lines, required = [f"{tool.name}: {tool.description}".removesuffix(": ")], required_of(tool.parameters)
    for name, schema in properties_of(tool.parameters).items():
        kind = _describe_type(schema, tool, DEEPEST) + ("" if name in required else ", optional")
        lines.append(f"- {name} ({kind}): {resolve(schema, tool).get('description') or ''}".removesuffix(": "))
    return "\n".join(lines)


def _describe_type(schema: Any, tool: Tool, depth: int) -> str:
    schema = resolve(schema, tool)
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return " or ".join(json.dumps(value, ensure_ascii=False) for value in values)
    if depth and schema.get("anyOf"):
        return " or ".join(dict.fromkeys(_describe_type(own, tool, depth - 1) for own in schema["anyOf"]))
    if depth and schema.get("items"):
        return f"list of {_describe_type(schema['items'], tool, depth - 1)}"
    if depth and (properties := properties_of(schema)):
        return f"{{{', '.join(f'{name}: {_describe_type(own, tool, depth - 1)}' for name, own in properties.items())}}}"
    kind = schema.get("format") or schema.get("type") or "any"
    return " or ".join(map(str, kind)) if isinstance(kind, list) else str(kind)
