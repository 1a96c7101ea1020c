"""JSON Schemas for replies: checking the user's, inferring one from the answers, and saying it to the agent."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from evogate.core.values import canonical
from evogate.envs.scorers.values import json_in, parse_python

Schema = dict[str, Any]
MAX_KEYS = 100
MAX_DEPTH = 8
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


class Flaw(NamedTuple):
    path: list[str | int]
    message: str


class _Disagree(Exception):
    """The values have no one form."""


def find_flaw(schema: object) -> Flaw | None:
    """Return what is wrong with a schema, if anything. It may refer only to itself, so that nothing is fetched."""
    import jsonschema  # which takes a tenth of a second to load

    if not isinstance(schema, dict) or not schema.keys() & {"type", "properties", "$ref", "anyOf", "oneOf", "allOf"}:
        return Flaw([], 'a JSON Schema is an object with a "type", and no example of an answer')
    if not isinstance(schema.get("$schema", ""), str):
        return Flaw(["$schema"], '"$schema" must be a text')
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        return Flaw(list(error.absolute_path), error.message)
    broken = (
        Flaw(path, f"{ref!r} is no part of this schema") for path, ref in _refs(schema, []) if not _has(schema, ref)
    )
    if flaw := next(broken, None):
        return flaw
    try:
        make_check(schema)("{}")
    except RecursionError:
        return Flaw(["$ref"], "it refers to itself without end")
    return None


def _refs(value: object, path: list[str | int]) -> Iterator[tuple[list[str | int], str]]:
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if key in ("$ref", "$dynamicRef") and isinstance(item, str):
            yield [*path, key], item
        yield from _refs(item, [*path, key])


def _has(schema: Schema, ref: str) -> bool:
    from referencing import Registry, exceptions, jsonschema

    try:
        Registry().resolver_with_root(jsonschema.DRAFT202012.create_resource(schema)).lookup(ref)
    except exceptions.Unresolvable:
        return False
    return True


def make_check(schema: Schema) -> Callable[[str], str | None]:
    """Return a function that says how an answer breaks the schema, or None if it does not."""
    import jsonschema
    from referencing import Registry

    validator = jsonschema.validators.validator_for(schema)(schema, registry=Registry())

    def check(answer: str) -> str | None:
        if json_in(answer) is None:
            return "it is no JSON object or array"
        error = jsonschema.exceptions.best_match(validator.iter_errors(_drop_nulls(read_value(answer), schema)))
        return error and f"{error.json_path}: {error.message:.120}"

    return check


def _drop_nulls(value: Any, schema: Schema) -> Any:
    """A table gives each row every field, with null for those that it lacks."""
    required = schema.get("required", ())
    return {k: v for k, v in value.items() if v is not None or k in required} if isinstance(value, dict) else value


def read_value(answer: str) -> Any:
    """Return the value of an answer that `json_in` reads, with its keys in their own order."""
    try:
        return json.loads(answer)
    except ValueError:
        return json.loads(json.dumps(parse_python(answer)))


def infer_schema(answers: Sequence[str]) -> Schema | None:
    """Return the schema of answers that agree in their keys and types. It names no value, so it tells no answer."""
    try:
        return _infer(list(map(read_value, answers)), 0)
    except (_Disagree, ValueError):
        return None


def _infer(values: Sequence[Any], depth: int) -> Schema:
    present = [value for value in values if value is not None]
    kinds = {TYPES[type(value)] for value in present}
    kinds -= {"integer"} if "number" in kinds else set()
    if depth > MAX_DEPTH or len(kinds) > 1:
        raise _Disagree
    if not kinds:
        return {}
    kind = kinds.pop()
    schema: Schema = {"type": [kind, "null"] if len(present) < len(values) else kind}
    if kind == "array":
        schema["items"] = _infer([item for value in present for item in value], depth + 1)
    if kind == "object":
        uses, places = Counter(key for value in present for key in value), defaultdict(list)
        if len(uses) > MAX_KEYS or 20 * sum(count == 1 for count in uses.values()) > max(20, len(present)):
            raise _Disagree  # a new task would have keys of its own
        for value in present:
            for place, key in enumerate(value):
                places[key].append(place)
        keys = sorted(uses, key=lambda key: fmean(places[key]))
        schema["properties"] = {key: _infer([own[key] for own in present if key in own], depth + 1) for key in keys}
        schema |= {"required": [key for key in keys if uses[key] == len(present)], "additionalProperties": False}
    return schema


def arrange(answer: str, schema: Schema) -> str:
    """Return an answer as a model that is held to the schema must write it, with its keys in the schema's order."""
    return json.dumps(_arrange(read_value(answer), schema), ensure_ascii=False) if json_in(answer) else answer


def _arrange(value: Any, schema: object) -> Any:
    if not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [_arrange(item, schema.get("items")) for item in value]
    if not isinstance(value, dict):
        return value
    known, value = schema.get("properties", {}), _drop_nulls(value, schema)
    return {key: _arrange(value[key], known.get(key)) for key in (*known, *value) if key in value}


def describe_schema(schema: Schema) -> str:
    """Return the sentence that tells the agent the form of its reply. A flat object needs only its keys."""
    fields = schema.get("properties", {})
    is_flat = all(isinstance(own, dict) and own.keys() <= {"type", "title"} for own in fields.values())
    if not fields or not is_flat:
        return f"Reply with JSON that follows this schema: {canonical(schema)}"
    kinds = {key: own.get("type", "string") for key, own in fields.items()}
    names = [
        key if kind == "string" else f"{key} ({kind if isinstance(kind, str) else ' or '.join(kind)})"
        for key, kind in kinds.items()
    ]
    which = "these keys" if len(schema.get("required", ())) == len(fields) else "those of these keys that apply"
    return f"Reply with one JSON object, with {which}: {', '.join(names)}"
