"""What an agent's reply asks for."""

import re
from typing import NamedTuple

from evogate.envs.workspace.sandbox import Language

PATTERN = r"([a-z0-9./]|-[0-9]|[^\x00-\x7f])[^\n]*|```(.|\n)*"
"""One line that begins like a command or an answer, or a fenced block. So no model can explain itself."""
_BLOCK = re.compile(r"(?ms)^[ \t]*```[ \t]*(\w*)[ \t]*\n(.*?)(?:^[ \t]*```[ \t]*$|```\Z|\Z)")
_SUBMIT = re.compile(r"(?i)submit(?:\.?$|[:\s](.*))", re.MULTILINE)


class Program(NamedTuple):
    """A program that the agent wants to run."""

    language: Language
    text: str


class Submission(NamedTuple):
    """The agent's word that it is done, with its answer if it gives one."""

    answer: str


def action_in(reply: str) -> Program | Submission:
    """Return the action in a reply's first fenced block, or else in the whole reply."""
    text, language = reply.replace("\r\n", "\n").strip(), ""
    # A fence after a here-document's start is part of that document.
    if (block := _BLOCK.search(text)) and "<<" not in text[: block.start()]:
        language, text = block[1].lower(), block[2]
    elif re.fullmatch(r"(`+)[^`]+\1", text):
        text = text.strip("`")
    if language.startswith("py"):
        return Program("python", text)
    text = text.strip().removeprefix("$ ")
    if submitted := _SUBMIT.match(text):
        return Submission((submitted[1] or "").strip().strip("`\"'"))
    return Program("shell", text)
