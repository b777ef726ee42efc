"""The translator: exact against single-stepping, and transparent to the program."""
import collections
import itertools
import os
import resource
import signal
import subprocess
import sys

import pytest

from support import traces
from support.programs import BACKTRAIL, backtrail, is_sanitized, need, run
from support.recorder import preloading

LONGEST_INSTRUCTION = 15


def without_repeats(addresses):
    """Single-stepping stops at each round of a rep prefix."""
    return [address for address, _ in itertools.groupby(addresses)]


def instructions(tool):
    return [int(line, 16) for line in traces.script("--itrace=i1ie", "-F", "ip", tool=tool)]


@pytest.mark.parametrize("program", ["instructions", "faults", "jumps", "throw", "true"])
def test_trace_is_the_single_stepped_path(build, program, monkeypatch):
    command = {"throw": lambda: [build("trace_throw.cpp", "-O2", "-static-pie")],
               "true": lambda: [need("true")]
               }.get(program, lambda: [traces.cases(build, "-static"), program])()
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0")
    fixed_layout = (need("setarch"), "-R")
    run(*fixed_layout, build("trace_stepper.c", "-O1"), "steps", *command)
    run(*fixed_layout, BACKTRAIL, *traces.RECORD, *command)
    with open("steps") as steps:
        stepped = without_repeats(int(line, 16) for line in steps)

    assert len(stepped) > 5000
    assert instructions(BACKTRAIL) == stepped
    # The branches, with straight code between them, make up that path too.
    pending = collections.deque(stepped)
    position = 0
    for line in traces.script("--itrace=be", "-F", "flags,ip,addr"):
        *flags, source, _, target = line.split()
        source, last = int(source, 16), None
        while source and pending and position <= pending[0] < source and (
                pending[0] == position if last is None else
                0 < pending[0] - last <= LONGEST_INSTRUCTION):
            last = pending.popleft()
        assert source in (0, position) or 0 < source - last <= LONGEST_INSTRUCTION
        if source and "async" not in flags:
            assert pending.popleft() == source
        position = int(target, 16)
    assert not pending


CASES = ["instructions", "faults", "breakpoint", "masks", "restarts", "threads", "abandon",
         "children", "jumps", "exec_in_thread", "plugins", "clocks", "generated", "crash",
         "overflow"]


def shell_status(result):
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


def assert_transparent(*command, options=(), **run_options):
    native = run(*command, check=False, binary=True, **run_options)
    traced = traces.record(*command, options=options, check=False, binary=True, **run_options)
    assert traced.stdout == native.stdout
    assert traced.returncode == shell_status(native), traced.stderr
    return traced


@pytest.mark.parametrize("case,linking", [(case, "-pie") for case in CASES] +
                         [(case, "-static") for case in ("faults", "children", "clocks")])
def test_program_behaves_as_untraced(build, case, linking):
    assert_transparent(traces.cases(build, linking), case, *traces.plugins(build))
    assert traces.script("--itrace=e") == []


@pytest.mark.parametrize("case", ["instructions", "faults", "breakpoint", "restarts", "children",
                                  "jumps", "exec_in_thread", "plugins", "clocks", "overflow"])
def test_perf_decodes_the_same_branches(build, newest_perf, case):
    traces.record(traces.cases(build), case, *traces.plugins(build), check=False)
    ours = traces.addresses_by_thread(traces.branches())
    assert sum(map(len, ours.values())) > 10000
    assert traces.addresses_by_thread(traces.branches(tool=newest_perf)) == ours


def test_debians_perf_decodes_the_same_branches(perf):
    traces.record("ls", "/")
    assert (traces.addresses_by_thread(traces.branches(tool=perf)) ==
            traces.addresses_by_thread(traces.branches()))


TEXT = b"".join(b"%d line\n" % (i * 7919 % 10007) for i in range(20000))
REAL_PROGRAMS = {
    "ls": ["ls", "-l", "/usr/include/linux/netfilter"],
    "sort": ["sort", "-n"],
    "gzip": ["gzip", "-n"],
    "shell": ["sh", "-c", "head -n 3 | tr a-z A-Z; exit 7"],
    "python": [sys.executable, "-S", "-c", "import threading; t = threading.Thread("
               "target=print, args=[sum(range(1000))]); t.start(); t.join()"],
    "node": ["node", "-e", "let s = 0; for (let i = 0; i < 3e5; ++i) s += i % 7; console.log(s)"],
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_program_behaves_as_untraced(name):
    need(REAL_PROGRAMS[name][0])
    assert_transparent(*REAL_PROGRAMS[name], input=TEXT)
    assert traces.script("--itrace=e") == []


def test_compiler_behaves_as_untraced():
    traced = assert_transparent("gcc", "-xc", "-S", "-o-", "-", input=b"int f(int x) {return -x;}")
    assert b"negl" in traced.stdout
    assert traces.script("--itrace=e") == []


def test_exception_behaves_as_untraced(build):
    traced = assert_transparent(build("trace_throw.cpp", "-O2", "-g"))
    assert traced.stdout == b"cleanup\ncaught 1\nafter\n"


def calls_by_thread(function):
    """From the report, as there are too many branches to list."""
    table = backtrail("report", "-b", "--stdio", "-n", "-q", "-s", "pid,symbol_from,symbol_to")
    rows = [line.split() for line in table.stdout.splitlines()]
    return sorted(int(row[1]) for row in rows if row and row[-1] == function)


def test_signals_at_any_instruction_change_nothing(build):
    traced = assert_transparent(traces.cases(build, "-static"), "storm")
    assert traced.stdout.endswith(b", 0 wrong, 0 foreign\n")
    assert calls_by_thread("counted") == [int(traced.stderr.split()[-1])]
    assert traces.script("--itrace=e") == []


def test_each_thread_has_its_own_trace(build):
    traces.record(traces.cases(build), "threads")
    assert calls_by_thread("counted") == [10000, 20000, 30000, 40000]


def test_children_have_their_own_traces(build):
    traces.record(traces.cases(build), "children")
    assert sorted(traces.calls_of("counted", traces.branches()).values()) == [7, 11, 20]


def test_no_inherit_leaves_children_untraced(build):
    assert_transparent(traces.cases(build), "children", options=["-i"])
    assert len(traces.addresses_by_thread(traces.branches())) == 1


def test_libraries_at_one_address_keep_their_names(build):
    traces.record(traces.cases(build), "plugins", *traces.plugins(build))
    entered = [branch.target_symbol for branch in traces.branches()
               if branch.target_symbol.endswith("_plugin+0x0")]
    assert entered == ["first_plugin+0x0", "second_plugin+0x0", "second_plugin+0x0"] * 2


def test_generated_code_is_decoded_as_it_was_at_each_time(build):
    traces.record(traces.cases(build), "generated")
    jumps = []
    for branch in traces.branches():
        if branch.source_symbol == "[unknown]" and branch.source:
            jumps[-1] += branch.target == branch.source + 3
        elif branch.target_symbol == "[unknown]" and branch.source_symbol.startswith("generated+"):
            jumps.append(0)
    rounds = [sorted(jumps[3 * i:3 * i + 3]) for i in range(6)]
    assert rounds == [sorted([i % 3, i, 5 - i]) for i in range(6)]
    assert jumps[18:] == [0, 0, 0]


def test_program_that_is_rebuilt_or_has_no_build_id_still_decodes(build, tmp_path):
    first = traces.cases(build)
    second = traces.cases(build, "-O2", "-Wl,--build-id=none")
    traces.record("sh", "-c", f"for p in {first} {second} {first}; do "
                  "rm -f p; cp $p p; ./p jumps; done; rm p")
    assert traces.script("--itrace=e") == []


def test_crash_leaves_the_trace_up_to_the_faulting_instruction(build):
    result = traces.record(traces.cases(build), "crash", options=["--last", "50"], check=False)
    assert result.returncode == 128 + signal.SIGSEGV
    begin, *taken, end = traces.branches()
    assert len(taken) == 50 and begin.source == 0
    assert taken[-1].target_symbol == "crash_here+0x0"
    assert (end.source_symbol, end.target) == ("crash_here+0x0", 0)
    assert os.path.getsize("perf.data") < 20000


@pytest.mark.parametrize("last", [1, 1000, 10**8])
def test_last_is_the_end_of_the_whole_trace(build, last):
    def taken(*options):
        run(need("setarch"), "-R", BACKTRAIL, *traces.RECORD, *options,
            traces.cases(build, "-static"), "masks")
        return [line for line in traces.script("-F", "ip,addr") if "0" not in line.split()]

    assert taken("--last", last) == taken()[-last:]


def test_recursion_without_a_conditional_branch_is_counted(build):
    traces.record(traces.cases(build), "overflow", check=False)
    calls = [branch for branch in traces.branches()
             if branch.source_symbol == branch.target_symbol == "bottomless+0x0"]
    assert len(calls) == 2 * 4096 // 8


def test_from_keeps_only_the_calls_of_one_function(build):
    assert_transparent(traces.cases(build), "instructions", options=["--from", "counted"])
    found = traces.branches()
    assert [(branch.source == 0, branch.target_symbol.split("+")[0]) for branch in found] == [
        (True, "counted"), (False, "odd_instructions")] * 20


def test_from_ends_with_a_long_jump_and_spans_recursion(build):
    traces.record(traces.cases(build), "jumps", options=["--from", "descend"])
    found = traces.branches()
    assert sum(traces.calls_of("descend", found).values()) == 5
    assert found[-1].target_symbol.startswith("jumps+")
    assert not traces.calls_of("recurse", found)


def test_from_spans_handlers_on_another_stack(build):
    traces.record(traces.cases(build), "faults", options=["--from", "faults"])
    found = traces.branches()
    assert sum(traces.calls_of("counted", found).values()) == 1
    assert found[-1].target_symbol.startswith("main+")


def test_from_warns_of_a_name_that_is_nowhere():
    assert "no function named nowhere" in traces.record("true", options=["--from=nowhere"]).stderr


def test_what_cannot_be_traced_is_refused_and_runs_on(build):
    result = traces.record(traces.cases(build), "use_gs", check=False)
    assert (result.returncode, result.stdout) == (1, "99\n")
    assert "uses the GS register" in result.stderr
    found = traces.branches()
    assert sum(traces.calls_of("counted", found).values()) == 1
    assert found[-1].source_symbol.startswith("syscall+")


@pytest.mark.parametrize("arguments,message", [
    (["-e", "branches:k", "-c", "1", "true"], "only user mode"),
    (["-e", "branches:u", "-c", "1", "-g", "true"], "no call chains"),
    (["-e", "branches:u", "-c", "1", "-a", "true"], "cannot go with -t, -a or -C"),
    (["--last", "5", "true"], "need a branch trace"),
])
def test_options_that_software_cannot_serve(arguments, message):
    result = backtrail("record", "--branch-source=software", *arguments, check=False)
    assert result.returncode == 1 and message in result.stderr


def start(*command, **options):
    return subprocess.Popen([BACKTRAIL, *traces.RECORD, *map(str, command)],
                            stdout=subprocess.PIPE, **options)


def test_process_that_outlives_the_command_runs_on(build):
    program = traces.cases(build)
    with start(program, "leave_daemon", stdin=subprocess.PIPE) as recorder:
        assert recorder.wait(60) == 0
        recorder.stdin.close()
        assert recorder.stdout.read() == run(program, "instructions", binary=True).stdout
    assert traces.script("--itrace=e") == []


def test_interrupting_the_recorder_finishes_the_trace(build):
    with start("--last", "10", traces.cases(build), "hang") as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        recorder.send_signal(signal.SIGTERM)
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert len([branch for branch in traces.branches() if branch.source and branch.target]) == 10


def test_thread_made_before_the_program_starts_is_not_traced(build):
    result = traces.record("echo", "ran", env=preloading(build, "record_early_thread.c"))
    assert result.stdout == "ran\n" and os.path.exists("thread-ran")
    assert len(traces.addresses_by_thread(traces.branches())) == 1


def test_full_disk_lets_the_program_finish():
    result = traces.record("sort", "-n", options=["-o", "/dev/full"], input=TEXT, check=False)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_address_space_limit_is_named():
    if is_sanitized():
        pytest.skip("AddressSanitizer needs terabytes of address space")
    result = traces.record(
        "echo", "ran", check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)))
    assert (result.returncode, result.stdout) == (1, "ran\n")
    assert "mapping the translator's memory" in result.stderr
