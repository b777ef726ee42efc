"""What one run resolves, the next need not. The cache must never change a result."""
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

from support.binaries import Binary
from support.perfdata import CALLCHAIN, PLAIN, Event, Recording
from support.programs import BACKTRAIL, backtrail, run

VIEW = ["report", "-s", "dso,sym,srcline,symoff", "-g", "address,0", "--line-numbers=both"]


@pytest.fixture
def program(build, monkeypatch):
    """Small binaries are not cached, so this one is padded."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    Path("padding").write_bytes(bytes(1 << 20))
    run("objcopy", "--add-section", ".padding=padding", build("report_inlines.cpp", "-g", "-O2"),
        "program")
    binary = Binary(Path("program").absolute())
    record(binary, "main")
    return binary


def record(binary, *functions):
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    loaded = recording.load(binary)
    for function in functions:
        for instruction in binary.instructions(function):
            recording.sample(loaded[instruction.address],
                             [loaded[instruction.address], loaded[instruction.end]])
    recording.write()


def cache_file(binary):
    return Path("cache/backtrail/places") / binary.build_id


def rename_in_cache(binary):
    """Plants a name, so that a test can see whether a result came from the cache."""
    stamp, rest = cache_file(binary).read_bytes().split(b"\0", 1)
    contents = rest[4:].replace(b"\x04main", b"\x04MAIN")
    cache_file(binary).write_bytes(stamp + b"\0" + zlib.crc32(contents).to_bytes(4, "little") +
                                   contents)


@pytest.mark.parametrize("options", ["", "--no-inline", "-s sym -g function", "--no-demangle",
                                     "--no-inline -s sym -g function"])
def test_a_second_run_gives_the_same_with_any_options(program, options):
    expected = backtrail(*VIEW, *options.split(), "--no-cache").stdout
    assert not Path("cache").exists()
    backtrail("report")
    assert cache_file(program).exists()
    assert backtrail(*VIEW, *options.split()).stdout == expected


def test_it_is_used_unless_turned_off(program):
    backtrail(*VIEW)
    rename_in_cache(program)
    assert "[.] MAIN" in backtrail(*VIEW).stdout
    assert "MAIN" not in backtrail(*VIEW, "--no-cache").stdout


def test_new_addresses_join_the_old(program):
    backtrail(*VIEW)
    rename_in_cache(program)
    record(program, "main", "_Z5outerv")
    assert "shapes::inner()" in backtrail(*VIEW).stdout
    assert b"shapes::inner()" in cache_file(program).read_bytes()
    assert b"MAIN" in cache_file(program).read_bytes()


def test_a_changed_file_makes_it_stale(program):
    backtrail(*VIEW)
    rename_in_cache(program)
    shutil.copy("program", "copy")
    os.replace("copy", "program")
    assert "MAIN" not in backtrail(*VIEW).stdout


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-9],
                                   lambda data: data.replace(b"main", b"MAIN")])
def test_damage_is_thrown_away(program, spoil):
    expected = backtrail(*VIEW).stdout
    whole = cache_file(program).read_bytes()
    cache_file(program).write_bytes(spoil(whole))
    assert backtrail(*VIEW).stdout == expected
    assert len(cache_file(program).read_bytes()) == len(whole)


def test_the_files_used_longest_ago_make_room(program):
    folder = cache_file(program).parent
    folder.mkdir(parents=True)
    for age in [1, 2, 3]:
        (folder / f"old{age}").touch()
        os.truncate(folder / f"old{age}", 100 << 20)
        os.utime(folder / f"old{age}", (0, 1000 - age))
    backtrail(*VIEW)
    assert {path.name for path in folder.iterdir()} == {program.build_id, "old1", "old2"}


def test_concurrent_runs(program):
    expected = backtrail(*VIEW, "--no-cache", binary=True).stdout
    runs = [subprocess.Popen([BACKTRAIL, *VIEW, "-i", "perf.data"], stdout=subprocess.PIPE)
            for _ in range(6)]
    assert [process.communicate(timeout=100)[0] for process in runs] == [expected] * 6
    assert list(cache_file(program).parent.iterdir()) == [cache_file(program)]


def test_a_cache_that_cannot_be_written_is_no_error(program):
    Path("cache").write_text("a file")
    assert "[.] main" in backtrail(*VIEW).stdout
