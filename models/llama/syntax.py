"""How a chat template has its model write tool calls, found by trying the template."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jinja2

from evogate.core.calls import openai_tool
from evogate.core.messages import Tool, ToolCall
from evogate.models.calls import write_call

Render = Callable[[list[dict[str, Any]], list[dict[str, Any]]], str]
"""Applies a template to messages and tools."""
_TOOL = Tool(
    name="zq_tool", description="?", parameters={"properties": {"zq": {"type": "integer"}}, "required": ["zq"]}
)
_CALL = ToolCall(name=_TOOL.name, arguments={"zq": 7}, id="c00000000")
_WRITTEN = re.compile(r'\{"name": ?"zq_tool", ?"(arguments|parameters)": ?\{"zq": ?7\}(?:, ?"id": ?"\w+")?\}')


class Syntax(NamedTuple):
    """What stands around a call's JSON."""

    opening: str
    closing: str = ""
    key: str = "arguments"
    is_list: bool = False
    """Whether all of a reply's calls are one JSON list. Otherwise each has its own opening and closing."""
    is_rendered: bool = False
    """Whether the template writes earlier calls itself."""

    def write(self, calls: Sequence[ToolCall], text: Callable[[str], str]) -> str:
        """Return the calls as the model writes them. Their JSON goes through ``text``."""
        written = [text(write_call(call, self.key)) for call in calls]
        parts = [f"[{', '.join(written)}]"] if self.is_list else written
        return "\n".join(f"{self.opening}{part}{self.closing}" for part in parts)


DESCRIBED = {
    "<tool_call>": Syntax("<tool_call>\n", "\n</tool_call>"),
    "<|tool_call|>": Syntax("<|tool_call|>", is_list=True),
}
"""By the mark with which a template that renders no calls tells its model to write them."""


def template_call(call: ToolCall) -> dict[str, Any]:
    """Return a call as templates take it, with its arguments as an object."""
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def find_syntax(template: str, render: Render, controls: re.Pattern[str], endings: Sequence[str]) -> Syntax | None:
    """Return the template's syntax, or None if it shows no tools or its calls are not JSON."""
    asked, tools = [{"role": "user", "content": "?"}], [openai_tool(_TOOL)]
    called = {"role": "assistant", "content": "", "tool_calls": [template_call(_CALL)]}
    answered = {"role": "tool", "content": json.dumps("zq_result"), "tool_call_id": _CALL.id}
    try:
        before = render(asked, tools)
        after = render([*asked, called, answered], tools)
    except (jinja2.TemplateError, ValueError, TypeError):
        return None
    if _TOOL.name not in before or "zq_result" not in after:
        return None
    if after.count(_TOOL.name) == before.count(_TOOL.name):
        return next((syntax for mark, syntax in DESCRIBED.items() if mark in template), None)
    if not (written := _WRITTEN.search(after)):
        return None
    # The prompt may end with empty thoughts that an earlier turn lacks.
    prompt = re.sub(r"<think>\s*(</think>\s*)?$", "", before)
    opening = after[: written.start()].removeprefix(prompt).rpartition("</think>")[2].lstrip()
    closing = re.split("|".join(map(re.escape, endings)) or "$", after[written.end() :])[0]
    if _TOOL.name in opening or "zq_result" in closing or len(controls.findall(opening)) > 1:
        return None
    if opening.endswith("["):
        return Syntax(opening[:-1].rstrip(), "", written[1], is_list=True, is_rendered=True)
    return Syntax(opening, closing.rstrip(), written[1], is_rendered=True)
