"""`branches`, on the path that a program really took, found by single-stepping it."""
import json
import platform
from pathlib import Path

import pytest

from support.binaries import Binary
from support.perfdata import Branch, Recording, branch_event
from support.programs import FIXTURES, backtrail, run
from support.reports import line_of, parse_tables

SOURCE = FIXTURES / "branch_shapes.c"
FUNCTIONS = "main work counted nested decide dispatch detour often seldom".split()
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the fixture is for x86-64")


@pytest.fixture(scope="module", params=["gcc -O0", "gcc -O2", "clang-19 -O1"])
def execution(build, request):
    """The binary, and its taken branches in the order of their running."""
    compiler, level = request.param.split()
    binary = Binary(build(SOURCE.name, "-g", level, "-no-pie", "-fno-unroll-loops",
                          compiler=compiler))
    ends = {i.address: i.end for name in FUNCTIONS for i in binary.instructions(name)}
    path = [int(address, 16) for address in run(binary.path).stdout.split()]
    return binary, [(start, end) for start, end in zip(path, path[1:]) if end != ends[start]]


def write(binary, taken, flags=lambda source: {}, **event):
    """One stack holds more than hardware's would, so that no run is lost between two."""
    recording = Recording(branch_event(**event))
    recording.load(binary)
    is_return = {i.address for name in FUNCTIONS for i in binary.instructions(name)
                 if i.mnemonic == "ret"}
    start = 0
    while start < len(taken) - 1:
        end = next((at for at in range(start + 1000, len(taken)) if taken[at][0] in is_return),
                   len(taken) - 1)
        recording.sample(taken[end][1], branches=[Branch(*pair, **flags(pair[0]))
                                                  for pair in reversed(taken[start:end + 1])])
        start = end
    recording.write()


def branches(*arguments):
    return json.loads(backtrail("branches", "--json", *arguments).stdout)["branches"]


def at(rows, marker, *kinds):
    return [row for row in rows if row["line"] == line_of(SOURCE, marker) and row["kind"] in kinds]


def test_trip_counts(execution):
    write(*execution)
    loops = {row["text"].split("// ")[1]: row["trip_count"] for row in branches("--kind", "loop")}
    assert loops == {"seven trips": 7, "five trips": 5, "three trips": 3, "forty trips": 40}


def test_taken_rates_come_from_the_runs_between_branches(execution):
    write(*execution)
    rows = branches()
    (quarter,) = at(rows, "a quarter", "cond")
    assert (quarter["function"], quarter["executions"]) == ("decide", 40)
    # The compiler chooses which side is the jump.
    assert (quarter["taken"], quarter["taken_rate"]) in [(10, 0.25), (30, 0.75)]
    (constant,) = at(rows, "not once", "cond")
    assert constant["executions"] == 40 and constant["taken_rate"] in (0, 1)
    assert [row["executions"] for row in rows] == sorted((row["executions"] for row in rows),
                                                         reverse=True)


def test_indirect_branches_list_their_targets(execution):
    write(*execution)
    rows = branches()
    (call,) = at(rows, "three to one", "indirect")
    assert [(target["function"], target["count"], target["share"])
            for target in call["targets"]] == [("often", 30, 0.75), ("seldom", 10, 0.25)]
    assert "~75.0% -> often branch_shapes.c:" in backtrail("branches").stdout
    for switch in at(rows, "half go to one case", "switch"):
        assert [target["count"] for target in switch["targets"]] in ([20, 5, 5, 5, 5], [5, 5, 5, 5])


def test_what_was_not_recorded_is_unknown(execution):
    write(*execution)
    assert {(row["mispredicts"], row["mispredict_rate"], row["cycles"])
            for row in branches()} == {(None, None, None)}
    (rows,) = parse_tables(backtrail("branches", "--kind", "loop").stdout)
    assert {(row["Mispredicts"], row["Rate"], row["Cycles"]) for row in rows} == {("-", "-", "-")}
    result = backtrail("branches", "--sort", "mispredicts", check=False)
    assert result.returncode == 1 and "no predictions" in result.stderr


def test_sorting_by_mispredicts_finds_the_if_to_fix(execution):
    binary, taken = execution
    sources = sorted({source for source, _ in taken})
    guilty = {source for source, frames in zip(sources, binary.inline_chains(sources))
              if frames[0].line == line_of(SOURCE, "a quarter")}
    outcomes = iter([False, True] * 40)
    write(binary, taken, lambda source: {"predicted": source not in guilty or next(outcomes),
                                         "cycles": 9 if source in guilty else 1})
    first, second = branches("--sort", "mispredicts", "--limit", "2")
    assert (first["line"], first["cycles"]) == (line_of(SOURCE, "a quarter"), 9)
    assert (first["mispredict_rate"], second["mispredicts"]) == (0.5, 0)


def test_a_branch_filter_hides_fall_throughs(execution):
    conditional_only = 1 << 10
    write(*execution, branch_filter=conditional_only)
    assert {(row["taken_rate"], row["not_taken"], row["trip_count"]) for row in branches()} == {
        (None, None, None)}


def test_without_the_binary_rates_hold_for_branches_that_were_seen_taken():
    recording = Recording(branch_event())
    recording.mmap("/missing", 0x1000, 0x1000)
    again, skip = Branch(0x1040, 0x1000), Branch(0x1010, 0x1020)
    recording.sample(0x1000, branches=[again, again, again, again, skip, again])
    recording.write()
    assert [(row["address"], row["executions"], row["taken_rate"], row["function"])
            for row in branches()] == [("0x40", 5, 1, None), ("0x10", 4, 0.25, None)]


def test_a_recording_without_branches_says_how_to_make_one():
    recording = Recording()
    recording.sample(0x1000)
    recording.write()
    for command in ["branches", "report --branch-history", "report --total-cycles"]:
        result = backtrail(*command.split(), check=False)
        assert result.returncode == 1 and "`backtrail record -b`" in result.stderr


def traced(source):
    Path("program.c").write_text("volatile long total;\n" + source)
    run("gcc", "-O2", "-g", "program.c", "-o", "program")
    backtrail("record", "-N", "--trace", "--branch-source", "software", "./program")


def test_loop_is_not_left_through_its_cold_part():
    traced("""__attribute__((noipa, cold)) void complain(void) { total--; }
        __attribute__((noipa)) void scan(int count) {
          for (int i = 0; i < count; i++) {
            if (i % 10 == 5) complain();
            total++;
          }
        }
        int main(void) { for (int round = 0; round < 7; round++) scan(100); }""")
    assert "scan.cold" in run("nm", "program").stdout
    assert [row["trip_count"] for row in branches("-S", "scan", "--kind", "loop")] == [100]


def test_rare_outcome_keeps_its_first_digit():
    traced("""__attribute__((noipa)) void rare(int i) { if (i == 5) total = i; }
        int main(void) { for (int i = 0; i < 1000000; i++) rare(i); }""")
    (rows,) = parse_tables(backtrail("branches", "-S", "rare", "--kind", "cond").stdout)
    assert [row["Taken"] for row in rows] in (["0.0001%"], ["99.9999%"])


def test_oldest_branch_of_a_stack_does_not_raise_a_rate():
    recording = Recording(branch_event())
    recording.mmap("/missing", 0x1000, 0x1000)
    again, skip = Branch(0x1040, 0x1000), Branch(0x1010, 0x1020)
    recording.sample(0x1000, branches=[again, again, skip, again, skip])
    recording.write()
    assert [(row["taken"], row["not_taken"], row["taken_rate"]) for row in branches()
            if row["address"] == "0x10"] == [(2, 1, 0.5)]
