"""`backtrail doctor`, and the warning of other commands. Other findings are in their topics."""
import json
import re

import pytest

from support.binaries import Binary
from support.named import findings, sampled_at, with_chains
from support.perfdata import IDENTIFIER, PLAIN, Event, Recording
from support.programs import backtrail, run

THROTTLE, UNTHROTTLE = 5, 6


@pytest.fixture
def plain(build):
    return Binary(build("names_plain.c", "-O2", "-g"))


def write_mixture(plain, tmp_path, good, missing, stripped):
    run("strip", "-o", "stripped", plain.path)
    recording = Recording()
    for count, path in [(good, plain.path), (missing, "/gone/\x1b[31m.so"),
                        (stripped, tmp_path / "stripped")]:
        address = recording.load(plain, path=path)["work"]
        for _ in range(count):
            recording.sample(address)
    recording.write()


def test_nothing_wrong(plain, tmp_path):
    write_mixture(plain, tmp_path, 10, 0, 0)
    assert backtrail("doctor").stdout == "perf.data: 10 samples, nothing wrong\n"
    assert backtrail("report", "--stdio").stderr == ""


def test_worst_first_each_with_its_cure(plain, tmp_path):
    write_mixture(plain, tmp_path, 5, 2, 3)
    report = json.loads(backtrail("doctor", "--json").stdout)
    assert report["samples"] == 10
    assert [(f["kind"], f["samples"], f["percent"], f["object"]) for f in report["findings"]] == [
        ("stripped", 3, 30, str(tmp_path / "stripped")), ("missing", 2, 20, "/gone/\x1b[31m.so")]
    assert (f"/usr/lib/debug/.build-id/{plain.build_id[:2]}/{plain.build_id[2:]}.debug"
            in report["findings"][0]["searched"])
    text = backtrail("doctor").stdout
    assert re.findall(r"^\d\. (\S+) of the samples", text, re.M) == ["30.0%", "20.0%"]
    assert text.count("Cure:") == 2 and "\x1b" not in text and "/gone/\\x1b[31m.so" in text


@pytest.mark.parametrize("command", [["report", "--stdio"], ["script"], ["archive"]])
@pytest.mark.parametrize("missing, lines", [(1, 0), (2, 1)])
def test_other_commands_warn_in_one_line_over_one_percent(plain, tmp_path, command, missing, lines):
    write_mixture(plain, tmp_path, 100 - 2 * missing, missing, missing)
    warnings = re.findall("warning: (.*)", backtrail(*command).stderr)
    assert len(warnings) == lines
    assert all(re.match(r"2\.0% .* doctor.* 1 more problem", warning) for warning in warnings)


def test_missing_lines_matter_only_where_lines_are_shown(build):
    sampled_at(Binary(build("names_plain.c", "-O2")), ["work"], Recording())
    assert backtrail("report", "--stdio").stderr == ""
    assert "no source line" in backtrail("report", "--stdio", "-s", "srcline").stderr
    assert findings()["no-lines"]["percent"] == 100


def test_lost_and_unmapped_samples():
    recording = with_chains()
    recording.lost(1)
    for _ in range(3):
        recording.sample(0x1234)
    recording.write()
    assert {kind: finding["percent"] for kind, finding in findings().items()} == {
        "lost": 25, "unmapped": 100}


def test_throttling():
    recording = Recording(Event("cpu-clock", type=1, period=100_000))
    for start in (2 * 10**9, 3 * 10**9):
        for kind, time in [(THROTTLE, start), (UNTHROTTLE, start + 3_000_000)]:
            recording.add_with_identity(kind, recording.words([time, 1, 1]), time=time)
    for _ in range(40):
        recording.sample(0x1234)
    recording.write()
    finding = findings()["throttled"]
    assert (finding["samples"], finding["percent"]) == (60, 60)
    assert "throttled" in backtrail("report", "--stdio").stderr


def test_hybrid_cores():
    recording = Recording(*(Event(name, PLAIN | IDENTIFIER) for name in
                            ("cpu_atom/cycles/P", "cpu_core/cycles/P", "cpu_core/instructions/")))
    for event in (0, 1, 1, 1, 2):
        recording.sample(0x1234, event=event)
    recording.write()
    finding = findings()["hybrid"]
    assert finding["samples"] == 1
    assert "cpu_atom/cycles/P and cpu_core/cycles/P" in finding["problem"]
