"""The forms that a recording comes in, and input that is no recording."""
import random
import struct
from pathlib import Path

import pytest

from support.perfdata import (BRANCH_STACK, CALLCHAIN, CPU, IDENTIFIER, PLAIN, Branch, Event,
                              Recording)
from support.programs import backtrail, run
from support.reports import report

FIELDS = "comm,tid,cpu,time,period,event,ip,dso,brstack"
LINES = ("program     100 [001]     2.000000:          7 cycles: \n"
         "\t            1010 (/bin/one)\n\t            1020 (/bin/one)\n"
         " 0x1004 (/bin/one)/0x1008 (/bin/one)/M/-/A/300/COND/- \n"
         "         program     100 [000]     3.000000:          9 misses: "
         "             1030 (/bin/two)\n")


def two_samples(big_endian=False, attr_size=128):
    common = PLAIN | CPU | IDENTIFIER
    recording = Recording(
        Event("cycles", common | CALLCHAIN | BRANCH_STACK, branch_filter=8, attr_size=attr_size),
        Event("misses", common, config=3, attr_size=attr_size), big_endian=big_endian)
    recording.mmap("/bin/one", 0x1000, 0x1000)
    # Out of order, as the buffers of two CPUs are.
    recording.sample(0x1030, event=1, period=9, time=3 * 10**9)
    recording.sample(0x1010, [0x1010, 0x1020], [Branch(0x1004, 0x1008, False, 300, True, type=1)],
                     period=7, cpu=1, time=2 * 10**9)
    recording.mmap("/bin/two", 0x1000, 0x1000, time=25 * 10**8)
    return recording


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("form", ["file", "zstd", "pipe", "directory"])
def test_every_form_reads_the_same(form, big_endian):
    path = two_samples(big_endian).write(form=form)
    assert backtrail("script", "-F", FIELDS).stdout == LINES
    if form != "directory":
        assert backtrail("script", "-F", FIELDS, "-i", "-", input=path.read_bytes()).stdout == LINES


@pytest.mark.parametrize("big_endian", [False, True])
def test_perf_agrees_about_the_writer_of_these_tests(newest_perf, big_endian):
    two_samples(big_endian).write()
    assert run(newest_perf, "script", "-F", FIELDS, "-i", "perf.data").stdout == LINES


def test_unknown_records_and_longer_attributes_are_skipped():
    recording = two_samples(attr_size=200)
    for kind in [55, 200, 40000]:
        recording.records.insert(2, recording.framed(kind, bytes(24)))
    recording.write()
    assert backtrail("script", "-F", FIELDS).stdout == LINES


def test_lost_samples_are_reported():
    recording = Recording()
    recording.sample(0x1000)
    recording.lost(3)
    recording.write()
    result = backtrail("report")
    assert "# Total Lost Samples: 3\n" in result.stdout
    assert "lost 3 samples" in result.stderr


def test_header_only():
    two_samples().write()
    text = backtrail("report", "--header-only").stdout
    assert "# hostname : elsewhere\n" in text and "# event : name = misses," in text
    assert "Overhead" not in text
    assert backtrail("report", "--header").stdout.startswith(text)


def with_word(data, offset, value):
    return data[:offset] + struct.pack("<Q", value) + data[offset + 8:]


@pytest.mark.parametrize("spoil, cause", [
    (None, "No such file"), (lambda data: b"", "empty"),
    (lambda data: b"#!/bin/sh\n" * 30, "not a"), (lambda data: data[:60], "cut short"),
    (lambda data: with_word(data, 16, 1), "event"),
    (lambda data: with_word(data, 32, 2**60), "event"),
])
@pytest.mark.parametrize("command", ["report", "script", "evlist"])
def test_unreadable_input_gets_one_message(command, spoil, cause):
    if spoil:
        Path("bad.data").write_bytes(spoil(two_samples().as_file()))
    result = backtrail(command, "-i", "bad.data", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.count("\n") == 1 and "bad.data" in result.stderr and cause in result.stderr


def test_a_cut_recording_gives_what_it_has():
    recording = Recording()
    for _ in range(10):
        recording.sample(0x1000)
    data = recording.as_file()
    Path("perf.data").write_bytes(data[:data.index(recording.records[-1]) + 12])
    assert report("-n")[0]["Samples"] == "9"
    assert "perf.data" in backtrail("report").stderr


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_random_damage_never_crashes(form):
    rng = random.Random(form)
    whole = two_samples().write(form=form).read_bytes()
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(4):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7f, 0xff])
        Path("perf.data").write_bytes(data)
        command = rng.choice(["report --header --no-branch-stack", "script --show-mmap-events"])
        assert backtrail(*command.split(), check=False, timeout=20).returncode in (0, 1)
