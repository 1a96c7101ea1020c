"""Matching a reply's calls against those allowed, by the rules of BFCL's single-turn categories."""

import re
from typing import Any

from evogate.core.calls import properties_of, read_calls, required_of, write_calls
from evogate.core.messages import Tool, ToolCall
from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import Grade

NAME = "bfcl"
LEFT_OUT = ""
"""Among an argument's allowed values, it allows leaving the argument out."""
TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}

Allowed = dict[str, list[Any]]
"""The values that each argument may have."""


def _list_wanted(task: Task) -> list[tuple[Tool, Allowed]]:
    tools, answer = {tool.name: tool for tool in task.tools}, task.answer
    given: Any = answer if isinstance(answer, list) else []
    # Two of BFCL's answers list no value at all where they mean the empty list, and no reply could pass them.
    return [
        (tools[name], {argument: values or [[]] for argument, values in allowed.items()})
        for call in given
        for name, allowed in call.items()
    ]


def score_calls(task: Task, reply: str) -> Grade:
    """Each wanted call takes the first unused one that passes. The feedback names the first fault."""
    calls, wanted = list(read_calls(reply)), _list_wanted(task)
    if len(calls) != len(wanted):
        return Grade(0.0, f"It made {len(calls)} calls, and {len(wanted)} were needed.", "" if calls else None)
    for tool, allowed in wanted:
        faults = [_find_fault(call, tool, allowed) for call in calls]
        if all(faults):
            return Grade(0.0, faults[0])
        del calls[faults.index("")]
    return Grade(1.0)


def teach_calls(task: Task) -> str:
    """Return the shortest reply that passes, or nothing where that makes no call."""
    return write_calls(
        ToolCall(name=tool.name, arguments=_choose(allowed, tool.parameters)) for tool, allowed in _list_wanted(task)
    )


def _choose(allowed: Allowed, schema: Any) -> dict[str, Any]:
    properties, needed = properties_of(schema), required_of(schema)
    chosen = {}
    for name in sorted(allowed, key=lambda name: [*properties, name].index(name)):
        values = [value for value in allowed[name] if value != LEFT_OUT] or allowed[name]
        if values and (name in needed or LEFT_OUT not in allowed[name]):
            chosen[name] = _settle(values[0], properties.get(name, {}))
    return chosen


def _settle(value: Any, schema: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_settle(own, schema.get("items") or {}) for own in value]
    return _choose(value, schema) if _lists_values(value) else value


def _lists_values(wanted: Any) -> bool:
    return isinstance(wanted, dict) and all(isinstance(own, list) for own in wanted.values())


def _find_fault(call: ToolCall, tool: Tool, allowed: Allowed) -> str:
    if call.name != tool.name:
        return f"It called {call.name}, and {tool.name} was needed."
    properties, needed = properties_of(tool.parameters), required_of(tool.parameters)
    for name in [*needed, *(name for name in allowed if LEFT_OUT not in allowed[name])]:
        if name not in call.arguments:
            return f"It left out {name}."
    for name, value in call.arguments.items():
        if name not in properties or name not in allowed:
            return f"It should have left out {name}."
        if not _has_type(value, properties[name], allowed[name]):
            return f"Its {name} has the wrong type."
        if not any(_matches(value, wanted) for wanted in allowed[name]):
            return f"Its {name} has a wrong value."
    return ""


def _has_type(value: Any, schema: dict[str, Any], allowed: list[Any], is_item: bool = False) -> bool:
    """The type of the first allowed value passes too. Of a list, the items are checked, and nothing deeper."""
    kind = TYPES.get(str(schema.get("type")), str)
    if type(value) is list and kind is list and schema.get("items") and not is_item:
        return any(
            not isinstance(wanted, list) or all(_has_type(own, schema["items"], wanted, True) for own in value)
            for wanted in allowed
        )
    usual = [type(wanted) for wanted in allowed if wanted != LEFT_OUT][:1]
    return type(value) in (kind, *usual) or (kind is float and type(value) is int and not is_item)


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(value, str) and isinstance(wanted, str):
        return _normalise(value) == _normalise(wanted)
    if isinstance(value, list) and (isinstance(wanted, list) or wanted == LEFT_OUT):
        return len(value) == len(wanted) and all(map(_matches, value, wanted))
    if isinstance(value, dict) and _lists_values(wanted):
        is_whole = all(name in value or LEFT_OUT in values for name, values in wanted.items())
        return is_whole and all(any(_matches(own, one) for one in wanted.get(name, ())) for name, own in value.items())
    return bool(value == wanted)


def _normalise(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
