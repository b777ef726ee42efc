"""The figures of `record -b` in software. The truth is a plain recording's, or by construction."""
import collections
import json
import platform
import re
import struct
from pathlib import Path

import pytest

from support.programs import FIXTURES, backtrail, run
from support.recorder import SOFTWARE, record, script
from support.reports import line_of, parse_tables

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")
SOURCE = FIXTURES / "record_rhythms.c"
RELEASED = FIXTURES / "released"
CYCLE = ("cycle", 2000)


@pytest.fixture
def program(build):
    return build(SOURCE.name, "-O1", "-g", "-fno-omit-frame-pointer", "-no-pie")


def branches(*arguments):
    return json.loads(backtrail("branches", "--json", *arguments).stdout)["branches"]


def branch_at(marker, kind):
    (row,) = [row for row in branches("--kind", kind) if row["line"] == line_of(SOURCE, marker)]
    return row


def shares(names):
    counts = collections.Counter(names)
    return {name: count / counts.total() for name, count in counts.items()}


def overlap(a, b):
    return sum(min(share, b.get(name, 0)) for name, share in a.items())


@pytest.mark.parametrize("options", [[], ["-g"]])
def test_cost_is_that_of_a_plain_recording(program, perf, options):
    def profile(*recording):
        record(*recording, *options, "-e", "cpu-clock:u", "-F", 2000, program, *CYCLE)
        samples = run(perf, "script", "-F", "tid,ip,sym", "--no-inline").stdout
        rows = samples.strip().split("\n\n" if options else "\n")
        return shares(tuple(re.findall(r"\w+ (\S+)$", row, re.M)[:3]) for row in rows)
    plain = profile()
    assert max(plain, key=plain.get)[0] == "slow"
    assert overlap(plain, profile(*SOFTWARE)) > 0.85
    (rows,) = parse_tables(backtrail("report", "--stdio", "--no-branch-stack", "--no-children",
                                     "-g", "none", "-s", "srcline").stdout)
    assert rows[0]["Source:Line"] == f"{SOURCE.name}:{line_of(SOURCE, 'the cost')}"


def test_stopping_for_paths_is_no_cost_of_the_program(program, perf):
    """At this rate, a tenth of the samples would fall in those stops."""
    record(*SOFTWARE, "-g", "-F", 10000, program, *CYCLE)
    chains = run(perf, "script", "-F", "tid,ip,sym", "--no-inline").stdout.split("\n\n")
    if ":u" in run(perf, "evlist").stdout:
        pytest.skip("this user may not sample the kernel")
    assert sum(" get_signal" in chain for chain in chains) < len(chains) / 200


def test_history_agrees_with_the_call_chain_of_its_sample(program, perf):
    record(*SOFTWARE, "-j", "any,save_type", "-e", "cpu-clock:u", "--call-graph", "dwarf,512",
           program, "two_callers", 5000)
    chains = run(perf, "script", "-F", "tid,ip,sym", "--no-inline").stdout.strip().split("\n\n")
    histories = run(perf, "script", "-F", "tid,brstacksym").stdout.splitlines()
    pairs = [(re.search(r" shared\n\s*\w+ (\w+)", chain)[1], called[1])
             for chain, history in zip(chains, histories, strict=True)
             if " shared\n" in chain and (called := re.search(r"(\w+)\+\w+/shared\+0x0/", history))]
    assert len(pairs) > 20 and set(pairs) == {("left", "left"), ("right", "right")}


def test_nearly_every_sample_has_a_history_and_the_others_say_so(program, perf):
    record(*SOFTWARE, "-e", "cpu-clock:u", program, *CYCLE)
    rows = script(perf, "ip,brstack")
    assert sum(len(row) == 1 + 32 for row in rows) > 0.9 * len(rows)
    record(*SOFTWARE, "-e", "cpu-clock:u", "-F", 10000, "/usr/bin/python3", "-c", "import json")
    unknown = sum(len(row) == 1 for row in script(perf, "ip,brstack"))
    folded = backtrail("report", "--stdio", "--branch-history", "-g", "folded,0,count").stdout
    assert sum(map(int, re.findall(r"^(\d+) \[no history known\]$", folded, re.M))) == unknown > 0


def test_trips_and_calls_after_slow_code(program):
    record(*SOFTWARE, program, *CYCLE)
    assert branch_at("forty trips", "loop")["trip_count"] == pytest.approx(40, rel=0.05)
    calls = collections.Counter()
    for row in branches("--kind", "call"):
        calls[row["targets"][0]["function"]] += row["taken"]
    assert calls["thrice"] / calls["once"] == pytest.approx(3, rel=0.05)
    (rows,) = parse_tables(backtrail("report", "--stdio", "-b", "-n", "-s", "symbol_to").stdout)
    seen = {row["Target Symbol"]: int(row["Samples"]) for row in rows}
    assert (seen["[.] thrice"], seen["[.] once"]) == (calls["thrice"], calls["once"])


def test_rare_branch_after_slow_code(program):
    record(*SOFTWARE, program, "batch", 100)
    row = branch_at("one in a thousand", "cond")
    truth = 0.001 if row["taken_rate"] < 0.5 else 0.999
    assert row["taken_rate"] == pytest.approx(truth, abs=0.002)
    doubt = row["uncertainty"]["taken_rate"]
    assert doubt["low"] <= truth <= doubt["high"] and not doubt["weak"]


def test_loop_whose_start_no_path_sees_gets_a_true_bound(program):
    record(*SOFTWARE, program, "between_calls", 300)
    row = branch_at("three thousand trips", "loop")
    assert row["trip_count"] is None and 100 < row["uncertainty"]["trip_count"]["low"] <= 3000
    (rows,) = parse_tables(backtrail("branches", "--kind", "loop", "-S", "between_calls").stdout)
    assert 100 < int(re.fullmatch(r">(\d+)", rows[0]["Trips"])[1]) <= 3000


def test_few_paths_give_weak_figures_and_no_count_is_called_executions(program):
    record(*SOFTWARE, "-F", 200, program, "cycle", 600)
    (rows,) = parse_tables(backtrail("branches", "--kind", "loop").stdout)
    assert rows and all(row["Taken"].startswith("~") for row in rows)
    assert "Seen" in rows[0] and "Executions" not in backtrail("branches").stdout


def test_exact_trace_has_no_uncertainty(program):
    record("-e", "branches:u", "-c", 1, "--branch-source", "software", program, "cycle", 1)
    row = branch_at("forty trips", "loop")
    assert (row["executions"], row["trip_count"]) == (40000, 40)
    assert row["uncertainty"]["trip_count"] == {"low": 40, "high": 40, "weak": False}
    assert "Executions" in parse_tables(backtrail("branches").stdout)[0][0]


def test_damaged_path_is_counted_and_costs_no_sample(program):
    record(*SOFTWARE, "-e", "cpu-clock:u", program, "cycle", 300)
    data = bytearray(Path("perf.data").read_bytes())
    at, size = struct.unpack_from("QQ", data, 40)
    end, samples, damaged = at + size, 0, 0
    while at < end:
        kind, _, length = struct.unpack_from("IHH", data, at)
        samples += kind == 9
        if kind == 9 and data[at + 52] == 1 and not damaged:  # after five fields and a size
            data[at + 52], damaged = 99, 1
        at += length
    Path("perf.data").write_bytes(data)
    result = backtrail("report", "--stdio", "-b")
    assert "skipped 1 damaged record" in result.stderr and "thrice" in result.stdout
    assert len(backtrail("script", "-F", "ip").stdout.splitlines()) == samples


@pytest.mark.parametrize("name, samples", [
    ("chains.data", 203), ("copied-stacks.data", 97), ("software-stacks.data", 199),
    ("software-stacks.tar.zst", 199), ("trace.data", 36004), ("trace.tar.zst", 36004),
    ("trace-last.data", 1000)])
def test_files_of_the_first_release_open_whole(name, samples):
    symfs = [] if name.endswith(".zst") else ["--symfs", RELEASED / "symfs"]
    if name.startswith("trace"):
        text = backtrail("branches", "--json", "-i", RELEASED / name, *symfs).stdout
        assert sum(row["taken"] for row in json.loads(text)["branches"]) == samples
    else:
        text = backtrail("script", "-F", "tid", "-i", RELEASED / name, *symfs).stdout
        assert len(text.split()) == samples


def test_stacks_of_the_first_release_are_not_trusted():
    source = ("-i", RELEASED / "software-stacks.tar.zst")
    assert "cost is misplaced" in backtrail("report", "--stdio", *source).stdout
    rates = [row for row in branches(*source) if row["taken_rate"] is not None]
    assert rates and all(row["uncertainty"]["taken_rate"]["weak"] and row["trip_count"] is None
                         for row in rates)
