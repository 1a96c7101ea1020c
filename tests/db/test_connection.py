"""Ledgers under two writers, and in network folders."""

from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support import LEARNER, rows, scripted, sql

from evogate import api
from evogate.db import connection
from evogate.db.connection import Database


def test_no_commit_is_made_while_another_writer_checkpoints(monkeypatch):
    path, outcomes = Path("two.db"), []
    with closing(Database(path, "create")) as first, closing(Database(path, "write")) as second:

        def write_meanwhile():
            with pytest.raises(api.EvogateError) as refused, second.writing():
                pass
            outcomes.append(refused.value)

        monkeypatch.setattr(connection, "BUSY_SECONDS", 0.01)
        monkeypatch.setattr(first, "_checkpoint", write_meanwhile)
        with first.writing():
            pass
        assert len(outcomes) == 1
        with second.writing():
            pass


@pytest.mark.parametrize(("system", "journal"), [("ext4", "wal"), ("nfs4", "delete"), ("fuse.sshfs", "delete")])
@pytest.mark.parametrize("moved_there", [False, True])
def test_a_ledger_in_a_network_folder_has_no_write_ahead_log(tmp_path, monkeypatch, system, journal, moved_there):
    if moved_there:
        Database(Path("evogate.db"), "create").close()
    mounts = [("/", "nfs"), (str(tmp_path), "autofs"), (str(tmp_path), system), (str(tmp_path / "other"), "cifs")]
    listed = [SimpleNamespace(mountpoint=place, fstype=kind, opts="rw") for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    result = api.evolve("static", rows(20), scripted(tmp_path, LEARNER))
    assert (result.status, sql("PRAGMA journal_mode")) == ("finished", [(journal,)])
