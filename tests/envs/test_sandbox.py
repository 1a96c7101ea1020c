"""Each of the sandbox's limits, on files and a loopback listener that the test itself sets up."""

import base64
import os
import socket
from pathlib import Path

import pytest
from games import sandboxed

from evogate import api
from evogate.envs.workspace import sandbox as module
from evogate.envs.workspace.files import File
from evogate.envs.workspace.sandbox import Limits, Sandbox

MB = 2**20
KEPT = {"kept": File(base64.b64encode(b"as before").decode(), 0o644, 10**9)}


@pytest.fixture(scope="module")
def box():
    sandboxed()
    return Sandbox(Limits(seconds=20, memory=200 * MB, processes=8, disk=MB, files=50, output=100))


def test_files_and_folders_come_back_changed_and_those_beside_do_not(box):
    ran = box.run(
        "shell", "cat kept /opt/kept; mkdir -p a/b; printf '\\377' > 'a/é x'; chmod 500 a; exit 3", KEPT, KEPT
    )
    assert (ran.output, ran.status) == ("as beforeas before", 3)
    assert (ran.files["kept"], ran.files["a"].mode) == (KEPT["kept"], 0o500)
    assert set(ran.files) == {"kept", "a", "a/b", "a/é x"}
    assert box.run("python", "print(open('a/é x', 'rb').read())", ran.files).output == "b'\\xff'\n"


def test_there_is_no_network(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        socket.create_connection(address).close()
        listener.accept()[0].close()
        ran = box.run(
            "python", f"import socket\ntry: socket.create_connection({address})\nexcept OSError: print('no')", {}
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert ran.output == "no\n"
    assert box.run("python", "import socket; print(socket.if_nameindex())", {}).output == "[(1, 'lo')]\n"


@pytest.mark.tampers
def test_it_sees_no_file_or_variable_of_the_users(box, tmp_path, monkeypatch):
    (tmp_path / "evogate.db").write_text("private")
    monkeypatch.setenv("MADE_UP_KEY", "private")
    paths = " ".join(map(str, [tmp_path / "evogate.db", Path.home(), Path(__file__), "/etc/passwd", "/usr/local"]))
    assert box.run("shell", f"for path in {paths}; do [ -e $path ] && echo $path; done; echo end", {}).output == "end\n"
    assert box.run("shell", "cat /proc/*/environ 2>&1 | grep -ac private", {}).output == "0\n"


def test_it_writes_only_to_its_own_folders(box):
    script = "for folder in / /dev /usr/bin /tmp /work; do touch $folder/new 2>/dev/null && echo $folder; done"
    assert box.run("shell", script, {}).output == "/tmp\n/work\n"
    assert box.run("shell", "ls /tmp", {}).output == ""


def test_time_is_limited_and_nothing_outlives_a_program():
    sandboxed()
    ran = Sandbox(Limits(seconds=2)).run("shell", "setsid sleep 987654 & echo begun; sleep 987654", KEPT)
    assert (ran.output, ran.status, ran.files) == ("begun\n\n(It was stopped after 2 seconds.)", None, KEPT)
    assert os.system("pgrep -f '^sleep 987654' >/dev/null") != 0


def test_memory_is_limited(box):
    program = "try: bytearray({} * 2**20); print('got it')\nexcept MemoryError: print('refused')"
    assert [box.run("python", program.format(size), {}).output for size in (50, 300)] == ["got it\n", "refused\n"]


def test_processes_are_limited(box):
    program = """
import os, time
made = 0
try:
    for made in range(1, 30):
        os.fork() or (time.sleep(5), os._exit(0))
except OSError:
    pass
print(made)
"""
    assert 2 <= int(box.run("python", program, {}).output) <= 8


@pytest.mark.parametrize(
    "script", ["head -c 600000 /dev/zero | tee a > b", "truncate -s 900K a b", "touch {1..60}"], ids=str
)
def test_too_much_on_disk_is_undone(script, box):
    ran = box.run("shell", script, KEPT)
    assert (ran.files, "too much on disk" in ran.output) == (KEPT, True)


def test_the_disk_itself_fills(box):
    script = "for n in {1..60}; do head -c 1000000 /dev/zero > /tmp/$n 2>/dev/null || break; done; echo $n"
    assert 2 < int(box.run("shell", script, {}).output) < 20


def test_output_is_limited(box):
    assert box.run("shell", "yes", {}).output == "y\n" * 50 + "\n(The rest of the output is left out.)"


def test_output_keeps_its_order_through_any_device(box):
    assert box.run("shell", "echo a; echo b > /dev/stderr; python -c 'print(1)'", {}).output == "a\nb\n1\n"


def test_links_and_pipes_never_come_out(box):
    ran = box.run("shell", "ln -s /usr/bin/env file; ln -s /usr/bin folder; mkfifo pipe; ls", {})
    assert (ran.output, ran.files) == ("file\nfolder\npipe\n", {})


def test_a_program_that_stops_its_runner_has_only_itself_to_blame(box):
    ran = box.run("shell", "rm kept; kill -9 $PPID", KEPT)
    assert (ran.files, ran.status, "broke its sandbox" in ran.output) == (KEPT, None, True)


@pytest.mark.parametrize("name", ["../opt/checks/check", "/opt/x", "kept/below", "a//b", "", "nul\0"])
def test_a_forged_report_cannot_name_a_path_outside_the_tree(name):
    with pytest.raises(ValueError, match="not a tree"):
        module._check_tree(KEPT | {name: KEPT["kept"]}, Limits())


def test_without_a_working_sandbox_it_refuses_and_says_how_to_get_one(monkeypatch):
    for found, message in [(None, "there is none"), ("/usr/bin/false", "could not start")]:
        monkeypatch.setattr(module.shutil, "which", lambda _, found=found: found)
        with pytest.raises(api.InputError, match=f"{message}.*apt install bubblewrap"):
            Sandbox()
