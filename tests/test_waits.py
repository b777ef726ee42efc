"""`record --off-cpu`, and wall time. The fixture times its own waits."""
import json
import re
import struct
from pathlib import Path

import pytest

from support import perfdata as p
from support.binaries import Binary
from support.perfdata import Event, Recording
from support.programs import FIXTURES, backtrail, run
from support.recorder import folded, record, recording, started, unprivileged, wait_until
from support.reports import by_symbol, report

FREQUENCY = 10  # the flag
SOURCE = FIXTURES / "record_off_cpu.c"


def program(build, *flags):
    return build(SOURCE.name, "-O2", "-g", "-pthread", *flags)


def true_seconds(output):
    return {name: float(seconds) for name, seconds in map(str.split, output.splitlines())}


def seconds_in(function, *options):
    return sum(period for stack, period in folded(*options).items()
               if function in stack and stack[0] != "holder") / 1e9


def line_of(mark):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if line.endswith(f"// {mark.upper()}"))


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_wall_time_at_the_right_lines_without_privileges(build, flags):
    with unprivileged(program(build, flags)) as command:
        truth = true_seconds(run(*command, "--off-cpu", "./record_off_cpu", "thirds", 200).stdout)
        rows = backtrail("report", "--stdio", "-q", "--wall", "-c", "record_off_cpu", "--mine",
                         FIXTURES, "--no-children", "-g", "none", "-F", "period,srcline").stdout
        stacks = folded("--off-cpu")
    periods = {place: int(period) for period, place in re.findall(r"(\d+) +(\S+)", rows)}
    for name, seconds in truth.items():
        assert periods[f"{SOURCE.name}:{line_of(name)}"] / sum(periods.values()) == pytest.approx(
            seconds / sum(truth.values()), abs=0.03)
    assert {stack[1] for stack in stacks if "locks" in stack} == {"_start"}


def test_every_view_of_the_three_times(build, perf):
    truth = true_seconds(record("-N", "--off-cpu", program(build), "thirds", 100).stdout)
    assert seconds_in("sleeps", "--off-cpu") == pytest.approx(truth["sleeps"], rel=0.1)
    assert seconds_in("sleeps", "--on-cpu") < 0.01 < seconds_in("computes", "--on-cpu")
    on, off, wall = (folded(view) for view in ("--on-cpu", "--off-cpu", "--wall"))
    assert wall == {stack: on.get(stack, 0) + off.get(stack, 0) for stack in {*on, *off}}
    assert "--wall" in backtrail("export", "--format", "folded").stderr

    backtrail("export", "--wall", "--format", "firefox", "-o", "wall.json")
    with open("wall.json") as file:
        weights = [weight for thread in json.load(file)["threads"]
                   for weight in thread["samples"]["weight"]]
    assert sum(weights) == pytest.approx(sum(wall.values()) / 1e6, rel=0.001)
    graph = backtrail("export", "--wall", "--format", "svg").stdout
    assert f"period {sum(wall.values())}," in graph
    theirs = run(perf, "script", "-G", "-F", "event,period").stdout
    assert sum(map(int, re.findall(r"(\d+) +offcpu-time", theirs))) == sum(off.values())


def test_brief_waits_add_up_and_are_sampled(build):
    truth = true_seconds(record("-N", "--off-cpu", program(build), "brief", 600).stdout)
    assert seconds_in("record_off_cpu", "--off-cpu") == pytest.approx(sum(truth.values()), rel=0.3)
    assert seconds_in("sleeps", "--off-cpu") > seconds_in("naps", "--off-cpu") > 0


def test_a_wait_that_outlasts_the_recording_is_split_between_its_files(tmp_path):
    with started("sleep", 60) as sleeper:
        wait_until(lambda: "nanosleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text())
        with recording("-N", "--off-cpu", "--switch-output=1s", "-p", sleeper.pid,
                       "sleep", 1.3) as recorder:
            assert recorder.wait() == 0
    files = sorted(tmp_path.glob("perf.data.2*"))
    stacks = [folded("--off-cpu", "-i", file) for file in files]
    assert len(files) >= 2
    assert all([stack[-1] for stack in each] == ["clock_nanosleep"] for each in stacks)
    assert 1.3 <= sum(sum(each.values()) for each in stacks) / 1e9 < 3


def test_a_parent_that_waits_in_vfork_keeps_its_callers(build):
    record("-N", "--off-cpu", program(build), "vfork", 100)
    assert any(stack[-3:] == ("main", "spawns", "__vfork") for stack in folded("--off-cpu"))


def test_a_command_that_mostly_waits_gets_a_hint():
    assert re.search("mostly waiting.*--off-cpu", record("-N", "sleep", 0.4).stderr)
    assert "no waits" in backtrail("report", "--wall", check=False).stderr
    assert "mostly waiting" not in record("-N", "--off-cpu", "sleep", 0.4).stderr


def test_perf_s_recording_of_cycles_and_waits(build):
    binary = Binary(program(build, "-no-pie"))
    fields = p.PLAIN | p.IDENTIFIER
    data = Recording(Event("cycles:P", fields, period=100, flags=(p.SAMPLE_ID_ALL, FREQUENCY)),
                     Event("offcpu-time", fields | p.RAW, type=1, config=10))
    data.load(binary)
    for number in range(100):
        data.sample(binary["computes"], period=1000 + number)
    for name, seconds in [("sleeps", 2), ("locks", 1)]:
        data.sample(0, event=1, raw=struct.pack("<IIQQQQ", 100, 100, seconds * 10**9, 2,
                                                2**64 - 512, binary[name]))
    data.write()
    rows = by_symbol(report("--wall", "--no-children", "-g", "none", "-F", "period,sym"))
    assert {name: int(row["Period"]) for name, row in rows.items()} == {
        "computes": 10**9, "sleeps": 2 * 10**9, "locks": 10**9}
