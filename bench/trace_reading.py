"""How fast the views read a trace, beside perf 7.3's report of the same file, and a second time."""
import os
import tempfile
from pathlib import Path

from measure import median, once, print_head, print_row
from record_overhead import make_workloads
from trace_recording import PROGRAMS, record
from workloads import newest_perf

REPORTS = ("report --stdio", "report --stdio -b")
VIEWS = (*REPORTS, "report --stdio --branch-history", "branches")


def run(backtrail: Path, work: Path) -> None:
    workloads = make_workloads(work)
    os.environ["PERF_BUILDID_DIR"] = str(work / "cache")
    source = ["-i", str(work / "perf.data")]
    print_head("trace of", "command", "first look", "times faster than `perf report`",
               "second look", "of the first", figures_from=2)
    for name in PROGRAMS:
        record(backtrail, workloads[name], work)
        peer = once([newest_perf(), "report", "--stdio", *source])
        print_row(name, "perf's `report --stdio`", peer, "", "", "")
        for view in VIEWS:
            command = [str(backtrail), *view.split(), *source]
            with tempfile.TemporaryDirectory() as cache:
                first = once(command, cache=Path(cache))
                second = median(command, cache=Path(cache))
            if view in REPORTS:
                first = median(command)
            print_row(name, f"`{view}`", first, first.against(peer) if view in REPORTS else "",
                      second, f"{second.seconds / first.seconds:.0%}")
    (work / "perf.data").unlink()
