"""Reading a log of recorded episodes, in OpenAI's chat format, as evolve tasks."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from evogate.core.errors import InputError
from evogate.core.text import MAX_FEEDBACK_CHARS, column_key, shortened
from evogate.envs.inputs import Inputs, to_text
from evogate.envs.protocol import Task, Trace
from evogate.envs.taskfiles import chats
from evogate.envs.taskfiles.sheets import MAX_CELL_CHARS, Note, read_text

MAX_WORK_CHARS = 20_000


class Logged(NamedTuple):
    """One line of a log."""

    task: Task
    asked: list[str]
    """Each of the user's messages."""
    shown: str
    """All of it that a method may see."""
    is_scored: bool


def read_traces(path: Path, inputs: Inputs, prompt: str, note: Note) -> list[Logged]:
    """Read a log. A message that is the user's ``prompt`` filled in is read as the fields that filled it."""
    lines = enumerate(read_text(path, note=note).replace("\r\n", "\n").split("\n"), 1)
    read = [
        _read_line(f"{path.name}, line {number}", f"l{number}", line, inputs, prompt)
        for number, line in lines
        if line.strip()
    ]
    if not read:
        raise InputError(f"{path.name} holds no traces. Give one JSON object with '{chats.COLUMN}' on each line.")
    return read


def _read_line(place: str, id: str, line: str, inputs: Inputs, prompt: str) -> Logged:
    if len(line) > MAX_CELL_CHARS:
        raise InputError(f"{place} is past the limit of {MAX_CELL_CHARS:,} characters.")
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is too large")
        raise InputError(f"{place} is not valid JSON ({cause}). Give one whole trace on each line.") from error
    if not isinstance(value, dict):
        raise InputError(f"{place} is no object with '{chats.COLUMN}'. Give one on each line.")
    fields = {column_key(key): own for key, own in value.items()}
    chat = chats.read_chat(fields.get(chats.COLUMN), place)
    if chat.reply is None:
        raise InputError(f"{place} does not end with the assistant's reply. Add that, or delete the line.")
    score = _read_score(fields.get("score"), place)
    work = shortened(chats.transcribe(chat.work), lambda text: len(text) <= MAX_WORK_CHARS)
    feedback = to_text(fields.get("feedback"))[:MAX_FEEDBACK_CHARS]
    trace = Trace(reply=chat.reply, score=1 if score is None else score, feedback=feedback, work=work)
    input, parts = inputs.read(chat.input(with_system=inputs.with_system), prompt)
    optional = {key: to_text(fields.get(key)) for key in ("answer", "type", "group")}
    task = Task.model_validate({"id": id, "input": input, "parts": parts, "trace": trace} | optional)
    asked = [inputs.read(turn.text, prompt)[0] for turn in chat.asked if turn.role == "user"]
    return Logged(task, asked, "\n".join([input, work, chat.reply, feedback]), score is not None)


def _read_score(value: Any, place: str) -> float | None:
    if value is None:
        return None
    try:
        if 0 <= (score := float(value)) <= 1:
            return score
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{place}: the score {value!r:.40} must be a number from 0 to 1, or true or false. Scale it.")
