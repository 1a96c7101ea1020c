"""Runs inside the sandbox, on the system's Python: unpacks the files, runs one program, and sends the files back.

The program can tamper with this process, so the host trusts nothing that it prints after its first line.
"""

import base64
import contextlib
import json
import os
import resource
import signal
import stat
import subprocess
import sys
import threading
from typing import IO, Any, Dict  # noqa: UP035  (the system's Python may be older than evogate's)

Json = Dict[str, Any]  # noqa: UP006


def unpack(root: str, files: Json) -> None:
    """Write the files under the root, with their modes and times."""
    for name, (content, _, _) in files.items():
        path = os.path.join(root, name)
        os.makedirs(path if content is None else os.path.dirname(path), exist_ok=True)
        if content is not None:
            with open(path, "wb") as file:
                file.write(base64.b64decode(content))
    for name, (_, mode, changed) in sorted(files.items(), reverse=True):  # a folder after all that is in it
        os.utime(os.path.join(root, name), None if changed is None else (changed, changed))
        os.chmod(os.path.join(root, name), mode)


def pack(limits: Json) -> Any:
    """Return the folders and regular files in /work, or None if there is too much. Links and devices are dropped."""
    files: Json = {}
    room = limits["disk"]
    os.chmod("/work", 0o700)
    for folder, folders, names in os.walk("/work"):
        for path in (os.path.join(folder, name) for name in folders + names):
            found, content = os.lstat(path), None
            if not (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
                continue
            room -= found.st_size if stat.S_ISREG(found.st_mode) else 0
            if room < 0 or len(files) == limits["files"] or len(os.fsencode(path)) > limits["path"]:
                return None
            os.chmod(path, 0o700)
            if stat.S_ISREG(found.st_mode):
                with open(path, "rb") as file:
                    content = base64.b64encode(file.read()).decode()
            changed = min(max(0, found.st_mtime), 2**33)
            files[os.path.relpath(path, "/work")] = [content, found.st_mode & 0o777, changed]
    return files


def listen(pipe: IO[bytes], kept: bytearray, limits: Json) -> None:
    """Keeps the output's start. A program that never stops printing finds its pipe closed."""
    with pipe:
        kept += pipe.read(limits["output"] + 1)
        pipe.read(limits["disk"])


def time_out(*_: object) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    raise TimeoutError


def run(job: Json) -> Json:
    """Run the job's program within its limits, and return its status, its output and the files."""
    limits = job["limits"]

    def confine() -> None:
        for kind, value in [
            (resource.RLIMIT_AS, limits["memory"]),
            (resource.RLIMIT_NPROC, limits["processes"]),
            (resource.RLIMIT_FSIZE, limits["disk"]),
            (resource.RLIMIT_NOFILE, 64),
            (resource.RLIMIT_CORE, 0),
        ]:
            resource.setrlimit(kind, (value, value))

    with open("/io/program", "w", encoding="utf-8") as program:
        program.write(job["program"])
    child = subprocess.Popen(
        [job["interpreter"], "/io/program"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/work",
        env=job["variables"],
        preexec_fn=confine,
    )
    output, status = bytearray(), None
    listener = threading.Thread(target=listen, args=(child.stdout, output, limits))
    listener.start()
    signal.signal(signal.SIGALRM, time_out)
    signal.setitimer(signal.ITIMER_REAL, limits["seconds"])  # `wait` with a timeout would poll, ever more slowly
    with contextlib.suppress(TimeoutError):
        status = child.wait()
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)  # all else in this sandbox, so that nothing writes while the files are read
    listener.join()
    return {"status": status, "output": base64.b64encode(output).decode(), "files": pack(limits) if job["keep"] else {}}


def main() -> None:
    """Do the job on standard input, and print the report. This refuses to run outside the sandbox."""
    if os.getpid() != 2 or os.uname().nodename != "workspace":
        sys.exit("not in the sandbox")
    job = json.load(sys.stdin)
    for root, files in job["folders"].items():
        unpack(root, files)
    os.mkdir("/io/bin")
    os.symlink(sys.executable, "/io/bin/python")
    print("ready", flush=True)
    json.dump(run(job), sys.stdout)


if __name__ == "__main__":
    main()
