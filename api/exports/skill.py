"""A context as a folder by the Agent Skills specification."""

import json
import re
from pathlib import Path

from evogate.api.exports.artifact import RunArtifact
from evogate.core.errors import InputError
from evogate.core.text import shortened
from evogate.engine.context import Guidance

MAX_NAME_CHARS = 64
TASK_CHARS = 700
"""Of the description's 1024."""
MAX_LINES = 400
"""The specification advises under 500, with the rest in references."""


def skill_files(artifact: RunArtifact, name: str, db: Path) -> dict[str, str]:
    """Return the skill's files by path. The specification has a skill named as its folder is."""
    result, context = artifact.result, artifact.require_context()
    if context.narrows:
        raise InputError(
            f"The context of run {result.run} has a classifier, which a skill cannot hold. Use --json or serve."
        )
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or len(name) > MAX_NAME_CHARS:
        better = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:MAX_NAME_CHARS].strip("-") or "my-skill"
        raise InputError(
            f"A skill's folder is named with up to 64 lower-case letters, digits and single hyphens, such as {better}."
        )
    system, config = artifact.conclusion.nomination.starting_messages[0].content, result.config
    if artifact.prompts:  # the one that is handed out takes the place of the user's own
        prompt = context.guidance().over(config.prompt).prompt
        parts = [config.actor.instruction, prompt, artifact.read_profile(db).briefing]
        system = "\n\n".join(filter(None, parts))
    task = shortened(" ".join((system or context.guidance().text).split()), lambda text: len(text) <= TASK_CHARS)
    mark = "UNCONFIRMED: not proved better than having no skill. " if artifact.outcome == "unconfirmed" else ""
    description = f"{mark}Rules and worked cases that were learned on one kind of task. Use it for this: {task}"
    metadata = {
        "run": result.run,
        "method": artifact.maker,
        "outcome": artifact.outcome,
        "chain-head": artifact.proved_by,
    }
    front = [
        f"name: {_quote(name)}",
        f"description: {_quote(description)}",
        "metadata:",
        *(f"  {key}: {_quote(value)}" for key, value in metadata.items()),
    ]
    files = {f"references/{path}": text for path, text in context.files().items()}
    learned = "\n".join(f"- [{path}]({path})" for path in files) if files else _markdown(context.guidance())
    if learned.count("\n") > MAX_LINES:
        files["references/learned.md"], learned = learned, "- [references/learned.md](references/learned.md)"
    sections = [
        f"# {name}",
        mark.strip(),
        system and f"## The task\n\n{system}",
        "## What was learned" if learned or context.procedures() else "",
        "Read what bears on the task at hand:" if files else "",
        "\n".join(f"- {line}" for line in context.procedures()),
        learned,
    ]
    return {"SKILL.md": "\n".join(["---", *front, "---", "", "\n\n".join(filter(None, sections))])} | files


def _quote(text: str) -> str:
    """A JSON string is a YAML one. Readers split a file at three dashes, so those are escaped too."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return json.dumps(printable, ensure_ascii=False).replace("--", "-\\u002d")


def _markdown(guidance: Guidance) -> str:
    cases = [
        _fence(
            "\n".join(
                filter(
                    None, [f"{'Result' if own.is_result else 'Input'}: {own.asked}", own.work, f"Reply: {own.reply}"]
                )
            )
        )
        for own in guidance.cases
    ]
    notes = "\n".join(f"- {line}" for line in Guidance(tools=guidance.tools).outline())
    return "\n\n".join(filter(None, [guidance.text, notes, guidance.note, "### Worked cases" if cases else "", *cases]))


def _fence(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}text\n{text}\n{fence}"
