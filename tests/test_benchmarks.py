"""The benchmarks use the source's inner names, and no other test runs them."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "benchmarks"


def test_every_benchmark_imports():
    names = ", ".join(sorted(path.stem for path in FOLDER.glob("*.py")))
    done = subprocess.run([sys.executable, "-B", "-c", f"import {names}"], cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
