"""Counts by address for perf2bolt and llvm-profgen, and those two as oracles."""
import json
import re
import shutil
from pathlib import Path

import pytest

from support.exports import FLAGS, SOURCE, branched, export, in_llvm_order, large
from support.perfdata import Branch, Recording, branch_event
from support.programs import backtrail, need, run


def test_bolt_counts_branches_and_ranges(export_program):
    branched(export_program, 30, 10, mispredicted=4).write()
    shutil.copy(export_program.path, "renamed")
    lines = export("bolt", "-x", "renamed").splitlines()
    test, entry = export_program.test, export_program["choose"]
    assert f"B {test.address:x} {test.target:x} 30 4" in lines
    assert f"B {export_program.choose_call.address:x} {entry:x} 40 0" in lines
    assert f"f {entry:x} {test.address:x} 30" in lines
    assert len(lines) == 5


@pytest.mark.parametrize("form", ["gcov", "llvm", "go", "fdata", "bolt", "llvm-profgen"])
def test_another_build_is_refused(export_program, build, form):
    branched(export_program, 3, 1).write()
    rebuilt = build(SOURCE.name, *FLAGS, "-falign-functions=256")
    result = backtrail("export", "--format", form, "-x", rebuilt, "-o", "out", check=False)
    assert result.returncode == 1 and f"not {export_program.build_id}" in result.stderr
    assert not Path("out").exists()


def record_branches(binary):
    """As if by hardware, so that Backtrail too counts the stacks, and not the paths beside them."""
    backtrail("record", "-b", "--", binary, "40000000")
    with open("perf.data", "r+b") as recording:
        recording.seek(int.from_bytes(recording.read(32)[24:], "little"))
        recording.write(bytes(4))  # the event's type


@large
@pytest.mark.parametrize("placement", ["-pie", "-no-pie"])
def test_bolt_gets_the_profile_that_it_makes_through_perf(build, perf, placement):
    binary = build(SOURCE.name, "-O2", "-g", "-Wl,--emit-relocs", placement)
    record_branches(binary)
    export("bolt", "-x", binary, "-o", "counts")
    aggregate = [need("perf2bolt-19"), binary, "--aggregate-only"]
    run(*aggregate, "-p", "perf.data", "-o", "theirs")
    run(*aggregate, "-pa", "-p", "counts", "-o", "ours")
    ours, theirs = (sorted(Path(name).read_text().splitlines()) for name in ("ours", "theirs"))
    assert ours == theirs and any(" choose " in row for row in ours)
    assert sorted(export("fdata", "-x", binary).splitlines()) == theirs


@pytest.mark.parametrize("linking", [("-pie",), ("-no-pie",), ("-pie", "-fuse-ld=lld")])
def test_llvm_profgen_gets_the_profile_that_it_makes_through_perf(build, perf, linking):
    binary = build(SOURCE.name, "-O2", "-g", "-fdebug-info-for-profiling", *linking,
                   compiler="clang-19")
    record_branches(binary)
    export("llvm-profgen", "-x", binary, "-o", "counts")
    generate = [need("llvm-profgen-19"), f"--binary={binary}", "--format=text"]
    run(*generate, "--perfdata=perf.data", "--output=theirs")
    run(*generate, "--unsymbolized-profile=counts", "--output=ours")
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert re.search(r"^choose:[1-9]", Path("ours").read_text(), re.M)
    export("llvm", "-x", binary, "-o", "direct")
    assert in_llvm_order("direct") == in_llvm_order("theirs")


def calls_only(program):
    """A filter hides the jump in `choose`, which is always taken."""
    any_call = 1 << 4
    recording = Recording(branch_event(branch_filter=any_call))
    at = recording.load(program)
    onward = next(each for each in program.instructions("choose")
                  if each.address > program.test.address and each.mnemonic in "call ret jmp")
    recording.sample(at["main"], branches=[
        Branch(at[onward.address], at["other"]),
        Branch(at[program.choose_call.address], at["choose"])])
    return recording


def test_filtered_branches_give_no_straight_runs(export_program):
    calls_only(export_program).write()
    assert {line[0] for line in export("bolt", "-x", export_program.path).splitlines()} == {"B"}
    assert export("llvm-profgen", "-x", export_program.path).startswith("0\n2\n")


@pytest.mark.parametrize("order", [("all", "calls"), ("calls", "all")])
def test_filtered_branches_add_nothing_to_not_taken_in_a_merge(export_program, order):
    branched(export_program, 30, 10).write("all")
    calls_only(export_program).write("calls")
    rows = map(json.loads, export("jsonl", "--branches", *order).splitlines())
    assert sum(row["not_taken"] or 0 for row in rows if row["kind"] == "cond") == 10
