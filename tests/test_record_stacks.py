"""`record -g` unwinds while it records. The true stacks are known from how the fixture is built."""
import os
import platform
import subprocess

import pytest

from support.named import findings
from support.programs import backtrail, need, run
from support.recorder import (SOFTWARE, call_chains, folded, record, samples_written, started,
                              unprivileged)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the fixture is for x86-64")

USER = ("-N", "-e", "cpu-clock:u")
UNWOUND = ("-g",)
COPIED = ("--call-graph", "dwarf,32768", "-F", 1000)
MAIN = ("_start", "__libc_start_main", "__libc_start_call_main", "main")


def program(build, *flags):
    return build("record_stacks.c", "-O2", "-g", "-pthread", "-w", "-fno-stack-clash-protection",
                 "-fno-reorder-blocks-and-partition", *flags)


def stacks_of(leaf="work"):
    return {stack[1:] for stack in folded() if stack[-1] == leaf}


def cuts():
    """The kinds of finding about stacks that concern most samples."""
    return {kind for kind, finding in findings().items()
            if finding["percent"] > 50 and ("stack" in finding["problem"] or
                                            "chain" in finding["problem"] or "caller" in kind)}


@pytest.mark.parametrize("method", [UNWOUND, COPIED], ids=["unwound", "copied"])
@pytest.mark.parametrize("mode, expected", [
    ("plain", (*MAIN, "middle", "work")),
    ("thread", ("clone3", "start_thread", "middle", "work")),
    ("assembly", (*MAIN, "calls_assembly", "relay", "spin")),
    ("noreturn", (*MAIN, "never_returns", "works_and_exits", "work")),
    ("fiber", ("__start_context", "fiber", "work")),
    ("signal", (*MAIN, "traps", "__restore_rt", "handler", "work")),
    ("jitdump", (*MAIN, "calls_generated_code", "stub", "work"))])
def test_whole_stacks_without_frame_pointers(build, method, mode, expected):
    record(*USER, *method, program(build), mode)
    (stack,) = stacks_of(expected[-1])
    assert tuple(name.replace("__clone3", "clone3") for name in stack) == expected
    assert cuts() == set()


def test_generated_code_is_read_where_nothing_describes_it(build):
    record(*USER, "-g", program(build), "generated")
    assert (*MAIN, "calls_generated_code", "[JIT]", "work") in stacks_of()


@pytest.mark.parametrize("method", [UNWOUND, COPIED], ids=["unwound", "copied"])
@pytest.mark.parametrize("mode, known, cause", [
    ("signal-stack", ("traps", "__restore_rt", "handler", "work"), "signal-stack"),
    ("untouched", ("leaves_pages_untouched", "work"), "untouched-stack")])
def test_a_cut_stack_has_its_true_cause(build, method, mode, known, cause):
    record(*USER, *method, program(build), mode)
    assert stacks_of() == {("[truncated]", *known)}
    assert cuts() == {cause}


def test_deep_recursion_is_whole_or_marked(build):
    record(*USER, "-g", "-F", 500, program(build), "recursion", 7)
    assert stacks_of() == {(*MAIN, *["recurses"] * 7, "work")}
    record(*USER, "-g", "-F", 500, program(build), "recursion", 200)
    ((mark, *frames, _),) = stacks_of()
    assert mark == "[truncated]" and set(frames) == {"recurses"} and len(frames) < 200
    assert cuts() == {"cut-by-copy"}


def test_frame_pointers_go_on_beyond_the_copy(build):
    record(*USER, "-g", program(build, "-fno-omit-frame-pointer"), "recursion", 100)
    (stack,) = stacks_of()
    assert stack[stack.index("main"):] == ("main", *["recurses"] * 100, "work")


@pytest.mark.parametrize("reader", ["perf", "newest_perf"])
def test_perf_reads_the_chains_and_the_file_has_no_stack(build, request, reader):
    written = samples_written(record(*USER, "-g", program(build), "signal").stderr)
    chains = call_chains(request.getfixturevalue(reader))
    assert len(chains) == written
    (chain,) = {tuple(chain) for chain in chains if chain[0] == "work"}
    assert (chain[1], chain[3:5], chain[-1]) == ("handler", ("traps", "main"), "_start")
    assert "STACK_USER" not in backtrail("evlist", "-v").stdout
    assert os.path.getsize("perf.data") < 8192 / 10 * written


def test_with_branch_stacks(build):
    record("-N", "-g", *SOFTWARE, program(build), "thread")
    assert {stack[1:] for stack in stacks_of()} == {("start_thread", "middle", "work")}
    assert "work" in backtrail("report", "--stdio", "-b", "-s", "symbol_from").stdout


def test_a_running_process(build):
    with started(program(build), "forever") as process:
        process.stdout.readline()
        record("-N", "-g", "-p", process.pid, "sleep", 0.3)
    assert stacks_of() == {(*MAIN, "middle", "work")}


def test_small_buffers_lower_the_rate_and_say_so(build):
    assert "taking 1000 samples a second" in record(*USER, "-g", "-m", "512K", program(build),
                                                    "plain").stderr
    assert stacks_of() == {(*MAIN, "middle", "work")}


def test_a_distribution_s_python_without_privileges():
    work = "import json\nfor i in range(20000): json.loads(json.dumps(list(range(50))))"
    with unprivileged() as command:
        run(*command, "-N", "-g", need("/usr/bin/python3"), "-c", work)
        stacks = folded()
    whole = sum(period for stack, period in stacks.items() if stack[1] != "[truncated]")
    assert whole >= 0.99 * sum(stacks.values())
    assert {stack[1] for stack in stacks if "Py_BytesMain" in stack} == {"_start"}


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_go_s_runtime_has_the_goroutine_that_called_it(tmp_path, flags):
    (tmp_path / "main.go").write_text(
        'package main\nimport "runtime"\n'
        "func main() { var s runtime.MemStats\n"
        "  for i := 0; i < 30000; i++ { runtime.ReadMemStats(&s) } }\n")
    subprocess.run([need("go"), "build", *flags, "-o", "main", "main.go"], check=True)
    record(*USER, "-g", "./main")
    stacks = [stack for stack in folded() if "runtime.readmemstats_m" in stack]
    assert stacks and all(stack[1].startswith("runtime.goexit") and
                          stack[2:4] == ("runtime.main", "main.main") for stack in stacks)
