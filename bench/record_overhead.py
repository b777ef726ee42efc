"""What software branch stacks cost the recorded program, beside perf's plain sampling."""
import math
import os
import random
import statistics
from pathlib import Path

from measure import print_head, print_row
from turns import Timing, time_in_turns

ROUNDS = int(os.environ.get("ROUNDS", "21"))

PYTHON_WORK = """
import json, re
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
rows = [{"id": i, "name": f"row {i * 7919 % 10007}", "share": i / 7} for i in range(60000)]
for _ in range(2):
    text = json.dumps(rows)
    sorted(json.loads(text), key=lambda row: row["name"])
    re.findall(r"row (\\d+)5", text)
    fib(29)
"""


def make_workloads(work: Path) -> dict[str, list[str]]:
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlu", k=generator.randint(2, 9)))
             for _ in range(5000)]
    with (work / "text").open("w") as text:
        for _ in range(300000):
            print(*generator.choices(words, k=6), file=text)
    (work / "regex.cpp").write_text("#include <regex>\nstd::regex pattern(\"a+\");\n")
    return {
        "gzip": ["gzip", "-c", "text"],
        "sort": ["sort", "--parallel=1", "-S", "512M", "text", "text", "text", "text"],
        "python3": ["/usr/bin/python3", "-c", PYTHON_WORK],
        "g++": ["g++", "-fsyntax-only", "regex.cpp"],
    }


def overhead(runs: list[Timing], alone: list[Timing]) -> str:
    """The median, and the ranks around it that hold the true one with about 95% confidence."""
    shares = sorted(100 * (run.seconds / base.seconds - 1) for run, base in zip(runs, alone))
    if len(shares) < 6:  # even their whole range gives less confidence
        return f"{statistics.median(shares):.1f}%"
    outside = round(len(shares) / 2 - 0.98 * math.sqrt(len(shares))) - 1
    return f"{statistics.median(shares):.1f}% ({shares[outside]:.1f} to {shares[-1 - outside]:.1f})"


def run(backtrail: Path, work: Path) -> None:
    work = work.resolve()
    env = dict(os.environ, LC_ALL="C", PERF_BUILDID_DIR=str(work / "cache"))
    recorders = {
        "record -b": [str(backtrail.resolve()), "record", "-b", "--branch-source", "software",
                      "-o", "stacks.data"],
        "perf record, no branches": ["perf", "record", "-B", "--no-bpf-event", "-e", "task-clock",
                                     "-F", "1000", "-o", "plain.data"],
    }
    print_head("program", "alone", *recorders)
    for name, program in make_workloads(work).items():
        rounds = [time_in_turns([[], *recorders.values()], program, work, env)
                  for _ in range(ROUNDS)]
        alone, *others = (list(runs) for runs in zip(*rounds))
        print_row(name, f"{statistics.median(run.seconds for run in alone):.2f} s",
                  *(overhead(runs, alone) for runs in others))
