"""The model's predictions for a trace, in every view. The truth is the built-in pattern."""
import json
import platform
import re
from pathlib import Path

import pytest

from support import traces
from support.exports import branched, data_of, export, large
from support.programs import FIXTURES, backtrail, need, run
from support.recorder import SOFTWARE
from support.reports import line_of, report

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")

LINE = line_of(FIXTURES / "branch_patterns.c", "if (data[i]) asm")
EXECUTIONS = 2 * 400000


def trace(build, pattern, path="perf.data"):
    binary = build("branch_patterns.c", "-O2", "-g", "-Wl,--emit-relocs")
    traces.record(binary, pattern, 2, options=("-o", path))
    return binary


def branches(*options):
    return json.loads(backtrail("branches", "--json", *options).stdout)


def the_branch(*options):
    (row,) = [row for row in branches("-S", "walk", *options)["branches"] if row["line"] == LINE]
    return row


@pytest.mark.parametrize("pattern, least, most", [
    *((name, 0, 2) for name in "bias0 period64 period1000 period5000 trips12 trips30".split()),
    ("bias10", 7, 13), ("bias25", 22, 28), ("bias50", 47, 53), ("bias90", 7, 13)])
def test_only_what_is_random_is_mispredicted(build, pattern, least, most):
    trace(build, pattern)
    row = the_branch()
    assert row["executions"] == EXECUTIONS and row["mispredicts_modelled"] is True
    assert least <= 100 * row["mispredict_rate"] < most
    assert row["mispredicts"] == round(row["mispredict_rate"] * EXECUTIONS)


# The rare way is missed: the jump for one of these, and the way past it for the other.
@pytest.mark.parametrize("pattern", ["bias10", "bias90"])
def test_every_view_has_the_misses_taken_or_not_and_marks_them(build, pattern):
    binary = trace(build, pattern)
    row = the_branch()
    misses = row["mispredicts"]
    text = backtrail("branches", "--sort", "mispredicts", "--limit", "1").stdout
    assert "* marks what is modelled" in text
    assert re.search(rf" {misses}\* +\d+\.\d%\* .*branch_patterns.c:{LINE} ", text)

    rows = report("-b", "-F", "period,srcline_from,mispredict")
    counts = {each["Branch Mispredicted"]: int(each["Period"]) for each in rows
              if each["From Source:Line"] == f"branch_patterns.c:{LINE}"}
    assert counts["Y*"] == misses and counts["N*"] >= EXECUTIONS - misses
    assert sum(int(each["Period"]) for each in rows) == branches()["executions"]

    text = backtrail("annotate", "walk").stdout
    assert f"mispredicts:{misses}*" in text and "* marks what is modelled" in text

    text = backtrail("report", "--stdio", "--branch-history", "-S", "walk").stdout
    assert "* marks what is modelled" in text
    assert re.search(r"predicted:\d\.\d%\*|missed on the way:\d+\.\d+%\*", text)
    # Two branches run for each element, and the loop's is never missed.
    for each in report("--branch-history", "-S", "walk", "--percent-limit", "5"):
        assert 93 < float(each["Predicted"].removesuffix("%*")) < 97
        assert (each["Abort"], each["Cycles"]) == ("0", "-")

    page = json.loads(data_of())["branches"]
    (shown,) = [each for each in page["rows"] if each["mispredicts"] == misses]
    assert shown["mispredicted"]["text"].endswith("%*") and "modelled" in "".join(page["notes"])

    result = backtrail("export", "--format", "bolt", "-x", binary)
    assert "modelled" in result.stderr
    assert misses == sum(int(count) for count in re.findall(
        rf"^B {row['address'][2:]} \w+ \d+ (\d+)$", result.stdout, re.M))


@large
@pytest.mark.parametrize("pattern", ["bias10", "bias90"])
def test_bolt_takes_the_misses_of_both_ways_and_counts_no_way_twice(build, pattern):
    binary = trace(build, pattern)
    row = the_branch()
    export("bolt", "-x", binary, "-o", "counts")
    run(need("perf2bolt-19"), binary, "--aggregate-only", "-pa", "-p", "counts", "-o", "profile")
    start = re.search(r"^(\w+) T walk$", run("nm", binary).stdout, re.M)[1]
    ways = re.findall(
        rf"^1 walk {int(row['address'], 16) - int(start, 16):x} 1 walk \w+ (\d+) (\d+)$",
        Path("profile").read_text(), re.M)
    assert [sum(map(int, column)) for column in zip(*ways)] == [row["mispredicts"], EXECUTIONS]


def test_calls_through_a_pointer_and_returns_are_predicted_by_history(build):
    traces.record(build("branch_targets.c", "-O1", "-g"))
    rates = {(row["function"], row["kind"]): row["mispredict_rate"]
             for row in branches()["branches"] if row["executions"] >= 100000}
    assert rates["in_turn", "indirect"] < 0.01
    assert 0.72 < rates["at_random", "indirect"] < 0.78  # one of four
    assert rates["leaf", "return"] == 0  # to either caller, at random


def test_a_change_of_predictability_shows_in_diff_and_a_second_run_is_no_change(build):
    for pattern, path in ("period64", "old"), ("period64", "again"), ("bias50", "new"):
        trace(build, pattern, path)

    def rows(other):
        found = json.loads(backtrail("diff", "--json", "old", other).stdout)["branches"]
        assert all(row["mispredicts_modelled"] for row in found)
        return [row for row in found if not row["mispredicted_percent"]["noise"]]

    assert rows("again") == []
    (row,) = [row for row in rows("new") if row["new"]["line"] == LINE]
    assert row["mispredicted_percent"]["change"] == pytest.approx(50, abs=3)
    assert re.search(r"\+\d+\.\d\* +0\.\d+%\* +\d+\.\d%\*", backtrail("diff", "old", "new").stdout)


def test_modelled_figures_never_mix_with_measured_ones(export_program):
    branched(export_program, 30, 10, mispredicted=4).write("hardware")
    traces.record(export_program.path, 1000, options=("-o", "trace"))
    both = branches("-i", "hardware", "-i", "trace")
    assert both["mispredicts_modelled"] is False
    assert sum(row["mispredicts"] or 0 for row in both["branches"]) == 4
    rows = json.loads(backtrail("diff", "--json", "--shares", "hardware",
                                "trace").stdout)["branches"]
    assert rows and [row for row in rows if row["mispredicted_percent"]] == []


def test_the_misses_do_not_depend_on_the_readers_threads_and_are_those_that_stat_counts(build):
    binary = trace(build, "bias25")
    assert branches("-j", "1") == branches("-j", "4")
    counted = backtrail("stat", "--exact", "-x,", "-e", "branch-misses", binary, "bias25", 2).stderr
    assert sum(row["mispredicts"] for row in branches()["branches"]) == pytest.approx(
        int(counted.split(",")[0]), rel=0.01)


def test_a_trace_of_the_first_release_has_predictions():
    released = FIXTURES / "released"
    found = branches("-i", released / "trace.tar.zst", "--sort", "mispredicts")
    misses = [row["mispredicts"] for row in found["branches"]]
    assert found["mispredicts_modelled"] and misses[0] > 0 and misses == sorted(
        misses, reverse=True)


def test_stacks_in_software_name_the_option_that_gives_predictions(build):
    backtrail("record", "-q", *SOFTWARE, build("branch_patterns.c", "-O2", "-g",
                                               "-Wl,--emit-relocs"), "bias50", 60)
    for view in ["branches"], ["report", "--stdio", "--branch-history"]:
        assert backtrail(*view).stdout.count("--twice") == 1
    assert "--twice" in backtrail("branches", "--sort", "mispredicts", check=False).stderr
