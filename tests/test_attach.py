"""Tracing a program that is running already, and triggers."""
import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import servers, traces
from support.flow_cases import calls, flow
from support.programs import BACKTRAIL, backtrail, need


class Server:
    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def ask(self, *requests):
        for request in requests:
            self.process.stdin.write(f"{request}\n")
            self.process.stdin.flush()
            assert self.process.stdout.readline() == f"{request}\n"

    def is_translated(self):
        return "backtrail" in Path(f"/proc/{self.pid}/maps").read_text()

    def state(self):
        """What a recorder must leave as it was."""
        folder = Path(f"/proc/{self.pid}")
        with open(folder / "mem", "rb", 0) as memory:
            start, end = re.search(r"(\w+)-(\w+).*\[vdso]", (folder / "maps").read_text()).groups()
            vdso = os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
        return (self.is_translated(), sorted(os.listdir(folder / "fd")), vdso,
                re.findall(r"TracerPid:.*|SigCgt:.*", (folder / "status").read_text()))

    @contextlib.contextmanager
    def traced(self, *options, command=traces.RECORD):
        recorder = subprocess.Popen([BACKTRAIL, *command, "-p", str(self.pid), *options], text=True,
                                    stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        try:
            deadline = time.monotonic() + 60
            while not self.is_translated():
                assert recorder.poll() is None and time.monotonic() < deadline
                self.ask("wake")
            self.ask("wake", "wake")
            yield recorder
        finally:
            recorder.kill()
            recorder.communicate()


@contextlib.contextmanager
def serving(build, *arguments):
    program = build("flight_server.c", "-O2", "-g", "-pthread")
    with subprocess.Popen([program, *arguments], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        try:
            server = Server(process)
            server.ask("start")
            while len(os.listdir(f"/proc/{process.pid}/fd")) < 4:
                time.sleep(0.01)
            yield server
            server.ask("fork", "thread")
            process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()


def finish(recorder, interrupts=True):
    if interrupts:
        recorder.send_signal(signal.SIGINT)
    output, errors = recorder.communicate(timeout=60)
    assert recorder.returncode == 0 and not errors, errors
    return output


def test_attached_trace_is_exact_and_leaves_nothing(build):
    with serving(build, "busy") as server:
        before = server.state()
        with server.traced() as recorder:
            server.ask("rare", "thread", "fork", "rare", "rare", "end")
            finish(recorder)
        assert server.state() == before
    result = backtrail("flow", "--from", "main", "--tid", server.pid, "--depth", "4")
    assert calls(result.stdout)["main;serve;handle;rare"] == 3 and "gap" not in result.stderr
    assert "check_sums;square" in calls(flow("--from", "check_sums", "--depth", "2"))


def test_perf_decodes_an_attached_trace(build, perf):
    with serving(build) as server, server.traced() as recorder:
        server.ask("rare", "rare")
        finish(recorder)
    assert traces.calls_of("rare", traces.branches(tool=perf)) == {server.pid: 2}


def test_command_sets_the_duration(build):
    with serving(build, "busy") as server:
        for _ in range(5):
            traces.record("sleep", "0.05", options=["-p", server.pid])
            assert not server.is_translated()
            server.ask("fork")


@pytest.mark.parametrize("options", [[], ["--trigger", "handle", "--slower-than", "100s"]])
def test_program_survives_a_killed_recorder(build, options):
    for _ in range(4):
        with serving(build, "busy") as server, server.traced(*options) as recorder:
            time.sleep(random.uniform(0, 0.02))
            recorder.kill()
            recorder.wait()
            server.ask("rare", "fork", "thread")


def test_trigger_keeps_the_way_there_with_its_callers(build):
    with serving(build) as server:
        before = server.state()
        with server.traced("--trigger", "rare", "--last", "50", "sleep", "600") as recorder:
            server.ask("plain", "rare")
            finish(recorder, interrupts=False)
        assert server.state() == before
    assert len([each for each in traces.branches() if each.source and each.target]) == 50
    text = flow()
    assert text.startswith("_start") and text.splitlines()[-1].strip().startswith("-- the trigger")
    assert [path for path in calls(text) if path.endswith(";main;serve;handle;rare")]


def test_slow_call_is_kept_whole(build):
    with serving(build) as server:
        with server.traced("--trigger", "handle", "--slower-than", "300ms", "--last", "10",
                           command=["flow"]) as recorder:
            server.ask(*["plain"] * 50, "slow")
            text = finish(recorder, interrupts=False)
    names = re.findall(r" (main|serve|handle|first_step|square|stall)\b", text)
    assert names == ["main", "serve", "handle", "first_step", "square", "stall"]
    assert re.search(r"square .*× 2,000", text) and "the trigger fires: the call took" in text
    assert re.search(r"~([4-9]\d\d ms|\S+ s) +stall", text)


def test_command_runs_on_after_its_trigger(build):
    result = backtrail("flow", "--trigger", "rare", "--tail", "2", "--",
                       build("flight_server.c", "-O2", "-g", "-pthread"),
                       input=b"a\nrare\nfork\nthread\n")
    assert result.stdout.startswith("a\nrare\nfork\nthread\n") and "trigger fires" in result.stdout


def test_instructions_of_a_running_program_are_counted(build):
    with serving(build) as server:
        with server.traced(command=["record", "-q", "--exact", "-e", "instructions"]) as recorder:
            server.ask(*["rare"] * 7)
            finish(recorder)
    report = backtrail("report", "--stdio", "-q", "--no-children", "-g", "none", "-S", "rare",
                       "-F", "period,sym").stdout
    assert int(report.split()[0]) == 7 * 4  # load, add, store, return


@pytest.mark.parametrize("kind", [servers.Redis, servers.Nginx])
def test_real_servers_lose_no_request(kind):
    program = shutil.which(kind.program, path="/usr/sbin") or need(kind.program)
    with kind(program, Path.cwd()) as server:
        load = servers.cycle(server, [BACKTRAIL, *traces.RECORD], cycles=5, seconds=0.1)
    assert load.answered > 0 and load.lost == 0 and not server.was_left_mapped
