"""The workspace as a game: each action is a program, and a hidden checker scores the files that it leaves."""

import re
from pathlib import Path

from evogate.core.errors import Breakdown, InputError
from evogate.core.values import digest_of
from evogate.envs import sheets
from evogate.envs.games.game import Counts, Game, Rules
from evogate.envs.protocol import Observation, Task
from evogate.envs.workspace import gaia
from evogate.envs.workspace.files import Files, fingerprint, read_files
from evogate.envs.workspace.listing import HIDDEN, Start, list_tasks
from evogate.envs.workspace.sandbox import Language, Ran, Sandbox

BRIEFING = (
    "An action is a shell command, or a Python program in a ```python block; you then see its output. "
    "When the task is done, reply submit. If it asks a question, reply submit and then the answer."
)
PROGRAM_TOKENS = 256
BROKEN = 99
"""The exit status by which a checker says that it could not judge."""
NOT_FOUND = 127
LISTED_FILES = 20
_FENCED = re.compile(r"```(\w*)[ \t]*\n(.*?)(?:```|\Z)", re.DOTALL)
_SUBMIT = re.compile(r"(?is)submit\b[:.]?(.*)")


class Workspace(Game):
    def __init__(self, argument: str) -> None:
        self._root = root = Path(argument).expanduser().resolve()
        if not root.is_dir():
            raise InputError(f"There is no folder {root}. Name a workspace, such as examples/workspace.")
        self._sandbox = Sandbox()
        self._common = read_files(root, "files", optional=True)
        self._tools, self._checks = (
            {f"{name}/{path}": file for path, file in read_files(root, name, optional=True).items()}
            for name in ("bin", HIDDEN)
        )
        briefing = sheets.read_text(root / "briefing.txt").strip() if (root / "briefing.txt").is_file() else ""
        self.rules = Rules(
            fingerprint=digest_of(briefing, *map(fingerprint, (self._common, self._tools, self._checks))),
            max_steps=8,
            replayable=False,  # programs can read the clock and draw random numbers
            workers=8,
            briefing=f"{BRIEFING} {briefing}".strip(),
            reply_tokens=PROGRAM_TOKENS,
        )

    def tasks(self, counts: Counts) -> list[Task]:
        return list_tasks(self._root)

    def reset(self, task: Task, seed: int) -> Observation:
        self._task, self._start = task, Start.model_validate(task.data)
        own = read_files(self._root, self._start.files) if self._start.files else {}
        if self._start.files and fingerprint(own) != self._start.fingerprint:
            raise Breakdown(f"found that {self._root / self._start.files} has changed since the run began")
        self._files: Files = self._common | own
        if self._start.setup:
            ran = self._trusted(self._start.setup)
            if ran.status != 0:
                raise Breakdown(f"could not set the task up ({ran.output.strip()[-300:]})")
            self._files = ran.files
        names = sorted(name for name in self._files if "/" not in name and not name.startswith("."))
        listing = ", ".join(names[:LISTED_FILES]) + ", ..." * (len(names) > LISTED_FILES)
        return Observation(f"Files here: {listing}" if names else "You are at a shell prompt.", goal=task.input)

    def step(self, action: str) -> Observation:
        language, program = _program(action)
        if submitted := _SUBMIT.fullmatch(program) if language == "shell" else None:
            score, feedback = self._judged(submitted[1].strip())
            return Observation("Submitted.", score=score, done=True, feedback=feedback)
        ran = self._sandbox.run(language, program, self._files, self._tools)
        self._files = ran.files
        failure = f"\n(exit status {ran.status})" if ran.status else ""
        # Judged after each step, so that the work counts when the steps run out. The agent is never shown this.
        score, feedback = self._judged(None)
        return Observation((ran.output.strip() + failure).strip() or "(no output)", score=score, feedback=feedback)

    def _judged(self, answer: str | None) -> tuple[float, str]:
        """The checker works on a copy, and what it does to the files is dropped."""
        if self._task.answer and (answer is None or not gaia.is_right(answer, self._task.answer)):
            return 0.0, f"The right answer: {self._task.answer}"
        if not self._start.check:
            return 1.0, ""
        ran = self._trusted(self._start.check, ANSWER=(answer or "").replace("\0", "")[:10_000])
        # Any other failure may be the agent's doing, such as a file that it never wrote, or a program that hangs.
        missing = ran.status == NOT_FOUND and f": {self._start.check.split()[0]}: command not found" in ran.output
        if ran.status == BROKEN or missing:
            raise Breakdown(f"has a checker that neither passed nor failed the task ({ran.output.strip()[-300:]})")
        return float(ran.status == 0), ran.output.strip()

    def _trusted(self, command: str, **variables: str) -> Ran:
        """The author's command, which alone sees the checkers. No file of the agent's can stand in for a module."""
        beside = self._tools | self._checks
        safe = {"PATH": f"/opt/{HIDDEN}:/opt/bin:/usr/bin:/bin", "PYTHONSAFEPATH": "1", "HOME": "/tmp"}
        return self._sandbox.run("shell", command, self._files, beside, safe | variables)


def _program(action: str) -> tuple[Language, str]:
    """The first fenced block, or else the whole reply."""
    if fenced := _FENCED.search(action):
        return "python" if fenced[1].lower().startswith("py") else "shell", fenced[2].strip()
    bare = action.strip()
    return "shell", (bare[1:-1] if re.fullmatch("`[^`]+`", bare) else bare).removeprefix("$ ")
