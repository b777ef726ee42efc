"""Which file an address belongs to, as processes and their files come and go."""
import contextlib
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support.binaries import Binary
from support.named import chains_by, findings, made_here, names, with_chains
from support.perfdata import USER
from support.programs import backtrail, run


@pytest.fixture
def plain(build):
    return Binary(build("names_plain.c", "-O2", "-g"))


@pytest.fixture
def other(build):
    return Binary(build("stacks_stepped.c", "-O2", "-static-pie"))


def map_code(recording, binary, path, base, **options):
    offset, address, size = binary.code_segments[0]
    recording.mmap(path, base + address, -(-size // 4096) * 4096, offset, **options)


def test_copies_of_one_program_merge(plain):
    recording = with_chains()
    for pid in (100, 200, 300):
        recording.comm("worker", pid)
        address = recording.load(plain, base=pid << 32, pid=pid)["work"]
        recording.sample(address, [address], pid=pid)
    recording.write()
    assert {int(key, 16): len(chains) for key, chains in chains_by("addr").items()} == {
        plain["work"]: 3}


def test_a_reused_pid_has_nothing_of_its_predecessor(plain, other):
    recording = with_chains()
    recording.comm("shell", 1)
    first = recording.load(plain, base=1 << 40)
    recording.sample(first["work"], [first["work"]])
    recording.exit(100)
    recording.fork(100, parent=1)
    recording.sample(first["work"], [first["work"]])
    recording.comm("second", is_exec=True)
    second = recording.load(other, base=1 << 40)
    recording.sample(second["leaf"], [second["leaf"]])
    recording.write()
    by_comm = chains_by("comm", label="function")
    assert {comm: chains[0][-1] for comm, chains in by_comm.items()} == {
        "program": "work", "shell": hex(first["work"]), "second": "leaf"}


def test_names_with_spaces(plain, tmp_path):
    path = tmp_path / "my folder" / "a program (v2)"
    path.parent.mkdir()
    shutil.copy(plain.path, path)
    recording = with_chains(comm="Web Content")
    address = recording.load(Binary(path))["work"]
    recording.sample(address, [address])
    recording.write()
    assert list(chains_by("dso", "-c", "Web Content", "-d", "a program (v2)")) == [path.name]
    assert names() == ["work"]


@pytest.mark.parametrize("change", ["none", "replaced", "rewritten", "deleted"])
def test_without_a_build_id_a_changed_file_is_refused(plain, tmp_path, change):
    path = Path(shutil.copy(plain.path, tmp_path))
    recording = made_here(with_chains())
    map_code(recording, plain, f"{path} (deleted)" if change == "deleted" else path, 1 << 40,
             inode=path.stat().st_ino)
    recording.sample((1 << 40) + plain["work"])
    if change == "replaced":
        os.replace(shutil.copy(plain.path, "new"), path)
    recording.write()
    if change == "rewritten":
        os.utime(path, (time.time() + 5, time.time() + 5))
    assert names() == ["work" if change == "none" else None]
    assert change == "none" or "no build id" in findings()["other-build"]["problem"]


def test_without_a_build_id_another_machine_s_file_must_fit(plain, other):
    recording = with_chains()
    map_code(recording, plain, plain.path, 1 << 40, inode=5)
    map_code(recording, plain, other.path, 2 << 40, inode=6)
    for base in (1 << 40, 2 << 40):
        recording.sample(base + plain["work"])
    recording.write()
    assert names() == ["work", None]


def test_a_file_that_was_rebuilt_while_it_was_recorded(build, plain, tmp_path):
    path = Path(shutil.copy(plain.path, tmp_path))
    recording = made_here(with_chains())
    map_code(recording, plain, path, 1 << 40, inode=path.stat().st_ino)
    recording.sample((1 << 40) + plain["work"])
    os.replace(shutil.copy(build("names_plain.c", "-O2", "-DSEED=9"), "new"), path)
    map_code(recording, plain, path, 2 << 40, inode=path.stat().st_ino)
    recording.sample((2 << 40) + plain["work"], time=recording.time + 60 * 10**9)
    recording.build_ids[str(path)] = (Binary(path).build_id, USER)
    recording.write()
    assert names() == [None, "work"]
    assert "replaced during" in findings()["other-build"]["problem"]


def test_two_builds_under_one_path(build, plain, other, tmp_path):
    def names_with(second):
        recording = with_chains()
        listed = []
        for number, (binary, symbol) in enumerate([(plain, "work"), second], 1):
            backtrail("buildid-cache", "--add", binary.path)
            map_code(recording, binary, "/app/server", number << 40, inode=number, pid=number)
            recording.sample((number << 40) + binary[symbol], pid=number)
            recording.build_ids["/app/server"] = (binary.build_id, USER)
            listed += recording.build_id_records()
        recording.build_id_records = lambda: listed
        recording.write()
        return names()

    assert names_with((other, "leaf")) == ["work", "leaf"]
    assert names_with((Binary(build("names_plain.c", "-O2", "-DSEED=9")), "work")) == [None, None]
    assert "--buildid-mmap" in findings()["other-build"]["problem"]


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          **options) as child:
        if not child.stdout.readline():
            pytest.skip(f"{command[0]} cannot run here")
        yield child.pid


def write_sample_of(pid, binary, seen_as=None, with_build_id=False):
    """What a recorder sees of a running process's main function."""
    start, offset, inode, path = re.search(r"^(\w+)-\w+ r-xp (\w+) \S+ (\d+) +(.*)$",
                                           Path(f"/proc/{pid}/maps").read_text(), re.M).groups()
    base = int(start, 16) - binary.code_segments[0][1]
    recording = made_here(with_chains())
    map_code(recording, binary, seen_as or path, base, pid=pid, inode=int(inode),
             build_id=binary.build_id if with_build_id else None)
    recording.sample(base + binary["main"], pid=pid)
    recording.write()


@pytest.mark.parametrize("with_build_id", [False, True])
@pytest.mark.parametrize("how", ["deleted", "memfd", "container"])
def test_files_that_only_a_running_process_has(build, tmp_path, how, with_build_id):
    binary = Binary(build("names_waiting.c", "-static"))
    (tmp_path / "root").mkdir()
    path = Path(shutil.copy(binary.path, tmp_path / "root/only-inside"))
    memory = os.memfd_create("program")
    os.write(memory, path.read_bytes())
    command = {"deleted": [path], "memfd": [f"/proc/self/fd/{memory}"],
               "container": ["unshare", "-r", f"--root={path.parent}", "/only-inside"]}[how]
    with running(*command, pass_fds=[memory]) as pid:
        if how == "deleted":
            path.unlink()
        write_sample_of(pid, binary, "/only-inside" if how == "container" else None, with_build_id)
        assert names() == ["main"]
    os.close(memory)
    assert names() == [None]
    if how == "container":
        assert "--symfs" in findings()["missing"]["cure"]
        assert names("--symfs", "root") == ["main"]


def test_a_real_recording_without_build_ids(build, perf):
    program = build("record_calls.c", "-O1", "-g")
    run(perf, "record", "-e", "cpu-clock:u", "-B", "-N", "-o", "perf.data", program)
    assert not {"missing", "other-build"} & set(findings())
    assert any(names("-d", program.name))


@pytest.mark.parametrize("kind", ["fifo", "device", "folder", "loop"])
def test_a_recorded_path_that_is_no_file(tmp_path, kind):
    path = tmp_path / "jit-100.dump"
    {"fifo": os.mkfifo, "device": lambda p: p.symlink_to("/dev/zero"), "folder": os.mkdir,
     "loop": lambda p: p.symlink_to(p)}[kind](path)
    (tmp_path / "tmp").mkdir()
    for link in ("program", "tmp/perf-100.map"):
        (tmp_path / link).symlink_to(path)
    recording = with_chains()
    recording.kernel(path="/program", offset=0)
    recording.sample(2**64 - 0x7f000000)
    for number, name in enumerate(["/jit-100.dump", "/program", "//anon"], 1):
        recording.mmap(name, number << 20, 4096)
        recording.sample(number << 20)
    recording.write()
    assert names("--symfs", tmp_path, timeout=30) == [None] * 4
