"""What counting instructions in software costs, and how its counts compare with valgrind's."""
import os
import re
import statistics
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
    tools: list[list[str]] = [[], stat, record]
    print_head("program", "alone", "`stat`", "`record`", "callgrind", "file", "between runs",
               "instructions against cachegrind", "branches")
    for name in PROGRAMS:
        program = workloads[name]
        rounds = [[timed([*tool, *program], work) for tool in tools]
                  for _ in range(ROUNDS)]
        alone, counted, recorded = (statistics.median(seconds for seconds, _ in runs)
                                    for runs in zip(*rounds))
        counts = [[int(count) for count in re.findall(r"^(\d+),", runs[1][1], re.M)]
                  for runs in rounds]
        instructions = [each[0] for each in counts]
        peer, _ = timed(
            ["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out", *program], work)
        _, log = timed([
            "valgrind", "--tool=cachegrind", "--cache-sim=no", "--branch-sim=yes",
            "--vex-guest-chase=no", "--cachegrind-out-file=cachegrind.out", *program
        ], work)
        theirs = [
            int(count.replace(",", ""))
            for count in re.findall(r"(?:I +refs|Branches): +([\d,]+)", log)
        ]
        print_row(
            name, f"{alone:.2f} s",
            *(f"{seconds / alone:.1f}×" for seconds in (counted, recorded, peer)),
            f"{(work / 'perf.data').stat().st_size / 1e6:.1f} MB",
            f"{100 * (max(instructions) / min(instructions) - 1):.4f}%",
            *(f"{100 * (ours / its - 1):+.2f}%"
              for ours, its in zip((instructions[0], sum(counts[0][1:])), theirs)))
