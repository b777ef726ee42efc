"""Under either software recorder, a program does what it does alone."""
import os
import platform
import re
import resource
import signal
import subprocess

import pytest

from support.programs import BACKTRAIL, FIXTURES, backtrail, need, run, skip_missing
from support.recorder import (SOFTWARE, ask, behaviour, record, recording, started, thread_states,
                              unprivileged, wait_until)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")
TRACE = ("-e", "branches:u", "-c", "1", "-d", "--branch-source", "software")
both = pytest.mark.parametrize("recorder", [SOFTWARE, (*TRACE, "--last", "1000")],
                               ids=["stacks", "trace"])


@pytest.fixture
def waits(build):
    return build("record_waits.c", "-O1", "-pthread")


@pytest.fixture
def limits(build):
    return build("record_limits.c", "-O1", "-g", "-Wl,-z,now")


@both
@pytest.mark.parametrize("mode", ["timeouts", "timeouts busy", "transfers", "transfers busy",
                                  "real_signals", "real_signals busy", "threads"])
def test_system_calls_return_the_same(waits, recorder, mode):
    alone = run(waits, *mode.split()).stdout
    assert "early" not in alone and "whole: 0" not in alone
    assert record("-N", *recorder, waits, *mode.split()).stdout == alone


def test_signal_that_is_ignored_leaves_no_mark_in_a_trace(waits):
    record(*TRACE, "-i", waits, "timeouts")
    text = backtrail("script", "-F", "flags,ip,sym").stdout
    assert len(re.findall(r"(?:syscall|tr end).* epoll_wait\b", text)) == 1


@both
def test_wait_goes_on_when_the_recorder_leaves(build, recorder):
    leave = f"{behaviour(build)} serve <&3 & head -c 1 fifo"
    os.mkfifo("fifo")
    with recording(*recorder, "sh", "-c", f"exec 3<&0; {leave}") as recorded:
        pid = int(recorded.stdout.readline().split()[0])
        wait_until(lambda: thread_states(pid)[0] == "S")
        with open("fifo", "w"):
            pass
        assert recorded.wait(60) == 0
        assert ask(recorded) == [pid, 0, 0]


@both
def test_program_acts_on_ctrl_z_before_the_recorder_stops(recorder):
    handle = ("import signal; signal.signal(signal.SIGTSTP, lambda *_: print('got', flush=True))\n"
              "print('ready', flush=True); input()")
    with recording(*recorder, "/usr/bin/python3", "-S", "-c", handle) as recorded:
        assert recorded.stdout.readline() == "ready\n"
        os.killpg(recorded.pid, signal.SIGTSTP)
        wait_until(lambda: set(thread_states(recorded.pid)) == {"T"})
        os.killpg(recorded.pid, signal.SIGCONT)
        assert recorded.stdout.readline() == "got\n"
        recorded.communicate("\n", timeout=60)
        assert recorded.returncode == 0


@pytest.mark.parametrize("mode", ["deny_list", "no_descriptors", "lock", "alignment"])
def test_program_that_limits_itself_is_recorded(limits, mode):
    alone = run(limits, mode).stdout
    assert record(*SOFTWARE, limits, mode).stdout == alone
    assert record(*TRACE, limits, mode).stdout == alone
    assert "confined" in backtrail("report", "--stdio", "-b", "-s", "symbol_from").stdout


@pytest.mark.parametrize("mode", ["strict", "allow_list", "no_shared_memory"])
def test_seccomp_filter_ends_the_trace_and_not_the_program(limits, mode):
    alone = run(limits, mode).stdout
    assert record(*SOFTWARE, limits, mode).stdout == alone
    traced = record(*TRACE, limits, mode, check=False)
    assert traced.stdout == alone and "seccomp filter" in traced.stderr


@pytest.mark.parametrize("limit", [1 << 20, 8 << 20], ids=["too low", "enough"])
def test_mlockall_is_judged_by_the_programs_own_size(limits, limit):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(limit):
        pytest.skip("the hard limit on locked memory is lower")
    with unprivileged(limits) as command:
        alone = run(*command[:-2], "./record_limits", "lock", preexec_fn=set_limit).stdout
        traced = run(*command, *TRACE, "./record_limits", "lock", preexec_fn=set_limit).stdout
    assert traced == alone and alone.startswith("-1" if limit == 1 << 20 else "0")


@both
def test_file_size_limit_need_only_hold_the_recording(limits, recorder):
    result = record("-N", *recorder, limits, "deny_list",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2))
    assert result.stdout == "done\nchild: 0\n"


def test_program_that_wants_ptrace_is_named(limits):
    assert "was refused ptrace" in record(*SOFTWARE, limits, "debugger").stderr
    result = record(*SOFTWARE, limits, "busy_debugger", check=False)
    assert result.returncode == 7 and "may have needed ptrace" in result.stderr
    forked = record(*SOFTWARE, limits, "forking_debugger")
    assert forked.stdout == "child: 7\n" and "may have needed ptrace" in forked.stderr
    assert "ptrace" not in record(*SOFTWARE, "false", check=False).stderr
    traced = record(*TRACE, limits, "debugger", check=False)
    assert traced.stdout == "child: 0\n" and "it calls ptrace" in traced.stderr


def test_leak_sanitizer_is_named(build):
    program = build("record_calls.c", "-fsanitize=address")
    environment = {name: value for name, value in os.environ.items() if name != "ASAN_OPTIONS"}
    result = subprocess.run([BACKTRAIL, "record", *SOFTWARE, program, "1"], env=environment,
                            capture_output=True, text=True, timeout=60)
    assert "its LeakSanitizer needs ptrace" in result.stderr


def java():
    run(need("javac"), "-nowarn", "-d", ".", FIXTURES / "RecordRuntime.java")
    return [need("java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
            "RecordRuntime"]


def go():
    run(need("go"), "build", "-o", "program", FIXTURES / "record_runtime.go")
    return ["./program"]


def node():
    return [need("node"), FIXTURES / "record_runtime.js"]


def cpython():
    """Some of its own tests."""
    if run("/usr/bin/python3", "-c", "import test.test_signal", check=False).returncode:
        skip_missing("libpython3.11-testsuite")
    return ["/usr/bin/python3", "-m", "unittest", "--buffer",
            "test.test_signal.PendingSignalsTests.test_sigwait",
            "test.test_signal.WakeupSignalTests.test_signum", "test.test_signal.RaiseSignalTest",
            "test.test_threading.ThreadTests.test_various_ops",
            "test.test_threading.ThreadJoinOnShutdown.test_2_join_in_forked_process",
            "test.test_subprocess.ProcessTestCase.test_communicate_pipe_buf",
            "test.test_subprocess.POSIXProcessTestCase.test_terminate"]


@pytest.mark.parametrize("runtime", [java, go, node, cpython], ids=lambda make: make.__name__)
def test_signals_threads_and_subprocesses_of_a_runtime(runtime):
    command = runtime()
    alone = run(*command).stdout
    for recorder in (SOFTWARE, (*TRACE, "--last", "1000")):
        assert record("-N", *recorder, *command).stdout == alone


def test_attached_wait_survives_ignored_signals(build):
    with started(behaviour(build), "serve") as server:
        server.stdout.readline()
        record(*SOFTWARE, "-p", server.pid, "sh", "-c", f"kill -WINCH {server.pid}; sleep 0.1")
        assert ask(server) == [server.pid, 0, 0]
