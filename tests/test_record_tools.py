"""The command lines with which other tools run `perf record`, and the options that they need."""
import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support.programs import BACKTRAIL, backtrail, need, run
from support.recorder import (folded, record, recording, samples_written, script, started,
                              wait_until)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def program(build):
    return build("record_off_cpu.c", "-O2", "-g", "-pthread")


@pytest.fixture
def busy(program):
    """A command that computes until it is ended."""
    return [program, "thirds", 60000]


@pytest.fixture
def as_perf(tmp_path, monkeypatch):
    """Backtrail under the name perf, with no real one to hand over to."""
    (tmp_path / "perf").symlink_to(BACKTRAIL)
    return ["/usr/bin/env", f"PATH={tmp_path}", "perf"]


@pytest.fixture
def tracepoints():
    result = record("-N", "-o", "/dev/null", "-e", "sched:sched_switch", "true", check=False)
    if "need tracefs" in result.stderr or "permission" in result.stderr:
        pytest.skip("this user may not use tracepoints")


class Control:
    spec = "fifo:ctl,ack"

    def __init__(self):
        for name in ("ctl", "ack"):
            os.mkfifo(name)
        self.commands, self.answers = (os.open(name, os.O_RDWR) for name in ("ctl", "ack"))

    def __call__(self, command):
        os.write(self.commands, command)
        assert os.read(self.answers, 5) == b"ack\n\0"
        return time.monotonic()


def times(perf, *arguments):
    return [float(words[0][:-1]) for words in script(perf, "time", "-G", *arguments)]


def runs_for(pid, seconds):
    def used():
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    enough = used() + seconds
    wait_until(lambda: used() >= enough)


def child_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    wait_until(children.read_text)
    return int(children.read_text())


def dated_files():
    return sorted(Path().glob("perf.data." + "[0-9]" * 16))


def test_cargo_flamegraph(as_perf, program):
    run(*as_perf, "record", "-F", 997, "--call-graph", "dwarf,64000", "-g", "-o", "perf.data",
        program, "thirds", 50)
    assert re.search(r"computes.*\n.* thirds.*\n.* main",
                     run(*as_perf, "script", "--force", "-i", "perf.data").stdout)


def test_hotspot_finds_the_features_that_it_asks_for(as_perf):
    features = run(*as_perf, "version", "--build-options").stdout
    assert all(f"{name}: [ on  ]" in features for name in ("zstd", "aio", "libtraceevent"))
    text = run(*as_perf, "record", "--help").stdout.split("not supported")[0]
    assert "--switch-events" in text and "--sample-cpu" in text


def test_hotspot(as_perf, program, perf, tracepoints):
    control = Control()
    with started(program, "thirds", 300) as target, started(
            *as_perf, "record", "-o", "perf.data", "--call-graph", "dwarf,8192", "--event",
            "cycles", "--switch-events", "--event", "sched:sched_switch", "--aio", "-z",
            "--sample-cpu", "--mmap-pages", "16M", "--pid", target.pid, "-D", -1, "--control",
            control.spec) as recorder:
        control(b"enable\n")
        target.stdout.read()
        assert recorder.wait() == 0
    for reader in (perf, BACKTRAIL):
        text = run(reader, "script", "-G", "--show-switch-events").stdout
        assert f"sched:sched_switch: prev_comm=record_off_cpu prev_pid={target.pid} " in text
        assert "PERF_RECORD_SWITCH OUT" in text and "PERF_RECORD_SWITCH IN" in text


def test_codspeed(as_perf, busy, perf):
    control = Control()
    words = [*as_perf, "record", "--quiet", "--compression-level=3", "--timestamp", "-k",
             "CLOCK_MONOTONIC", "--freq=997", "--delay=-1", "-g", "--user-callchains",
             "--call-graph=dwarf,8192", f"--control={control.spec}", "-o", "-", "--", *busy]
    with started("sh", "-c", 'exec "$@" > perf.data', "-", *words) as recorder:
        control(b"ping\n\0")
        child = child_of(recorder)
        runs_for(child, 0.05)
        before = time.monotonic()
        control(b"enable\n\0")
        runs_for(child, 0.05)
        after = control(b"disable\n\0")
        runs_for(child, 0.05)
        control(b"stop\n")
        assert recorder.wait() == 0 and recorder.stderr.read() == ""
    sampled = times(BACKTRAIL)
    assert len(sampled) > 10 and before <= min(sampled) and max(sampled) <= after
    assert any(stack[-3:] == ("main", "thirds", "computes") for stack in folded())


def test_gprofiler(as_perf, busy, perf):
    with started(*busy) as target, started(
            *as_perf, "record", "-F", 500, "-g", "-o", "perf.data", "--switch-output=180s,signal",
            "--switch-max-files=1", "-m", 129, "--pid", target.pid, "-k", 1) as recorder:
        wait_until(Path("perf.data").exists)
        seen = []
        for _ in range(2):
            runs_for(target.pid, 0.5)
            recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(dated_files()) == 1 and dated_files()[0] not in seen)
            seen += dated_files()
            for reader in ([perf], as_perf):
                text = run(*reader, "script", "-F", "+pid", "-i", seen[-1]).stdout
                assert re.search(rf"record_off_cpu +{target.pid}/.*\n.* computes\+", text)
        recorder.terminate()
        assert recorder.wait() == 0
    assert len(dated_files()) == 1 and not Path("perf.data").exists()


@pytest.mark.parametrize("event", ["task-clock", "{task-clock,faults}:S"])
def test_switched_files_open_alone_and_add_up(program, event):
    result = record("-N", "-e", event, "-g", "--switch-output=16K", "sh", "-c",
                    f"{program} thirds 1200 & sleep 0.1; wait")
    files = dated_files()
    parts = [sum(period for stack, period in folded("-i", file, "-e", "task-clock").items()
                 if stack[0] == program.name and stack[-3:] == ("main", "thirds", "computes"))
             for file in files]
    assert sum(part > 0 for part in parts) >= 3
    assert sum(parts) / 1e9 == pytest.approx(float(result.stdout.split()[1]), rel=0.2)


def test_overwrite_keeps_the_end_and_its_names(program, busy, perf):
    with recording("-N", "-e", "cpu-clock:u", "--overwrite", "-m", 4, *busy) as it:
        child = child_of(it)
        runs_for(child, 0.2)
        early = time.monotonic()
        runs_for(child, 0.2 * os.cpu_count())
        it.terminate()
        it.wait()
    assert min(times(perf)) > early
    assert {words[0] for words in script(perf, "comm")} == {program.name}
    assert ["computes"] in [words[1:] for words in script(perf, "ip,sym")]


def test_delay_and_dated_name(program, perf):
    began = time.monotonic()
    record("-N", "-D", 150, "--timestamp-filename", program, "thirds", 300)
    (file,) = dated_files()
    assert min(times(perf, "-i", file)) >= began + 0.15
    assert ["computes"] in [words[1:] for words in script(perf, "ip,sym", "-i", file)]


def test_max_size_ends_the_recording_and_the_command(busy):
    assert "--max-size" in record("-N", "--max-size", "30K", *busy, timeout=30).stderr
    assert 30 << 10 <= os.path.getsize("perf.data") < 200 << 10


@pytest.mark.parametrize("output", ["file", "pipe"])
def test_tracepoint_fields_and_filter(perf, tracepoints, output):
    result = record("-N", "-o", "perf.data" if output == "file" else "-", "-e",
                    "syscalls:sys_enter_lsee*", "--filter", "offset > 1000000", need("perl"), "-e",
                    "sysseek STDIN, $_, 0 for 5, 0x123456, 7, 0x654321", binary=True)
    if output == "pipe":
        Path("perf.data").write_bytes(result.stdout)
    for reader in (perf, BACKTRAIL):
        text = run(reader, "script", "-i", "-" if output == "pipe" else "perf.data",
                   input=result.stdout).stdout
        assert re.findall(r"syscalls:sys_enter_lseek: .*offset: 0x0*(\w+)", text) == [
            "123456", "654321"]


def test_a_group_is_read_with_its_leader(program, newest_perf):
    result = record("-N", "-e", "{cpu-clock,task-clock}:uS", program, "thirds", 100)
    assert "{cpu-clock,task-clock}" in run(newest_perf, "evlist", "-g").stdout
    rows = script(newest_perf, "event,period")
    assert len(rows) == 2 * samples_written(result.stderr)
    counted = sum(int(period) for period, event in rows if event == "task-clock:")
    assert counted / 1e9 == pytest.approx(float(result.stdout.split()[1]), rel=0.3)


@needs_root
@pytest.mark.parametrize("options, levels", [
    ("--all-user", {False}), ("--all-kernel --kernel-callchains", {True}),
    ("--all-kernel --user-callchains", {False}), ("--all-kernel", {False, True})])
def test_levels_of_samples_and_chains(perf, options, levels):
    record("-N", "-g", *options.split(), "dd", "if=/dev/zero", "of=/dev/null", "count=100000")
    assert {int(address, 16) >> 48 == 0xffff and int(address, 16) < 2**64 - 2**16
            for address, in script(perf, "ip")} == levels


def test_registers_beside_unwound_chains(program, perf):
    record("-N", "-e", "cpu-clock:u", "-g", "--user-regs=sp,ip" if os.uname().machine == "x86_64"
           else "--user-regs=sp,pc", program, "thirds", 30)
    rows = script(perf, "ip,uregs", "-G")
    assert rows and all(int(words[0], 16) == int(words[-1][3:], 16) for words in rows)


@needs_root
def test_a_user_s_processes(build):
    user = 50000 + os.getpid() % 10000
    become = [need("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    loop = ["sh", "-c", "echo; while :; do :; done"]
    with started(*become, *loop) as theirs, started(*loop):
        theirs.stdout.readline()
        record("-N", "-u", user, "sleep", 0.3)
    assert set(backtrail("script", "-F", "pid").stdout.split()) == {str(theirs.pid)}


@needs_root
def test_a_cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = ([words[1] for words in mounts if "perf_event" in words[3].split(",")] +
             [words[1] for words in mounts if words[2] == "cgroup2"])
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no cgroup can be made")
    group = Path(roots[0], f"backtrail-test-{os.getpid()}")
    loop = ["sh", "-c", "while :; do :; done"]
    with contextlib.ExitStack() as stack:
        group.mkdir()
        stack.callback(group.rmdir)
        inside = stack.enter_context(started(*loop))
        stack.enter_context(started(*loop))
        (group / "cgroup.procs").write_text(str(inside.pid))
        record("-N", "-e", "cpu-clock", "-a", "-G", group.name, "sleep", 0.3)
    rows = backtrail("script", "-F", "comm,pid").stdout.splitlines()
    assert {tuple(row.split()) for row in rows} == {("sh", str(inside.pid))}
