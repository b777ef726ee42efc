"""What software branch stacks cost the recorded program, beside perf's plain sampling."""
import os
import random
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", "15"))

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

# The program's own times, without the recorder's start and finish.
TIMED = ["bash", "-c", 'TIMEFORMAT="times %3R %3U %3S"; time "$@" >/dev/null', "bash"]


@dataclass
class Run:
    program_seconds: float
    waiting_seconds: float
    other_seconds: float
    full: int
    stacks: int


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


def run_once(recorder: list[str], program: list[str], work: Path) -> Run:
    environment = dict(os.environ, LC_ALL="C", PERF_BUILDID_DIR=str(work / "cache"))
    start = time.perf_counter()
    log = subprocess.run([*recorder, *TIMED, *program], cwd=work, env=environment, check=True,
                         stderr=subprocess.PIPE, text=True, timeout=300).stderr
    total = time.perf_counter() - start
    seconds, user, system = map(float, re.findall(r"^times (.*)", log, re.MULTILINE)[0].split())
    counts = re.search(r"(\d+) of (\d+) branch stacks", log)
    full, stacks = map(int, counts.groups()) if counts else (0, 0)
    return Run(seconds, seconds - user - system, total - seconds, full, stacks)


def overhead(runs: list[Run], alone: list[Run]) -> str:
    """Each round is compared with itself, so that a change of the machine's speed cancels out."""
    ratios = [run.program_seconds / base.program_seconds for run, base in zip(runs, alone)]
    return f"{statistics.median(ratios) - 1:.1%}"


def stop_time(runs: list[Run]) -> str:
    """These programs wait for nothing else. Unlike the overhead, this needs no second run."""
    return f"{statistics.median(run.waiting_seconds / run.stacks for run in runs) * 1e6:.0f} us"


def run(backtrail: Path, work: Path) -> None:
    software = [str(backtrail.resolve()), "record", "-b", "--branch-source", "software"]
    perf = ["perf", "record", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "1000"]
    recorders: list[list[str]] = [[], [*software, "-F", "250"], [*software, "-F", "1000"], perf]
    print("| program | alone | overhead at 250 Hz | at 1 kHz | stopped per sample | full stacks "
          "| start and finish | `perf record` at 1 kHz, no branches |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, program in make_workloads(work.resolve()).items():
        rounds = [[run_once(recorder, program, work.resolve()) for recorder in recorders]
                  for _ in range(ROUNDS)]
        alone, slow, fast, peer = ([runs[i] for runs in rounds] for i in range(len(recorders)))
        full = sum(run.full for run in slow + fast) / sum(run.stacks for run in slow + fast)
        print(f"| {name} | {statistics.median(run.program_seconds for run in alone):.2f} s "
              f"| {overhead(slow, alone)} | {overhead(fast, alone)} | {stop_time(fast)} "
              f"| {full:.1%} "
              f"| {statistics.median(run.other_seconds for run in fast) * 1000:.0f} ms "
              f"| {overhead(peer, alone)} |", flush=True)
