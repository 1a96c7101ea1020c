"""The single-turn questions of the Berkeley Function Calling Leaderboard, named as ``bfcl:FILE``."""

import json
import os
from pathlib import Path
from typing import Any, TypeGuard

from evogate.core.calls import tool_from
from evogate.core.errors import InputError, describe
from evogate.core.messages import Calling
from evogate.core.paths import user_path
from evogate.envs.protocol import Task
from evogate.envs.scorers import calls
from evogate.envs.taskfiles.chats import read_chat
from evogate.envs.taskfiles.environment import QuestionsConfig
from evogate.envs.taskfiles.sheets import read_text
from evogate.envs.taskfiles.tasks import TaskSet

PREFIX = "bfcl:"
ANSWERS = "possible_answer"
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": None}
MOST_CALLS = 16
CALL_TOKENS = 192


def is_named(source: object) -> TypeGuard[str]:
    """Say whether what the user gave as tasks is ``bfcl:FILE``."""
    return isinstance(source, str) and source.startswith(PREFIX) and not os.path.isfile(source)


def load_questions(source: str) -> TaskSet:
    """Read a category's questions, and their answers from the folder beside them."""
    file = user_path(source.removeprefix(PREFIX))
    questions, answers = _read(file), {}
    if "irrelevance" not in file.name.lower():
        if not (beside := file.parent / ANSWERS / file.name).is_file():
            raise InputError(f"{file.name} needs its answers in {beside}. Only an irrelevance file has none.")
        answers = {own.get("id"): own.get("ground_truth") for own in _read(beside)}
    tasks = [_read_task(own, answers, number, file.name) for number, own in enumerate(questions, 1)]
    counts = [len(task.answer) for task in tasks if isinstance(task.answer, list)]
    # As a file's labels are offered, so every agent is held to a call where every task wants one.
    calling = Calling(least=min(1, *counts), most=MOST_CALLS if max(counts) > 1 else 1, per_task=True)
    tokens = CALL_TOKENS * (3 if calling.most > 1 else 1)
    config = QuestionsConfig(scorer=calls.NAME, choices=None, reply_tokens=tokens, calling=calling)
    return TaskSet(str(file), tasks, config, [])


def _read(file: Path) -> list[dict[str, Any]]:
    try:
        objects = [json.loads(line) for line in read_text(file, "utf-8").split("\n") if line.strip()]
    except (ValueError, RecursionError):
        objects = []
    if not objects or not all(isinstance(own, dict) for own in objects):
        raise InputError(f"{file} is no file of BFCL, which has a JSON object on each line.")
    return objects


def _read_task(given: dict[str, Any], answers: dict[Any, Any], number: int, file: str) -> Task:
    place = f"{file}, question {number}"
    try:
        first, *later = given["question"]
        if later or not isinstance(given.get("function"), list):
            raise InputError(f"{place} has several turns, or no functions. Name one of the single-turn categories.")
        tools = tuple(tool_from(own | {"parameters": _as_json_schema(own["parameters"])}) for own in given["function"])
        answer = answers[given["id"]] if answers else []
        text = read_chat(first, place).input(with_system=True)
        task = Task(id=f"t{number}", input=text, answer=answer, tools=tools, idle_score=None if answer else 1)
        calls.teach_calls(task)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{place} or its answer is not in BFCL's form ({describe(error)}).") from error
    return task


def _as_json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """BFCL writes Python's types, and marks of its own."""
    own = {key: value for key, value in schema.items() if key != "optional"}
    own["type"] = JSON_TYPES.get(own.get("type", "any"), own.get("type"))
    if own["type"] not in calls.TYPES:
        if own["type"]:
            raise ValueError(f"{own['type']} is no type of Python's categories")
        del own["type"]
    if "properties" in own:
        own["properties"] = {name: _as_json_schema(inner) for name, inner in own["properties"].items()}
    if "items" in own:
        own["items"] = _as_json_schema(own["items"])
    return own
