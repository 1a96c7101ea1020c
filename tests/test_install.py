"""evogate as it is shipped: outside its checkout, and with no network."""

import json
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from support import SMALL_MODEL

from evogate import api
from evogate.models.embedding import LABELS_EMBEDDER

ROOT = Path(__file__).parent.parent
SHIPPED = ("api", "cli", "core", "db", "engine", "envs", "examples", "machines", "models")
PIP = (sys.executable, "-m", "pip", "--quiet")
NO_NETWORK = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def clone(tmp_path):
    clone = tmp_path / "clone"
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, clone)
    return clone


@pytest.fixture
def venv(tmp_path):
    """Empty, but with the libraries of this one. That leaves the checkout out."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    return tmp_path / "venv"


def test_a_wheel_from_a_git_url_runs_the_demo_beside_a_users_own_modules(tmp_path, clone, venv, gguf_path):
    for arguments in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
        run("git", *arguments, cwd=clone)
    run(*PIP, "wheel", "--no-deps", f"git+{clone.as_uri()}")
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")  # pure Python
    run(*PIP, "--python", venv / "bin" / "python", "install", "--no-deps", "--no-compile", wheel)

    (packages,) = venv.glob("lib/*/site-packages")
    for folder in SHIPPED:
        own, shipped = (
            {file.relative_to(top) for file in (top / folder).rglob("*")} for top in (clone, packages / "evogate")
        )
        assert own == shipped
    for embedder in LABELS_EMBEDDER.split("+"):
        api.fetch_model(embedder)
    (packages / "offline.py").write_text(NO_NETWORK)
    (packages / "offline.pth").write_text("import offline")
    for name in ("models.py", "db.py", "api.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    small = ["--model", SMALL_MODEL, "--split", "16,2,5", "--set", "race=0", "--set", "enough=0.01"]
    assert json.loads(run(venv / "bin" / "evogate", "demo", *small, "--json"))["status"] == "finished"
    everything = "from evogate import api; [getattr(api, name) for name in api.__all__]; print(api.__file__)"
    assert run(venv / "bin" / "python", "-c", everything).startswith(str(packages))
