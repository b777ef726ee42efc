"""Recordings that are cut, unfinished or damaged, and input past the limits."""
import random
import re
import resource
import struct
from pathlib import Path

import pytest

from support import perfdata
from support.binaries import Binary
from support.named import findings, names, sampled_at, with_chains
from support.perfdata import Event, Recording
from support.programs import backtrail, is_sanitized, run

COUNT = 1000


@pytest.fixture
def recording():
    """Each sample's period is its number, from 1."""
    recording = with_chains()
    recording.mmap("/bin/program", 0x400000, 0x10000)
    for number in range(1, COUNT + 1):
        recording.sample(0x400000 + number, [0x400000 + number] * (1 + number % 5), period=number)
        if number % 100 == 0:
            recording.finish_round()
    return recording


def spans(recording, data):
    """Where each sample starts and ends in `data`, by number."""
    at, found = data.index(recording.records[0]), {}
    for record in recording.records:
        if record[0] == perfdata.SAMPLE:
            found[len(found) + 1] = (at, at + len(record))
        at += len(record)
    return found


def read(data, piped=False):
    Path("perf.data").write_bytes(data)
    result = backtrail("script", "-G", "-F", "period", *(["-i", "-"] if piped else []),
                       **({"input": bytes(data)} if piped else {}))
    return [int(word) for word in result.stdout.split()], result.stderr


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("into", [0, 3, 8, 29])
def test_cut_short(recording, form, into):
    data = getattr(recording, form)()
    periods, warning = read(data[:spans(recording, data)[601][0] + into], form == "as_pipe")
    assert periods == list(range(1, 601))
    assert "cut short" in warning or (form, into) == ("as_pipe", 0)
    if form == "as_file":
        assert int(re.search(r"about (\d+) more", warning)[1]) == pytest.approx(400, abs=10)
        assert findings()["damaged"]["percent"] == pytest.approx(40, abs=1)


def test_never_finished(recording):
    data = bytearray(recording.as_file())
    data[48:56] = bytes(8)
    periods, warning = read(data[:spans(recording, data)[COUNT][1] - 5])
    assert periods == list(range(1, COUNT))
    assert "never finished" in warning


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("seed", range(12))
def test_damage_in_the_middle_costs_only_the_samples_it_touches(recording, form, seed):
    chance = random.Random(seed)
    data = bytearray(getattr(recording, form)())
    places = spans(recording, data)
    touched = set()
    for near in (200, 500, 800):
        start, size = places[near][0] + chance.randrange(400), chance.randrange(200, 3000)
        data[start:start + size] = [chance.randbytes(size), bytes(size), b"\xff" * size][seed % 3]
        touched |= {n for n, (begin, end) in places.items() if begin < start + size and end > start}
    periods, warning = read(data, form == "as_pipe" and seed % 2)
    assert set(places) - touched <= set(periods) <= set(places)
    assert len(periods) == len(set(periods))
    assert "3 damaged places" in warning
    unread = int(re.search(r"about (\d+) more", warning)[1])
    assert unread == pytest.approx(COUNT - len(periods), abs=5)


@pytest.mark.parametrize("size", [0, 7, 24, 300, 65528])
def test_a_wrong_size_swallows_no_neighbour(recording, size):
    data = bytearray(recording.as_file())
    struct.pack_into("H", data, spans(recording, data)[900][0] + 6, size)
    periods, warning = read(data)
    assert periods == [number for number in range(1, COUNT + 1) if number != 900]
    assert "skipped" in warning


def test_garbage_that_looks_like_a_compressed_record_swallows_nothing(recording):
    data = bytearray(recording.as_file())
    places = spans(recording, data)
    start = places[500][0]
    struct.pack_into("QIHH", data, start, 0, perfdata.COMPRESSED, 0, places[550][0] - start - 8)
    assert read(data)[0] == [number for number in range(1, COUNT + 1) if number != 500]


def test_compressed_records_end_at_a_gap(recording):
    parts = [b"".join(recording.records[at:at + 400]) for at in (0, 400, 800)]
    first, second, third = (recording.compressed(part) for part in parts)
    recording.compressed = lambda _: first + bytes(100) + second[100:] + third
    periods, warning = read(recording.as_file(compress=True))
    kept = {number for number, (begin, _) in spans(recording, b"".join(parts)).items()
            if not len(parts[0]) <= begin < len(parts[0]) + len(parts[1])}
    assert periods == sorted(kept)
    assert "could not be saved" in warning


def limited(*arguments):
    """Runs with 2 GB of data, unless a sanitizer needs its terabytes."""
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
    result = backtrail(*arguments, check=False, timeout=60,
                       preexec_fn=None if is_sanitized() else limit)
    assert result.returncode in (0, 1) and "out of memory" not in result.stderr
    return result


def zstd_run(block, count):
    """A frame that repeats one byte for `count` blocks of 128 KiB."""
    repeat = (128 << 10) << 3 | 1 << 1
    return (b"\x28\xb5\x2f\xfd\x00\x58" + (repeat.to_bytes(3, "little") + block) * (count - 1) +
            (repeat | 1).to_bytes(3, "little") + block)


def test_too_many_events():
    event = Recording(Event(attr_size=64))
    description = event.framed(perfdata.ATTR, event.attr(event.events[0]))
    Path("perf.data").write_bytes(event.as_pipe()[:16] + description * 65537)
    assert "more than 65536 events" in limited("report", "--stdio").stderr


def test_a_bomb_in_compressed_records(recording):
    bomb = zstd_run(b"\x01", 500_000)
    recording.records += [recording.framed(perfdata.COMPRESSED, bomb[at:at + 60000])
                          for at in range(0, len(bomb), 60000)]
    recording.write()
    assert "over the limit of 1000-fold" in limited("report", "--stdio").stderr


@pytest.mark.parametrize("blocks, cause", [(2**20, "limit of 16 GiB"),
                                           (2**15, "limit of 1000-fold")])
def test_a_bomb_in_a_debug_section(build, tmp_path, blocks, cause):
    Path("bomb").write_bytes(struct.pack("IIQQ", 2, 0, blocks << 17, 1) + zstd_run(b"\0", blocks))
    run("objcopy", "--update-section=.debug_info=bomb", build("names_plain.c", "-g"), "program")
    data = bytearray(Path("program").read_bytes())
    number = int(re.search(r"\[ *(\d+)\] \.debug_info", run("readelf", "-SW", "program").stdout)[1])
    data[struct.unpack_from("Q", data, 40)[0] + 64 * number + 9] |= 8  # SHF_COMPRESSED
    Path("program").write_bytes(data)
    sampled_at(Binary(tmp_path / "program"), ["work"])
    result = limited("report", "--stdio")
    assert cause in result.stderr and "work" in result.stdout


@pytest.mark.parametrize("depth, is_read", [(1000, True), (200_000, False)])
def test_nesting_in_dwarf(tmp_path, depth, is_read):
    Path("deep.s").write_text(f"""
        .text; .globl f; .type f, @function; f: ret; .size f, 1
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0, 0
        .byte 2, 0x2e, 1, 0x11, 1, 0x12, 0x0b, 0, 0
        .byte 3, 0x1d, 1, 0x11, 1, 0x12, 0x0b, 3, 8, 0, 0, 0
        .section .debug_info
        .long 2f - 1f; 1: .short 4; .long 0; .byte 8
        .byte 1; .quad f; .byte 1, 2; .quad f; .byte 1
        .rept {depth}; .byte 3; .quad f; .byte 1; .asciz "inner"; .endr
        .fill {depth + 2}; 2:""")
    run("gcc", "-nostdlib", "-static", "-Wl,-e,f", "deep.s", "-o", "deep")
    sampled_at(Binary(tmp_path / "deep"), ["f"])
    result = limited("report", "--stdio", "--no-children", "-g", "folded")
    assert result.stdout.count("inner (inlined)") == (depth + 1 if is_read else 0)
    assert ("nest deeper than 1024" in result.stderr) != is_read


def doubling_name(steps):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    reference = ["S_"] + [f"S{digits[n // 36].lstrip('0')}{digits[n % 36]}_" for n in range(steps)]
    return "_Z1f1AIiiE" + "".join(f"S_I{reference[n]}{reference[n]}E" for n in range(1, steps))


@pytest.mark.parametrize("name, spelled", [
    ("_Z1f" + "P" * 500 + "i", "f(int" + "*" * 500 + ")"), ("_Z1f" + "P" * 16000 + "i", None),
    ("_Z1f" + "1AI" * 4000 + "i" + "E" * 4000, None), ("_Z1f" + "F" * 16000, None),
    (doubling_name(3), "f(A<int, int>, A<A<int, int>, A<int, int> >, A<A<A<int, int>, A<int, int> >"
                       ", A<A<int, int>, A<int, int> > >)"), (doubling_name(60), None),
    ("_R" + "I" * 16000, None), ("_RINvC1a1b" + "S" * 16000 + "hE", None),
    ("_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE", None), ("_RNvB_1a", None),
    ("_RNvC1a8DGEMM_NN", "a::DGEMM_NN")], ids=range(11))
def test_nesting_in_mangled_names(build, tmp_path, name, spelled):
    run("objcopy", f"--redefine-sym=work={name}", build("names_plain.c"), "program")
    sampled_at(Binary(tmp_path / "program"), [name])
    limited("report", "--stdio")
    assert names() == [spelled or name]


def test_the_deepest_stacks(build):
    program = Binary(build("stacks_stepped.c", "-O1", "-fno-omit-frame-pointer", "-no-pie"))
    call = program.call("saves_registers", "leaf")
    recording = with_chains()
    recording.load(program)
    recording.sample(call.address, [call.address] + [call.end] * 8000)
    recording.write()
    result = limited("report", "--stdio", "--no-children", "-g", "folded")
    assert result.stdout.count("saves_registers") == 8002
