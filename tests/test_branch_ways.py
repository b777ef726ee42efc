"""Each way of a branch is named by the line that it leads to, whichever way the machine jumps."""
import json
import platform
import re

import pytest

from support import rates, traces
from support.programs import backtrail
from support.rates import ROUNDS, at


def branches_at(marker):
    rows = json.loads(backtrail("branches", "--json", "-d", "known_rates").stdout)["branches"]
    return [row for row in rows if row["line"] == at(marker) and row["kind"] in ("cond", "loop")]


def ways_at(marker):
    """For each branch of the line, commonest first: how many executions went to each line."""
    return [{way["line"]: round(way["share"] * row["executions"]) for way in row["ways"]}
            for row in branches_at(marker)]


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
def test_the_ways_count_how_often_the_condition_held(build, level):
    rates.trace(build, level)
    assert ways_at("rare tests") == [{at("rare holds"): 1, at("rare goes on"): ROUNDS - 1}]
    passing = [sum(all(i % m for m in range(2, last + 1)) for i in range(ROUNDS))
               for last in range(1, 6)]
    onward = 3 * [at("four tests")] + [at("all hold")]
    assert ways_at("four tests") == [
        {line: after, at("one fails"): before - after}
        for line, before, after in zip(onward, passing, passing[1:])]
    assert ways_at("leap tests")[0] == {at("leap tests"): ROUNDS // 4,
                                        at("no leap year"): ROUNDS * 3 // 4}


def test_every_text_view_names_the_ways(build):
    rates.trace(build)
    holds, goes_on = at("check holds"), at("mostly goes on")
    ways = f"90.0% -> line {holds}, 10.0% -> line {goes_on}"
    assert ways in backtrail("branches", "-S", "check").stdout
    assert "-> line" not in backtrail("branches", "-q", "-S", "check").stdout
    assert re.search(rf"branch at \w+ \(taken:.*\) {ways}",
                     backtrail("annotate", "--open", "mostly").stdout)
    trips = (3 * 3 + 7) * ROUNDS // 4
    assert ways_at("the short loop")[0] == {at("its body"): trips - ROUNDS,
                                            at("past its end"): ROUNDS}
    rates.trace(build, rounds=4)
    text = backtrail("diff", "--by", "branch", "-S", "rare").stdout
    assert (f"0.02% to 25.0% -> line {at('rare holds')}, "
            f"99.98% to 75.0% -> line {at('rare goes on')}") in text


def test_a_loop_that_the_compiler_split_has_no_trips(build):
    rates.trace(build, "-O2")
    # It is tested first, and in each part.
    assert sum(row["copies"] for row in branches_at("the split loop")) == 3
    rows = json.loads(backtrail("branches", "--json", "-S", "split").stdout)["branches"]
    assert [row["trip_count"] for row in rows if row["kind"] == "loop"] == [None, None]
    assert "the compiler split this loop" in backtrail("branches", "-S", "split").stdout
    rates.trace(build, "-O1")
    rows = json.loads(backtrail("branches", "--json", "-S", "split").stdout)["branches"]
    assert [row["trip_count"] for row in rows if row["kind"] == "loop"] == [3000]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_loop_that_is_entered_midway_counts_its_first_trip(build, level):
    if platform.machine() != "x86_64":
        pytest.skip("x86-64 only")
    traces.record(build("entered_midway.c", level, "-g"))
    rows = json.loads(backtrail("branches", "--json", "-S", "tables").stdout)["branches"]
    (loop,) = [row for row in rows if row["kind"] == "loop"]
    assert loop["trip_count"] == 3.5
    assert loop["loops"][0]["trips"] == [{"trips": 2, "times": 50}, {"trips": 5, "times": 50}]
