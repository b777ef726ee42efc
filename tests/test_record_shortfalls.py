"""What a recording would silently lack: processes, names, time in the kernel, or everything."""
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import BACKTRAIL, backtrail, need, run
from support.recorder import (SOFTWARE, behaviour, calls, record, recording, started, symbols,
                              unprivileged, wait_for_samples)

IS_X86 = platform.machine() == "x86_64"
RECORDERS = [(), SOFTWARE] if IS_X86 else [()]
IN_KERNEL = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=150", "status=none")


def findings(program=BACKTRAIL):
    return {finding["kind"]: finding
            for finding in json.loads(run(program, "doctor", "--json").stdout)["findings"]}


def functions():
    return backtrail("report", "--stdio", "--no-branch-stack", "-s", "sym").stdout


@pytest.mark.parametrize("recorder", RECORDERS)
def test_attaching_takes_in_the_children_that_are_there(build, perf, recorder):
    with started("sh", "-c", f"sh -c '{behaviour(build)} serve; :'; :") as server:
        worker = server.stdout.readline().split()[0]
        result = record(*recorder, "-p", server.pid, "sleep", "0.2")
        assert f"record_behaviou {worker}" in result.stderr
        assert "work_in_thread" in symbols(perf)
        assert "no samples" in record(*recorder, "-i", "-p", server.pid, "sleep", "0.1").stderr


def test_attaching_to_its_own_shell_leaves_the_recorder_out(perf):
    result = run("sh", "-c", f"{BACKTRAIL} record -p $$ sleep 0.1; :")
    assert "also recording" not in result.stderr and symbols(perf) == []


@pytest.mark.parametrize("recorder", RECORDERS)
def test_program_under_another_root_keeps_its_names(build, recorder):
    os.mkdir("root")
    shutil.copy(calls(build, "-static", "-Wl,--build-id"), "root/boxed")
    enter = [need("unshare"), "--map-root-user", "--root=root", "/boxed"]
    if run(*enter, 1, check=False).returncode:
        pytest.skip("no user namespaces")
    record(*recorder, *enter)
    assert "] middle" in functions()


def test_program_that_is_replaced_while_it_runs_keeps_its_names(build):
    shutil.copy(behaviour(build), "server")
    with recording("./server", "serve") as recorder:
        recorder.stdout.readline()
        wait_for_samples()
        os.rename(shutil.copy(calls(build), "new"), "server")
        recorder.communicate("", timeout=60)
    assert "] work_in_thread" in functions()


def test_program_that_was_replaced_before_attaching_keeps_its_names(build):
    with unprivileged(behaviour(build)) as command:
        with started(*command[:-2], "./record_behaviour", "serve") as server:
            server.stdout.readline()
            os.rename(shutil.copy(calls(build), "new"), "record_behaviour")
            run(*command, "-p", server.pid, "sleep", "0.2")
        assert "] work_in_thread" in run(*command[:-1], "report", "--stdio", "-s", "sym").stdout


@pytest.mark.skipif(not IS_X86, reason="x86-64 only")
def test_trace_names_a_program_with_a_newline_in_its_path(build):
    os.mkdir("two\nlines")
    program = shutil.copy(calls(build), "two\nlines/program")
    record("-N", "-e", "branches:u", "-c", 1, "--branch-source=software", "--last", 10 ** 5,
           program, 1)
    assert "] middle" in backtrail("report", "--stdio", "-b").stdout


@pytest.mark.parametrize("recorder", RECORDERS)
def test_time_in_the_kernel_that_may_not_be_sampled_is_told(build, recorder):
    told = "of the CPU time is missing: it was spent in the kernel"
    with unprivileged(calls(build)) as command:
        both = f"{' '.join(IN_KERNEL)}; ./record_calls"
        assert told in run(*command, *recorder, "sh", "-c", both).stderr
        for view in (["report", "--stdio"], ["script"], ["export", "-o", "out.folded"]):
            assert told in run(*command[:-1], *view).stderr
        assert 50 < findings()["kernel-time"]["percent"] <= 100
        piped = run(*command, *recorder, "-o", "-", "sh", "-c", both, binary=True).stdout
        assert told.encode() in subprocess.run([BACKTRAIL, "report", "-i", "-"], input=piped,
                                               capture_output=True, check=True).stderr
        # Neither a program that stays in its own code, nor a user who chose so, needs telling.
        assert told not in run(*command, *recorder, "./record_calls").stderr
        assert told not in run(*command, *recorder, "-e", "cpu-clock:u", "sh", "-c", both).stderr


@pytest.mark.parametrize("arguments, cause", [
    (["-F", 1, "sleep", "0.1"], "was idle or brief"),
    (["-e", "cpu-clock:u", "-c", 10 ** 8, *IN_KERNEL], "ran in the kernel"),
    (["-e", "alignment-faults", *IN_KERNEL], "no thread got to a period of alignment-faults"),
])
def test_recording_without_samples_says_why(arguments, cause):
    assert cause in record(*arguments).stderr
    assert cause in findings()["no-samples"]["problem"]


def test_time_of_the_shells_earlier_commands_is_not_the_programs():
    result = run("sh", "-c", f"{' '.join(IN_KERNEL)}; exec {BACKTRAIL} record -F 1 true")
    assert "was idle or brief" in result.stderr


def test_recording_over_an_empty_file_is_private():
    Path("perf.data").touch(0o666)
    os.chmod("perf.data", 0o666)
    record("true")
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("size, shown", [("100G", "100G"), ("9999999", "9999999 pages")])
def test_buffer_that_is_too_large_is_refused_in_its_own_unit(size, shown):
    assert f"{shown} is above 4G" in record("-m", size, "true", check=False).stderr
