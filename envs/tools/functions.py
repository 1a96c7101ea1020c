"""Typed Python functions as tools."""

import asyncio
import inspect
import json
import typing
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from evogate.core.calls import looks_failed
from evogate.core.errors import Breakdown, InputError, describe
from evogate.core.messages import Tool, ToolCall
from evogate.envs.games.userclass import describe_first
from evogate.envs.protocol import Observation

INSTRUCTION = "Do what the user asks, with the tools. Then tell the user the result."
AGENTS_FAULTS = (ValueError, LookupError, ArithmeticError)
"""What a function raises for arguments that it cannot use. Anything else means that it is broken."""
BROKEN_DATA = (json.JSONDecodeError, UnicodeError)
"""Of those, what it raises when its own source has sent nonsense."""


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Function:
    """A function's tool, and the check of its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        name = function.__name__
        try:
            hints = typing.get_type_hints(function, include_extras=True)
            given = inspect.signature(function).parameters.values()
            if odd := [own for own in given if own.kind not in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY)]:
                raise TypeError(f"{odd[0]} cannot be given by name")
            if untyped := [own for own in given if own.name not in hints and own.default in (own.empty, None)]:
                raise TypeError(f"{untyped[0].name} has no type")
            # Under names of our own, since an argument may be called what pydantic keeps for itself.
            self._names = {f"field{number}": own.name for number, own in enumerate(given)}
            fields: dict[str, Any] = {
                field: (
                    typing.Annotated[hints.get(own.name, type(own.default)), pydantic.Field(alias=own.name)],
                    ... if own.default is own.empty else own.default,
                )
                for field, own in zip(self._names, given, strict=True)
            }
            config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
            self._arguments = pydantic.create_model(name, __config__=config, **fields)
            schema = self._arguments.model_json_schema(schema_generator=_WithoutTitles)
        except (TypeError, NameError, pydantic.PydanticUserError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise InputError(
                f"{name} cannot be a tool ({cause}). Give its arguments types that JSON can hold."
            ) from error
        del schema["title"]
        self.tool = Tool(name=name, description=inspect.getdoc(function) or "", parameters=schema)

    def read(self, call: ToolCall, strict: bool) -> dict[str, Any]:
        """Return the call's arguments as the function's types, or raise `ValueError`."""
        if call.malformed:
            raise ValueError("the arguments are not a JSON object")
        try:
            return {
                self._names[field]: value
                for field, value in self._arguments.model_validate(call.arguments, strict=strict)
            }
        except pydantic.ValidationError as invalid:
            raise ValueError(f"wrong argument {describe_first(invalid)}") from invalid


class Toolbox:
    """Carries out calls. Whatever the agent did wrong comes back to it as a result."""

    def __init__(self, functions: Iterable[Callable[..., Any]], *, strict: bool = False) -> None:
        """Unless ``strict``, an argument is converted to its type where that is plain, as from "2" to 2."""
        self._strict = strict
        self._functions = {own.tool.name: own for own in map(Function, functions)}
        self.tools = tuple(function.tool for function in self._functions.values())

    def run(self, call: ToolCall, find: Callable[[str], Callable[..., Any]]) -> Observation:
        """Return a call's result. ``find`` gives this episode's function of a name."""
        if call.name not in self._functions:
            return Observation(f"Unknown action {call.name}", failed=True, unreadable=True)
        try:
            arguments = self._functions[call.name].read(call, self._strict)
        except ValueError as error:
            return Observation(f"Error: {error}", failed=True, unreadable=True)
        try:
            result = awaited(find(call.name)(**arguments))
        except Exception as error:
            if isinstance(error, BROKEN_DATA) or not isinstance(error, AGENTS_FAULTS):
                raise Breakdown(
                    f"raised {describe(error)} on {call!s:.200}; if that call is the agent's mistake, raise ValueError"
                ) from error
            said = f"{error} not found" if type(error) is KeyError and " " not in str(error) else str(error)
            return Observation(f"Error: {said or type(error).__name__}", failed=True)
        text = result if isinstance(result, str) else _write_result(result)
        return Observation(text, failed=looks_failed(text))


def _write_result(result: object) -> str:
    """An object of no known kind gives its attributes, since its default text has an address that changes."""
    plain = to_json(
        result,
        bytes_mode="base64",
        inf_nan_mode="strings",
        fallback=lambda own: getattr(own, "__dict__", None) or str(own),
    )
    return json.dumps(json.loads(plain), ensure_ascii=False)


def methods_of(instance: object, but: Iterable[str] = ()) -> list[Callable[..., Any]]:
    """Return an instance's public methods, in the order that they were written."""
    kinds = [kind for kind in type(instance).__mro__ if kind not in pydantic.BaseModel.__mro__]
    members = {name: inspect.getattr_static(instance, name) for kind in kinds for name in vars(kind)}
    methods = (name for name, own in members.items() if isinstance(own, FunctionType | staticmethod | classmethod))
    return [getattr(instance, name) for name in methods if not name.startswith("_") and name not in but]


_RUNNER = asyncio.Runner()


def awaited(result: Any) -> Any:
    """Return a coroutine's value, and any other as it is. All share one loop, as their connections may need."""
    return _RUNNER.run(result) if inspect.iscoroutine(result) else result
