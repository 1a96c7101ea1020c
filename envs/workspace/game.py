"""The workspace as a game: each action is a program, and a hidden checker scores the files that it leaves."""

import re
from functools import partial
from pathlib import Path

from evogate.core.errors import Breakdown, InputError
from evogate.core.paths import user_path
from evogate.core.values import digest_of
from evogate.envs.games.game import Counts, Game, Rules
from evogate.envs.protocol import ANSWER, Ability, Change, Observation, Task
from evogate.envs.taskfiles import sheets
from evogate.envs.workspace import exhibit
from evogate.envs.workspace.actions import PATTERN, Program, Submission, action_in
from evogate.envs.workspace.checkpoints import Checkpoints
from evogate.envs.workspace.files import File, Files, fingerprint, merge_files, read_files
from evogate.envs.workspace.judge import Judge
from evogate.envs.workspace.listing import HIDDEN, Start, list_tasks
from evogate.envs.workspace.sandbox import ProgramResult, Sandbox

BRIEFING = (
    "An action is a shell command, and you then see its output. Several lines need a fenced block, which may be marked "
    "as Python. When the task is done, reply submit. If it asks a question, reply submit and then the answer."
)
# Without these, a small model explains its commands in place of giving them, and never submits.
FIRST_CUE = "Your command?"
FAILED_CUE = "That failed. Type only the corrected command."
WORKED_CUE = "Done? Then reply with the word submit, and the answer if there is one."
ANSWER_CUE = "Reply with the answer alone."
PROGRAM_TOKENS = 256
TRIED_CHECKERS = 10
LISTED_FILES = 20
QUESTION_CHARS = 400


class Workspace(Game):
    """Plays ``workspace:DIR``."""

    def __init__(self, argument: str) -> None:
        self._root = root = user_path(argument).resolve()
        if not root.is_dir():
            raise InputError(f"There is no folder {root}. Name a workspace, such as examples/workspace.")
        self._sandbox = Sandbox()
        self._common = read_files(root, "files", optional=True)
        self._tools, checks = _read_commands(root, "bin"), _read_commands(root, HIDDEN)
        self._judge = Judge(self._sandbox, self._tools | checks)
        briefing = sheets.read_text(root / "briefing.txt").strip() if (root / "briefing.txt").is_file() else ""
        self.rules = Rules(
            fingerprint=digest_of(briefing, *map(fingerprint, (self._common, self._tools, checks))),
            max_steps=8,
            replayable=False,  # programs can read the clock and draw random numbers
            workers=8,
            briefing=BRIEFING,
            reply_pattern=PATTERN,
            background=briefing,
            extras=frozenset([Ability.PROGRAMS, Ability.SNAPSHOT, Ability.NEW_TASKS]),
            reply_tokens=PROGRAM_TOKENS,
        )

    def tasks(self, counts: Counts) -> list[Task]:
        """Return the tasks. One of each checker is tried untouched, where no agent can be the cause of a fault."""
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
        extra = read_files(self._root, start.files) if start.files else {}
        if start.files and fingerprint(extra) != start.fingerprint:
            raise Breakdown(f"found that {self._root / start.files} has changed since the run began")
        return merge_files(self._common, extra, f"Task {task.id}")

    def reset(self, task: Task, seed: int) -> Observation:
        self._task, self._start = task, Start.model_validate(task.data)
        self._files = self._fixtures(task, self._start)
        self._checkpoints = Checkpoints(self.checkpoints, self.rules.fingerprint, task.id, task.data, seed)
        if setup := self._start.setup:
            self._files = self._checkpoints.run(
                setup, self._files, partial(self._judge.set_up, setup, self._files)
            ).files
        if task.practice and task.practice.prepare:
            self._files = self._run(Program("shell", task.practice.prepare)).files
        self._invented = task.practice is not None and task.practice.invented
        self._asks = "?" in task.input if self._invented else self._start.asks
        self._given, self._awaits_answer = self._files, False
        self._previous: tuple[Program, str] | None = None
        self._scored: tuple[tuple[Files, str | None], tuple[float, str]] | None = None
        names = sorted(name for name in self._files if "/" not in name and not name.startswith("."))
        listing = ", ".join(names if len(names) <= LISTED_FILES else [*names[:LISTED_FILES], "..."])
        text = f"Files here: {listing}" if names else "You are at a shell prompt."
        return Observation(text, goal=task.input, cue=FIRST_CUE, start=exhibit.describe_files(self._files))

    def step(self, action: str) -> Observation:
        parsed = action_in(action)
        if self._awaits_answer and isinstance(parsed, Program):
            parsed = Submission(parsed.text.strip())
        elif parsed == Submission("") and self._asks and not self._awaits_answer:
            self._awaits_answer, (score, feedback) = True, self._score(None)
            return Observation(self._task.input[-QUESTION_CHARS:], score=score, feedback=feedback, cue=ANSWER_CUE)
        if isinstance(parsed, Submission):
            score, feedback = self._score(parsed.answer)
            return Observation("Submitted.", score=score, done=True, feedback=feedback, work=self._work(parsed.answer))
        ran = self._run(parsed)
        stuck = (parsed, ran.output) == self._previous and not exhibit.list_changes(self._files, ran.files)
        self._files, self._previous, failed = ran.files, (parsed, ran.output), ran.status != 0
        # Judged after each step, so that the work counts when the steps run out. The agent is never shown this.
        score, feedback = self._score(None)
        text, cue = _format_output(ran), FAILED_CUE if failed else WORKED_CUE
        return Observation(text, None, score, stuck, feedback, failed=failed, cue=cue, work=self._work(""))

    def _work(self, answer: str) -> tuple[Change, ...]:
        """Return what the agent has changed and answered. An answer that nobody asked for is left out."""
        changes = exhibit.list_changes(self._given, self._files)
        if self._asks or (self._invented and not changes):
            return (*changes, Change(ANSWER, answer)) if answer else ()
        return changes

    def probe(self, action: str) -> Observation:
        parsed = action_in(action)
        text = _format_output(self._run(parsed)) if isinstance(parsed, Program) else "That is not a program."
        return Observation(text)

    def _run(self, program: Program) -> ProgramResult:
        run = partial(
            self._sandbox.run, program.language, program.text, self._files, self._tools, {"PYTHONPATH": "/work"}
        )
        return self._checkpoints.run(program, self._files, run)

    def _score(self, answer: str | None) -> tuple[float, str]:
        """An action that changes no file, as most do not, needs no new check."""
        if self._task.practice:
            return 0, ""
        if self._scored is None or self._scored[0] != (self._files, answer):
            self._scored = (self._files, answer), self._judge.score(self._task, self._files, answer)
        return self._scored[1]


def _read_commands(root: Path, folder: str) -> dict[str, File]:
    files = read_files(root, folder, optional=True)
    return {f"{folder}/{path}": file._replace(mode=0o755) for path, file in files.items()}


def _format_output(ran: ProgramResult) -> str:
    text = re.sub(r"(?m)^/io/program: line \d+: ", "", ran.output).strip()
    if ran.status:
        text += f"\n(exit status {ran.status})"
    if "submit: command not found" in text:
        text += "\n(submit must be a reply of its own.)"
    return text.strip() or "(no output)"
