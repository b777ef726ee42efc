"""How fast the views read a trace, beside perf 7.3's report of the same file."""
import statistics
from pathlib import Path

from measure import print_head, print_row
from record_overhead import make_workloads
from trace_recording import PROGRAMS, ROUNDS, record, timed
from workloads import newest_perf


def run(backtrail: Path, work: Path) -> None:
    work = work.resolve()
    workloads = make_workloads(work)

    def seconds(*view: str) -> float:
        command = [str(backtrail.resolve()), *view, "--no-cache"]
        return statistics.median(timed(command, work)[0] for _ in range(ROUNDS))

    print_head("trace of", "branches", "`perf report`", "`report`", "faster by", "`report -b`")
    for name in PROGRAMS:
        _, branches = record(backtrail, workloads[name], work)
        ours = seconds("report", "--stdio")
        peer, _ = timed([newest_perf(), "report", "--stdio"], work)
        print_row(name, f"{branches / 1e6:.0f} M", f"{peer:.1f} s", f"{ours:.2f} s",
                  f"{peer / ours:.1f}×", f"{seconds('report', '--stdio', '-b'):.2f} s")
    (work / "perf.data").unlink()
