"""`backtrail buildid-cache` keeps the same cache as perf."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support.programs import backtrail, run
from support.recorder import behaviour, calls, record, symbols


def cache(*arguments, **options):
    return backtrail("buildid-cache", *arguments, **options)


def line_for(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1] + \
        f" {os.path.abspath(path)}\n"


def test_each_tool_lists_and_removes_what_the_other_added(build, newest_perf):
    shutil.copy(calls(build), "program")
    cache("--add", "program")
    assert run(newest_perf, "buildid-cache", "-l").stdout == line_for("program")
    run(newest_perf, "buildid-cache", "-r", "program")
    assert cache("-l").stdout == ""
    run(newest_perf, "buildid-cache", "-a", "program")
    assert cache("-l").stdout == line_for("program")
    cache("--remove", "program")
    assert run(newest_perf, "buildid-cache", "-l").stdout == ""


def test_purge_removes_every_build_of_a_path_that_is_gone(build):
    for program in (calls(build), behaviour(build)):
        shutil.copy(program, "program")
        cache("-a", "program")
    kept = calls(build, "-no-pie")
    assert len(cache("-a", kept, "-l").stdout.splitlines()) == 3
    os.remove("program")
    assert cache("--purge", "program", "-l").stdout == line_for(kept)
    cache("--purge-all")
    assert [path for path in Path(".debug").rglob("*")] == []


def test_debug_file_gives_a_stripped_program_its_names(build, perf):
    run("objcopy", "--only-keep-debug", calls(build), "program.debug")
    run("strip", calls(build), "-o", "program")
    record("-e", "cpu-clock:u", "./program")
    assert "leaf" not in symbols(perf)
    cache("-a", "program.debug")
    assert "leaf" in symbols(perf)


def test_update_replaces_the_copy(build, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", "elsewhere")
    run("strip", calls(build), "-o", "stripped")
    cache("-a", "stripped", "-u", calls(build))
    (copy,) = Path("elsewhere/.build-id").glob("*/*/elf")
    assert copy.read_bytes() == calls(build).read_bytes()


def test_links_that_leave_the_cache_are_not_followed():
    Path("outside/abcd").mkdir(parents=True)
    Path("outside/abcd/elf").write_text("mine")
    Path(".debug/.build-id/ab").mkdir(parents=True)
    os.symlink("../../../outside/abcd", ".debug/.build-id/ab/cd")
    cache("--purge-all")
    assert Path("outside/abcd/elf").exists()


@pytest.mark.parametrize("arguments, message", [
    ("", "give --add"),
    ("-a missing", "No such file"),
    ("-a text", "not an ELF file"),
    ("-a anonymous", "has no build id"),
    ("-r /bin/true", "not in the cache"),
])
def test_errors(build, arguments, message):
    Path("text").write_text("text")
    shutil.copy(calls(build, "-Wl,--build-id=none"), "anonymous")
    result = cache(*arguments.split(), check=False)
    assert result.returncode == 1 and message in result.stderr
