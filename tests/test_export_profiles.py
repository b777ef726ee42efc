"""The formats of other tools, read back by those tools or by their documented rules."""
import json
import re
from collections import Counter

from support.exports import SOURCE, USUAL, clock_event, export, large, line, sampled
from support.perfdata import IDENTIFIER, PLAIN, Event, Recording
from support.programs import backtrail, need, run


def pprof(*arguments):
    return run(need("go"), "tool", "pprof", "-symbolize=none", *arguments, "cpu.pb.gz").stdout


@large
def test_go_reads_pprof_with_lines_inlines_and_build_ids(export_program):
    sampled(export_program).write()
    backtrail("export", "-o", "cpu.pb.gz")
    top = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.*)$",
                     pprof("-top", "-unit=ns"), re.M)
    assert {name: (int(own), int(total)) for own, total, name in top} == {
        "mix (inline)": (7500, 7500), "other": (1500, 1500), "choose": (1000, 6000),
        "leaf": (0, 7500), "main": (0, 10000)}
    raw = pprof("-raw")
    assert "samples/count cpu/nanoseconds[dflt]" in raw and "comm:[program]" in raw
    assert re.search(rf"{export_program.in_mix:#x} M=1 mix {SOURCE}:{line('mix works')}\b.*\n"
                     rf" +leaf {SOURCE}:{line('leaf inlines')}\b", raw)
    assert f"{export_program.path} {export_program.build_id} [FN][FL][LN][IN]" in raw
    assert re.search(r"7.50us +7.50us +\d+: +sink = sink \* 31", pprof("-list", "mix"))
    # The mapping must let pprof find the sampled instruction in the binary.
    assert re.search(rf"1.50us +1.50us +{export_program.in_other:x}:", pprof("-disasm", "other"))


@large
def test_pprof_keeps_events_apart(export_program):
    recording = Recording(Event("cycles", PLAIN | IDENTIFIER),
                          Event("faults", PLAIN | IDENTIFIER, type=1, config=2))
    at = recording.load(export_program)
    recording.sample(at["other"], period=5)
    recording.sample(at["choose"], period=7, event=1)
    recording.write()
    backtrail("export", "-o", "cpu.pb.gz")
    assert re.search(r"\n +5 +100%.*other", pprof("-top"))
    assert re.search(r"\n +7 +100%.*choose", pprof("-top", "-sample_index=faults"))


# Version 48 of the processed format: for each table, its columns and the table that they index.
FIREFOX_TABLES = {
    "samples": {"stack": "stackTable", "time": None, "weight": None},
    "stackTable": {"frame": "frameTable", "prefix": "stackTable", "category": "categories",
                   "subcategory": None},
    "frameTable": {"address": None, "inlineDepth": None, "category": "categories",
                   "subcategory": None, "func": "funcTable", "nativeSymbol": "nativeSymbols",
                   "innerWindowID": None, "implementation": "strings", "line": None,
                   "column": None},
    "funcTable": {"name": "strings", "isJS": None, "relevantForJS": None,
                  "resource": "resourceTable", "fileName": "strings", "lineNumber": None,
                  "columnNumber": None},
    "resourceTable": {"lib": "libs", "name": "strings", "host": "strings", "type": None},
    "nativeSymbols": {"libIndex": "libs", "address": None, "name": "strings", "functionSize": None},
    "markers": dict.fromkeys(["data", "name", "startTime", "endTime", "phase", "category"]),
}


def firefox_samples(profile, thread):
    """Checks the tables, and gives (time, weight, [(function, line, inline depth)...])."""
    sizes = {name: thread[name]["length"] for name in FIREFOX_TABLES} | {
        "strings": len(thread["stringArray"]), "libs": len(profile["libs"]),
        "categories": len(profile["meta"]["categories"])}
    for table, columns in FIREFOX_TABLES.items():
        for column, target in columns.items():
            assert len(thread[table][column]) == sizes[table]
            least = -1 if column == "resource" else 0
            assert not target or all(index is None or least <= index < sizes[target]
                                     for index in thread[table][column])
    stacks, frames = thread["stackTable"], thread["frameTable"]
    assert all(prefix is None or prefix < index for index, prefix in enumerate(stacks["prefix"]))
    assert len(set(zip(stacks["prefix"], stacks["frame"]))) == stacks["length"]

    def spell(stack):
        if stack is None:
            return []
        frame = stacks["frame"][stack]
        name = thread["stringArray"][thread["funcTable"]["name"][frames["func"][frame]]]
        return spell(stacks["prefix"][stack]) + [(name, frames["line"][frame],
                                                  frames["inlineDepth"][frame])]

    samples = thread["samples"]
    return list(zip(samples["time"], samples["weight"], map(spell, samples["stack"])))


def test_firefox_has_a_timeline_for_each_thread(export_program):
    recording = Recording(clock_event())
    at = recording.load(export_program)
    recording.fork(100, 101)
    recording.comm("worker", tid=101)
    chain = [at[export_program.in_mix], at[export_program.dispatch.end]]
    recording.sample(chain[0], chain, period=2_000_000, time=5_000_000_000)
    recording.sample(0x10, [0x10], period=500_000, tid=101, time=5_001_500_000)
    recording.sample(chain[0], chain, period=1_000_000, time=5_004_000_000)
    recording.write()
    profile = json.loads(export("firefox"))
    assert profile["meta"]["preprocessedProfileVersion"] == 48 and profile["meta"]["interval"] == 4
    assert "grey" in [category["color"] for category in profile["meta"]["categories"]]
    main, worker = profile["threads"]
    assert [(each["name"], each["pid"], each["isMainThread"]) for each in (main, worker)] == [
        ("program", "100", True), ("worker", "100", False)]
    stack = [("main", line("main dispatches"), 0), ("leaf", line("leaf inlines"), 0),
             ("mix", line("mix works"), 1)]
    assert firefox_samples(profile, main) == [(0, 2, stack), (4, 1, stack)]
    assert firefox_samples(profile, worker) == [(1.5, 0.5, [("[unknown]", None, 0)])]
    assert main["samples"]["threadCPUDelta"] == [2000, 1000]
    assert [lib["codeId"] for lib in profile["libs"]] == [export_program.build_id]
    assert export_program.in_mix in main["frameTable"]["address"]


def test_firefox_keeps_the_processes_of_two_inputs_apart(export_program):
    sampled(export_program).write()
    profile = json.loads(export("firefox", "perf.data", "perf.data"))
    assert len({thread["pid"] for thread in profile["threads"]}) == 2
    for thread in profile["threads"]:
        counts = Counter(";".join(name + "_[i]" * depth for name, _, depth in stack)
                         for _, _, stack in firefox_samples(profile, thread))
        assert counts == {stack: samples for stack, (samples, _) in USUAL.items()}
