"""why, log and the SQL views, and reading beside a live run or from a read-only file."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from statistics import fmean

import pytest
from support import (
    LEARNER,
    LEARNING,
    RECORDING,
    SWITCHED,
    cli,
    command,
    mark,
    need,
    recorded,
    rows,
    scripted,
    write_csv,
)

from evogate import api
from evogate.db.ledger import Ledger

every_method = pytest.mark.parametrize("method", LEARNING)
READERS = [["log", "r1"], ["why", "r1", "1"], ["verify", "--replay"], ["report", "r1"], ["show", "r1"]]


def view(name):
    with closing(sqlite3.connect("evogate.db")) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(f"SELECT * FROM {name}")]


@every_method
def test_every_transition_has_its_rule_and_the_diffs_add_up_to_the_context(finished):
    log = api.log("r1")
    explained = [api.why("r1", entry.seq) for entry in log]
    for entry, why in zip(log, explained, strict=True):
        assert [rule.holds for rule in why.rules] == [False] * (len(why.rules) - 1) + [True]
        assert (why.rules[-1].trigger, why.evidence) == (entry.trigger, entry.evidence)
        assert why.rules[-1].statement in cli("why", "r1", entry.seq).stdout
    test = explained[-1]
    assert f"p = {finished.test.p:.3g} <= 0.05" in test.rules[-1].statement
    assert (test.contest.total.before, test.contest.total.after) == pytest.approx(
        (finished.test.empty, finished.test.evolved)
    )
    added = {line for why in explained[:-2] for line in why.diff if line.startswith("+")}
    assert added >= {line for line in test.diff if line.startswith("+")} != set()


@every_method
def test_a_test_task_leads_to_both_its_episodes(finished, method):
    won = next(pair for pair in api.why("r1", finished.transitions).contest.tasks if pair.change > 0)
    before, after = api.transcripts("r1", finished.transitions, won.task)
    assert (before.episode.score, after.episode.score) == (won.before, won.after)
    assert [mark(method) in json.dumps(own.calls[0].messages) for own in (before, after)] == [False, True]
    assert after.episode.steps[-1].action in [call.reply for call in after.calls]
    assert cli("why", "r1", finished.transitions, "--task", won.task).stdout.count("=== Episode") == 2


def test_the_prompts_are_exactly_those_that_the_model_got(tmp_path):
    result = api.evolve("rsea", rows(40), scripted(tmp_path, LEARNER, RECORDING), settings={"generations": 1})
    shown = [call for key in api.why("r1", 3).calls for call in api.calls("r1", 3, key)]
    assert [call.key for call in api.calls("r1", 3, "1")] == [call.key for call in shown] != []
    for seq in (1, 2, 4, result.transitions):
        why = api.why("r1", seq)
        tasks = [pair.task for pair in why.contest.tasks] if why.contest else [own["task"] for own in why.episodes]
        shown += [call for task in tasks for own in api.transcripts("r1", seq, task) for call in own.calls]
    assert {json.dumps([call.messages, call.seed]) for call in shown} == {
        json.dumps([call["messages"], call["seed"]]) for call in recorded(tmp_path)
    }


def test_a_mean_gain_does_not_hide_a_type_that_got_worse(tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, taught(request) != (number(request) % 4 == 0))")
    result = api.evolve("rsea", rows(), model, full_test=True)
    types = api.why("r1", result.transitions).contest.types
    assert result.outcome == "confirmed"
    assert [(t.type, t.won, t.lost) for t in types] == [
        ("north", 0, 15),
        ("east", 15, 0),
        ("south", 15, 0),
        ("west", 15, 0),
    ]
    assert re.search(r"north +15 +100% +0% +0 +15 +worse", cli("why", "r1", result.transitions).stdout)
    assert "Worse on 1 of 4 types" in api.report("r1")


def test_rejected_and_discarded_candidates_are_explained_too(tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, not taught(request))")
    api.evolve("rsea", rows(), model)
    why = api.why("r1", api.log("r1", triggers=["reject"])[0].seq)
    assert why.rules[2].statement == ("candidate 0 of 24 (stopped, with 16 unplayed) >= working 24 of 24")
    assert (why.contest.rival, why.contest.total.lost, len(why.contest.tasks)) == ("starting agent", 8, 24)
    assert any("+LESSON" in line for line in why.diff)
    assert [own.seq for own in api.transcripts("r1", why.seq, why.contest.tasks[0].task)] == [1, why.seq]

    api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, "def write(request): return 'no'"))
    why = api.why("r2", api.log("r2", decisions=True)[0].seq)
    assert (why.trigger, "is malformed" in why.rules[1].statement, bool(why.diff)) == ("discard", True, True)
    assert api.calls("r2", why.seq, why.calls[0])[0].reply == "no"


@pytest.mark.parametrize("method", ["rsea"])
def test_log_filters_and_wrong_names(finished):
    assert [entry.source for entry in api.log("r1", decisions=True)] == ["VALIDATE"] * 3 + ["TEST"]
    assert [entry.seq for entry in api.log("r1", states=["rollout"], since=3)] == [6, 10]
    assert [entry["seq"] for entry in json.loads(cli("log", "r1", "--trigger", "confirm", "--json").stdout)] == [15]
    for arguments, named in [
        (["log", "r1", "--trigger", "rejected"], "no trigger 'rejected'"),
        (["why", "r1", 99], "Choose from 1 to 15"),
        (["why", "r1", 10**30], "Choose from 1 to 15"),
        (["why", "r1", 4, "--task", "t0"], "played no part"),
        (["why", "r1", 4, "--call", "9"], "no call '9'"),
        (["why", "r1", 4, "--call", "\udcff"], "no call"),
        (["verify", "r1", "--head", "abc"], "32 hex digits"),
        (["verify", "r9"], "no run named 'r9'"),
    ]:
        done = cli(*arguments)
        assert (done.exit_code, named in done.stderr) == (2, True)


@every_method
def test_the_views_agree_with_the_commands(finished):
    (run,), test = view("runs"), finished.test
    assert (run["outcome"], run["calls"], run["tokens"], run["head"]) == (
        "confirmed",
        finished.calls,
        finished.tokens,
        finished.head,
    )
    figures = [run[name] for name in ("empty", "evolved", "gain", "p")]
    assert figures == pytest.approx([test.empty, test.evolved, test.gain, test.p])
    for row in view("decisions"):
        contest = api.why("r1", row["seq"]).contest
        assert row["candidate"] == (contest and pytest.approx(contest.total.after))
    tested = [row for row in view("episodes") if row["split"] == "test"]
    assert fmean(row["score"] for row in tested if row["kind"] != "empty") == pytest.approx(test.evolved)
    assert len(view("calls")) == finished.calls + finished.reused_calls


def test_readers_follow_a_live_run_and_do_not_disturb_it(tmp_path, monkeypatch):
    tasks, model = write_csv(tmp_path / "tasks.csv", rows()), scripted(tmp_path, LEARNER, SWITCHED)
    calm = api.evolve("rsea", tasks, model, db="calm.db")
    monkeypatch.setenv("CALL_SECONDS", "0.02")
    arguments = command("evolve", "rsea", "--tasks", tasks, "--model", model)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        next(line for line in process.stderr if line.startswith("  1 "))
        followed, live = [], 0
        for entry in api.follow("r1"):
            followed.append(entry)
            live += api.show("r1").status == "running"
            assert [cli(*reader).exit_code for reader in [*READERS, ["copy", "r1", f"{entry.seq}.db"]]] == [0] * 6
    assert (process.returncode, live > 0) == (0, True)
    assert followed == api.log("r1", db="calm.db")
    assert api.resume(db="1.db").head == calm.head


@pytest.mark.parametrize("method", ["rsea"])
def test_reading_imports_no_library_that_only_writing_needs(finished):
    script = "import sys; from evogate import api; api.log('r1'); api.why('r1', 4); print(*sys.modules)"
    loaded = subprocess.run([command()[0], "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"sqlalchemy", "llama_cpp", "httpx"}.isdisjoint(loaded)
    assert all(getattr(api, name) for name in api.__all__)


def test_following_a_paused_run_ends(tmp_path):
    (tmp_path / "fuse").write_text("30")
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, SWITCHED))
    assert [entry["seq"] for entry in json.loads(cli("log", "r1", "--follow", "--json").stdout)] == [1]


@pytest.mark.parametrize("method", ["rsea"])
@pytest.mark.parametrize("kind", ["format 1", "closed", "killed"])
def test_a_read_only_ledger_is_read_and_left_as_it_is(kind, finished, tmp_path):
    """File modes do not bind root, so the folder is mounted read-only."""
    need(shutil.which("bwrap"), "bubblewrap")
    (folder := tmp_path / "shelf").mkdir()
    ledger = folder / "evogate.db"
    if kind == "format 1":
        with closing(sqlite3.connect(ledger)) as connection:
            connection.executescript(
                (Path(__file__).parent.parent / "ledgers/format-1.sql").read_text(encoding="utf-8")
            )
            connection.execute("PRAGMA journal_mode=WAL")
    elif kind == "closed":
        shutil.copy("evogate.db", ledger)
    else:  # the run is still in the log
        with Ledger(Path("open.db"), "create"):
            api.copy("r1", "open.db")
            for end in ("", "-wal"):
                shutil.copy(f"open.db{end}", f"{ledger}{end}")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    commands = [
        *READERS[:2],
        ["verify"],
        *READERS[3:],
        ["export", "r1"],
        ["copy", "r1", "out.db"],
        ["fork", "r1", "--at", "1"],
    ]
    script = (
        "from evogate.cli.main import main\n"
        f"print([main([*c, '--db', 'shelf/evogate.db'], standalone_mode=False) for c in {commands}])"
    )
    mount = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", folder, folder]
    done = subprocess.run([*mount, command()[0], "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines()[-1] == str([None] * 7 + [2])
    assert "is read-only" in done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
