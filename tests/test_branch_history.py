"""The views of branch stacks in `report`, with exact figures."""
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from support.binaries import Binary
from support.perfdata import (BRANCH_CALL_STACK, BRANCH_HW_INDEX, CALLCHAIN, Branch, Recording,
                              branch_event)
from support.programs import FIXTURES, backtrail
from support.reports import line_of, report

SOURCE = FIXTURES / "branch_divide.c"


def line(marker):
    return f"{SOURCE.name}:{line_of(SOURCE, marker)}"


@pytest.fixture(scope="module")
def program(build):
    """The binary, and the branches of an iteration that does not divide, oldest first."""
    binary = Binary(build(SOURCE.name, "-g", "-O0", "-no-pie"))
    call = binary.call("run", "compute_flag")
    skip, again = [i for i in binary.instructions("run") if i.mnemonic in ("je", "jle")]
    return SimpleNamespace(
        binary=binary, again=Branch(again.address, again.target),
        call=Branch(call.address, call.target), skip=Branch(skip.address, skip.target),
        back=Branch(binary.instructions("compute_flag")[-1].address, call.end),
        division=next(i.address for i in binary.instructions("run") if i.mnemonic == "divsd"),
        caller=binary.call("main", "run").end)


def write(program, histories, chains=False):
    """Each history is oldest first, and leads to the division."""
    recording = Recording(branch_event(CALLCHAIN * chains))
    recording.load(program.binary)
    for history in histories:
        recording.sample(program.division, [program.division, program.caller], history[::-1])
    recording.write()


def timed(branch, cycles, predicted=True, **flags):
    return replace(branch, cycles=cycles, predicted=predicted, **flags)


def history(*arguments):
    (row,) = report("--branch-history", *arguments)
    return row


def without_notes(path):
    return [re.sub(r" \([a-z ]+:.*\)$", "", label) for label in path]


def test_columns_notes_and_call_chain(program):
    write(program, [[timed(program.again, 2, predicted), timed(program.call, cycles, abort=abort),
                     timed(program.back, 9)]
                    for predicted, cycles, abort in [(True, 1, False), (True, 1, True),
                                                     (True, 4, True), (False, 6, False)]], True)
    row = history()
    assert dict(row) == {
        "Overhead": "100.00%", "Source:Line": line("// division"), "Symbol": "[.] repeat (inlined)",
        "Shared Object": "branch_divide", "Predicted": "91.7%", "Abort": "2", "Cycles": "5"}
    assert row.tree.paths() == [[
        f"repeat {line('flag is called')} (cycles:9)",
        f"compute_flag {line('flag returns')} (cycles:9)",
        f"compute_flag {line('flag starts')} (abort:2, cycles:3)",
        f"repeat {line('flag is called')} (abort:2, cycles:3)",
        f"repeat {line('flag is called')} (predicted:75.0%, cycles:2)",
        f"repeat {line('loop goes on')} (predicted:75.0%, cycles:2)",
        "[call chain]", f"repeat {line('// division')} (inlined)",
        f"run {line('repeat is inlined')}", f"main {line('run is called')}"]]
    assert history("-g", "caller").tree.paths() == [row.tree.paths()[0][::-1]]


def test_samples_that_differ_only_in_trip_count_merge(program):
    lap = [timed(program.again, 1), timed(program.call, 2), timed(program.back, 3),
           timed(program.skip, 4)]
    write(program, [lap * trips + lap[:3] for trips in [1, 2, 6]])
    (path,) = history().tree.paths()
    assert len(path) == 2 * 7
    assert [label for label in path if "loops" in label] == [
        f"repeat {line('flag is called')} (cycles:3, removed loops:6, cycles/iteration:10)"]


def test_histories_that_differ_fork(program):
    start = [program.again, program.call, program.back]
    write(program, [[program.skip] + start] * 3 + [[program.back] + start])
    (trunk,) = history().tree.children
    assert (trunk.value, len(trunk.labels)) == (None, 6)
    assert [(node.percent, node.labels) for node in trunk.children] == [
        (75, [f"repeat {line('after the division')}", f"repeat {line('coin decides')}"]),
        (25, [f"repeat {line('flag is called')}", f"compute_flag {line('flag returns')}"])]


def test_counters_add_up_where_addresses_share_a_label(program):
    other = replace(program.back, target=program.back.target - 5)  # the call, on the same line
    write(program, [[timed(program.back, 2)], [timed(other, 10, False)]])
    assert history().tree.paths()[0][0] == (
        f"repeat {line('flag is called')} (predicted:50.0%, cycles:6)")


def test_a_gap_is_marked(program):
    write(program, [[program.again, program.back]])
    assert history().tree.paths()[0][1:4] == [
        f"compute_flag {line('flag returns')}", "?", f"repeat {line('flag is called')}"]


def test_what_was_not_recorded_is_not_zero(program):
    write(program, [[Branch(0, 0), program.call, program.back, Branch(0, 0)], []])
    row = history()
    assert (row["Predicted"], row["Abort"], row["Cycles"]) == ("-", "-", "-")
    (path,) = row.tree.paths()
    assert len(path) == 4 and path == without_notes(path)


def test_any_depth(program):
    write(program, [[program.again, program.call, program.back, program.skip] * 500])
    (path,) = history().tree.paths()
    assert len(path) == 8 and path[0].endswith("(removed loops:499)")


def test_children_stay_within_the_whole(program):
    write(program, [[program.call, program.back]] * 2, True)
    assert {row["Children"] for row in report("--branch-history", "--children")} == {"100.00%"}


@pytest.mark.parametrize("keys, expected", [
    ("symbol_from,symbol_to", [("75.00%", "[.] compute_flag", "[.] repeat"),
                               ("25.00%", "[.] repeat", "[.] compute_flag")]),
    ("srcline_from,srcline_to", [("75.00%", line("flag returns"), line("flag is called")),
                                 ("25.00%", line("flag is called"), line("flag starts"))]),
    ("dso_from,dso_to", [("100.00%", "branch_divide", "branch_divide")]),
    ("mispredict,cycles", [("50.00%", "N", "3"), ("25.00%", "N", "1"), ("25.00%", "Y", "20")]),
    ("abort,in_tx,type", [("75.00%", ".", ".", "RET"), ("25.00%", "A", "T", "CALL")])])
def test_branch_keys(program, keys, expected):
    back = replace(program.back, type=6)
    write(program, [[timed(program.call, 1, abort=True, in_transaction=True, type=4),
                     timed(back, 3)], [timed(back, 3)], [timed(back, 20, False)]])
    assert [tuple(row.values()) for row in report("-s", keys)] == expected


def test_branches_are_the_default_view_of_branch_stacks(program):
    write(program, [[program.back]])
    assert "Target Symbol" in report()[0] and "Symbol" in report("--no-branch-stack")[0]
    assert "Symbol" in report("-g", "address")[0]
    assert list(report("-s", "addr_from,ip_to")[0].values())[1:] == [
        hex(program.back.source), hex(program.back.target)]


def test_total_cycles_shows_the_distribution(program):
    write(program, [[timed(program.again, 7), timed(program.call, 30), timed(program.back, cycles)]
                    for cycles in [4] * 8 + [200] * 2] + [[program.again, timed(program.back, 50)]])
    columns = ["Sampled Cycles%", "Sampled Cycles", "Avg Cycles", "Median", "P90", "Seen",
               "[Program Block Range]"]
    text = backtrail("report", "--total-cycles").stdout
    assert "cannot be one path, left out: 50\n" in text
    assert [[row[column] for column in columns] for row in report("--total-cycles")] == [
        ["59.02%", "432", "43", "4", "200", "10",
         f"[{line('flag starts')} -> {line('flag returns')}]"],
        ["40.98%", "300", "30", "30", "30", "10",
         f"[{line('flag is called')} -> {line('flag is called')}]"]]


def test_total_cycles_needs_cycles(program):
    write(program, [[program.call, program.back]])
    result = backtrail("report", "--total-cycles", check=False)
    assert result.returncode == 1 and "no cycle counts" in result.stderr


def test_hardware_call_stacks_have_lines_and_are_stitched(program):
    recording = Recording(branch_event(CALLCHAIN, BRANCH_CALL_STACK | BRANCH_HW_INDEX))
    ring_size = recording.pack("I", 1) + recording.string("branches") + recording.string("2")
    recording.features[28] = ring_size
    recording.load(program.binary)
    outer = program.binary.call("main", "run")
    calls = [program.call, Branch(outer.address, outer.target)]
    ip = program.back.source
    recording.sample(ip, [ip], calls, hardware_index=1, period=1)
    # One call deeper, the ring has lost the outermost.
    recording.sample(program.caller, [program.caller], [Branch(ip, outer.end), calls[0]],
                     hardware_index=0, period=2)
    recording.write()
    chain = [f"compute_flag {line('flag returns')}", f"repeat {line('flag is called')} (inlined)",
             f"run {line('repeat is inlined')}", f"main {line('run is called')}"]
    for options, length in [([], 3), (["--stitch-lbr"], 4)]:
        deep, shallow = report("--no-children", "-g", "address", *options)
        assert (shallow.tree.paths(), deep.tree.paths()[0][1:]) == ([chain], chain[:length])
