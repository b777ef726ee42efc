"""Branch stacks made in software. The oracles are single-stepping and objdump."""
import os
import platform
import re
import signal
import time
from pathlib import Path

import pytest

from support.programs import FIXTURES, ROOT, need, run
from support.recorder import (SOFTWARE, ask, behaviour, call_chains, calls, fake_kernel, record,
                              recording, script, started, thread_states, tracer_of,
                              unprivileged, wait_for_samples, wait_until)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")
CHECKED = (*SOFTWARE, "--check-branches")


def verdicts(result):
    """How many paths single-stepping confirmed and refuted."""
    return tuple(map(int, re.search(r"confirmed (\d+) paths? and refuted (\d+)",
                                    result.stderr).groups()))


def share_with_history(result):
    known, total = map(int, re.search(r"(\d+) of (\d+) samples? in user code have a branch history",
                                      result.stderr).groups())
    return known / total


def share_ended_early(result):
    paths, causes = re.search(r"from (\d+) paths?(.*)", result.stderr).groups()
    return sum(map(int, re.findall(r"(\d+) at ", causes))) / int(paths)


def stacks(perf):
    """Each sample as its ip and its (from, to, other fields) entries, newest first."""
    return [(int(row[0], 16), [(int(a, 16), int(b, 16), rest) for a, b, *rest in
                               (entry.split("/") for entry in row[1:])])
            for row in script(perf, "ip,brstack", "-G")]


def disassemble(program):
    """By address: the function, the mnemonic, the first operand and the next address."""
    rows = []
    for line in run("objdump", "-d", "--no-show-raw-insn", program).stdout.splitlines():
        if match := re.match(r"\w+ <(.*)>:", line):
            function = match[1]
        elif match := re.match(r" +(\w+):\t(\S+) *(\S*)", line):
            rows.append((int(match[1], 16), function, match[2], match[3]))
    return {row[0]: (*row[1:], following[0]) for row, following in zip(rows, rows[1:])}


def own_stacks(perf, code):
    """The stacks that lie wholly in record_calls.c's hot functions."""
    hot = {address for address in code if code[address][0] in ("outer", "middle", "leaf")}
    found = [(ip, entries) for ip, entries in stacks(perf)
             if entries and all(a in hot and b in hot for a, b, _ in entries)]
    assert len(found) > 5
    return found


@pytest.mark.parametrize("command", [
    ["gzip", "-c", "text"],
    ["sort", "--parallel=1", "text", "text", "text"],
    ["/usr/bin/python3", "-c",
     "import json; print(len({json.dumps([i / 3]) for i in range(30000)}))"],
    ["g++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/src",
     ROOT / "src/formats/perfdata/format.h", "-w"],
], ids=["gzip", "sort", "python", "compiler"])
def test_real_programs_take_the_recorded_paths(command):
    Path("text").write_text("".join(f"{i * i * 7919 % 1000003} bottles\n" for i in range(100000)))
    result = record(*CHECKED, "-F", 500, *command, binary=True)
    confirmed, refuted = verdicts(result)
    assert confirmed > 10 and refuted == 0
    assert share_ended_early(result) < 0.2
    assert result.stdout == run(*command, binary=True).stdout


@pytest.mark.parametrize("family", ["integer", "strings", "x87", "sse", "avx2", "avx512",
                                    "gathers", "scatters"])
def test_instruction_families(build, family):
    flag = {"avx2": "avx2", "gathers": "avx2", "avx512": "avx512bw",
            "scatters": "avx512f"}.get(family, "fpu")
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU has no {flag}")
    program = build("record_instructions.c", "-O1", "-mcx16", "-static")
    result = record(*CHECKED, program, family)
    confirmed, refuted = verdicts(result)
    assert confirmed > 5 and refuted == 0
    assert share_ended_early(result) < 0.3
    assert result.stdout == run(program, family).stdout


@pytest.mark.parametrize("mode, kernel", [("jit", "no-pmu"), ("patched_file", "no-pmu"),
                                          ("jit", "old")])
def test_code_that_changes(build, mode, kernel):
    result = record(*CHECKED, behaviour(build), mode, env=fake_kernel(build, kernel))
    confirmed, refuted = verdicts(result)
    assert confirmed > 10 and refuted == 0
    assert share_ended_early(result) < 0.3


@pytest.mark.parametrize("kernel", ["no-pmu", "old"])
def test_no_path_depends_on_the_clock(build, kernel):
    coarse_clock = "import time\nfor _ in range(300000): time.clock_gettime_ns(6)"
    result = record(*CHECKED, "/usr/bin/python3", "-c", coarse_clock,
                    env=fake_kernel(build, kernel))
    confirmed, refuted = verdicts(result)
    assert confirmed > 10 and refuted == 0


def test_single_stepping_refutes_a_path_that_another_process_changes(build):
    assert verdicts(record(*CHECKED, "-i", behaviour(build), "race"))[1] > 0


@pytest.mark.parametrize("depth", [1, 32, 200])
def test_stacks_agree_with_the_disassembly(build, perf, depth):
    program = calls(build, "-no-pie")
    code = disassemble(program)
    record(*SOFTWARE, *(["--branch-depth", depth] if depth != 32 else []), program)
    found = own_stacks(perf, code)
    assert sum(len(entries) == depth for _, entries in found) > 0.9 * len(found)
    for ip, entries in found:
        assert len(entries) <= depth
        for source, target, (prediction, _, _, cycles, *_) in entries:
            _, mnemonic, operand, _ = code[source]
            assert re.match("j|call|ret", mnemonic) and (prediction, cycles) == ("-", "0")
            assert mnemonic == "ret" or operand.startswith("*") or int(operand, 16) == target
        for newer, older in zip([(ip,), *entries], entries):
            address = older[1]
            while address != newer[0]:  # no branch that must be taken lies between them
                assert code[address][1] not in ("jmp", "call", "ret")
                address = code[address][3]


@pytest.mark.parametrize("kinds, types", [
    ("any", {"COND", "CALL", "IND_CALL", "RET"}),
    ("any_call", {"CALL", "IND_CALL"}),
    ("ind_call,any_ret", {"IND_CALL", "RET"}),
    ("cond", {"COND"}),
])
def test_filters_and_types(build, perf, kinds, types):
    program = calls(build, "-no-pie")
    code = disassemble(program)
    record("--branch-source", "software", "-j", f"{kinds},u,save_type", program)
    seen = {(code[source][1], code[source][2].startswith("*"), rest[4])
            for _, entries in own_stacks(perf, code) for source, _, rest in entries}
    assert {kind for _, _, kind in seen} == types
    for mnemonic, indirect, kind in seen:
        assert kind == "IND_" * indirect + {"call": "CALL", "ret": "RET"}.get(mnemonic, "COND")


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_call_chain_is_of_the_same_moment(build, perf, method):
    flags = ["-O0"] if method == "fp" else ["-fomit-frame-pointer"]
    program = calls(build, "-no-pie", *flags)
    record(*SOFTWARE, "--call-graph", method, program, 30)
    # As in a plain recording, frame pointers skip the caller of a function that has no frame yet.
    steps = {("push", "%rbp"): (0, 1), ("ret", ""): (0,)} if method == "fp" else {}
    frameless = {address + step for address, instruction in disassemble(program).items()
                 for step in steps.get(instruction[1:3], ())}
    tree = ["leaf", "middle", "outer", "main"]
    chains = [(chain, place) for chain, (ip, place) in zip(call_chains(perf),
                                                           script(perf, "ip,sym", "-G"))
              if place in tree and int(ip, 16) not in frameless]
    assert {place for _, place in chains} >= {"leaf", "middle"}
    for chain, place in chains:
        expected = tree[tree.index(place):]
        assert chain[:len(expected)] == expected


@pytest.mark.parametrize("mode", ["family", "signals", "job_control", "waits", "faults",
                                  "paging"])
def test_program_does_the_same(build, mode):
    program = behaviour(build)
    depth = 1024 if mode == "paging" else 32  # so that paths reach the next page
    result = record(*SOFTWARE, "-F", 10000, "--branch-depth", depth, program, mode)
    assert result.stdout == run(program, mode).stdout


def test_program_keeps_its_cpus_and_policy():
    watch = ("import os; print({(os.sched_getscheduler(0), *os.sched_getaffinity(0),"
             " sum(range(999))) for _ in range(20000)})")
    command = ("/usr/bin/python3", "-c", watch)
    assert record(*SOFTWARE, *command).stdout == run(*command).stdout


def test_unprivileged_static_threaded_program_with_signals_blocked(build, perf):
    with unprivileged(behaviour(build, "-static")) as command:
        run(*command, *SOFTWARE, "./record_behaviour", "family")
        rows = script(perf, "tid,ip,sym,brstack", "-f")
    full = {(row[0], row[2]) for row in rows if len(row) == 3 + 32}
    assert sorted(name for _, name in full if name.startswith("work")) == [
        "work_after_exec", "work_in_child", *["work_in_thread"] * 3]


def test_no_path_goes_past_a_fault(build, perf):
    result = record(*SOFTWARE, "-F", 5000, "--branch-depth", 1024, behaviour(build), "faults")
    assert "at a fault" in result.stderr and "at memory" in result.stderr
    assert "never_reached" not in run(perf, "script", "-F", "brstacksym").stdout


def test_restartable_sequence_gets_no_path(build):
    assert share_ended_early(record(*SOFTWARE, behaviour(build), "restartable")) > 0.7


def test_attaching_and_leaving_go_unnoticed(build):
    with started(behaviour(build), "serve") as server:
        server.stdout.readline()
        for _ in range(10):
            record(*SOFTWARE, "-F", 10000, "-p", server.pid, "sleep", "0.02")
        assert ask(server) == [server.pid, 0, 0]
        assert not set(thread_states(server.pid)) & {"t", "T"}


def test_program_runs_on_when_the_recorder_is_killed(build):
    with started(behaviour(build), "serve") as server:
        server.stdout.readline()
        for attempt in range(10):
            with recording(*SOFTWARE, "-F", 10000, "-p", server.pid) as recorder:
                wait_for_samples()
                tracer = tracer_of(server.pid)
                if attempt % 2:  # the worst case: the threads hold SIGSTOPs that nobody has seen
                    os.kill(tracer, signal.SIGSTOP)
                    wait_until(lambda: thread_states(server.pid).count("t") == 2)
                recorder.kill()
                recorder.communicate(timeout=60)  # until its last process has closed its files
            os.remove("perf.data")
            time.sleep(0.02)
            assert not set(thread_states(server.pid)) & {"t", "T"}


def test_attached_program_runs_while_the_recorder_is_suspended(build):
    with started(behaviour(build), "serve") as server:
        server.stdout.readline()
        with recording(*SOFTWARE, "-p", server.pid) as recorder:
            wait_for_samples()
            recorder.send_signal(signal.SIGTSTP)
            wait_until(lambda: set(thread_states(recorder.pid)) == {"T"})
            time.sleep(0.1)
            size = os.path.getsize("perf.data")
            time.sleep(0.3)
            assert not set(thread_states(server.pid)) & {"t", "T"}
            assert os.path.getsize("perf.data") == size
            recorder.send_signal(signal.SIGCONT)
            wait_for_samples(size + 20000)


def test_program_keeps_its_parent_group_and_session():
    show = "import os; print(os.getppid(), os.getpgid(0), os.getsid(0))"
    with recording(*SOFTWARE, "/usr/bin/python3", "-c", show) as recorder:
        assert recorder.communicate(timeout=60)[0].split() == [
            str(each) for each in (recorder.pid, recorder.pid, os.getsid(0))]


def test_program_runs_while_nobody_reads_the_pipe(build):
    with recording(*SOFTWARE, "-F", 10000, "-o", "-", behaviour(build), "family") as recorder:
        assert [recorder.stderr.readline() for _ in range(3)][2].startswith("after exec")


def test_file_says_how_it_was_made(build, perf):
    record(*SOFTWARE, "-e", "cycles:u", "true")
    description = run(perf, "evlist", "-v").stdout
    assert description.startswith("task-clock:u/software-branches: type: 1")
    assert "branch_sample_type: USER|ANY|NO_FLAGS|NO_CYCLES" in description


@pytest.mark.parametrize("which", ["perf", "newest_perf"])
def test_perf_shows_the_history(build, request, which):
    perf = request.getfixturevalue(which)
    record(*SOFTWARE, calls(build))
    assert re.search(r"\] middle +\[\.\] leaf", run(perf, "report", "-b", "--stdio").stdout)
    history = run(perf, "report", "--branch-history", "--stdio").stdout
    assert re.search(r"middle (record_calls.c:|\+)\d+", history)


@pytest.mark.parametrize("which", ["perf", "newest_perf"])
def test_perf2bolt_accepts_the_file(build, request, which):
    program = calls(build, "-Wl,--emit-relocs")
    record(*SOFTWARE, program)
    path = f"{Path(request.getfixturevalue(which)).parent}:{os.environ['PATH']}"
    result = run(need("perf2bolt-19"), "--aggregate-only", "-p", "perf.data", "-o", "profile",
                 program, env=dict(os.environ, PATH=path))
    assert "traces mismatching disassembled function contents: 0 " in result.stdout
    assert re.search(r"^1 middle \w+ 1 leaf 0 0 [1-9]", Path("profile").read_text(), re.MULTILINE)


def test_llvm_profgen_accepts_the_file(build, perf):
    program = build("record_calls.c", "-O1", "-g", compiler="clang-19")
    record(*SOFTWARE, program)
    run(need("llvm-profgen-19"), f"--binary={program}", "--perfdata=perf.data", "--format=text",
        "--output=profile")
    profile = Path("profile").read_text()
    source = (FIXTURES / "record_calls.c").read_text().splitlines()
    start = next(i for i, line in enumerate(source) if "void middle" in line)
    offset = source.index("  leaf(n);") - start
    assert re.search(rf"^middle:[1-9].*\n(?: .*\n)*? {offset}: \d+ leaf:[1-9]", profile,
                     re.MULTILINE)
