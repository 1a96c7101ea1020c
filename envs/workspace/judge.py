"""The author's side of a workspace: setting a task up and scoring it. It alone sees the checkers."""

import re

from evogate.core.errors import Breakdown, InputError
from evogate.envs.protocol import Task
from evogate.envs.scorers.numbers import number_in, score_number
from evogate.envs.scorers.text import score_exact
from evogate.envs.workspace import gaia
from evogate.envs.workspace.files import Files
from evogate.envs.workspace.listing import HIDDEN, Start
from evogate.envs.workspace.sandbox import VARIABLES, ProgramResult, Sandbox

BROKEN_STATUS, BROKEN_WORD = 99, "BROKEN"
"""Together, they say that a checker could not judge. The agent's own code might give one of them by chance."""
MAX_ANSWER_CHARS = 10_000
# No file of the agent's can stand in for a command or a module.
CHECKER_VARIABLES = {
    "PATH": f"/opt/{HIDDEN}:{VARIABLES['PATH']}",
    "PYTHONPATH": f"/opt/{HIDDEN}",
    "PYTHONSAFEPATH": "1",
    "HOME": "/tmp",
}
_CANNOT_RUN = re.compile(
    r"command not found|syntax error|required file not found|^(?:Syntax|Indentation)Error", re.MULTILINE
)


class Judge:
    """Runs the author's setups and checkers in the sandbox."""

    def __init__(self, sandbox: Sandbox, beside: Files) -> None:
        self._sandbox, self._beside = sandbox, beside

    def _run(self, command: str, files: Files, *, keep: bool, answer: str = "") -> ProgramResult:
        variables = CHECKER_VARIABLES | {"ANSWER": answer.replace("\0", "")[:MAX_ANSWER_CHARS]}
        script = "set -e\n" + command.replace("\r\n", "\n")
        return self._sandbox.run("shell", script, files, self._beside, variables, keep=keep)

    def check_names(self, task: Task, check: str) -> None:
        """Raise `InputError` if a check names a checker's file that is not there."""
        for path in re.findall(rf"(?<![\w/.-])((?:/opt/|\./)?{HIDDEN}/[\w./-]*\w)(?![\w./-]*[$*?{{])", check):
            if not path.startswith("/opt/") or path.removeprefix("/opt/") not in self._beside:
                raise InputError(
                    f"The check of task {task.id} names {path}, which is not there. A file in {HIDDEN}/ is a "
                    f"command, and its path is /opt/{HIDDEN}/NAME."
                )

    def check_runs(self, task: Task, check: str, untouched: Files) -> None:
        """Raise `InputError` if a check cannot run at all on a task's untouched files."""
        ran = self._run(check, untouched, keep=False)
        if ran.status != 0 and _CANNOT_RUN.search(ran.output):
            raise InputError(f"The check of task {task.id} cannot run ({ran.output.strip()[-300:]}). Mend it.")

    def set_up(self, setup: str, files: Files) -> ProgramResult:
        """Run a task's setup on its files."""
        ran = self._run(setup, files, keep=True)
        if ran.status != 0:
            raise Breakdown(f"could not set the task up ({ran.output.strip()[-300:] or f'exit status {ran.status}'})")
        return ran

    def score(self, task: Task, files: Files, answer: str | None) -> tuple[float, str]:
        """Return the score and feedback. The checker gets a copy, and any ordinary failure may be the agent's doing."""
        start = Start.model_validate(task.data)
        if task.answer_text and not (answer and _is_right(answer, task, start)):
            return 0.0, f"The right answer: {task.answer_text}"
        if not start.check:
            return 1.0, ""
        ran = self._run(start.check, files, keep=False, answer=answer or "")
        missing = f": {start.check.split()[0]}: command not found" in ran.output
        if ran.status != 0 and (missing or (ran.status == BROKEN_STATUS and BROKEN_WORD in ran.output)):
            raise Breakdown(f"has a checker that could not judge ({ran.output.strip()[-300:]})")
        return float(ran.status == 0), ran.output.strip()


def _is_right(answer: str, task: Task, start: Start) -> bool:
    if start.gaia:
        return gaia.is_right(answer, task.answer_text)
    scorer = score_exact if number_in(task.answer_text) is None else score_number
    return scorer(task, answer).score == 1
