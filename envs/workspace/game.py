"""The workspace as a game: each action is a program, and a hidden checker scores the files that it leaves."""

import re

from evogate.core.errors import Breakdown, InputError
from evogate.core.paths import user_path
from evogate.core.values import digest_of
from evogate.envs.games.game import Counts, Game, Rules
from evogate.envs.protocol import ANSWER, Ability, Change, Observation, Task
from evogate.envs.taskfiles import sheets
from evogate.envs.workspace import exhibit
from evogate.envs.workspace.actions import PATTERN, Program, Submission, action_in
from evogate.envs.workspace.files import Files, fingerprint, merged, read_files
from evogate.envs.workspace.judge import Judge
from evogate.envs.workspace.listing import HIDDEN, Start, list_tasks
from evogate.envs.workspace.sandbox import Ran, Sandbox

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
    def __init__(self, argument: str) -> None:
        self._root = root = user_path(argument).resolve()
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
            briefing=BRIEFING,
            reply_pattern=PATTERN,
            background=briefing,
            extras=frozenset([Ability.PROGRAMS, Ability.SNAPSHOT, Ability.NEW_TASKS]),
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
        if task.practice and task.practice.prepare:
            self._files = self._run(Program("shell", task.practice.prepare)).files
        self._invented = task.practice is not None and task.practice.invented
        self._asks = "?" in task.input if self._invented else self._start.asks
        self._given, self._awaits_answer = self._files, False
        self._previous: tuple[Program, str] | None = None
        names = sorted(name for name in self._files if "/" not in name and not name.startswith("."))
        listing = ", ".join(names[:LISTED_FILES]) + ", ..." * (len(names) > LISTED_FILES)
        text = f"Files here: {listing}" if names else "You are at a shell prompt."
        return Observation(text, goal=task.input, cue=FIRST_CUE, start=exhibit.contents(self._files))

    def step(self, action: str) -> Observation:
        meant = action_in(action)
        if self._awaits_answer and isinstance(meant, Program):
            meant = Submission(meant.text.strip())
        elif meant == Submission("") and self._asks and not self._awaits_answer:
            self._awaits_answer, (score, feedback) = True, self._score(None)
            return Observation(self._task.input[-QUESTION_CHARS:], score=score, feedback=feedback, cue=ANSWER_CUE)
        if isinstance(meant, Submission):
            score, feedback = self._score(meant.answer)
            return Observation("Submitted.", score=score, done=True, feedback=feedback, work=self._work(meant.answer))
        ran = self._run(meant)
        stuck = (meant, ran.output) == self._previous and not exhibit.changes(self._files, ran.files)
        self._files, self._previous, failed = ran.files, (meant, ran.output), ran.status != 0
        # Judged after each step, so that the work counts when the steps run out. The agent is never shown this.
        score, feedback = self._score(None)
        cue = FAILED_CUE if failed else WORKED_CUE
        return Observation(_shown(ran), None, score, stuck, feedback, failed=failed, cue=cue, work=self._work(""))

    def _work(self, answer: str) -> tuple[Change, ...]:
        """An answer that nobody asked for is left out."""
        changes = exhibit.changes(self._given, self._files)
        if self._asks or (self._invented and not changes):
            return (*changes, Change(ANSWER, answer)) if answer else ()
        return changes

    def probe(self, action: str) -> Observation:
        meant = action_in(action)
        return Observation("That is not a program." if isinstance(meant, Submission) else _shown(self._run(meant)))

    def _run(self, program: Program) -> Ran:
        return self._sandbox.run(program.language, program.text, self._files, self._tools, {"PYTHONPATH": "/work"})

    def _score(self, answer: str | None) -> tuple[float, str]:
        return (0, "") if self._task.practice else self._judge.score(self._task, self._files, answer)


def _shown(ran: Ran) -> str:
    text = re.sub(r"(?m)^/io/program: line \d+: ", "", ran.output).strip() + (
        f"\n(exit status {ran.status})" if ran.status else ""
    )
    text += "\n(submit must be a reply of its own.)" * ("submit: command not found" in text)
    return text.strip() or "(no output)"
