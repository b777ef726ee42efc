"""Records, fields and flags that change what a sample means."""
import struct

import pytest

from support import perfdata as p
from support.binaries import Binary
from support.exports import folded
from support.named import chains_by, findings
from support.perfdata import Branch, Event, Recording
from support.programs import backtrail, need, run
from support.reports import by_symbol, report

IN_KERNEL = p.KERNEL_START + 0x40


@pytest.fixture(scope="module")
def program(build):
    return Binary(build("record_calls.c", "-O1", "-fno-omit-frame-pointer", "-no-pie"))


@pytest.fixture(scope="module")
def code(build):
    return Binary(build("trace_path.S", "-nostdlib", "-static", "-Wl,-e,entry,--build-id"))


def periods(*options):
    rows = by_symbol(report("--no-children", "-g", "none", "-F", "period,sym", *options))
    return {name: int(row["Period"]) for name, row in rows.items()}


def deferring(code, **options):
    recording = Recording(Event(fields=p.PLAIN | p.CALLCHAIN | p.WEIGHT,
                                flags=(p.SAMPLE_ID_ALL, p.DEFER_CALLCHAIN)), **options)
    recording.load(code)
    return recording


@pytest.mark.parametrize("form", ["file", "pipe", "zstd"])
@pytest.mark.parametrize("big_endian", [False, True])
def test_deferred_frames_join_the_samples_with_their_cookie(code, form, big_endian):
    recording = deferring(code, big_endian=big_endian)
    recording.fork(100, 101)
    recording.sample(IN_KERNEL, [IN_KERNEL], tid=101, cookie=1, period=7)  # it then sleeps
    for cookie in range(2, 1002):
        recording.sample(IN_KERNEL, [IN_KERNEL], cookie=cookie, period=1)
        recording.sample(code["work"], cookie=cookie, period=2)
        recording.deferred_chain(cookie, [code["work"], code["back"]])
        recording.sample(IN_KERNEL, [IN_KERNEL], cookie=cookie, period=3)
        recording.finish_round()
    recording.deferred_chain(1, [code["other"]], tid=101)
    recording.write(form=form)
    assert folded() == {"program;entry;work;[unknown]": 4000, "program;entry;work": 2000,
                        "program;other;[unknown]": 7}
    assert backtrail("script", "-F", "ip,sym").stdout.count(" entry") == 3000


def test_deferred_frames_that_never_came_are_said_to_be_missing(code):
    recording = deferring(code)
    recording.sample(code["work"], cookie=1)
    recording.sample(code["other"], cookie=2)
    recording.deferred_chain(2, [code["other"]])
    recording.write()
    assert folded() == {"program;[truncated];work": 1000, "program;other": 1000}
    assert findings()["no-deferred-frames"]["samples"] == 1


def test_a_wait_is_read_from_the_raw_data_of_its_sample(code):
    recording = Recording(Event("offcpu-time", p.PLAIN | p.RAW, type=1, config=10))
    recording.load(code)
    recording.fork(100, 101)
    recording.comm("sleeper", tid=101)

    def wait(ids, nanoseconds, *chain, time=None):
        raw = struct.pack("<ii", *ids) + recording.words(
            [nanoseconds, 1 + len(chain), p.CONTEXT_USER, *chain, 0])
        recording.sample(IN_KERNEL, pid=0, period=1, raw=raw, time=time)

    wait((101, 100), 9 * 10**9, code["work"], code["back"])
    wait((100, 101), 10**9, code["other"], time=2**64 - 2**32)
    recording.write()
    assert folded() == {"sleeper;entry;work": 9 * 10**9, "sleeper;other": 10**9}
    assert backtrail("script", "-F", "pid,tid").stdout.split() == ["100/101"] * 2
    assert periods("--time", "100%/1") == {"work": 9 * 10**9}


def test_samples_that_a_filter_dropped_are_not_lost(code):
    recording = Recording()
    recording.sample(recording.load(code)["work"])
    recording.add_with_identity(p.LOST_SAMPLES, recording.words([500]), 1 << 15, time=0)
    recording.add_with_identity(p.LOST_SAMPLES, recording.words([3]), 0, time=0)
    recording.write()
    assert findings()["lost"]["samples"] == 3


def test_branches_on_a_wrong_path_were_not_executed(code):
    recording = Recording(p.branch_event())
    recording.load(code)
    recording.sample(code["back"], branches=[
        Branch(code["done"], code["back"], speculation=3),
        Branch(code["onward"], code["other"], speculation=1),
        Branch(code["entry"], code["work"], speculation=2)])
    recording.write()
    rows = report("-b", "-s", "symbol_from,symbol_to")
    assert sorted((row["Source Symbol"][4:], row.percent()) for row in rows) == [
        ("entry", 50), ("work", 50)]


def test_an_aarch64_leaf_gets_its_caller_from_the_link_register(build):
    path = build("stacks_aarch64.c", "--target=aarch64-linux-gnu", "-O2", "-nostdlib", "-static",
                 "-fuse-ld=lld", "-DSIGNAL=0", "-fno-omit-frame-pointer", compiler="clang-19")
    state = run(need("qemu-aarch64"), path, binary=True).stdout
    registers = struct.unpack_from("33Q", state)
    callers, record = [], registers[29]
    while record:  # as the kernel walks
        record, address = struct.unpack_from("2Q", state, 33 * 8 + record - registers[31])
        callers.append(address)
    recording = Recording(Event(fields=p.PLAIN | p.CALLCHAIN | p.REGS_USER,
                                user_registers=1 << 30), arch="aarch64")
    recording.load(Binary(path))
    link = registers[30]
    recording.sample(registers[32], [registers[32], *callers], registers={30: link})
    # Back from the leaf, the register is stale.
    recording.sample(link, [link, *callers], registers={30: link})
    recording.write()
    rest = ["middle", "outer", "begin", "_start"]
    assert sorted(chains_by("dso", label="function")["stacks_aarch64"]) == [["leaf", *rest], rest]
    assert "skipped-callers" not in findings()


@pytest.mark.parametrize("event,change,named", [
    (Event(), lambda r: r.add(23, bytes(32)), "1 record of type 23"),
    (Event(), lambda r: r.add(99, bytes(8)), "1 record of type 99"),
    (Event(), lambda r: r.features.update({60: bytes(8)}), "feature 60"),
    (Event(), lambda r: r.add(72, bytes(104)), "had 1 error"),
    (Event(), lambda r: r.add_with_identity(11, r.words([0, 8, 4])), "as having holes"),
    (Event(), lambda r: r.add_with_identity(p.MMAP, bytes(32) + b"/cut\0\0\0\0", 2 | 1 << 12),
     "--proc-map-timeout"),
    (Event(fields=p.PLAIN | 1 << 27), None, "bit 27 of sample_type"),
    (Event(fields=p.PLAIN | 1 << 20), None, "--aux-sample"),
    (Event(flags=(p.SAMPLE_ID_ALL, 45)), None, "bit 45 of an event's flags"),
    (Event(flags=(p.SAMPLE_ID_ALL, 31)), None, "aux-output"),
    (p.branch_event(branch_filter=8 | 1 << 25), None, "bit 25 of branch_sample_type")])
def test_what_is_not_understood_is_named(code, event, change, named):
    recording = Recording(event)
    recording.sample(recording.load(code)["work"])
    if change:
        change(recording)
    recording.write()
    for command in ("report", "script"):
        assert named in backtrail(command).stderr
    assert named in " ".join(backtrail("doctor").stdout.split())
    assert "left-out" in findings()


def test_a_recording_of_the_newest_perf_is_understood_whole(program, newest_perf):
    run(newest_perf, "record", "-e", "cpu-clock:u", "-g", "-N", "-o", "perf.data", program.path)
    assert "left-out" not in findings()


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_slices_of_a_recording_that_does_not_state_its_span(code, form):
    recording = Recording()
    recording.load(code)
    for second in range(10, 21):
        recording.sample(code["work" if second < 12 else "other"], time=second * 10**9, period=1)
    recording.sample_times.clear()
    recording.write(form=form)
    assert periods("--time", "20%/1") == {"work": 2}
    assert periods("--time", "20%-100%") == {"other": 9}


def test_own_recording_states_its_span(program, perf):
    backtrail("record", "-z=3", "-e", "cpu-clock:u", program.path)
    times = [line.strip(" :") for line in
             run(perf, "script", "-F", "time").stdout.splitlines()]
    header = run(perf, "report", "--header-only").stdout
    assert f"first sample : {times[0]}" in header and f"last sample : {times[-1]}" in header
    assert "level = 3" in header
    assert 0 < len(backtrail("script", "--time", "50%/1").stdout.splitlines()) < len(times)
