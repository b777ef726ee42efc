"""The timeline and the waits of the web report."""
import json
from collections import Counter

import pytest

from support import perfdata
from support.exports import SOURCE, clock_event, data_of, large, line, waiting
from support.perfdata import CALLCHAIN, PLAIN, Event, Recording

ROW = 21
MILLISECOND = 10**6
# For each of four phases of 50 ms, what the threads 100 and 101 do once a millisecond.
PHASES = [("main;other", None), ("main;choose;leaf;mix_[i]", "main;other"),
          ("main;leaf;mix_[i]", "main;choose"), (None, "main;leaf;mix_[i]")]
PERIODS = {100: 3000, 101: 1000}


def phased(program, event=None):
    recording = Recording(event or clock_event())
    at = recording.load(program)
    recording.fork(100, 101)
    recording.comm("worker", tid=101)
    for moment in range(200):
        for tid, stack in zip(PERIODS, PHASES[moment // 50]):
            if stack:
                chain = [at[address] for address in program.stacks()[stack]]
                recording.sample(chain[0], chain, tid=tid, period=PERIODS[tid],
                                 time=(2000 + moment) * MILLISECOND + tid)
    return recording


def truth(phases, tids=PERIODS):
    """The rows of Functions: own and total share."""
    own, total = Counter(), Counter()
    for phase in phases:
        for tid, stack in zip(PERIODS, PHASES[phase]):
            names = stack.replace("_[i]", "").split(";") if stack and tid in tids else []
            own.update({name: PERIODS[tid] for name in names[-1:]})
            total.update({name: PERIODS[tid] for name in names})
    whole = sum(own.values())
    return {name: [f"{100 * part[name] / whole:.2f}%" for part in (own, total)] for name in total}


def functions(page):
    return {name: figures for *figures, name in page.cells("tbody tr", ".cost, .name")}


@pytest.mark.parametrize("kind", ["file", "pipe", "branches"])
def test_the_timeline_holds_every_sample_at_its_time(export_program, kind):
    event = perfdata.branch_event(CALLCHAIN) if kind == "branches" else None
    recording = phased(export_program, event)
    recording.write()
    data = data_of("-i", "-", input=recording.as_pipe()) if kind == "pipe" else data_of()
    timeline = json.loads(data)["timeline"]
    assert timeline["tracks"] == [{"tid": 100, "name": "program"}, {"tid": 101, "name": "worker"}]
    found = Counter()
    for cell in timeline["cells"]:
        time = (timeline["firstSlice"] + cell["slice"]) * timeline["quantum"] // MILLISECOND
        found[(time - 2000) // 50, 100 + cell["track"]] += sum(cell["periods"])
    assert found == {(phase, tid): 50 * PERIODS[tid] for phase, stacks in enumerate(PHASES)
                     for tid, stack in zip(PERIODS, stacks) if stack}


def test_a_missing_timeline_has_its_reason(export_program):
    phased(export_program).write()
    assert "Several" in json.loads(data_of("perf.data", "perf.data"))["whyNoTimeline"]
    phased(export_program, Event(fields=(PLAIN | CALLCHAIN) & ~perfdata.TIME)).write()
    assert "do not hold their time" in json.loads(data_of())["whyNoTimeline"]


@large
def test_dragging_narrows_the_functions_and_the_flame_graph(page, export_program):
    page.show(phased(export_program), "view=functions")
    assert functions(page) == truth(range(4))
    page.drag(page.find(".activity"), 0.7475, 0.2525)
    assert page.texts(".stretch strong") == ["50.00 ms to 150.00 ms"]
    assert functions(page) == truth([1, 2])
    page.named("tbody .name", "leaf").click()
    assert page.cells("aside summary .frame, aside .leaf .frame", ".share, .name") == [
        ["37.50%", "choose"], ["37.50%", "main"]]
    page.named(".track .name", "101 worker").click()
    page.reload()
    assert functions(page) == truth([1, 2], [101])
    page.back()

    page.press("1", "DOWN", "DOWN", "DOWN")
    assert page.texts(".details strong, .details .name") == ["37.50%", "choose"]
    page.click_at(page.find(".flame canvas"), 0.95, 3.5 * ROW)
    assert page.texts(".details strong, .details .name") == ["12.50%", "other"]
    page.press("i")
    page.click_at(page.find(".flame canvas"), 0.7, 3.5 * ROW)
    assert page.texts(".details strong, .details .name") == ["37.50%", "main"]
    page.named(".stretch .link", "Show everything").click()
    page.press("2", "t", "RIGHT")
    assert functions(page) == truth([0])
    page.press("ESCAPE")
    assert functions(page) == truth(range(4))


@large
def test_a_narrowed_recursion_counts_once(page, export_program):
    recording = phased(export_program)
    at = recording.load(export_program, time=2300 * MILLISECOND)
    chain = [at[export_program.in_other], *3 * [at[export_program.dispatch.end]]]
    recording.sample(chain[0], chain, time=2399 * MILLISECOND)
    page.show(recording, "view=functions")
    page.drag(page.find(".activity"), 0.8, 0.999)
    assert functions(page) == {"other": ["100.00%", "100.00%"], "main": ["0.00%", "100.00%"]}


@large
def test_waits_show_beside_the_cpu_time(page, export_program):
    page.show(waiting(export_program))
    assert page.cells("#waits .lead", "strong, .place") == [
        ["4.00 s", f"{SOURCE.name}:{line('mix works')}"]]
    assert not any("leaving out" in doubt for doubt in page.texts("#doubts .lead"))
    page.press("2")
    assert {name: waits for *_, waits, name in page.cells("tbody tr", ".figure, .name")} == {
        "other": "", "main": "4.00 s", "choose": "3.00 s", "leaf": "4.00 s", "mix": "4.00 s"}
    page.press("3", "/", "main")
    lines = page.cells(".line:not(.heading)", ".waiting, .number")
    assert {int(number): waits for waits, number in lines if waits} == {
        line("main calls choose"): "3.00 s", line("main dispatches"): "1.00 s"}
