"""What tracing and counting in software cost, beside valgrind's callgrind."""
import os
import re
import statistics
import subprocess
from pathlib import Path

from measure import now, print_head, print_row
from record_overhead import make_workloads

ROUNDS = int(os.environ.get("ROUNDS", "3"))
PROGRAMS = os.environ.get("PROGRAMS", "gzip sort python3").split()
RECORD = ["record", "-e", "branches:u", "-c", "1", "-d", "--branch-source", "software"]
STAT = ["stat", "--exact", "-e", "instructions"]
COUNT = ["record", "--exact", "-e", "instructions", "-o", "counts.data"]


def timed(command: list[str], work: Path) -> tuple[float, str]:
    """Seconds from start to exit, and the command's standard error."""
    environment = dict(os.environ, LC_ALL="C", PERF_BUILDID_DIR=str(work / "cache"))
    start = now()
    log = subprocess.run(command, cwd=work, env=environment, check=True, text=True, timeout=900,
                         stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr
    return now() - start, log


def record(backtrail: Path, program: list[str], work: Path) -> tuple[float, int]:
    """Leaves the trace in perf.data. Returns the seconds and the number of branches."""
    (work / "perf.data").unlink(missing_ok=True)
    seconds, log = timed([str(backtrail.resolve()), *RECORD, *program], work)
    return seconds, int(re.findall(r"wrote (\d+) branches", log)[0])


def run(backtrail: Path, work: Path) -> None:
    work = work.resolve()
    workloads = make_workloads(work)
    print_head("program", "alone", "`record --trace`", "`stat`", "`record -e instructions`",
               "callgrind", "branches", "bytes per branch")
    slowdowns = []
    for name in PROGRAMS:
        program = workloads[name]
        rounds = [(timed(program, work)[0], *record(backtrail, program, work),
                   *(timed([str(backtrail), *job, *program], work)[0] for job in (STAT, COUNT)))
                  for _ in range(ROUNDS)]
        alone, traced, branches, *counted = (float(statistics.median(each))
                                             for each in zip(*rounds))
        size = (work / "perf.data").stat().st_size
        (work / "perf.data").unlink()
        peer, _ = timed(["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out",
                         *program], work)
        slowdowns.append([seconds / alone for seconds in (traced, *counted, peer)])
        print_row(name, f"{alone:.2f} s", *(f"{times:.1f}×" for times in slowdowns[-1]),
                  f"{branches / 1e6:.0f} M", f"{size / branches:.2f}")
    print_row("geometric mean", "",
              *(f"{statistics.geometric_mean(column):.1f}×" for column in zip(*slowdowns)), "", "")
