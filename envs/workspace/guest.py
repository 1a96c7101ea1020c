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
from typing import Any, Dict  # noqa: UP035  (the system's Python may be older than evogate's)

Json = Dict[str, Any]  # noqa: UP006


def unpack(root: str, files: Json) -> None:
    for name, (content, mode) in files.items():
        path = os.path.join(root, name)
        os.makedirs(path if content is None else os.path.dirname(path), exist_ok=True)
        if content is not None:
            with open(path, "wb") as file:
                file.write(base64.b64decode(content))
            os.chmod(path, mode)


def pack(limits: Json) -> Any:
    """Folders and regular files. Links and devices are dropped. None when there is too much."""
    files: Json = {}
    room = limits["disk"]
    for folder, folders, names in os.walk("/work"):
        for path in (os.path.join(folder, name) for name in folders + names):
            found = os.lstat(path)
            if stat.S_ISDIR(found.st_mode):
                os.chmod(path, 0o700)
                files[os.path.relpath(path, "/work")] = [None, 0o755]
            elif stat.S_ISREG(found.st_mode):
                room -= found.st_size
                if room < 0:
                    return None
                os.chmod(path, 0o600)
                with open(path, "rb") as file:
                    content = base64.b64encode(file.read()).decode()
                files[os.path.relpath(path, "/work")] = [content, 0o755 if found.st_mode & 0o100 else 0o644]
            if len(files) > limits["files"]:
                return None
    return files


def run(job: Json) -> Json:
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
    with open("/io/output", "w+b") as output:
        child = subprocess.Popen(
            [job["interpreter"], "/io/program"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/work",
            env=job["variables"],
            preexec_fn=confine,
        )
        status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = child.wait(limits["seconds"])
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)  # all else in this sandbox, so that nothing writes while the files are read
        output.seek(0)
        text = output.read(limits["output"] + 1)
    os.chmod("/work", 0o700)
    return {"status": status, "output": base64.b64encode(text).decode(), "files": pack(limits)}


def main() -> None:
    if os.getpid() != 2 or os.uname().nodename != "workspace":
        sys.exit("not in the sandbox")
    job = json.load(sys.stdin)
    for root, files in job["folders"].items():
        unpack(root, files)
    print("ready", flush=True)
    json.dump(run(job), sys.stdout)


if __name__ == "__main__":
    main()
