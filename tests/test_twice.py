"""`record --twice`. Cycles are checked against perf's reading of the samples, and known counts."""
import json
import os
import platform
import pty
import re
from collections import Counter
from pathlib import Path

import pytest

from support import traces
from support.exports import data_of, folded, large
from support.programs import BACKTRAIL, FIXTURES, backtrail, run
from support.recorder import fake_kernel, script, unprivileged
from support.reports import by_symbol, line_of, parse_tables, report
from support.terminal import Terminal

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")

TWICE = ("record", "-g", "-b", "--twice", "--branch-source", "software", "-e", "cpu-clock:u")
ROUNDS = 2000
TRIPS = {"quick": 3000 * ROUNDS, "slow": 500 * ROUNDS}
INSTRUCTIONS = {"quick": 13, "slow": 103}  # of a trip


def runs(build):
    return build("twice_runs.c", "-O1", "-g")


def branches(*options):
    return json.loads(backtrail("branches", "--json", *options).stdout)["branches"]


def cycles_per_nanosecond():
    return float(re.search(r"at (\d+\.\d+) GHz", backtrail("branches").stdout)[1])


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_cycles_are_the_first_runs_time_over_the_second_runs_count(build, perf, flags):
    result = backtrail(*TWICE, build("branch_latencies.c", "-O2", "-g", *flags), ROUNDS)
    assert "warning" not in result.stderr
    nanoseconds = Counter()
    for period, _, symbol in script(perf, "period,ip,sym", "-G", "--no-itrace"):
        nanoseconds[symbol] += int(period)
    rate = cycles_per_nanosecond()
    cycles = {name: nanoseconds[name] * rate / trips for name, trips in TRIPS.items()}
    assert 0.3 < rate < 7

    rows = by_symbol(report("--no-children", "-g", "none", "-F", "period,executed,ipc,sym"))
    loops = {row["function"]: row for row in branches("--kind", "loop")}
    histories = by_symbol(report("--branch-history", "--percent-limit", "10"))
    (blocks,) = parse_tables(backtrail("report", "--total-cycles").stdout)
    for name, trips in TRIPS.items():
        each, ipc = pytest.approx(cycles[name], rel=0.03,
                                  abs=0.6), INSTRUCTIONS[name] / cycles[name]
        assert int(rows[name]["Period"]) == nanoseconds[name]
        assert int(rows[name]["Instructions"]) == pytest.approx(INSTRUCTIONS[name] * trips,
                                                                rel=0.001)
        assert float(rows[name]["IPC"].lstrip("~")) == pytest.approx(ipc, abs=0.015)
        assert (loops[name]["executions"], loops[name]["cycles"]) == (trips, each)
        assert loops[name]["ipc"] == pytest.approx(ipc, rel=0.03)
        block = next(row for row in blocks if row["Symbol"].endswith(name))
        assert float(block["Avg Cycles"].lstrip("~")) == each
        assert int(block["Executions"]) == trips - 2 * ROUNDS  # all but the first trip and the last

        history = histories[name]
        assert float(history["Predicted"].removesuffix("%*")) > 98 and history["Abort"] == "0"
        assert float(history["Cycles"]) == pytest.approx(cycles[name], rel=0.15)
        note = re.search(r"cycles:(\d+), removed loops:\d+, cycles/iteration:(\d+)",
                         "".join(history.lines))
        assert (int(note[1]), int(note[2])) == (each, each)

        sheet = backtrail("annotate", name).stdout
        line = re.search(r"(\d+) +~?([\d.]+) +~?([\d.]+) +\d+ +for \(long", sheet)
        assert (int(line[1]), float(line[2])) == (trips, each)
        assert float(line[3]) == float(re.search(r", IPC ~?([\d.]+)", sheet)[1]) == pytest.approx(
            ipc, abs=0.015)

    # The loader's code ran too seldom to be timed.
    cold = [row for row in branches() if row["dso"].startswith("ld-")]
    assert cold and {row["cycles"] for row in cold} == {None}


def test_the_first_run_has_the_cost_and_the_second_the_trace(build, newest_perf):
    backtrail(*TWICE, build("branch_latencies.c", "-O2", "-g"), 300)
    samples = len(script(newest_perf, "ip", "-G", "--no-itrace"))
    assert sum(int(row["Samples"])
               for row in report("--no-children", "-g", "none", "-n")) == samples
    assert sum(int(row["Samples"])
               for row in report("--branch-history", "-g", "none", "-n")) == samples
    assert len(backtrail("script", "-F", "ip", "-G").stdout.splitlines()) == samples
    assert any(stack.endswith(";main;slow") for stack in folded())
    assert "× 300" in backtrail("flow", "--from", "main", "--depth", "2").stdout
    calls = run(newest_perf, "script", "--itrace=c", "-F", "event,ip,addr,sym", "-G").stdout
    assert len(re.findall(r"=> +\w+ slow$", calls, re.M)) == 300
    assert report("--branch-history", "-j", "1") == report("--branch-history", "-j", "4")
    backtrail("archive", "-o", "packed")
    assert branches("-i", "packed", "-S", "slow") == branches("-S", "slow")


def test_a_history_agrees_with_its_call_chain(build):
    backtrail(*TWICE, runs(build), "callers")
    line = line_of(FIXTURES / "twice_runs.c", "shared line")
    text = backtrail("report", "--stdio", "--branch-history", "-g", "folded,0", "-S",
                     "shared").stdout
    callers = Counter()
    for history, chain in re.findall(r"% (shared .*);\[call chain\];(.*)", text):
        callers[history.split(";")[1].split()[0], chain.split(";")[1].split()[0]] += 1
    assert f"twice_runs.c:{line}" in text and "no history known" not in text
    assert set(callers) == {("from_left", "from_left"), ("from_right", "from_right")}


def test_the_top_row_is_the_branch_to_fix(build):
    backtrail(*TWICE, runs(build), "random")
    source = FIXTURES / "twice_runs.c"
    rows = branches()
    assert rows[0]["line"] == line_of(source, "the random branch")
    assert rows[0]["mispredict_rate"] == pytest.approx(0.5, abs=0.01)
    assert 0.15 < rows[0]["modelled_cost_share"] <= 1.01 and rows[0]["modelled_cost_seconds"] > 0
    assert all(row["modelled_cost_share"] < 0.02 for row in rows[1:])
    assert re.search(r"%\* +\d+\.\d%\* .*the random branch",
                     backtrail("branches", "--limit", "1").stdout)
    assert max(json.loads(data_of())["branches"]["rows"],
               key=lambda row: row["cost"]["value"])["line"] == rows[0]["line"]

    terminal = Terminal([BACKTRAIL, "report", "--branch-history"], 120, 30)
    try:
        assert re.search(r"\d%\* +0 +\d+", terminal.wait_for("(* modelled)"))
        assert "Executions  Cycles    IPC" in terminal.press("a", until="mispredicts:")
    finally:
        terminal.close()


@pytest.mark.parametrize("case, cause", [
    ("status", "the first ended with status 0, the second with 1"),
    ("code", "went to code that the second never ran"),
    ("less", "although traced"),
    ("more", "more instructions than the first had time for"),
    ("clock", "seems to run for a set time")])
def test_cycles_are_withheld_if_the_runs_did_different_work(build, case, cause):
    recorded = backtrail(*TWICE, runs(build), case, check=False)
    assert recorded.returncode == (case == "status")
    read = backtrail("branches", "--json")
    for result in recorded, read:
        assert re.search(f"Cycles are withheld, as the two runs did different work: .*{cause}",
                         result.stderr)
    rows = json.loads(read.stdout)["branches"]
    assert {(row["cycles"], row["ipc"], row["modelled_cost_share"])
            for row in rows} == {(None, None, None)}
    assert all(row["mispredicts"] is not None for row in rows)
    if case != "more":
        assert {row["Cycles"] for row in report("--branch-history")} == {"-"}
        assert backtrail("report", "--total-cycles", check=False).returncode == 1


def test_cycles_are_withheld_from_a_part_of_the_samples_and_from_half_a_trace(build):
    busy = build("branch_latencies.c", "-O2", "-g")
    backtrail(*TWICE, busy, 300)
    result = backtrail("report", "--stdio", "--branch-history", "--time", "0%-50%")
    assert "Cycles are withheld" in result.stderr and "cycles:" not in result.stdout
    # By itself that case is so brief that it may get no sample, which is another cause.
    result = backtrail(*TWICE, "sh", "-c", '"$0" 300; exec "$1" use_gs', busy, traces.cases(build),
                       check=False)
    assert result.returncode == 1 and "GS register" in result.stderr
    assert "the second run's trace is incomplete" in backtrail("branches").stderr


def test_a_file_is_read_again_and_a_pipe_refused():
    Path("input").write_text("skipped\nread\n")
    with open("input", "rb", buffering=0) as file:
        file.seek(8)
        assert backtrail(*TWICE, "cat", stdin=file).stdout == "read\nread\n"
    before = Path("perf.data").read_bytes()
    result = backtrail(*TWICE, "touch", "ran", input=b"text", check=False)
    assert result.returncode == 1 and "pipe, which cannot be read twice" in result.stderr
    assert not Path("ran").exists() and Path("perf.data").read_bytes() == before


def test_reading_a_terminal_is_refused():
    master, terminal = pty.openpty()
    os.write(master, b"typed\n")
    assert backtrail(*TWICE, "echo", "once", stdin=terminal).stdout == "once\nonce\n"
    result = backtrail(*TWICE, "cat", stdin=terminal, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "a terminal cannot be read twice" in result.stderr
    assert os.read(terminal, 100) == b"typed\n"


def test_the_second_run_starts_as_the_first_did_and_an_earlier_recording_is_kept():
    Path("perf.data").write_text("earlier")
    state = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n"
    assert backtrail(*TWICE, "sh", "-c", state).stdout == 2 * run("sh", "-c", state).stdout
    assert Path("perf.data.old").read_text() == "earlier"
    assert Path("perf.data").stat().st_mode & 0o077 == 0


def test_it_needs_no_privilege_and_takes_compression(build):
    binary = build("branch_latencies.c", "-O2", "-g")
    with unprivileged(binary) as record:
        result = run(*record, "-z", *TWICE[1:-2], f"./{binary.name}", 1000)
        assert "warning" not in result.stderr
        assert branches("--sort", "cycles")[0]["cycles"] > 100


@pytest.mark.parametrize("options, cause", [(["-p", "1"], "cannot go with -p"),
                                            (["-o", "-"], "regular file"),
                                            (["-j", "cond"], "cannot go with -j"),
                                            (["-e", "page-faults"], "takes one event"),
                                            (["-D", "100"], "one whole run"),
                                            (["--trace"], "makes a trace itself")])
def test_what_it_cannot_go_with_is_refused_before_anything_runs(options, cause):
    result = backtrail("record", "--twice", *options, "touch", "ran", check=False)
    assert result.returncode == 1 and cause in result.stderr and not Path("ran").exists()


def test_a_program_runs_once_unless_asked_and_where_hardware_predicts(build):
    assert backtrail("record", "-g", "-b", "echo", "ran").stdout == "ran\n"
    result = backtrail("record", "-b", "--twice", "echo", "ran", env=fake_kernel(build, "pmu"))
    assert result.stdout == "ran\n" and "runs once" in result.stderr


@large
def test_the_web_report_has_the_commands_cycles(build, page):
    backtrail(*TWICE, build("branch_latencies.c", "-O2", "-g"), ROUNDS)
    rows = by_symbol(report("--no-children", "-g", "none", "-F", "ipc,sym"))
    page.show(None, "view=functions")
    shown = {row["Function"]: row["IPC"] for row in page.table()}
    assert [shown[name] for name in TRIPS] == [rows[name]["IPC"] for name in TRIPS]
    page.press("3", "/", "slow")
    assert f"{TRIPS['slow']:,}" in page.texts(".line .executions")
    page.press("ENTER", "4", "/", "slow loop")
    printed = backtrail("branches", "-q", "-S", "slow", "--kind", "loop").stdout.split()
    assert [page.table()[0][title] for title in ("Cost", "Cycles", "IPC")] == printed[4:7]
