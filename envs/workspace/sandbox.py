"""Running one untrusted program in bubblewrap. Files pass through pipes, and no folder of the user's is mounted."""

import base64
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from evogate.core.errors import Breakdown, InputError
from evogate.core.values import Frozen
from evogate.envs.workspace.files import MAX_FILES, MAX_MB, File, Files

Language = Literal["python", "shell"]
INTERPRETERS = {"python": "/usr/bin/python3", "shell": "/usr/bin/bash"}
# Not all of /usr: projects and homes are often kept in /usr/local or /usr/src.
SYSTEM = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share")
NOBODY = 65534
SPARE_SECONDS = 20
"""For moving the files in and out."""
ONLY_SANDBOXED = "A workspace runs model-written code only in a sandbox"
HOW_TO_INSTALL = (
    "Install bubblewrap 0.8 or later, bash and the system's Python (apt install bubblewrap python3), and allow "
    "user namespaces; in Docker that takes --security-opt seccomp=unconfined. Outside Linux, use a Linux VM."
)
VARIABLES = {
    "PATH": "/opt/bin:/usr/bin:/bin:/io/bin",
    "USER": "agent",
    "HOME": "/work",
    "LANG": "C.UTF-8",
    "PYTHONDONTWRITEBYTECODE": "1",
}


class Limits(Frozen):
    """What one program may use, in seconds, counts and bytes."""

    seconds: float = 10
    memory: int = 512 * 2**20
    """Of each process."""
    processes: int = 16
    disk: int = MAX_MB * 2**20
    files: int = MAX_FILES
    path: int = 1000
    output: int = 4000


class ProgramResult(NamedTuple):
    """What a program printed, how it ended, and the files that it left."""

    output: str
    status: int | None
    """None when it did not come to its own end."""
    files: Files


class _Report(Frozen):
    status: int | None
    output: str
    files: dict[str, File] | None = Field(max_length=MAX_FILES)


class Sandbox:
    """Runs programs in bubblewrap. Making one raises `InputError` where no sandbox works."""

    def __init__(self, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._bwrap = shutil.which("bwrap") if sys.platform == "linux" else None
        if not self._bwrap:
            raise InputError(f"{ONLY_SANDBOXED}, and there is none. {HOW_TO_INSTALL}")
        try:
            works = self.run("shell", "echo ok", {}).output == "ok\n"
        except Breakdown as breakdown:
            raise InputError(f"{ONLY_SANDBOXED}, and it {breakdown}. {HOW_TO_INSTALL}") from None
        if not works:
            raise InputError(f"The sandbox cannot run a shell. {HOW_TO_INSTALL}")

    def run(
        self,
        language: Language,
        program: str,
        files: Files,
        beside: Files | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        keep: bool = True,
    ) -> ProgramResult:
        """Run a program. Whatever it does is a result, and only a sandbox that does not start is a breakdown.

        ``files`` are in /work, and come back if ``keep``. Those ``beside`` are in /opt, for this program alone.
        """
        job = {
            "interpreter": INTERPRETERS[language],
            "program": program,
            "folders": {"/work": files, "/opt": beside or {}},
            "variables": VARIABLES | dict(variables or {}),
            "keep": keep,
            "limits": self._limits.model_dump(),
        }
        first, _, rest = self._exchange(json.dumps(job).encode()).partition(b"\n")
        if first != b"ready":
            said = (first + b" " + rest).decode(errors="replace").strip()[-300:]
            raise Breakdown(f"could not start ({said or 'no reason given'})")
        try:
            return self._read(_Report.model_validate(json.loads(rest)), files)
        except (ValueError, RecursionError):
            return ProgramResult("The program broke its sandbox, and its changes were undone.", None, files)

    def _read(self, report: _Report, before: Files) -> ProgramResult:
        limits, data = self._limits, base64.b64decode(report.output)
        output = data[: limits.output].decode(errors="replace")
        if len(data) > limits.output:
            output += "\n(The rest of the output is left out.)"
        if report.status is None:
            output += f"\n(It was stopped after {limits.seconds:g} seconds.)"
        if report.files is None:
            return ProgramResult(f"{output}\n(It left too much on disk, and its changes were undone.)", None, before)
        _check_tree(report.files, limits)
        return ProgramResult(output, report.status, report.files)

    def _exchange(self, job: bytes) -> bytes:
        # Linux holds root to no limit on processes, so root gives the sandbox to nobody.
        user: dict[str, Any] = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        try:
            process = subprocess.Popen(self._command(), env={}, cwd="/", **pipes, **user)
        except OSError as error:
            raise Breakdown(f"could not start ({error})") from error
        timer = threading.Timer(self._limits.seconds + SPARE_SECONDS, process.kill)
        timer.start()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(job)
            answer: bytes = process.stdout.read(2 * self._limits.disk + 2**24)
            return answer
        finally:
            timer.cancel()
            process.kill()
            process.stdout.close()
            process.wait()

    def _command(self) -> list[str]:
        command = [str(self._bwrap), "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
        command += ["--die-with-parent", "--new-session", "--hostname", "workspace", "--proc", "/proc", "--dev", "/dev"]
        for path in [*(f"{top}/{name}" for top in ("/usr", "") for name in SYSTEM), "/etc/alternatives"]:
            command += ["--symlink", os.readlink(path), path] if os.path.islink(path) else ["--ro-bind-try", path, path]
        # With room to spare, since each small file takes a whole page.
        for path, disks in {"/work": 2, "/opt": 2, "/tmp": 1, "/dev/shm": 1, "/io": 1}.items():
            command += ["--size", str(disks * self._limits.disk + 2**24), "--tmpfs", path]
        command += ["--remount-ro", "/dev", "--remount-ro", "/"]
        source = Path(__file__).with_name("guest.py").read_text(encoding="utf-8")
        return [*command, INTERPRETERS["python"], "-I", "-S", "-c", source]


def _check_tree(files: Files, limits: Limits) -> None:
    """A forged report must not break the next sandbox, or put a file outside /work in the checker's."""
    if sum(len(base64.b64decode(file.content or "", validate=True)) for file in files.values()) > limits.disk:
        raise ValueError("too large")
    for name, file in files.items():
        parent, parts = name.rpartition("/")[0], os.fsencode(name).split(b"/")
        odd = any(part in (b"", b".", b"..") or b"\0" in part or len(part) > 255 for part in parts)
        orphan = parent and (parent not in files or files[parent].content is not None)
        in_range = 0 <= file.mode <= 0o777 and 0 <= (file.changed or 0) <= 2**33
        if odd or orphan or len(os.fsencode(name)) > limits.path or not in_range:
            raise ValueError("not a tree of files")
