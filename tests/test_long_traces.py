"""A long trace is counted by what repeats in it, and a second look at it comes from the cache."""
import json
import platform
import shutil
import zlib
from collections import Counter
from pathlib import Path

import pytest

from support import traces
from support.binaries import Binary
from support.programs import backtrail, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")

TWICE = ("record", "-q", "-g", "-b", "--twice", "--branch-source", "software", "-e", "cpu-clock:u")
ANSWERS = Path(".cache/backtrail/traces")


def record(build, rounds=500, options=traces.RECORD):
    """Returns how often the program says that each of its functions was called."""
    shutil.copy(build("trace_repeats.c", "-O2", "-g", "-no-pie"), "program")
    said = backtrail(*options, "--no-buildid-cache", "./program", rounds).stdout
    return {name: int(count) for name, count in map(str.split, said.splitlines())}


def rows(*options):
    lines = backtrail("report", "-q", "-t", ";", "-g", "none", *options).stdout.splitlines()
    return [[cell.replace("[.]", "").strip() for cell in line.split(";")]
            for line in lines if line.strip()]


def counted_calls(calls, *options):
    program = Binary(Path("program").absolute())
    executions = {int(ip, 16): int(count) for count, ip in rows("-F", "sample,ip", *options)}
    return {name: executions[program[name]] for name in calls}


def plant(old, new):
    """Changes a count, so that a test can see whether a result came from the cache."""
    answer, = ANSWERS.iterdir()
    stamp, rest = answer.read_bytes().split(b"\0", 1)
    contents = rest[4:].replace(old.to_bytes(8, "little"), new.to_bytes(8, "little"))
    answer.write_bytes(stamp + b"\0" + zlib.crc32(contents).to_bytes(4, "little") + contents)


@pytest.mark.parametrize("threads", [1, 3])
def test_counts_are_the_programs_own(build, threads):
    calls = record(build)
    assert counted_calls(calls, "--no-cache", "-j", threads) == calls
    arrivals = {name: int(count) for count, name in
                rows("-b", "-F", "sample,symbol_to", "--no-cache", "-j", threads)}
    assert arrivals["leaf"] == calls["leaf"]
    assert not ANSWERS.exists()


def test_the_branches_that_are_counted_are_those_that_perf_lists(build, newest_perf):
    record(build, 120)
    lines = traces.script("--itrace=be", "-F", "ip,addr", tool=newest_perf)
    listed = Counter(tuple(int(end, 16) for end in line.split("=>")) for line in lines)
    counted = {(int(source, 16), int(target, 16)): int(count)
               for count, source, target in rows("-b", "-F", "sample,ip_from,ip_to")}
    assert counted == {ends: count for ends, count in listed.items() if all(ends)}


VIEWS = ["report", "report -b", "report --branch-history", "report -s tid,sym", "branches",
         "report --comms other", "annotate --stdio descend"]


@pytest.mark.parametrize("options", [traces.RECORD, TWICE])
def test_a_second_look_gives_the_same(build, options):
    record(build, 400, options)

    def look(view, *more):
        result = backtrail(*view.split(), *more, check=False)
        return result.returncode, result.stdout, result.stderr

    views = VIEWS if options == traces.RECORD else ["report --branch-history", "branches"]
    first = [look(view) for view in views]
    stored = {path: path.stat().st_ino for path in ANSWERS.iterdir()}
    assert len(stored) >= len(views)
    assert [look(view) for view in views] == first
    assert {path: path.stat().st_ino for path in ANSWERS.iterdir()} == stored
    assert look(views[1], "--no-cache") == first[1]


@pytest.mark.parametrize("changed", ["perf.data", "program"])
def test_an_answer_is_used_until_one_of_its_files_changes(build, changed):
    calls = record(build)
    assert counted_calls(calls) == calls
    plant(calls["leaf"], 7)
    assert counted_calls(calls)["leaf"] == 7
    assert counted_calls(calls, "--no-cache") == calls
    run("cp", "-p", changed, "copy")
    Path("copy").replace(changed)
    assert counted_calls(calls) == calls


def test_code_that_goes_missing_is_a_gap_on_every_look(build):
    calls = record(build)
    backtrail("report")
    Path("program").rename("away")
    expected = backtrail("report", "--no-cache")
    assert "gap" in expected.stderr
    for _ in range(2):
        result = backtrail("report")
        assert (result.stdout, result.stderr) == (expected.stdout, expected.stderr)
    Path("away").rename("program")
    assert counted_calls(calls) == calls


def test_a_timeline_has_few_steps_and_every_instruction(build):
    record(build, 2000)
    instructions = sum(int(count) for count, _ in rows("-F", "sample,dso"))
    exported = backtrail("export", "--format", "firefox", "-o", "-").stdout
    (thread,) = json.loads(exported)["threads"]
    assert 1 < len(set(thread["samples"]["time"])) <= 33
    assert sum(thread["samples"]["weight"]) == instructions
