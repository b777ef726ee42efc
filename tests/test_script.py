"""`script`, `evlist` and `buildid-list` on recordings whose every sample is known."""
import random
import select
import subprocess
from pathlib import Path

import pytest

from support import perfdata
from support.binaries import Binary
from support.perfdata import (ADDR, CALLCHAIN, CPU, DATA_SRC, ID, KERNEL, KERNEL_START, PLAIN,
                              REGS_INTR, REGS_USER, USER, WEIGHT, Branch, Event, Recording,
                              branch_event, bts_event)
from support.programs import BACKTRAIL, FIXTURES, backtrail, run
from support.reports import line_of

CALLS = FIXTURES / "report_calls.c"


@pytest.fixture(scope="module")
def calls(build):
    return Binary(build(CALLS.name, "-g", "-O0", "-no-pie"))


@pytest.fixture(scope="module")
def kernel(build):
    """A stand-in for vmlinux, which has the same functions."""
    return Binary(build(CALLS.name, "-g", "-nostdlib", "-static", "-mcmodel=kernel", "-fno-pie",
                        f"-Wl,-Ttext={KERNEL_START:#x},--defsym=_text=leaf,-emain,--build-id"))


def script(*arguments):
    return backtrail("script", *arguments).stdout


def assert_equals_perf(newest_perf, *arguments):
    command = [*arguments, "-i", "perf.data"]
    ours = backtrail(*command).stdout
    assert ours == run(newest_perf, *command).stdout and ours.strip()


@pytest.fixture
def trace(calls, kernel):
    """A call, an interrupt, the return from it, and a jump into nowhere. Each record's privilege
    level is that of neither end where it can be."""
    recording = Recording(bts_event())
    recording.load(calls)
    recording.kernel(build_id=kernel.build_id)
    call = calls.call("left", "leaf").address
    for start, end, mode in [(call, calls["leaf"], KERNEL),
                             (calls["leaf"], kernel["right"], KERNEL),
                             (kernel["right"] + 1, calls["leaf"], USER), (calls["main"], 8, USER)]:
        recording.sample(start, addr=end, mode=mode, period=1)
    recording.write()
    user = f"({calls.path})"
    leaf = f"{calls['leaf']:16x} leaf+0x0 {user}"
    return [f" {call:16x} left+{call - calls['left']:#x} {user} => {leaf}",
            f" {leaf} => {kernel['right']:16x} right+0x0 ([kernel.kallsyms])",
            f" {kernel['right'] + 1:16x} right+0x1 ([kernel.kallsyms]) => {leaf}",
            f" {calls['main']:16x} main+0x0 {user} => {8:16x} [unknown] ([unknown])"]


@pytest.mark.parametrize("options, kept", [
    ("", [0, 1, 2, 3]), ("--user-only", [0, 3]), ("--kernel-only", [1, 2]), ("-S leaf", [0, 1, 2]),
    ("-S left,main", [0, 3]), ("--dsos [kernel.kallsyms]", [1, 2])])
def test_branch_traces_resolve_each_end_by_itself(trace, kernel, options, kept):
    assert script("-F", "ip,addr,sym,symoff,dso", "-k", kernel.path,
                  *options.split()).splitlines() == [trace[line] for line in kept]


def test_show_kernel_path(trace, kernel):
    text = script("-F", "ip,addr,sym,symoff,dso", "-k", kernel.path, "--show-kernel-path")
    assert text.splitlines() == [line.replace("[kernel.kallsyms]", str(kernel.path))
                                 for line in trace]


@pytest.mark.parametrize("options, file", [([], CALLS.name), (["--full-source-path"], CALLS)])
def test_both_ends_get_their_source_lines(trace, kernel, options, file):
    lines = script("-F", "+srcline", "-k", kernel.path, *options).splitlines()
    assert lines[0].endswith(trace[0])
    assert lines[1] == (f"  {file}:{line_of(CALLS, 'left calls')} => "
                        f"{file}:{line_of(CALLS, 'void leaf')}")
    assert lines[7] == f"  {file}:{line_of(CALLS, 'int main')} => [unknown]"


@pytest.mark.parametrize("spelling", ["-f ip,addr", "-fip,addr", "-f -F ip,addr -f",
                                      "-fi perf.data -Fip,addr", "--force --fie=ip,addr"])
def test_the_older_spelling_of_fields(trace, spelling):
    assert [line.split() for line in script(*spelling.split()).splitlines()] == [
        [line.split()[0], "=>", line.split()[4]] for line in trace]


@pytest.mark.parametrize("options", ["", "-F ip,addr,sym,symoff,dso", "-F ip,addr", "-F addr,sym",
                                     "-F pid,ip,dsoff"])
def test_branch_traces_equal_perfs(build, newest_perf, options):
    binary = Binary(build("script_imports.c", "-g", "-O0"))
    recording = Recording(bts_event())
    program = recording.load(binary)
    call = binary.call("main", "puts@plt")
    recording.sample(program[call.address], addr=program[call.target], period=1)
    recording.sample(0x1234, addr=program[call.end], period=1)
    recording.write()
    assert "puts@plt+0x0" in script()
    assert_equals_perf(newest_perf, "script", *options.split())


@pytest.fixture
def varied(calls):
    fields = PLAIN | ID | CPU | ADDR | WEIGHT | DATA_SRC | REGS_USER | REGS_INTR
    registers = {"user_registers": 0xff0fff, "interrupt_registers": 0x181}
    recording = Recording(branch_event(fields | CALLCHAIN),
                          Event("page-faults", fields, type=1, config=2, **registers))
    vars(recording.events[0]).update(registers)
    recording.load(calls)
    recording.fork(100, 101)
    recording.comm("two words", tid=101, is_exec=True)
    call = calls.call("left", "leaf")
    for tid in [100, 101]:
        recording.sample(calls["leaf"] + 4, [calls["leaf"] + 4, call.end, 0x99], tid=tid, weight=5,
                         branches=[Branch(call.address, call.target, True, 3, type=4),
                                   Branch(0x99, calls["left"], False, 0, True, True)],
                         registers={0: 1, 8: 0xabc}, cpu=tid - 100, data_source=0x68100142)
        recording.sample(calls["main"], addr=calls["right"] + 2, event=1, tid=tid, period=1)
    recording.lost(2)
    recording.add_with_identity(perfdata.SWITCH, b"", 3 << 13)
    recording.exit(tid=101)
    recording.write()


@pytest.mark.parametrize("options", [
    "", "-G", "-F +pid,+misc,+flags", "-F -period,-event", "-F hw:comm,ip -F sw:tid,addr,sym",
    "-F sw:", "-F hw:+weight", "-F +addr,+data_src,+weight", "-F iregs", "-F uregs,ip",
    "-F ip,dsoff", "-F brstack", "-F brstack,dso", "-F brstacksym", "-F brstacksym,dsoff",
    "-G -F ip,sym,srcline", "--ns", "--reltime", "--deltatime --ns", "--max-stack 2",
    "--show-mmap-events --show-task-events --show-lost-events --show-switch-events -F +misc",
    "--tid 101", "--pid 100", "-C 1", "-c program", "-S main", "--dsos report_calls",
    "--time 1.000006,", "--header -F comm"])
def test_fields_and_options_equal_perfs(varied, newest_perf, options):
    assert_equals_perf(newest_perf, "script", *options.split())


@pytest.mark.parametrize("command", ["evlist", "evlist -F", "evlist -v", "buildid-list",
                                     "buildid-list -H"])
def test_lists_equal_perfs(varied, newest_perf, command):
    assert_equals_perf(newest_perf, *command.split())


def test_buildid_list_of_a_binary(calls):
    assert backtrail("buildid-list", "-i", calls.path).stdout == calls.build_id + "\n"


def test_data_sources_equal_perfs(newest_perf):
    rng = random.Random(1)
    recording = Recording(Event(fields=PLAIN | DATA_SRC))
    for _ in range(300):
        word = 1 << rng.randrange(5) | rng.choice([2, 4]) << 5 | 8 << rng.randrange(11) << 5
        word |= 1 << rng.randrange(5) << 19 | rng.randrange(4) << 24 | rng.randrange(128) << 26
        word |= rng.choice([0, 1, 2, 3, 4, 9, 10, 11, 12, 13, 14, 15]) << 33
        word |= rng.randrange(2) << 37 | rng.randrange(4) << 38 | rng.randrange(8) << 40
        recording.sample(0x1000, data_source=word | rng.randrange(5) << 43)
    recording.write()
    command = ["script", "-F", "data_src", "-i", "perf.data"]
    # perf cuts the field at 99 characters, which no real one reaches.
    assert [line[:99].rstrip() for line in backtrail(*command).stdout.splitlines()] == [
        line.rstrip() for line in run(newest_perf, *command).stdout.splitlines()]


def test_branch_stack_offsets_and_levels(build):
    binary = Binary(build(CALLS.name, "-pie", "-fPIE"))
    recording = Recording(branch_event())
    program = recording.load(binary)
    recording.sample(program["leaf"], branches=[Branch(program["left"], program["leaf"]),
                                                Branch(KERNEL_START, program["left"])])
    recording.write()
    assert script("-F", "brstackoff", "--user-only") == (
        f" {binary['left']:#x}/{binary['leaf']:#x}/-/-/-/0//- \n")


def test_inlined_frames_keep_perfs_spelling(build, newest_perf):
    binary = Binary(build("report_inlines.cpp", "-g", "-O2", "-no-pie"))
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    recording.load(binary)
    for function in ["_Z5outerv", "main"]:
        for instruction in binary.instructions(function):
            recording.sample(instruction.address, [instruction.address])
    recording.write()
    assert "shapes::inner()+0x0 (inlined)" in script()
    for options in [[], ["--no-inline"], ["--no-demangle"], ["--no-inline", "-F", "+srcline"]]:
        assert_equals_perf(newest_perf, "script", *options)
    # perf misses the lines of some calls, so here the oracle is LLVM.
    addresses = [i.address for name in ["_Z5outerv", "main"] for i in binary.instructions(name)]
    assert [line for line in script("-F", "+srcline").splitlines() if line.startswith("  ")] == [
        f"  {frame.file}:{frame.line}" + " (inlined)" * (frame is not chain[-1])
        for chain in binary.inline_chains(addresses) for frame in chain]


def test_a_caller_is_looked_up_at_its_call(build):
    """After a call that never returns comes another function, or nothing."""
    binary = Binary(build("script_imports.c", "-g", "-O0"))
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    program = recording.load(binary)
    call = binary.call("give_up", "abort@plt")
    assert call.end == binary["main"]
    recording.sample(program[call.target], [program[call.target], program[call.end]])
    recording.write()
    assert script("-F", "ip,sym,srcline").splitlines()[3:5] == [
        f"\t{program[call.end]:16x} give_up",
        f"  script_imports.c:{line_of(FIXTURES / 'script_imports.c', 'abort(')}"]


@pytest.mark.parametrize("options, message", [
    ("-F addr,ip", "Samples for 'cycles' event do not have ADDR attribute set. "
                   "Cannot print 'addr' field."),
    ("-F ip,+sym", "all fields of a list"), ("-F insn", "'insn' is not supported"),
    ("-F ip,symoff", "needs the field sym"), ("--user-only --kernel-only", "contradicts"),
    ("--xed", "not supported")])
def test_what_cannot_be_printed_is_an_error(options, message):
    recording = Recording()
    recording.sample(0x1000)
    recording.write()
    result = backtrail("script", *options.split(), check=False)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_lines_come_while_the_pipe_is_open(jobs):
    recording = Recording()
    for period in [7, 8, 9]:
        recording.sample(0x1000, period=period)
        recording.finish_round()
    with subprocess.Popen([BACKTRAIL, "script", "-F", "period", "-i", "-", "-j", jobs], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(recording.as_pipe())
        arrived = select.select([process.stdout], [], [], 60)[0]
        process.stdin.close()
        assert arrived and process.stdout.read().split() == [b"7", b"8", b"9"]


@pytest.mark.parametrize("prelude", ["", "trap '' PIPE;"])
def test_a_reader_that_leaves_ends_it_quietly(prelude):
    recording = Recording()
    recording.sample(0x1000)
    recording.records += recording.records[-1:] * 100000
    recording.write()
    result = run("sh", "-c", prelude + '"$0" script | head -1', BACKTRAIL)
    assert (result.stdout.count("\n"), result.stderr) == (1, "")


FORMAT = b"""name: knock
ID: 77
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:int times;\toffset:%d;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] who;\toffset:8;\tsize:4;\tsigned:0;

print fmt: "who=%%s times=%%d", __get_str(who), REC->times
"""


@pytest.mark.parametrize("offset, location, text", [
    (4, 12 | 4 << 16, "who=a\\x0ab times=-3"), (4, 0xffff | 0xffff << 16, "who= times=-3"),
    (2**30, 12, "[the recording has no usable format for this tracepoint]")])
def test_tracepoints(offset, location, text):
    recording = Recording(Event("door:knock", PLAIN | perfdata.RAW, type=2, config=77))
    pack = recording.pack
    recording.features[1] = (
        b"\x17\x08\x44tracing0.6\0\0\x08" + pack("I", 4096) + b"header_page\0" + pack("Q", 0) +
        b"header_event\0" + pack("QII", 0, 0, 1) + b"door\0" + pack("IQ", 1, len(FORMAT % offset)) +
        FORMAT % offset + pack("IIQ", 0, 0, 0))
    recording.sample(0x1000, raw=pack("HxxiI", 77, -3, location) + b"a\nb\0")
    Path("perf.data").write_bytes(recording.as_file())
    assert script("-F", "event,trace") == f"door:knock: {text}\n"
