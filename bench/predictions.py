"""The model's misses beside native time, which needs no counter, and beside valgrind's."""
import json
import re
import resource
import statistics
import subprocess
from pathlib import Path

from measure import ROUNDS, print_head, print_row
from record_overhead import make_workloads

FIXTURES = Path(__file__).resolve().parents[1] / "tests" / "fixtures"
PATTERNS = ("bias0 period64 period1000 period5000 period20000 trips12 trips30 bias10 bias25 bias50 "
            "sticky20 echo3 ragged6").split()
PASSES = 5
ELEMENTS = 400_000


def output(work: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=work, check=True, timeout=900, stdin=subprocess.DEVNULL,
                          text=True, errors="replace", stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT).stdout


def built(name: str, work: Path) -> Path:
    output(work, "gcc", "-O2", "-g", FIXTURES / f"{name}.c", "-o", name)
    return work / name


def compare_patterns(backtrail: Path, work: Path) -> None:
    program = built("branch_patterns", work)
    print_head("pattern", "native ns", "model", "`valgrind --branch-sim`")
    for pattern in PATTERNS:
        native = min(float(output(work, program, pattern, "50")) for _ in range(ROUNDS))
        output(work, backtrail, "record", "-q", "--trace", "--branch-source=software", program,
               pattern, str(PASSES))
        rows = json.loads(output(work, backtrail, "branches", "--json", "-q", "-S",
                                 "walk"))["branches"]
        ours = sum(row["mispredicts"] for row in rows)
        output(work, "valgrind", "--tool=callgrind", "--branch-sim=yes", "--toggle-collect=walk",
               "--callgrind-out-file=callgrind.out", program, pattern, str(PASSES))
        theirs = int(
            re.findall(r"^totals: \d+ \d+ (\d+)", (work / "callgrind.out").read_text(), re.M)[0])
        print_row(pattern, f"{native:.2f}",
                  *(f"{100 * misses / PASSES / ELEMENTS:.1f}%" for misses in (ours, theirs)))


def user_seconds(work: Path, *command: str | Path) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    log = output(work, *command)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before, log


def time_model(backtrail: Path, work: Path) -> None:
    """Its time is what `stat` takes for misses beyond what it takes for branches."""
    print_head("program", "branches", "misses in 1,000 instructions", "branches a second")
    for name, program in make_workloads(work).items():
        stat: list[str | Path] = [backtrail, "stat", "--exact", "-x,", "-o", "counts", "-e"]
        extra = []
        for _ in range(ROUNDS):
            without, _ = user_seconds(work, *stat, "branches", *program)
            with_model, _ = user_seconds(work, *stat, "instructions,branches,branch-misses",
                                         *program)
            extra.append(with_model - without)
        instructions, branches, misses = map(
            int, re.findall(r"^(\d+),", (work / "counts").read_text(), re.M))
        print_row(name, f"{branches / 1e6:.0f} M", f"{1000 * misses / instructions:.1f}",
                  f"{branches / statistics.median(extra) / 1e6:.0f} M")


def compare_latencies(backtrail: Path, work: Path) -> None:
    program = built("branch_latencies", work)
    found: dict[str, list[float]] = {"quick": [], "slow": []}
    for _ in range(ROUNDS):
        output(work, backtrail, "record", "-q", "-g", "--twice", program, "10000")
        for row in json.loads(output(work, backtrail, "branches", "--json", "-q", "--kind",
                                     "loop"))["branches"]:
            found.get(row["function"], []).append(row["cycles"])
    print_head("cycles a trip, by construction", "median", "least", "most")
    for truth, cycles in zip((30, 300), found.values()):
        figures = statistics.median(cycles), min(cycles), max(cycles)
        print_row(truth, *(f"{figure:.1f}" for figure in figures))


def run(backtrail: Path, work: Path) -> None:
    for table in compare_patterns, time_model, compare_latencies:
        table(backtrail, work)
        print()
