"""The memory that each view takes for a trace, and for one that is ten times as long."""
import os
from pathlib import Path

from measure import once, print_head, print_row
from trace_recording import record

PROGRAM = """
import json, sys
for _ in range(int(sys.argv[1])):
    json.loads(json.dumps([{"id": i, "name": f"row {i}"} for i in range(2000)]))
"""
ROUNDS_OF_SHORT = 12
FORMATS = ("folded", "svg", "pprof", "firefox", "callgrind", "jsonl", "bolt", "trace")
VIEWS = ("report --stdio", "report --stdio -b", "report --stdio --branch-history", "branches",
         "script --itrace=i10000i", "flow",
         *(f"export -o out --format {name}" for name in FORMATS))


def run(backtrail: Path, work: Path) -> None:
    os.environ["PERF_BUILDID_DIR"] = str(work / "cache")
    traces = [work / "short.data", work / "long.data"]
    for trace, rounds in zip(traces, (ROUNDS_OF_SHORT, 11 * ROUNDS_OF_SHORT)):
        _, branches = record(backtrail, ["/usr/bin/python3", "-S", "-c", PROGRAM, str(rounds)], work)
        (work / "perf.data").rename(trace)
        print(f"{trace.stem}: {branches / 1e6:.0f} M branches, {trace.stat().st_size / 1e6:.0f} MB")
    print()
    print_head("command", "short", "long", "growth of memory")
    for view in VIEWS:
        short, long = (once([backtrail, *view.split(), "-i", trace]) for trace in traces)
        print_row(f"`{view}`", short, long, f"{long.megabytes / short.megabytes:.1f}×")
    for trace in traces:
        trace.unlink()
