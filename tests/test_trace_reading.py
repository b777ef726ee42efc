"""Decoding Intel PT and BTS, and the views that read them."""
import collections
import json
import random
import re
from pathlib import Path

import pytest

from support import packets as pt
from support import perfdata, traces
from support.binaries import Binary
from support.programs import BACKTRAIL, backtrail, need, run
from support.public import recordings

NOWHERE = 0x7000_0000
SECOND = 10**9


@pytest.fixture(scope="module")
def code(build):
    return Binary(build("trace_path.S", "-nostdlib", "-static", "-Wl,-e,entry,--build-id"))


def hardware(code, **options):
    recording = pt.HardwareTrace(**options)
    recording.load(code)
    recording.start()
    return recording


def path(code, letters="be", *options, tool=BACKTRAIL):
    """Each branch as "source>target", by label, and each gap as its message."""
    names = {address: name for name, (address, _) in code.symbols.items()} | {0: "", NOWHERE: "?"}
    steps = []
    for line in traces.script(f"--itrace={letters}", "-F", "ip,addr", *options, tool=tool):
        if gap := re.fullmatch(r" instruction trace error .* code \d+: (.*)", line):
            steps.append(gap[1])
        else:
            steps.append(">".join(names[int(end, 16)] for end in line.split("=>")))
    return steps


def whole_run(code):
    return [pt.sync(), pt.enable(code["entry"]), pt.outcomes("TTNT"), pt.target(code["other"]),
            pt.DISABLE]


WHOLE_RUN = [">entry", "entry>work", "again>work", "again>work", "done>back", "back>other",
             "enter>"]


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_packets_give_the_branches(code, form):
    recording = hardware(code)
    recording.buffer(*whole_run(code))
    recording.write(form=form)
    assert path(code) == WHOLE_RUN
    assert path(code, "c") == ["entry>work", "enter>"]
    assert path(code, "r") == [">entry", "done>back"]
    assert [line.split("=>")[0].rsplit(None, 1)[0].strip() for line in
            traces.script("--itrace=b", "-F", "flags,ip")] == [
        "tr strt jmp", "call", "jcc", "jcc", "return", "jmp", "tr end  syscall"]
    assert len(traces.script()) == 2  # as in perf, only the calls
    assert traces.script("--no-itrace") == []


def test_perf_agrees_on_the_written_packets(code, newest_perf):
    recording = hardware(code)
    recording.buffer(*whole_run(code))
    recording.build_ids.clear()
    recording.write(form="pipe")
    with open("perf.data", "rb") as data:
        theirs = run(newest_perf, "script", "-i", "-", "--itrace=be", "-F", "flags,ip,addr",
                     stdin=data).stdout.splitlines()
    assert len(theirs) == len(WHOLE_RUN)
    assert traces.script("--itrace=be", "-F", "flags,ip,addr") == theirs


@pytest.mark.parametrize("outcomes", [
    [pt.outcomes("TTTTTT"), pt.PAD, pt.outcomes("TN")],
    [pt.outcomes("TTTTTTTN")],
    [pt.outcomes("TTT"), b"\x02\x03\x20\x00", pt.outcomes("TTTTN")],
], ids=["short", "long", "with-other-packets"])
@pytest.mark.parametrize("size", [2, 4, 6, 8])
def test_every_form_of_packet_gives_the_same_path(code, outcomes, size):
    recording = hardware(code)
    recording.buffer(pt.sync(code["work"]), *outcomes, pt.target(code["back"], size),
                     pt.target(code["entry"], size), pt.outcomes("NT"),
                     pt.sync(code["back"]), pt.target(code["other"], size), pt.DISABLE)
    recording.write()
    assert path(code) == ["again>work"] * 7 + ["done>back", "back>entry", "entry>work", "done>back",
                                               "back>other", "enter>"]


def test_packets_may_be_split_between_records(code):
    recording = hardware(code)
    for part in (whole_run(code)[:3], whole_run(code)[3:]):
        recording.buffer(*part)
    recording.write()
    assert path(code) == WHOLE_RUN


def test_overflow_is_reported_in_place_and_decoding_goes_on(code):
    recording = hardware(code)
    recording.buffer(pt.sync(), pt.enable(code["entry"]), pt.outcomes("T"), pt.OVERFLOW,
                     pt.source(code["back"]), pt.target(code["other"]), pt.DISABLE)
    recording.write()
    assert path(code) == [">entry", "entry>work", "again>work", "Overflow packet", ">back",
                          "back>other", "enter>"]
    assert "1 gap in the trace: Overflow" in backtrail("report").stderr
    assert "gap in the trace" in backtrail("flow").stdout


def test_missing_code_is_reported_in_place_and_decoding_goes_on(code):
    recording = hardware(code)
    recording.buffer(pt.sync(), pt.enable(code["back"]), pt.target(NOWHERE), pt.outcomes("TNT"),
                     pt.target(code["other"]), pt.DISABLE)
    recording.write()
    assert path(code) == [">back", "back>?", "Failed to get instruction", ">other", "enter>"]
    assert f"ip {NOWHERE:#x} code 5" in traces.script("--itrace=e")[0]


def test_lost_data_is_reported_and_never_joined(code):
    recording = hardware(code)
    recording.buffer(pt.sync(), pt.enable(code["work"]), pt.outcomes("T"), overran=True)
    recording.buffer(pt.outcomes("TTT"), *whole_run(code))
    recording.write()
    assert path(code) == [">work", "again>work", "Lost trace data"] + WHOLE_RUN


@pytest.mark.parametrize("snapshots", [False, True])
@pytest.mark.parametrize("whole_runs", [0, 1])
def test_packets_before_the_first_synchronization_point_are_a_gap(code, snapshots, whole_runs):
    recording = hardware(code, snapshots=snapshots)
    recording.buffer(b"\x02\xff" + b"".join(whole_run(code))[2:], *whole_run(code) * whole_runs)
    recording.write()
    gaps = [] if snapshots and whole_runs else ["Bad packet"]  # a snapshot begins anywhere
    assert path(code) == gaps + WHOLE_RUN * whole_runs
    assert ("1 gap in the trace" in backtrail("report").stderr) == bool(gaps)


def test_padding_before_the_first_synchronization_point_is_no_gap(code):
    recording = hardware(code)
    recording.buffer(bytes(24), *whole_run(code))
    recording.write()
    assert path(code) == WHOLE_RUN


def test_no_damaged_byte_at_the_start_of_a_trace_loses_branches_silently():
    traces.record("true")
    branches = backtrail("script", "-F", "ip,addr").stdout
    whole = Path("perf.data").read_bytes()
    start = whole.index(pt.PSB)
    for at in range(start, whole.index(pt.PSB_END, start) + len(pt.PSB_END)):
        Path("perf.data").write_bytes(whole[:at] + bytes([whole[at] ^ 0xff]) + whole[at + 1:])
        result = backtrail("script", "-F", "ip,addr")
        assert "in the trace" in result.stderr or result.stdout == branches, at - start


def test_packets_that_do_not_fit_the_code_are_a_gap(code):
    recording = hardware(code)
    recording.buffer(pt.sync(code["back"]), pt.outcomes("T"), *whole_run(code))
    recording.write()
    assert path(code) == ["Trace doesn't match instruction"] + WHOLE_RUN


def test_buffers_of_cpus_are_merged_in_time_and_given_their_threads(code):
    recording = hardware(code, per_cpu=True)
    recording.fork(200)
    recording.start(200, cpu=1)
    once = [pt.enable(code["other"]), pt.DISABLE]
    for cpu, times in enumerate([(2, 5), (3, 4)]):
        recording.buffer(pt.sync(time=times[0] * SECOND), *once, pt.clock(times[1] * SECOND), *once,
                         tid=-1, cpu=cpu)
    recording.write()
    assert [line.split()[:3] for line in traces.script("--itrace=r", "-F", "tid,cpu,time")] == [
        ["100", "[000]", "2.000000:"], ["200", "[001]", "3.000000:"],
        ["200", "[001]", "4.000000:"], ["100", "[000]", "5.000000:"]]


def test_period_of_time_follows_the_clock_inside_a_loop(code):
    recording = hardware(code, per_cpu=True)
    rounds = [pt.clock(2 * SECOND + 1000 * i) + pt.outcomes("TTTTT") for i in range(1, 101)]
    recording.buffer(pt.sync(code["work"], 2 * SECOND), *rounds, tid=-1, cpu=0)
    recording.write()
    periods = [int(line) for line in traces.script("--itrace=i10us", "-F", "period")]
    assert periods[2:] == [100] * 9  # 10 us hold 50 rounds of two instructions


@pytest.mark.parametrize("recording", recordings("*intel-pt*"))
def test_real_trace_without_its_code_resumes_where_perf_does(recording, newest_perf):
    Path("empty").mkdir()

    def starts(tool):
        lines = traces.script("-i", recording, "--symfs", "empty", "--itrace=b", "--ns", "-F",
                              "tid,cpu,time,ip,addr", tool=tool)
        return {(*words[1:3], words[5]): words[0] for words in map(str.split, lines)
                if words[3:5] == ["0", "=>"]}

    # Each has its own rule for where to try again. At those places, time and thread must agree.
    ours, theirs = starts(BACKTRAIL), starts(newest_perf)
    common = ours.keys() & theirs.keys()
    assert len(common) > len(theirs) / 2 > 100
    assert all(ours[place] == theirs[place] for place in common)
    assert set(ours.values()) == set(theirs.values())


TAKEN = [("entry", "work"), ("again", "work"), ("again", "work"), ("done", "back"),
         ("back", "other")]


def write_bts(code, form):
    if form == "samples":
        recording = perfdata.Recording(perfdata.bts_event())
        recording.load(code)
        for source, target in TAKEN:
            recording.sample(code[source], addr=code[target], period=1)
    else:
        recording = hardware(code, kind="intel_bts")
        recording.buffer(*(recording.words([code[a], code[b], 0]) for a, b in TAKEN))
    recording.write()


def counts(*options):
    """From a report: the count of each row, by its other cells."""
    rows = backtrail("report", "-n", "-q", "-t", ";", "-g", "none", *options).stdout.splitlines()
    found = collections.Counter()
    for cells in (row.split(";") for row in rows if row.strip()):
        found[" ".join(cell.replace("[.]", "").strip() for cell in cells[2:])] += int(cells[1])
    return found


@pytest.mark.parametrize("form", ["samples", "buffer"])
def test_bts_feeds_every_view(code, form):
    write_bts(code, form)
    assert path(code) == WHOLE_RUN[1:-1]
    assert path(code, "cr") == ["entry>work", "done>back"]
    assert counts("-b", "-s", "symbol_from,symbol_to") == {
        "entry work": 1, "work work": 2, "work entry": 1, "entry other": 1}
    assert counts("--itrace=i1i", "-s", "sym") == {"entry": 2, "work": 7}
    assert "Samples: 5 " in backtrail("report", "--branch-history").stdout
    assert [line.split()[0] for line in backtrail("flow").stdout.splitlines()] == [
        "entry", "work", "other"]


@pytest.mark.parametrize("letters", ["be", "cre", "i997ie"])
def test_long_trace_decodes_as_in_perf_with_any_number_of_threads(newest_perf, letters):
    text = b"".join(b"%d\n" % (i * 7919 % 10007) for i in range(3000))
    traces.record("sort", "-n", input=text, binary=True)
    options = (f"--itrace={letters}", "-F", "flags,ip,addr" if "i" not in letters else "period,ip")
    expected = traces.script(*options, tool=newest_perf)
    assert len(expected) > 3000
    for threads in (1, 3):
        assert traces.script(*options, "-j", threads) == expected


def test_branch_stacks_of_instructions_are_perfs(build, newest_perf):
    traces.record(build("trace_loops.c", "-O1", "-g"))

    def stacks(tool):
        lines = traces.script("--itrace=i1009il8", "-F", "ip,brstack", tool=tool)
        return [re.sub(r"/\S/\S/\S/\S*", "", line).split() for line in lines]

    # perf also lists where the trace stops and starts, with an address of 0.
    pairs = [pair for pair in zip(stacks(BACKTRAIL), stacks(newest_perf), strict=True)
             if not any("0x0" in entry.split("/") for entry in pair[1])]
    assert len(pairs) > 3000 and all(len(ours) == 9 for ours, _ in pairs)
    assert all(ours == theirs for ours, theirs in pairs)


def test_report_counts_each_single_stepped_instruction(build, monkeypatch):
    program = traces.cases(build, "-static")
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0")
    run(need("setarch"), "-R", build("trace_stepper.c", "-O1"), "steps", program, "jumps")
    run(need("setarch"), "-R", BACKTRAIL, *traces.RECORD, program, "jumps")
    steps = [int(line, 16) for line in Path("steps").read_text().split()]
    stepped = collections.Counter(here for here, there in zip(steps, steps[1:] + [0])
                                  if here != there)
    assert {int(ip, 16): count for ip, count in counts("-s", "ip").items()} == stepped


def test_report_counts_each_branch(build):
    traces.record(build("trace_flow.c", "-O2", "-g"), check=False)
    found = counts("-b", "-s", "symbol_from,symbol_to")
    assert (found["loops leaf"], found["loops other"]) == (1000 + 5 * 3, 5)
    assert (found["ping pong"], found["pong ping"]) == (500, 500)
    assert sum(found.values()) == sum(bool(b.source and b.target) for b in traces.branches())


@pytest.mark.parametrize("options", [[], ["--from", "quick"]])
def test_branches_has_exact_trip_counts(build, options):
    traces.record(build("trace_loops.c", "-O1", "-g"), options=options)
    table = json.loads(backtrail("branches", "-S", "quick", "--kind", "loop", "--json").stdout)
    loop, = table["branches"]
    assert table["exact"]
    assert (loop["executions"], loop["taken"], loop["trip_count"]) == (300000, 299999, 300000)


def test_branches_counts_those_not_taken_at_the_ends_of_a_trace(code):
    recording = hardware(code)
    recording.buffer(pt.sync(), pt.enable(code["work"]), pt.outcomes("TN"), pt.source(code["done"]),
                     pt.DISABLE)
    recording.write()
    loop, = json.loads(backtrail("branches", "--json").stdout)["branches"]
    assert (loop["executions"], loop["taken"], loop["trip_count"]) == (2, 1, 2)


def test_histories_are_weighted_by_executions_and_not_by_time(build):
    traces.record(build("trace_loops.c", "-O1", "-g"))
    report = backtrail("report", "--branch-history", "-s", "sym").stdout
    shares = {name: float(share) for share, name in re.findall(r"([\d.]+)%  \[\.\] (\w+)", report)}
    assert shares["quick"] > 45 and shares["quick"] == pytest.approx(shares["slow"], abs=0.1)
    assert "executions, not time" in report


def test_period_of_time_without_a_clock_counts_instructions_and_says_so():
    traces.record("true")
    result = backtrail("script", "--itrace=i10us", "-F", "period")
    assert set(result.stdout.split()) == {"10000"}
    assert "taken as 10000 instructions" in result.stderr


def test_other_records_keep_their_place_among_the_branches(build):
    traces.record(traces.cases(build), "plugins", *traces.plugins(build))
    text = "\n".join(traces.script("--show-mmap-events", "-F", "ip,sym"))
    first_mapping = text.index(str(traces.plugins(build)[0]))
    assert text.index(" main\n") < first_mapping < text.index(" first_plugin")


def test_requests_own_commands():
    backtrail("record", "-e", "branches:u", "-c", "1", "-d", "ls")
    lines = traces.script("-F", "ip,addr,sym,symoff,dso")
    assert any(re.fullmatch(r" +\w+ \S+ \(\S+/ls\) => +\w+ __libc_start_main\S*\+0x0 \(.*libc.*\)",
                            line) for line in lines)


@pytest.mark.parametrize("letters,message", [
    ("x", "not one of the letters"), ("l", "samples of i"), ("i5t", "ticks"),
    ("il0", "from 1 to"), ("i" + "9" * 30, "too large")])
def test_bad_letters_are_errors(code, letters, message):
    write_bts(code, "samples")
    result = backtrail("script", f"--itrace={letters}", check=False)
    assert result.returncode != 0 and message in result.stderr


def test_cut_trace_is_read_up_to_the_cut(build):
    traces.record(build("trace_loops.c", "-O1", "-g"), options=["-o", "whole.data"])
    whole = Path("whole.data").read_bytes()
    expected = traces.script("-i", "whole.data", "--itrace=c", "-F", "ip,addr")
    Path("perf.data").write_bytes(whole[:-200])
    assert traces.script("--itrace=c", "-F", "ip,addr") == expected


def test_damaged_packets_never_crash_a_view():
    traces.record("true")
    whole = Path("perf.data").read_bytes()
    start = whole.index(pt.PSB)
    generator = random.Random(1)
    for view in [["script"], ["script", "--itrace=i7il4e"], ["report"], ["report", "-b"], ["flow"],
                 ["flow", "--lines", "--tail", "9"]] * 3:
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[start + generator.randrange(6000)] = generator.randrange(256)
        Path("perf.data").write_bytes(damaged)
        assert "in the trace" in backtrail(*view).stderr


@pytest.mark.parametrize("offset", [0, 8, 4096])
def test_a_later_snapshot_counts_wherever_in_the_ring_it_lies(code, offset):
    recording = hardware(code, snapshots=True)
    recording.buffer(*whole_run(code) * 2, offset=16)
    recording.buffer(b"\x06" * 16, pt.sync(), pt.enable(code["other"]), pt.DISABLE, offset=offset)
    recording.write()
    assert path(code) == WHOLE_RUN * 2 + ["Lost trace data", ">other", "enter>"]


def test_what_two_snapshots_share_counts_once(code):
    runs = [b"".join([pt.sync(), pt.enable(code["entry"]), pt.outcomes("T" * trips + "NT"),
                      pt.target(code["other"]), pt.DISABLE]) for trips in range(4)]
    recording = hardware(code, snapshots=True)
    recording.buffer(*runs[:3], offset=4000)
    recording.buffer(runs[1][5:], *runs[2:], offset=24)
    recording.write()
    assert path(code) == [step for trips in range(4) for step in
                          [*WHOLE_RUN[:2], *["again>work"] * trips, *WHOLE_RUN[4:]]]


def test_snapshots_of_bts(code):
    steps = ["entry>work", "again>work", "done>back", "back>other"]
    recording = hardware(code, kind="intel_bts", snapshots=True)
    entries = [recording.words([*(code[end] for end in step.split(">")), 0]) for step in steps]
    recording.buffer(*entries[:3], offset=48)
    recording.buffer(*entries[1:], offset=0)
    recording.write()
    assert path(code) == steps
