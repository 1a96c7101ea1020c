"""A ledger or an export from elsewhere starts nothing without consent."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from servers import completion, stand_in
from support import LEARNER, RECORDING, cli, corridor, evogate, recorded, rows, scripted, sql, write_csv
from terminals import on_terminal

from evogate import api
from evogate.api.studies.pools import Handover, start_resumer
from evogate.api.trust import Provenance
from evogate.core.errors import InputError, Paused
from evogate.db.ledger import Ledger

LOADED = "(HERE / 'loaded').touch()"
FUSE = "def before(request):\n    assert not (HERE / 'down').exists()"
EMBED = "def embed(texts): return [[1, len(text)] for text in texts]"
SMALL = {"split": (8, 8, 24), "gate": "none"}


@pytest.fixture
def become(tmp_path, monkeypatch):
    def become(user):
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / user))
        Path("loaded").unlink(missing_ok=True)

    become("sender")
    return become


@pytest.fixture
def theirs(tmp_path):
    return scripted(tmp_path, LEARNER, LOADED, FUSE, EMBED, name="theirs.py")


@pytest.fixture
def mine(tmp_path):
    return scripted(tmp_path, LEARNER, EMBED, name="mine.py")


def embedder(model):
    return model.replace(":model", ":embed")


def evolve(model, method="rsea", **options):
    settings = {"rsea": {"generations": 1}, "uce": {"cycles": 1}}.get(method, {})
    return api.evolve(method, rows(40), model, settings=settings, **SMALL | options)


def pause(start):
    Path("down").touch()
    with pytest.raises(Paused):
        start()
    Path("down").unlink()


def refused(*words):
    done = cli(*words)
    return done.exit_code == 2 and "--trust" in done.stderr and not Path("loaded").exists()


USES = [("ask", "r1", "parcel 1"), ("eval", "r1"), ("fork", "r1", "--at", "1")]


@pytest.mark.parametrize("words", USES, ids=lambda words: words[0])
def test_a_strangers_model_runs_only_with_consent_which_is_remembered(words, become, theirs):
    evolve(theirs)
    become("receiver")
    assert refused(*words)
    assert cli(*words, "--trust").exit_code == 0
    assert cli(*words).exit_code == 0


@pytest.mark.parametrize("part", ["writer", "scorer", "agent", "embedder", "environment"])
def test_every_part_of_a_strangers_run_needs_consent(part, become, theirs, mine, tmp_path):
    Path("own.py").write_text(f"open({str(tmp_path / 'loaded')!r}, 'w')\ndef one(*given): return 1")
    Path("agent.sh").write_text("""touch loaded; echo '"north"'""")
    if part == "environment":
        game = corridor(tmp_path, LOADED)
        api.evolve("static", game, scripted(tmp_path, "def act(request): return 'go'", name="mine.py"))
    else:
        specs = {"writer": theirs, "scorer": "py:own.py:one", "agent": "cmd:sh agent.sh", "embedder": embedder(theirs)}
        evolve(mine, "uce" if part == "embedder" else "static", **{part: specs[part]})
    become("receiver")
    assert refused("fork", "r1", "--at", "0", "--model", mine)


def test_a_strangers_server_hears_nothing(become):
    heard = []
    with stand_in(lambda body, headers: heard.append(body) or completion("north")) as url:
        evolve(url, "static")
        become("receiver")
        heard.clear()
        assert refused("ask", "r1", "parcel 1")
    assert heard == []


def test_resuming_needs_consent(become, theirs):
    pause(lambda: evolve(theirs))
    become("receiver")
    assert refused("resume")
    assert api.resume(trust=True).status == "finished"


@pytest.mark.parametrize("jobs", [1, 2])
def test_resuming_a_study_needs_consent(jobs, become, theirs):
    pause(lambda: api.compare(["rsea:generations=1"], rows(40), theirs, seeds=1))
    become("receiver")
    assert refused("resume", "s1", "--jobs", jobs)
    assert api.resume_study("s1", jobs=jobs, trust=True).status == "finished"


def test_a_worker_with_another_home_is_told_of_consent_and_keeps_none(become, theirs):
    pause(lambda: evolve(theirs))
    with Ledger(Path("evogate.db")) as ledger:
        handover = Handover(Provenance.of(ledger.run("r1")).facts(), {})
    become("worker")
    with closing(start_resumer()) as worker:
        assert worker.call("resume", "r1", Path("evogate.db"), {"handover": handover}).result() is None
    Path("loaded").unlink()
    assert refused("ask", "r1", "parcel 1")


def test_a_strangers_study_does_not_stand_in_for_the_users_own(become, theirs):
    api.compare(["rsea:generations=1"], rows(40), theirs, seeds=1)
    become("receiver")
    assert api.compare(["rsea:generations=1"], rows(40), theirs, seeds=1).study == "s2"


def test_what_the_user_names_needs_no_consent(become, theirs, mine):
    evolve(theirs)
    become("receiver")
    assert (cli("eval", "r1", "--model", mine).exit_code, Path("loaded").exists()) == (0, False)
    assert refused("ask", "r1", "parcel 1")


def test_a_strangers_embedder_needs_consent_wherever_it_would_open(become, theirs, mine, tmp_path):
    evolve(mine, "uce", embedder=embedder(theirs))
    cli("export", "r1", "--json", "-o", "sent.json")
    assert api.load("sent.json").render("parcel 1")
    become("receiver")
    assert refused("export", "r1", "--input", "parcel 1")
    tasks = write_csv(tmp_path / "more.csv", rows(120))
    assert refused("evolve", "rsea", "--tasks", tasks, "--model", mine, "--from", "r1")
    assert cli("export", "r1", "--json", "-o", "again.json").exit_code == 0
    for file in ("sent.json", "again.json"):
        with pytest.raises(InputError, match="trust=True"):
            api.load(file).render("parcel 1")
    assert api.load("sent.json", embedder=embedder(mine)).render("parcel 1")
    assert not Path("loaded").exists()
    assert api.load("sent.json", trust=True).render("parcel 1")


def test_an_edited_export_is_a_strangers(become, theirs, mine):
    evolve(mine, "uce", embedder=embedder(mine))
    export = api.export("r1").model_dump(mode="json")
    export["recipe"] |= {"embedder": embedder(theirs), "embedder_fingerprint": None}
    Path("edited.json").write_text(json.dumps(export))
    with pytest.raises(InputError, match="trust=True"):
        api.load("edited.json").render("parcel 1")


def test_own_runs_stay_own_when_moved_or_copied(become, theirs, monkeypatch, tmp_path):
    evolve(theirs)
    api.copy("r1", "copy.db", name="other")
    shutil.move("evogate.db", "moved.db")
    monkeypatch.setenv("EVOGATE_CACHE", str(tmp_path / "elsewhere"))
    assert api.ask("r1", "parcel 1", db="moved.db").reply == api.ask("other", "parcel 1", db="copy.db").reply


def test_a_copy_of_a_strangers_run_is_a_strangers(become, theirs):
    evolve(theirs)
    become("receiver")
    api.copy("r1", "own.db")
    assert refused("ask", "r1", "parcel 1", "--db", "own.db")


@pytest.mark.tampers
@pytest.mark.parametrize("edit", [("mine.py", "theirs.py"), ("is number 7", "is number 8")], ids=["config", "task"])
def test_an_edited_run_is_a_strangers(edit, become, theirs, mine):
    evolve(mine)
    sql("DROP TRIGGER no_update_text")
    sql("UPDATE text SET body = replace(body, ?, ?)", *edit)
    assert refused("ask", "r1", "parcel 1")


def test_a_strangers_answers_are_reused_only_with_consent(become, tmp_path):
    model = scripted(tmp_path, LEARNER, RECORDING)
    paid = evolve(model, "static").calls
    become("receiver")
    api.fork("r1", 1, model=model)
    become("third")
    assert evolve(model, "static").calls == paid
    become("fourth")
    before = len(recorded(tmp_path))
    assert (evolve(model, "static", trust=True).calls, len(recorded(tmp_path))) == (0, before)


def test_a_fork_does_not_make_a_strangers_answers_own(become, mine):
    first = evolve(mine, "static")
    become("receiver")
    api.fork("r1", first.transitions, model=mine)
    assert evolve(mine, "static").calls == first.calls


def test_a_home_that_cannot_be_written_to_still_knows_its_runs(theirs, tmp_path):
    Path("file").touch()
    home = {"XDG_DATA_HOME": str(tmp_path / "file" / "data"), "TMPDIR": str(tmp_path)}
    evogate("evolve", "static", "--tasks", write_csv(tmp_path / "tasks.csv", rows(40)), "--model", theirs, **home)
    assert evogate("ask", "r1", "parcel 1", **home).returncode == 0


def test_a_terminal_is_asked_and_agrees_only_to_what_was_listed(become, theirs, mine):
    evolve(mine, writer=theirs)
    become("receiver")
    status, shown = on_terminal("ask", "r1", "parcel 1", typed="n\n")
    assert (status, "mine.py" in shown, "theirs.py" in shown) == (2, True, False)
    assert on_terminal("ask", "r1", "parcel 1", typed="y\n")[0] == 0
    assert cli("ask", "r1", "parcel 1").exit_code == 0
    assert refused("fork", "r1", "--at", "1")
