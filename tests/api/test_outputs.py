"""An output replaces nothing that a run needs, and is written whole or not at all."""

import errno
import os
from pathlib import Path

import pytest
from support import LEARNER, cli, corridor, evogate, rows, scripted, write_csv

from evogate import api
from evogate.api.exports.files import write_folder
from evogate.core.errors import InputError

WRITERS = [("export", "r1", "--json"), ("export", "r1", "--records", "episodes"), ("report", "r1")]


@pytest.fixture
def model(tmp_path):
    model = scripted(tmp_path, LEARNER)
    api.evolve("rsea", write_csv(tmp_path / "tasks.csv", rows(30)), model, gate="none", settings={"generations": 1})
    return model


def test_no_file_that_any_run_depends_on_is_replaced(model, tmp_path):
    files = {
        "helper.py": "open('table.json')",
        "table.json": "{}",
        "scorer": "import helper\ndef score(task): return 1",
        "agent": """. ./library.inc; echo '"north"'""",
        "library.inc": ":",
        "agent.yaml": "fast: true",
        "old.txt": "Sort.",
        "new.txt": "LESSON",
        "settings.conf": "generations = 1",
        "weights": "GGUF",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    Path("agent").chmod(0o755)
    api.evolve("static", "tasks.csv", model, scorer="py:scorer:score", split=(2, 2, 6))
    api.evolve("static", "tasks.csv", model, agent="cmd:sh agent --config=agent.yaml", split=(2, 2, 6))
    api.gate("old.txt", "new.txt", "tasks.csv", model)
    api.evolve("static", corridor(tmp_path), scripted(tmp_path, "def act(request): return 'go'", name="go.py"))
    api.copy("r1", "other.db")
    Path("r1.html").symlink_to("table.json")
    os.link("agent.yaml", "hard")
    needed = [*files, "model.py", "tasks.csv", "corridor.py", "other.db", "r1.html", "hard"]
    before = {name: Path(name).read_bytes() for name in needed}
    assert {cli(*words, "-o", name).exit_code for words in WRITERS for name in [*needed, "other.db-wal"]} == {2}
    assert cli("report", "r1").exit_code == 2
    assert {name: Path(name).read_bytes() for name in needed} == before


@pytest.mark.parametrize("words", WRITERS[:2])
def test_a_document_replaces_an_earlier_one_and_is_not_printed(words, model):
    Path("out").write_text("earlier")
    Path("out").chmod(0o600)
    assert cli(*words, "-o", "out").stdout == ""
    assert (Path("out").read_text(), Path("out").stat().st_mode & 0o777) == (cli(*words).stdout, 0o600)


def test_a_failed_write_leaves_everything_as_it_was(model, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out").write_text("earlier")
    before = set(Path().iterdir())
    monkeypatch.setattr(os, "fsync", full)
    assert {cli(*words, "-o", name).exit_code for words in WRITERS for name in ("out", "new")} == {2}
    assert cli("export", "r1", "--skill", "skills/router").exit_code == 2
    assert (Path("out").read_text(), set(Path().iterdir())) == ("earlier", before)


def test_a_folder_whose_last_file_fails_is_not_written():
    with pytest.raises(InputError, match="Cannot write"):
        write_folder(Path("memory"), {"a": "a file", "a/b": "under a file"})
    assert list(Path().iterdir()) == []


def test_stdout_can_be_named(model):
    assert evogate("report", "r1", "-o", "/dev/stdout").stdout == api.report("r1")
