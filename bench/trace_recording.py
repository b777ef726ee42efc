"""What recording every branch in software costs, beside valgrind's callgrind."""
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from measure import print_head, print_row
from record_overhead import make_workloads

ROUNDS = int(os.environ.get("ROUNDS", "3"))
PROGRAMS = os.environ.get("PROGRAMS", "gzip sort python3").split()
RECORD = ["record", "-e", "branches:u", "-c", "1", "-d", "--branch-source", "software"]


def timed(command: list[str], work: Path) -> tuple[float, str]:
    """Elapsed seconds from start to exit, and the command's standard error."""
    environment = dict(os.environ, LC_ALL="C", PERF_BUILDID_DIR=str(work / "cache"))
    start = time.perf_counter()
    log = subprocess.run(command, cwd=work, env=environment, check=True, text=True, timeout=900,
                         stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr
    return time.perf_counter() - start, log


def record(backtrail: Path, program: list[str], work: Path) -> tuple[float, int]:
    """Leaves the trace in perf.data. Returns the seconds and the number of branches."""
    (work / "perf.data").unlink(missing_ok=True)
    seconds, log = timed([str(backtrail.resolve()), *RECORD, *program], work)
    return seconds, int(re.findall(r"wrote (\d+) branches", log)[0])


def run(backtrail: Path, work: Path) -> None:
    work = work.resolve()
    workloads = make_workloads(work)
    print_head("program", "alone", "traced", "callgrind", "branches", "bytes per branch")
    for name in PROGRAMS:
        program = workloads[name]
        rounds = [(timed(program, work)[0], *record(backtrail, program, work))
                  for _ in range(ROUNDS)]
        alone, traced, branches = (float(statistics.median(column)) for column in zip(*rounds))
        size = (work / "perf.data").stat().st_size
        (work / "perf.data").unlink()
        peer, _ = timed(["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out",
                         *program], work)
        print_row(name, f"{alone:.2f} s", f"{traced / alone:.1f}×", f"{peer / alone:.0f}×",
                  f"{branches / 1e6:.0f} M", f"{size / branches:.2f}")
