"""Runs the conversion in a process of its own: Ctrl-C stops it at once, and its memory is given back."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from evogate.core.errors import EvogateError, InputError
from evogate.core.watch import Watcher

INSTEAD = "Use a GGUF build of it (often hf:ORG/NAME-GGUF), or a GGUF file made with llama.cpp's converter."
QUANTS = ("BF16", "F16", "Q8_0", "Q6_K", "Q5_K_M", "Q5_0", "Q4_K_M", "Q4_0")


def convert(folder: Path, target: Path, quant: str, watcher: Watcher) -> None:
    """Convert the model in the folder to the GGUF file ``target``. One that is not supported raises `InputError`."""
    watcher.note(f"Converting to GGUF, as {quant} (once).")
    command = [sys.executable, "-P", "-m", __package__, str(folder), str(target), quant]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as child,
    ):
        assert child.stdout is not None
        try:
            for line in child.stdout:
                message = json.loads(line)
                if "refused" in message:
                    raise InputError(message["refused"])
                watcher.progress(**message)
            if child.wait():
                errors.seek(0)
                lines = errors.read().decode(errors="replace").splitlines() or [f"status {child.returncode}"]
                raise EvogateError(f"The conversion failed ({lines[-1]}). Check disk space and try again.")
        finally:
            child.kill()
            child.wait()
            target.with_suffix(".f16").unlink(missing_ok=True)
