"""How counts in software compare with valgrind's, and with each other."""
import os
import re
from pathlib import Path

from measure import print_head, print_row
from record_overhead import make_workloads
from trace_recording import PROGRAMS, ROUNDS, timed


def run(backtrail: Path, work: Path) -> None:
    os.environ["PYTHONHASHSEED"] = "0"
    workloads = make_workloads(work)
    stat = [
        str(backtrail), "stat", "--exact", "-x,", "-e",
        "instructions,conditional-branches,indirect-branches"
    ]
    record = [str(backtrail), "record", "--exact", "-e", "instructions"]
    print_head("program", "file", "between runs", "instructions against cachegrind", "branches")
    for name in PROGRAMS:
        program = workloads[name]
        logs = [timed([*stat, *program], work)[1] for _ in range(ROUNDS)]
        counts = [[int(count) for count in re.findall(r"^(\d+),", log, re.M)] for log in logs]
        instructions = [each[0] for each in counts]
        timed([*record, *program], work)
        _, log = timed([
            "valgrind", "--tool=cachegrind", "--cache-sim=no", "--branch-sim=yes",
            "--vex-guest-chase=no", "--cachegrind-out-file=cachegrind.out", *program
        ], work)
        theirs = [
            int(count.replace(",", ""))
            for count in re.findall(r"(?:I +refs|Branches): +([\d,]+)", log)
        ]
        print_row(
            name, f"{(work / 'perf.data').stat().st_size / 1e6:.1f} MB",
            f"{100 * (max(instructions) / min(instructions) - 1):.4f}%",
            *(f"{100 * (ours / its - 1):+.2f}%"
              for ours, its in zip((instructions[0], sum(counts[0][1:])), theirs)))
