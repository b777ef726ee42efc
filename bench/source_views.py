"""`annotate --asm` beside `perf annotate`, on CPython."""
from pathlib import Path

from measure import median, print_head, print_row
from workloads import newest_perf, recording


def run(backtrail: Path, work: Path) -> None:
    command = ["annotate", "--stdio", "-i", str(recording(work, "python-dwarf"))]
    print_head("Functions", "Backtrail", "perf 7.3", "Ratio")
    for name, choice in [("The interpreter's loop", ["-s", "_PyEval_EvalFrameDefault"]),
                         ("All", [])]:
        own = median([backtrail, *command, *choice, "--asm"])
        peer = median([newest_perf(), *command, *choice])
        print_row(name, own, peer, own.against(peer))
