"""evogate as it is shipped: outside its checkout, and with no network."""

import json
import shutil
import site
import subprocess
import sys
from pathlib import Path

from support import SMALL_MODEL

ROOT = Path(__file__).parent.parent
SHIPPED = ("api", "cli", "core", "db", "engine", "envs", "examples", "machines", "models")
NO_NETWORK = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_a_wheel_from_a_git_url_runs_the_demo_beside_a_users_own_modules(tmp_path, gguf_path):
    clone, venv, pip = tmp_path / "clone", tmp_path / "venv", (sys.executable, "-m", "pip", "--quiet")
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, clone)
    for arguments in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
        run("git", *arguments, cwd=clone)
    run(*pip, "wheel", "--no-deps", f"git+{clone.as_uri()}")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*pip, "--python", venv / "bin" / "python", "install", "--no-deps", "--no-compile", *tmp_path.glob("*.whl"))

    (packages,) = venv.glob("lib/*/site-packages")
    for folder in SHIPPED:
        own, shipped = (
            {f.relative_to(top) for f in (top / folder).rglob("*")} for top in (clone, packages / "evogate")
        )
        assert own == shipped
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))  # which leaves the checkout out
    (packages / "offline.py").write_text(NO_NETWORK)
    (packages / "offline.pth").write_text("import offline")
    for name in ("models.py", "db.py", "api.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    small = ["--model", SMALL_MODEL, "--split", "4,2,5", "--set", "generations=1", "--set", "layers=playbook"]
    assert json.loads(run(venv / "bin" / "evogate", "demo", *small, "--json"))["status"] == "finished"
    everything = "from evogate import api; [getattr(api, name) for name in api.__all__]; print(api.__file__)"
    assert run(venv / "bin" / "python", "-c", everything).startswith(str(packages))
