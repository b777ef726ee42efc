"""On a hybrid CPU one event is recorded as one for each kind of core."""
import gzip
import re
from pathlib import Path

import pytest

from support import perfdata as p
from support.binaries import Binary
from support.exports import folded
from support.perfdata import Event, Recording
from support.programs import backtrail, need, run


@pytest.fixture(scope="module")
def code(build):
    return Binary(build("trace_path.S", "-g", "-nostdlib", "-static", "-Wl,-e,entry,--build-id"))


def write_cycles(code, names=("cpu_atom/cycles/P", "cpu_core/cycles/P")):
    recording = Recording(*(Event(name, p.PLAIN | p.IDENTIFIER, config=pmu << 32)
                            for name, pmu in zip(names, (10, 4))))
    recording.load(code)
    for second, (function, event, period) in enumerate(
            [("other", 0, 5), ("work", 0, 15), ("work", 1, 80)], 2):
        recording.sample(code[function], event=event, period=period, time=second * 10**9)
    recording.sample_times.clear()
    recording.write()


@pytest.mark.parametrize("names", [("cpu_atom/cycles/P", "cpu_core/cycles/P"), ("cycles:P",) * 2,
                                   ("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/")])
def test_flame_graphs_hold_every_kind_of_core(code, names):
    write_cycles(code, names)
    assert folded() == folded("-e", "cycles") == {"program;other": 5, "program;work": 95}
    svg = backtrail("export", "--format", "svg")
    assert "95.00%, period 95, 2 samples" in svg.stdout and svg.stderr == ""


def test_one_kind_of_core_can_be_chosen(code):
    write_cycles(code)
    assert folded("-e", "cpu_core/cycles/P") == {"program;work": 80}


@pytest.mark.parametrize("form", ["html", "firefox"])
def test_no_export_leaves_a_kind_of_core_out(code, form):
    write_cycles(code)
    assert backtrail("export", "--format", form, "-o", "out").stderr == ""
    content = Path("out").read_bytes()
    assert b"cpu_atom" not in (gzip.decompress(content) if content[0] == 0x1f else content)


def test_pprof_has_one_type_for_all_cores_and_the_time_that_the_samples_span(code):
    write_cycles(code)
    backtrail("export", "-o", "cpu.pb.gz")
    top = run(need("go"), "tool", "pprof", "-top", "-symbolize=none", "cpu.pb.gz").stdout
    assert re.search(r"^ *95 .* work$", top, re.M) and "Duration: 2s" in top


def test_a_branch_trace_follows_its_thread_from_core_to_core(code):
    recording = Recording(*(
        Event(name, p.IP | p.TID | p.TIME | p.ADDR | p.PERIOD | p.IDENTIFIER, config=pmu << 32 | 4,
              period=1) for name, pmu in (("cpu_atom/branches/u", 10), ("cpu_core/branches/u", 4))))
    recording.load(code)
    for source, target, event in [("entry", "work", 0), ("again", "work", 1), ("done", "back", 1),
                                  ("back", "other", 0)]:
        recording.sample(code[source], addr=code[target], event=event, period=1)
    recording.write()
    lines = backtrail("script", "--itrace=b", "-F", "ip,sym,addr").stdout.splitlines()
    assert [line.split()[1] for line in lines] == ["entry", "work", "work", "entry"]
