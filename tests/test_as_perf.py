"""Backtrail under the name `perf`, and the programs that run perf and parse what it prints."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support.binaries import Binary
from support.perfdata import CALLCHAIN, PLAIN, Branch, Event, Recording, branch_event
from support.programs import BACKTRAIL, CACHE, need, run, skip_missing


def path_with(name, program):
    """A PATH whose first perf is `program`."""
    folder = Path(name).absolute()
    folder.mkdir()
    (folder / "perf").symlink_to(program)
    return dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}")


@pytest.fixture
def behind():
    """Two links to Backtrail, and then a perf that prints its arguments."""
    Path("echo").write_text('#!/bin/sh\necho "real perf: $*"; exit 7\n')
    Path("echo").chmod(0o755)
    folders = [path_with(name, program)["PATH"].split(":")[0] for name, program in
               [("first", BACKTRAIL), ("second", BACKTRAIL), ("third", Path("echo").absolute())]]
    return dict(os.environ, PATH=":".join(folders))


def test_version_reads_as_perfs(behind):
    assert re.match(r"perf version 7\.3\b", run("perf", "--version", env=behind).stdout)


@pytest.mark.parametrize("words", ["stat -d true", "script --xed", "report -s mem",
                                   "script -F insn", "--exec-path", "probe -a main",
                                   "diff -c ratio a b", "diff a b c"])
def test_what_it_lacks_goes_to_the_real_perf(behind, words):
    result = run("perf", *words.split(), env=behind, check=False)
    assert (result.returncode, result.stdout) == (7, f"real perf: {words}\n")


def test_what_it_has_does_not(behind):
    result = run("perf", "script", "-i", "missing", env=behind, check=False)
    assert (result.returncode, result.stdout) == (1, "") and "missing" in result.stderr


def test_without_a_real_perf_it_says_what_it_lacks(behind):
    Path("third/perf").unlink()
    result = run("perf", "top", env=behind, check=False)
    assert result.returncode == 1 and "'top'" in result.stderr


@pytest.fixture
def both(newest_perf):
    """Environments with Backtrail as the only perf that works, and with perf 7.3."""
    ours = path_with("ours", BACKTRAIL)
    guard = path_with("guard", shutil.which("false"))["PATH"]
    ours["PATH"] = ours["PATH"].split(":")[0] + ":" + guard
    return ours, path_with("theirs", newest_perf)


@pytest.fixture(params=["-no-pie", "-pie"])
def branchy(build, request):
    binary = Binary(build("branch_divide.c", "-g", "-O0", "-fPIE", request.param, "-Wl,-q"))
    recording = Recording(branch_event(), comm=None)
    recording.comm("branch_divide", is_exec=True)
    program = recording.load(binary)
    call = binary.call("run", "compute_flag")
    skip, again = [i for i in binary.instructions("run") if i.mnemonic in ("je", "jle")]
    lap = [Branch(program[start], program[end], start != skip.address, 2) for start, end in
           [(again.address, again.target), (call.address, call.target),
            (binary.instructions("compute_flag")[-1].address, call.end),
            (skip.address, skip.target)]]
    for _ in range(50):
        recording.sample(lap[2].target, branches=(lap * 3 + lap[:3])[::-1])
    recording.write()
    return binary


def test_perf2bolt(branchy, both):
    profiles = []
    for environment in both:
        run(need("perf2bolt-19"), "--aggregate-only", "-p", "perf.data", "-o", "profile",
            branchy.path, env=environment)
        profiles.append(sorted(Path("profile").read_text().splitlines()))
    assert profiles[0] == profiles[1]
    assert any(re.fullmatch(r"1 run \w+ 1 compute_flag 0 0 200", line) for line in profiles[0])


def test_llvm_profgen(branchy, both):
    profiles = []
    for environment in both:
        run(need("llvm-profgen-19"), f"--binary={branchy.path}", "--perfdata=perf.data",
            "--format=text", "--output=profile", env=environment)
        profiles.append(Path("profile").read_text())
    assert profiles[0] == profiles[1] and "compute_flag:200" in profiles[0]


def test_stackvis(build, both):
    stackvis = CACHE / "backtrail-tools" / "stackvis" / "node_modules" / ".bin" / "stackvis"
    if not stackvis.exists():
        skip_missing("stackvis")
    binary = Binary(build("report_calls.c", "-g", "-O0", "-no-pie"))
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    recording.load(binary)
    for caller in ["left", "left", "right"]:
        recording.sample(binary["leaf"], [binary["leaf"], binary.call(caller, "leaf").end])
    recording.write()
    ours, theirs = [run("sh", "-c", 'perf script -i perf.data -F comm,tid,time,event,ip,sym,dso | '
                        '"$0" perf collapsed', stackvis, env=environment).stdout
                    for environment in both]
    assert ours == theirs and ours.replace("program`", "") == "left,leaf 2\nright,leaf 1\n"
