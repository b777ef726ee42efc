"""`flow` on optimized code, other stacks and crashes, and its costs and differences."""
import json
import os
import re

import pytest

from support import traces
from support.flow_cases import at, calls, flow, record
from support.programs import FIXTURES, backtrail, need, run


def test_hoisted_code_is_no_call(build):
    record(build, "hoisted")
    assert calls(flow("--from", "hoisted")) == {"hoisted": 1}


@pytest.mark.parametrize("called", ["refuse", "admit"])
def test_shared_code_is_no_call(build, called):
    record(build, called, flags=["-Os"])
    text = flow("--from", "shared_tail")
    assert re.findall(r"(\w+) \(inlined\)", text) == [called] and "continued" not in text


def test_unrolled_inlined_calls_are_all_counted(build):
    record(build, "copies")
    assert calls(flow("--from", "copies"))["copies;bump"] == 23


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"]])
def test_exception_lands_in_the_call_that_catches(build, flags):
    record(build, "catch", flags=flags)
    found = calls(flow("--from", "descend"))
    assert found["descend;descend;before"] == found["descend;descend;after"] == 1


def test_coroutines_go_on_under_their_own_callers(build):
    record(build, "tasks")
    found = calls(flow("--from", "main"))
    assert found["main;schedule;note"] == found["main;schedule;swapcontext"] == 5
    found = calls(flow())
    assert {path: times for path, times in found.items() if path.endswith(("before", "after"))} == {
        "first_task;before": 1, "second_task;after": 2}


def test_goroutines_keep_their_calls():
    run(need("go"), "build", "-o", "program", FIXTURES / "flow_goroutines.go", timeout=240,
        env=dict(os.environ, CGO_ENABLED="0", GOCACHE=os.path.abspath("cache")))
    traces.record("./program", env=dict(os.environ, GOMAXPROCS="1"))
    assert calls(flow("--from", "main.main", "--depth", "3"))[
        "main.main;main.consume;main.consumed"] == 50
    assert calls(flow("--from", "main.produce", "--depth", "2"))["main.produce;main.produced"] == 50


def test_tail_is_the_end_of_the_whole_tree(build):
    record(build, "wander")
    whole = flow("--cost", "--from", "main").splitlines()
    assert len(whole) > 100_000
    assert flow("--cost", "--from", "main", "--tail", "30").splitlines()[-30:] == whole[-30:]


def figures(text):
    """The total, own instructions and name of each call."""
    return [(int(total.replace(",", "")), int(own.replace(",", "")), name)
            for total, own, name in re.findall(r"^ +([\d,]+) +([\d,]+) +(?:-|~\S+ \w+) [ │]+(\S+)",
                                               text, re.M)]


def test_cost_is_exact(build):
    record(build, "count")
    assert figures(flow("--cost", "--from", "count_twice")) == [
        (5 + 23 + 200_003, 5, "count_twice"), (23, 23, "count_down"),
        (200_003, 200_003, "count_down")]
    assert figures(flow("--cost", "--from", "count_twice", "--depth", "1")) == [
        (200_031, 5, "count_twice")]
    events = json.loads(backtrail("export", "--format", "trace", "--from", "count_twice").stdout)
    assert [(each["args"]["instructions"], each["args"]["own instructions"])
            for each in events["traceEvents"] if each["ph"] == "X"] == [
        (200_031, 5), (23, 23), (200_003, 200_003)]


def test_costs_add_up_to_all_instructions(build):
    record(build, "catch")
    roots = re.findall(r"^ +([\d,]+) +[\d,]+ +(?:-|~\S+ \w+)  \S", flow("--cost"), re.M)
    total = re.search(r"Event count \(approx.\): (\d+)", backtrail("report", "--stdio").stdout)[1]
    assert sum(int(each.replace(",", "")) for each in roots) == int(total)


def test_slowest_names_the_line_that_only_the_costly_call_ran(build):
    record(build, "requests")
    text = flow("--from", "request", "--slowest", "2")
    assert "# 10,000 calls of request" in text
    row = re.search(r"Instructions +(\S+) +(\S+) +(\S+)", text).groups()
    median, high, most = (int(each.replace(",", "")) for each in row)
    assert median == high < 30 and most > 3 * 5000
    first = text[text.index("\n1. "):text.index("\n2. ")]
    assert "call 7,777" in first and at("moves each entry") in first
    assert f"to call rehash at {at('the table is full')}" in first

    text = flow("--from", "request", "--slowest", "1", "--sort", "syscalls")
    time, unit = re.search(r"1\. .* ~(\S+) (\w+) in system calls: call 20\b", text).groups()
    assert float(time) * {"ms": 1, "s": 1000}[unit] >= 200 and "usleep" in text
    assert "time of the traced run" in text


def stack_of(text):
    return re.findall(r"^  #\d+ +(\S+)", text, re.M)


def test_crash_in_one_command(build):
    result = backtrail("flow", "--crash", "--last", "100", "--",
                       build("flow_cases.cpp", "-g", "-w", "-O2"), "crash", check=False)
    text = result.stdout
    assert result.returncode == 139 and "SIGSEGV at address 0xdead0, where nothing" in text
    stack = stack_of(text)
    assert stack[:3] == ["store", "prepare", "main"] and stack[-1] == "_start"
    assert at("the last call") in text.splitlines()[-2] and at("// faults") in text.splitlines()[-1]


@pytest.mark.parametrize("options", [[], ["--last", "3"]])
def test_fault_is_shown_though_its_handler_aborts(build, options):
    record(build, "handled", options=options)
    fault, end = flow("--crash").split("\n# ")
    assert "0xdead0" in fault and stack_of(fault)[0] == "store"
    assert "SIGABRT" in end and "give_up" in stack_of(end)


@pytest.mark.parametrize("options", [[], ["--last", "1000"]])
def test_stack_overflow_folds(build, options):
    record(build, "overflow", options=options)
    for view in ["--crash"], ["--tail", "5"]:
        text = flow(*view)
        hidden = int(re.search(r"… (\S+) more calls, which repeat", text)[1].replace(",", ""))
        assert len(text.splitlines()) < 50 and "a stack overflow" in text and "main" in text
        assert 8000 < hidden < (1 << 20) / 80


def test_last_branches_start_with_the_real_callers(build):
    record(build, "crash", options=["--last", "20"])
    assert calls(flow("--from", "main"))["main;prepare;store"] == 1


def difference(build, case, first, second):
    for name, argument in ("a", first), ("b", second):
        record(build, case, argument, options=["-o", name])
    return flow("--diff", "a", "b", "--from", "main", check=False)


def test_diff_goes_on_after_the_runs_meet_again(build):
    first, rounds, last, whole = re.split(r"\n\d\. |\n# Over", difference(
        build, "choose", "150", "081"))[1:]
    assert at("the first choice") in first and re.search(r"only a\n +calls before", first)
    assert at("the rounds") in rounds and re.search(r"only b\n +goes round 3 more", rounds)
    assert re.search(rf"only b\n +calls after\n +runs {at('only with the last')}", last)
    assert all("they meet again" in each for each in (first, rounds, last))
    assert "calls before" in whole and "calls after" in whole and "calls note" not in whole


def test_difference_in_a_library_is_put_at_its_call(build):
    text = difference(build, "sort", "ab", "abc")
    assert f"\nat main  {at('// sorts')}" in text and "inside its call of qsort" in text


def test_options_may_follow_a_recording(build):
    record(build, "count")
    assert flow("perf.data", "--from", "count_twice") == flow("--from", "count_twice") != ""


def loops_of(function):
    rows = json.loads(backtrail("branches", "--json", "-S", function).stdout)["branches"]
    return [loop for row in rows for loop in row.get("loops", [])]


def test_trips_are_counted_for_each_entry_also_in_a_recursion(build):
    record(build, "loops", flags=["-O0"])
    loop, = loops_of("walk")
    assert {each["trips"]: each["times"] for each in loop["trips"]} == {2: 1, 3: 2, 9: 1}
    assert f"flow_cases.cpp:{loop['line']}" == at("the walk")
    assert (loop["unrolled"], loop["vector_bytes"], loop["rotated"]) == (1, 0, False)


def test_loops_say_what_the_compiler_made_of_them(build):
    record(build, "loops", flags=["-O3"])
    text = backtrail("branches", "--kind", "loop", "-S", "add_up,fill").stdout
    assert f"{at('the sum')}, vectorized by 16 bytes, rotated: 250 trips 100 times" in text
    assert re.search(rf"{at('the filling')}, unrolled 4 times, rotated: (99|100) trips once", text)


@pytest.mark.parametrize("options,message", [
    (["--crash"], "no fault or fatal signal"),
    (["--slowest", "1"], "needs --from"),
    (["--slowest", "1", "--from", "nowhere"], "no call of nowhere"),
    (["--trigger", "main"], "need a command, or -p"),
    (["--slower-than", "5", "true"], "not a duration"),
    (["--slower-than", "5ms", "true"], "needs --trigger"),
])
def test_errors_name_their_cause(build, options, message):
    record(build, "count")
    result = backtrail("flow", *options, check=False)
    assert result.returncode != 0 and message in result.stderr
