"""Exact traces in every format. The counts follow from the fixture's source."""
import json
import re
from collections import Counter

from support import traces
from support.exports import SOURCE, data_of, export, folded, line, rows
from support.programs import backtrail


def slices_of(*options):
    """Checks the Trace Event format's rules, and gives each slice with its stack."""
    events = json.loads(export("trace", *options))["traceEvents"]
    assert {each["args"]["name"] for each in events if each["ph"] == "M"} == {"export_program"}
    found, around = [], []
    for each in (each for each in events if each["ph"] != "M"):
        assert each["ph"] == "X" and each["dur"] > 0 and each["pid"] == each["tid"] > 0
        while around and around[-1]["ts"] + around[-1]["dur"] <= each["ts"]:
            around.pop()
        assert not around or (around[-1]["ts"] < each["ts"] and
                              each["ts"] + each["dur"] <= around[-1]["ts"] + around[-1]["dur"])
        around.append(each)
        found.append((";".join(outer["name"] for outer in around), each))
    return found


def test_trace_has_a_slice_for_every_call(export_program):
    traces.record(export_program.path, "16")
    slices = slices_of("--from", "main")
    own = Counter(stack for stack, _ in slices if not re.search("rand|atol|strtol", stack))
    assert own == {"main": 1, "main;choose": 16, "main;choose;leaf": 4, "main;choose;leaf;mix": 4,
                   "main;leaf": 14, "main;leaf;mix": 14, "main;other": 2}
    assert slices[0][1]["dur"] == len(slices)
    inlined = dict(slices)["main;leaf;mix"]
    place = {"called at": f"{SOURCE}:{line('leaf inlines')}"}
    count = inlined["args"]["own instructions"]
    assert (inlined["cat"], inlined["args"]) == ("inlined", place | {
        "instructions": count, "own instructions": count, "ns in system calls, as traced": 0})
    assert 0 < count < len(export_program.instructions("leaf"))
    assert dict(slices_of("--from", "main", "--no-cost"))["main;leaf;mix"]["args"] == place
    assert {stack.count(";") for stack, _ in slices_of("--from", "main", "--depth", "2")} == {0, 1}


def test_long_repeats_fold_and_keep_their_width(export_program):
    traces.record(export_program.path, "1200000")
    slices = slices_of("--from", "choose")
    # Each four calls of `choose` hold one of `leaf` and one of `mix`.
    assert sum(each["dur"] for stack, each in slices if ";" not in stack) == 1_800_000
    assert len(slices) <= 1_000_000 and any(stack.endswith(" more") for stack, _ in slices)


def test_counts_of_a_trace_are_exact_in_the_other_formats(export_program):
    traces.record(export_program.path, "400")
    assert folded("-S", "other") == {
        "export_program;other": 50 * len(export_program.instructions("other"))}
    (test,) = [row for row in rows("--branches", "perf.data", "perf.data")
               if row["from_function"] == "choose" and row["kind"] == "cond"]
    assert sorted([test["taken"], test["not_taken"]]) == [200, 600]
    call = f"B {export_program.choose_call.address:x} {export_program['choose']:x} 400 0"
    assert call in export("bolt", "-x", export_program.path).splitlines()

    data = json.loads(data_of())
    assert [row["executions"] for row in data["branches"]["rows"]
            if data["texts"][row["name"]] == "choose" and row["kind"] == "cond"] == [400]
    assert data["walks"]


def test_diff_of_two_traces(export_program):
    traces.record(export_program.path, "800")
    traces.record(export_program.path, "1600")
    result = json.loads(backtrail("diff", "--json", "-S", "other,choose").stdout)
    (other,) = [row for row in result["functions"] if row["function"] == "other"]
    length = len(export_program.instructions("other"))
    assert (other["old"]["period"], other["new"]["period"]) == (100 * length, 200 * length)
    (test,) = result["branches"]
    assert (test["new"]["executions"], test["taken_percent"]["change"]) == (1600, 0)
