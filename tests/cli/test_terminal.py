"""No text of a task, a reply, a file's name or a user's program can steer the terminal."""

import json
import sys
from pathlib import Path

from support import LEARNER, cli, rows, scripted, write_csv
from terminals import on_terminal

from evogate import api
from evogate.cli.main import main

ESCAPES = ("\x1b]0;title\x07", "\x1b[41;5m", "\x9b2J", "\u202e", "\u2066", "\x08", "\x0e")
HOSTILE = "".join(ESCAPES)
PRINTING = f"""
print({HOSTILE!r}, "printed")
os.write(1, {HOSTILE + "written"!r}.encode() + b"\\n")
def act(request):
    return {HOSTILE!r} + "reply"
"""
# One process runs them all, which spares the imports.
RUN_ALL = """
import json, sys
from evogate.cli.main import main
for words in json.loads(sys.argv[1]):
    try:
        main(words)
    except SystemExit as end:
        print("status", end.code, flush=True)
"""


def test_no_command_passes_an_escape_to_the_terminal(tmp_path):
    records = [row | {"input": f"{HOSTILE} {row['input']}", "type": f"{HOSTILE}t"} for row in rows(30)]
    tasks = str(write_csv(tmp_path / f"{HOSTILE}.csv", records))
    model, noisy = scripted(tmp_path, LEARNER), scripted(tmp_path, PRINTING, name="noisy.py")
    Path("agent.sh").write_text(f"printf '%s\\n' '{HOSTILE} logged' >&2; echo '\"north\"'", encoding="utf-8")
    for name in ("old.txt", f"{HOSTILE}.txt"):
        Path(name).write_text(name, encoding="utf-8")
    new = ["--tasks", tasks, "--instruction", HOSTILE, "--model"]
    reading = [
        ["runs"],
        ["show", "r1"],
        ["log", "r1"],
        ["why", "r1", "4", "--all"],
        ["why", "r1", "3", "--call", "1"],
        ["verify"],
        ["export", "r2"],
        ["export", "r2", "--input", HOSTILE],
        ["export", "r2", "-o", "/dev/stdout"],
        ["export", "r3", "--records", "episodes", "--format", "csv"],
        ["report", "r2", "-o", "/dev/stdout"],
        ["ask", "r3", "parcel 1"],
        ["resume", "r1"],
    ]
    good = [
        ["evolve", "rsea", *new, model, "--set", "generations=1"],
        ["evolve", "memory", *new, model, "--gate", "none", "--set", "episodes=4"],
        ["evolve", "static", *new, noisy],
        ["evolve", "static", *new, model, "--agent", "cmd:sh agent.sh"],
        ["demo", "--model", noisy, "--dry-run"],
        ["eval", "r2", "--model", noisy],
        ["fork", "r1", "--at", "2"],
        ["gate", "old.txt", f"{HOSTILE}.txt", *new, noisy],
        ["compare", "rsea:generations=1", *new, model, "--seeds", "1"],
        ["copy", "r1", f"{HOSTILE}.db"],
        ["methods"],
        *reading,
        *([*words, "--json"] for words in reading),
    ]
    bad = [["show", HOSTILE], ["diagram", HOSTILE], ["models", HOSTILE], ["runs", HOSTILE], ["runs", f"--{HOSTILE}"]]
    bad.append(["serve", HOSTILE])
    assert {words[0] for words in good + bad} == set(main.commands)
    _, shown = on_terminal(json.dumps(good + bad), program=[sys.executable, "-P", "-c", RUN_ALL])
    assert (shown.count("status 0"), shown.count("status 2")) == (len(good), len(bad))
    assert [word for word in ("printed", "written", "logged") if word not in shown] == []
    assert [escape for escape in ESCAPES if escape in shown] == []


def test_a_pipe_and_a_file_get_the_exact_context(tmp_path):
    tasks = [row | {"input": f"\u202e\x9b {row['input']}"} for row in rows(30)]
    context = api.evolve("rsea", tasks, scripted(tmp_path, LEARNER), gate="none").context
    cli("export", "r1", "-o", "context.txt")
    assert "\u202e\x9b" in context
    assert cli("export", "r1").stdout == Path("context.txt").read_text(encoding="utf-8") == f"{context}\n"
