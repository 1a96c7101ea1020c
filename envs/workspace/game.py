"""The workspace as a game: each action is a program, and a hidden checker scores the files that it leaves."""

from pathlib import Path

from evogate.core.errors import Breakdown, InputError
from evogate.core.values import digest_of
from evogate.envs import sheets
from evogate.envs.games.game import Counts, Game, Rules
from evogate.envs.protocol import Observation, Task
from evogate.envs.workspace.actions import Submission, action_in
from evogate.envs.workspace.files import Files, fingerprint, merged, read_files
from evogate.envs.workspace.judge import Judge
from evogate.envs.workspace.listing import HIDDEN, Start, list_tasks
from evogate.envs.workspace.sandbox import Sandbox

BRIEFING = (
    "An action is a shell command, or a Python program in a ```python block; you then see its output. "
    "When the task is done, reply submit. If it asks a question, reply submit and then the answer."
)
PROGRAM_TOKENS = 256
TRIED_CHECKERS = 10
LISTED_FILES = 20


class Workspace(Game):
    def __init__(self, argument: str) -> None:
        self._root = root = Path(argument).expanduser().resolve()
        if not root.is_dir():
            raise InputError(f"There is no folder {root}. Name a workspace, such as examples/workspace.")
        self._sandbox = Sandbox()
        self._common = read_files(root, "files", optional=True)
        self._tools, checks = (
            {
                f"{name}/{path}": file._replace(mode=0o755)
                for path, file in read_files(root, name, optional=True).items()
            }
            for name in ("bin", HIDDEN)
        )
        self._judge = Judge(self._sandbox, self._tools | checks)
        briefing = sheets.read_text(root / "briefing.txt").strip() if (root / "briefing.txt").is_file() else ""
        self.rules = Rules(
            fingerprint=digest_of(briefing, *map(fingerprint, (self._common, self._tools, checks))),
            max_steps=8,
            replayable=False,  # programs can read the clock and draw random numbers
            workers=8,
            briefing=f"{BRIEFING} {briefing}".strip(),
            reply_tokens=PROGRAM_TOKENS,
        )

    def tasks(self, counts: Counts) -> list[Task]:
        """One task of each checker is tried untouched, where no agent can be the cause of a fault."""
        tasks, tried = list_tasks(self._root), set[str]()
        for task in tasks:
            start = Start.model_validate(task.data)
            self._fixtures(task, start)
            self._judge.check_names(task, start.check)
            if start.check and len(tried) < TRIED_CHECKERS and (name := start.check.split()[0]) not in tried:
                tried.add(name)
                self.reset(task, 0)
                self._judge.check_runs(task, start.check, self._files)
        return tasks

    def _fixtures(self, task: Task, start: Start) -> Files:
        own = read_files(self._root, start.files) if start.files else {}
        if start.files and fingerprint(own) != start.fingerprint:
            raise Breakdown(f"found that {self._root / start.files} has changed since the run began")
        return merged(self._common, own, f"Task {task.id}")

    def reset(self, task: Task, seed: int) -> Observation:
        self._task, self._start = task, Start.model_validate(task.data)
        self._files = self._judge.set_up(self._start.setup, self._fixtures(task, self._start))
        names = sorted(name for name in self._files if "/" not in name and not name.startswith("."))
        listing = ", ".join(names[:LISTED_FILES]) + ", ..." * (len(names) > LISTED_FILES)
        return Observation(f"Files here: {listing}" if names else "You are at a shell prompt.", goal=task.input)

    def step(self, action: str) -> Observation:
        meant = action_in(action)
        if isinstance(meant, Submission):
            score, feedback = self._judge.score(self._task, self._files, meant.answer)
            return Observation("Submitted.", score=score, done=True, feedback=feedback)
        ran = self._sandbox.run(meant.language, meant.text, self._files, self._tools, {"PYTHONPATH": "/work"})
        self._files = ran.files
        text = ran.output.strip() + (f"\n(exit status {ran.status})" if ran.status else "")
        text += "\n(submit must be a reply of its own.)" * (": submit: command not found" in text)
        # Judged after each step, so that the work counts when the steps run out. The agent is never shown this.
        score, feedback = self._judge.score(self._task, self._files, None)
        return Observation(text.strip() or "(no output)", score=score, feedback=feedback)
