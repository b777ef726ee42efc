"""The memory that each view takes for a trace, and for one that is ten times as long."""
import os
from pathlib import Path

from measure import once, print_head, print_row
from record_overhead import make_workloads
from trace_recording import record

PYTHON = "/usr/bin/python3"
PROGRAM = """
import json, sys
for _ in range(int(sys.argv[1])):
    json.loads(json.dumps([{"id": i, "name": f"row {i}"} for i in range(2000)]))
"""
FORMATS = ("folded", "svg", "pprof", "firefox", "callgrind", "jsonl", f"bolt -x {PYTHON}")
VIEWS = ("report --stdio", "report --stdio -b", "report --stdio --branch-history", "branches",
         "script --itrace=i10000i", *(f"export -o out --format {name}" for name in FORMATS))
# These keep each distinct call, so they get a program that never repeats itself.
TREES = ("flow", "export -o - --format trace")


def compare(backtrail: Path, work: Path, programs: list[list[str]], views: tuple[str, ...]) -> None:
    traces = [work / "short.data", work / "long.data"]
    lengths = []
    for trace, program in zip(traces, programs):
        lengths.append(f"{record(backtrail, program, work)[1] / 1e6:.0f} M branches")
        (work / "perf.data").rename(trace)
    print_head(programs[0][0], *lengths, "growth of memory")
    for view in views:
        short, long = (once([backtrail, *view.split(), "-i", trace]) for trace in traces)
        growth = f"{long.megabytes / short.megabytes:.1f}×" if long.finished else ""
        print_row(f"`{view}`", short, long, growth)
    print()
    for trace in traces:
        trace.unlink()


def run(backtrail: Path, work: Path) -> None:
    os.environ["PERF_BUILDID_DIR"] = str(work / "cache")
    compare(backtrail, work, [[PYTHON, "-S", "-c", PROGRAM, rounds] for rounds in ("12", "142")],
            VIEWS)
    make_workloads(work)
    lines = (work / "text").read_text().splitlines(keepends=True)
    for name, count in ("few", 20_000), ("many", 170_000):
        (work / name).write_text("".join(lines[:count]))
    compare(backtrail, work, [["sort", "--parallel=1", name] for name in ("few", "many")], TREES)
