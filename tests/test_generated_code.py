"""perf-PID.map and jitdump."""
import re
from pathlib import Path

import pytest

from support import named, packets
from support.binaries import Binary
from support.generated import JitDump
from support.named import chains_by, findings, names
from support.perfdata import CALLCHAIN, PLAIN, SAMPLE_ID_ALL, Event, Recording
from support.programs import FIXTURES, backtrail, need, run

CODE = 0x7f00abcd0000
MAP = f"""{CODE:x} a0 JS:*first /a b.js:1
{CODE + 0xa0:#x} 0x40 void Second.run(int, long)
"""


def jit_recording(monotonic=True):
    recording = Recording(Event(fields=PLAIN | CALLCHAIN, flags=(SAMPLE_ID_ALL, 25), clock=1)
                          if monotonic else Event(fields=PLAIN | CALLCHAIN))
    recording.mmap("//anon", CODE, 0x10000, protection=7)
    return recording


def names_by_map(text, offsets):
    Path("tmp").mkdir(exist_ok=True)
    Path("tmp/perf-100.map").write_bytes(text.encode())
    recording = jit_recording()
    for offset in offsets:
        recording.sample(CODE + offset)
    recording.write()
    return names("--symfs", ".")


@pytest.mark.parametrize("saved", [
    str, str.rstrip, lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r"),
    lambda text: text.replace("\n", " \t\n\n"), lambda text: "# no symbol\n12 zz x\n" + text,
    lambda text: re.sub(r"^\w+ \w+", lambda numbers: numbers[0].upper(), text, flags=re.M)])
def test_perf_map_as_people_save_it(saved):
    assert names_by_map(saved(MAP), [0x9f, 0xa0, 0xe0]) == [
        "JS:*first /a b.js:1", "void Second.run(int, long)", None]
    assert "reused-addresses" not in findings("--symfs", ".")


def test_in_a_perf_map_the_later_entry_wins_and_doctor_says_so():
    assert names_by_map(f"{CODE:x} 100 old\n{CODE + 0x40:x} 20 new\n", [0, 0x40, 0x5f, 0x60]) == [
        "old", "new", "new", "old"]
    assert findings("--symfs", ".")["reused-addresses"]["percent"] == 50


def test_a_missing_perf_map():
    recording = jit_recording()
    recording.sample(CODE)
    recording.write()
    finding = findings("--symfs", ".")["missing"]
    assert "./tmp/perf-100.map" in finding["searched"] and "--perf-prof" in finding["cure"]


def write_dump(tmp_path, dump, recording):
    (tmp_path / "jit-100.dump").write_bytes(dump.bytes)
    recording.mmap(tmp_path / "jit-100.dump", 0x10000, 4096)


def reusing_dump(order="<"):
    dump = JitDump(order)
    dump.load(2 * 10**9, CODE, bytes(32), "old", [(CODE + 4, "/s/a.js", 7), (CODE + 16, None, 9)])
    dump.add(99, 0, b"a record from the future")
    dump.load(4 * 10**9, CODE, bytes(16), "new")
    dump.move(6 * 10**9, CODE + 0x100, 0)
    return dump


def sample_over_time(recording):
    for second, offset in [(1.5, 4), (3, 0), (3, 4), (3, 31), (5, 4), (5, 0x104), (7, 0x104)]:
        recording.sample(CODE + offset, [CODE + offset], time=int(second * 10**9))
        recording.mmap("//anon", CODE, 0x10000, protection=5)  # as after each mprotect
    recording.write()


@pytest.mark.parametrize("order", "<>")
def test_jitdump_follows_time(tmp_path, order):
    recording = jit_recording()
    write_dump(tmp_path, reusing_dump(order), recording)
    sample_over_time(recording)
    assert backtrail("script", "-G", "-F", "ip,sym").stdout.split()[1::2] == [
        "[unknown]", "old", "old", "old", "new", "[unknown]", "old"]
    assert sorted(chains_by("sym")["[.] old"]) == [
        ["old a.js:7"], ["old a.js:7"], ["old a.js:9"], ["old+0x0"]]
    assert "reused-addresses" not in findings()


def test_jitdump_with_another_clock(tmp_path):
    recording = jit_recording(monotonic=False)
    write_dump(tmp_path, reusing_dump(), recording)
    sample_over_time(recording)
    assert backtrail("script", "-G", "-F", "ip,sym").stdout.split()[1::2] == [
        "new", "new", "new", "old", "new", "old", "old"]
    assert findings()["reused-addresses"]["samples"] == 4


def test_a_cut_jitdump_and_an_exec(tmp_path):
    dump, recording = reusing_dump(), jit_recording()
    dump.bytes = dump.bytes[:-70]
    write_dump(tmp_path, dump, recording)
    recording.sample(CODE, time=3 * 10**9)
    recording.comm("next", is_exec=True)
    recording.sample(CODE + 1)
    recording.write()
    assert names() == ["old", None]


def test_node(perf):
    run(perf, "record", "-k", "mono", "-g", "-e", "cpu-clock:u", "-NB", "-o", "perf.data",
        need("node"), "--perf-prof", "--no-turbo-inlining", FIXTURES / "generated_spin.js")
    chains = [chain for name, chains in chains_by("sym").items() if "*hotLoop" in name
              for chain in chains]
    lines = [chain[0].split()[-1] for chain in chains]
    in_loop = lines.count("generated_spin.js:3") + lines.count("generated_spin.js:4")
    assert in_loop > 0.95 * len(lines) > 50
    assert lines.count("generated_spin.js:4") > lines.count("generated_spin.js:3")


def test_java(perf):
    run(need("javac"), "-d", ".", FIXTURES / "GeneratedSpin.java")
    output = run(perf, "record", "-g", "-e", "cpu-clock:u", "-NB", "-o", "perf.data", need("java"),
                 "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                 "-XX:+PreserveFramePointer", "-XX:-Inline", "GeneratedSpin").stdout
    try:
        chains = chains_by("sym", label="function")["[.] long GeneratedSpin.hotLoop(int)"]
    finally:
        Path(f"/tmp/perf-{output.split()[0]}.map").unlink()
    whole = sum(any("JavaMain" in name for name in chain) for chain in chains)
    assert whole > 0.9 * len(chains) > 50


def test_flow_has_the_lines_of_generated_code(tmp_path):
    Path("a.js").write_text("function spin() {\n  first();\n  second();\n}\n")
    dump = JitDump()
    dump.load(0, CODE, b"\x90\x90\x0f\x05", "spin",  # nop, nop, syscall
              [(CODE, str(tmp_path / "a.js"), 2), (CODE + 1, None, 3)])
    recording = packets.HardwareTrace()
    recording.mmap("//anon", CODE, 0x10000, protection=7)
    write_dump(tmp_path, dump, recording)
    recording.start()
    recording.buffer(packets.sync(), packets.enable(CODE), packets.DISABLE)
    recording.write()
    assert re.search(r"spin.*first\(\);.*second\(\);", backtrail("flow", "--lines").stdout, re.S)


@pytest.mark.parametrize("here", [True, False])
def test_the_files_of_perf_inject_are_used(build, tmp_path, here):
    """Their mappings cover just the code, and have the generation 1."""
    path = tmp_path / "jitted-100-7.so"
    run("cp", build("trace_path.S", "-nostdlib", "-shared", "-Wl,--build-id=none"), path)
    binary = Binary(path)
    ((offset, address, size),) = binary.code_segments
    recording = named.made_here(Recording()) if here else Recording()
    recording.add_with_identity(10, recording.pack(
        "iiQQQIIQQII", 100, 100, CODE, size, offset, 0, 0, path.stat().st_ino, 1, 5, 1) +
        bytes(path).ljust(len(bytes(path)) // 8 * 8 + 8, b"\0"))
    recording.sample(CODE + binary["work"] - address)
    recording.write()
    assert names() == ["work"]
